import math
import runpy
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from automl.clustering.methods import METHODS
from automl.clustering.objective import fit_and_score, run_job
from automl.clustering.planning import make_plan
from automl.clustering.result import find_clusters
from automl.clustering.sample import draw_sample
from automl.data.table import ReadOptions, load_features
from automl.execution.jobs import Config
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import Deadline
from automl.tuning.settings import Settings


@pytest.fixture(scope="session")
def planted():
    """The simulated tables of the benchmark."""
    file = Path(__file__).parents[2] / "benchmarks" / "planted.py"
    return SimpleNamespace(**runpy.run_path(str(file)))


class Inline:
    """Runs jobs in this process: the oldest first, or with `backwards` the newest."""

    def __init__(self, sample, backwards):
        self.sample, self.backwards, self.jobs = sample, backwards, deque()

    def submit(self, job):
        self.jobs.append(job)

    def collect(self, deadline):
        job = self.jobs.pop() if self.backwards else self.jobs.popleft()
        with threadpool_limits(1):
            return [(job, run_job(self.sample, job))]


@pytest.fixture(scope="session")
def find():
    """Clusters a frame in this process, without MLflow."""

    def run(frame, trials=10, families=(), space=None, backwards=False, seconds=math.inf):
        settings = Settings.of(trials=trials, families=families, space=space)
        plan, checkpoint = make_plan(load_features(frame, ReadOptions()), settings), Checkpoint()
        executor, deadline = Inline(plan.sample, backwards), Deadline(checkpoint, seconds)
        return find_clusters(plan, executor, lambda _: None, checkpoint, deadline)

    return run


@pytest.fixture(scope="session")
def quality_of():
    """The quality of one configuration on a frame."""

    def run(frame, family="kmeans", **params):
        sample = draw_sample(load_features(frame, ReadOptions()).features, 0)
        with threadpool_limits(1):
            return fit_and_score(sample, Config.of(METHODS[family], params), 0).quality

    return run
