"""Counts and starts a search's workers: local processes, or those of a Dask cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from loky import cpu_count

from automl.data.memory import available_bytes
from automl.execution.fit_cache import Executor
from automl.execution.jobs import Job
from automl.execution.local import Workers
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features

WORKER_BYTES = 800_000_000  # with all the libraries imported
TABLE_COPIES = 5  # that a worker holds during a fit
MAX_DEFAULT_JOBS = 16


def count_workers(features: Features, jobs: int | None, cluster: str | None) -> int:
    """Count the workers. By default there is one for each core, as far as memory holds them."""
    if cluster:
        return int(_dask().count_workers(cluster))
    fitting = available_bytes() // (WORKER_BYTES + TABLE_COPIES * features.values.nbytes)
    return jobs or int(np.clip(fitting, 1, min(MAX_DEFAULT_JOBS, cpu_count())))


def start_workers(
    work: Callable[[Job], Any], jobs: int, cluster: str | None
) -> AbstractContextManager[Executor[Any]]:
    return _dask().open_cluster(cluster, work) if cluster else Workers(work, jobs)


def _dask() -> ModuleType:
    if not find_spec("distributed"):
        raise AutoMLError(
            message("{cluster} needs Dask. In automl's folder, run: pip install '.[dask]'")
        )
    return import_module("automl.execution.dask_cluster")
