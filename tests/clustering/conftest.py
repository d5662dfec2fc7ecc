import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from automl.clustering.methods import METHODS
from automl.clustering.objective import fit_and_score
from automl.clustering.sample import draw_sample
from automl.clustering.search import ClusterSearch
from automl.data.table import ReadOptions, load_features
from automl.execution.fit_cache import InlineExecutor
from automl.execution.jobs import Config
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import Deadline
from automl.tuning.settings import Settings


@pytest.fixture(scope="session")
def planted():
    """The simulated tables of the benchmark."""
    file = Path(__file__).parents[2] / "benchmarks" / "planted.py"
    return SimpleNamespace(**runpy.run_path(str(file)))


class Backwards(InlineExecutor):
    """Runs the newest job first."""

    def submit(self, job):
        self._jobs.appendleft(job)


@pytest.fixture(scope="session")
def find():
    """Clusters a frame in this process, without MLflow."""

    def run(frame, trials=10, families=(), space=None, backwards=False, seconds=math.inf):
        search = ClusterSearch(frame, Settings.of(trials=trials, families=families, space=space))
        checkpoint = Checkpoint()
        search.deadline = Deadline(checkpoint, seconds)
        executor = (Backwards if backwards else InlineExecutor)(search.work)
        return search.run(executor, checkpoint, lambda objective, trial: None)

    return run


@pytest.fixture(scope="session")
def quality_of():
    """The quality of one configuration on a frame."""

    def run(frame, family="kmeans", **params):
        sample = draw_sample(load_features(frame, ReadOptions()).features, 0)
        with threadpool_limits(1):
            return fit_and_score(sample, Config.of(METHODS[family], params), 0).quality

    return run
