"""Counts and starts a search's workers: local processes, or those of a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Self, TypeVar

import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from automl.data.memory import available_bytes
from automl.execution import processes
from automl.execution.fit_cache import Executor
from automl.execution.jobs import Failure, Job
from automl.execution.pool import QUEUED_PER_WORKER, Pool
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features

WORKER_BYTES = 800_000_000  # with all the libraries imported
TABLE_COPIES = 5  # that a worker holds during a fit
MAX_DEFAULT_JOBS = 16
START_SECONDS = 3.0

R = TypeVar("R")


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


@dataclass
class _Worker:
    executor: ProcessPoolExecutor
    since: float  # when its oldest job could first have started
    jobs: deque[tuple[Job, Future[Any]]] = field(default_factory=deque)
    warmed: set[str | None] = field(default_factory=set)

    @property
    def overdue_at(self) -> float:
        return self.since + self.jobs[0][0].patience


class Workers(Pool[R]):
    """Calls `work` on each job, with the threads that the job asks for.

    `work` is sent to each worker once, so it is the place for the table. A worker that
    crashes or runs out of memory is replaced by a fresh one.
    """

    def __init__(self, work: Callable[[Job], R], count: int) -> None:
        super().__init__()
        self._work = work
        self._workers = [self._start() for _ in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            # One that never had a job may still be starting, which the program's exit would await.
            if worker.warmed and not worker.jobs:
                processes.release(worker.executor)
            else:
                processes.stop(worker.executor)

    def _busy(self) -> bool:
        return any(worker.jobs for worker in self._workers)

    def _poll(self, deadline: float) -> Iterator[tuple[Job, R | Failure]]:
        busy = [worker for worker in self._workers if worker.jobs]
        wake = min(deadline, *(worker.overdue_at for worker in busy))
        timeout = min(max(wake - time.monotonic(), 0), 3600)
        wait([worker.jobs[0][1] for worker in busy], timeout, FIRST_COMPLETED)
        for worker in busy:
            yield from self._finished(worker, deadline)

    def _start(self) -> _Worker:
        return _Worker(processes.acquire(self._work), time.monotonic() + START_SECONDS)

    def _finished(self, worker: _Worker, deadline: float) -> Iterator[tuple[Job, R | Failure]]:
        now = time.monotonic()
        while worker.jobs and worker.jobs[0][1].done():
            if isinstance(worker.jobs[0][1].exception(), BrokenProcessPool | MemoryError):
                yield from self._retry_or_fail(self._replace(worker), max(now - worker.since, 0))
                return
            job, future = worker.jobs.popleft()
            worker.since = now
            yield job, future.result()
        if worker.jobs and now >= min(worker.overdue_at, deadline):
            yield self._replace(worker), Failure.late(max(now - worker.since, 0))

    def _replace(self, worker: _Worker) -> Job:
        """Give up the worker's running job, and put its other jobs back in line."""
        processes.stop(worker.executor)
        self._workers[self._workers.index(worker)] = self._start()
        running, *queued = (job for job, _ in worker.jobs)
        self._waiting.extendleft(reversed(queued))
        return running

    def _dispatch(self) -> None:
        while self._waiting:
            worker = min(self._workers, key=lambda candidate: len(candidate.jobs))
            # A job queued behind a long one would wait there while another worker idles.
            spare = len(self._waiting) > len(self._workers)
            if len(worker.jobs) >= (QUEUED_PER_WORKER if spare else 1):
                return
            job = self._next_job(worker)
            if not self._has_cores_for(job):
                return
            self._waiting.remove(job)
            if not worker.jobs:
                worker.since = max(worker.since, time.monotonic())
            worker.warmed.add(job.warms)
            try:
                future = worker.executor.submit(processes.run, job)
            except BrokenProcessPool as error:
                future = Future()
                future.set_exception(error)
            worker.jobs.append((job, future))

    def _next_job(self, worker: _Worker) -> Job:
        """Return the oldest job, passing over those that another worker has warmed up for."""

        def is_for_another(job: Job) -> bool:
            warmed = any(job.warms in other.warmed for other in self._workers)
            return job.warms is not None and warmed and job.warms not in worker.warmed

        return next((job for job in self._waiting if not is_for_another(job)), self._waiting[0])

    def _has_cores_for(self, job: Job) -> bool:
        """Tell whether the job's threads would get cores. Those that share are slower than one."""
        threads = [sent.threads for worker in self._workers for sent, _ in worker.jobs]
        is_threaded = max([job.threads, *threads]) > 1
        return not (is_threaded and threads) or sum(threads) + job.threads <= len(self._workers)
