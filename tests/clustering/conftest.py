import runpy
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from automl.clustering.fitting import Job, run_job
from automl.clustering.methods import METHODS
from automl.clustering.result import conclude
from automl.clustering.sample import draw_sample
from automl.clustering.spaces import choose_methods
from automl.clustering.study import Limits, run_study
from automl.data.table import ReadOptions, load_features
from automl.execution.jobs import Config
from automl.tuning.proposals import SearchSpace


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

    def run(frame, trials=10, families=(), space=None, backwards=False, **limits):
        table = load_features(frame, ReadOptions())
        sample = draw_sample(table.features, 0)
        search_space = SearchSpace(choose_methods(families, space), frozenset())
        executor, limits = Inline(sample, backwards), Limits(trials, **limits)
        return conclude(table, sample, run_study(search_space, executor, limits, 0, lambda _: None))

    return run


@pytest.fixture(scope="session")
def judged():
    """The judgement of one configuration on a frame."""

    def run(frame, family="kmeans", **params):
        sample = draw_sample(load_features(frame, ReadOptions()).features, 0)
        with threadpool_limits(1):
            return run_job(sample, Job(Config.of(METHODS[family], params), 0)).judgement

    return run
