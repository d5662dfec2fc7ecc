"""Local worker processes, each of which can be stopped without harming the others."""

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, Self

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from automl.evaluation.dataset import Dataset
from automl.families.catalog import FAMILIES
from automl.tuning.fitting import run_job
from automl.tuning.jobs import Failure, Job, Outcome

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PJRT_NPROC": "1",
    "JAX_PLATFORMS": "cpu",
    # loky would take the table and jax for a leak, and restart the worker without them.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
START_SECONDS = 3.0
QUEUED_PER_WORKER = 2  # so that a worker has its next job while the main process is logging
OUT_OF_TIME = "Stopped: the fit would not have ended within the time budget"

Result = list[Outcome] | Failure

_data: Dataset


def _receive(data: Dataset) -> None:
    global _data
    _data = data
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to act on
    os.dup2(2, 1)  # standard output is for results, and learners print to it from C
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """A main process that is killed outright cannot stop its workers."""
    parent = psutil.Process().parent()
    while parent and parent.is_running() and os.getppid() == parent.pid:
        time.sleep(1)
    os._exit(1)


def _run(job: Job) -> Result:
    return run_job(_data, job)


@dataclass
class _Worker:
    executor: ProcessPoolExecutor
    since: float  # when its oldest job could first have started
    jobs: deque[tuple[Job, Future[Any]]] = field(default_factory=deque)
    families: set[str] = field(default_factory=set)

    @property
    def overdue_at(self) -> float:
        """Learners that can stop do so at their limit. This is for those that cannot."""
        job = self.jobs[0][0]
        if job.essential:
            return math.inf
        return self.since + 1.5 * job.limit + 1 + 2 * FAMILIES[job.config.family].warm_up


class Workers:
    """Runs jobs, one thread each, in about the order they came."""

    def __init__(self, data: Dataset, count: int) -> None:
        self._data = data
        self._waiting: deque[Job] = deque()
        self._workers = [self._start() for _ in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.executor.shutdown(kill_workers=True)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._dispatch()

    def collect(self, deadline: float) -> list[tuple[Job, Result]]:
        """Wait for at least one job to end. At `deadline`, all of them end as failures."""
        ended: list[tuple[Job, Result]] = []
        while not ended and (busy := [worker for worker in self._workers if worker.jobs]):
            wake = min(deadline, *(worker.overdue_at for worker in busy))
            timeout = min(max(wake - time.monotonic(), 0), 3600)
            wait([worker.jobs[0][1] for worker in busy], timeout, FIRST_COMPLETED)
            for worker in busy:
                ended += self._harvest(worker, deadline)
            if time.monotonic() >= deadline:
                ended += [(job, Failure(OUT_OF_TIME, out_of_time=True)) for job in self._waiting]
                self._waiting.clear()
            self._dispatch()
        return ended

    def _start(self) -> _Worker:
        executor = ProcessPoolExecutor(1, env=ENVIRONMENT)
        executor.submit(_receive, self._data)
        return _Worker(executor, time.monotonic() + START_SECONDS)

    def _harvest(self, worker: _Worker, deadline: float) -> Iterator[tuple[Job, Result]]:
        now = time.monotonic()
        while worker.jobs and worker.jobs[0][1].done():
            if isinstance(worker.jobs[0][1].exception(), BrokenProcessPool):
                cause = "The worker process died, perhaps for lack of memory"
                yield self._replace(worker), Failure(cause, max(now - worker.since, 0))
                return
            job, future = worker.jobs.popleft()
            worker.since = now
            yield job, future.result()
        if worker.jobs and now >= min(worker.overdue_at, deadline):
            failure = Failure(OUT_OF_TIME, max(now - worker.since, 0), out_of_time=True)
            yield self._replace(worker), failure

    def _replace(self, worker: _Worker) -> Job:
        """Give up the worker's running job, and put its other jobs back in line."""
        worker.executor.shutdown(kill_workers=True)
        self._workers[self._workers.index(worker)] = self._start()
        running, *queued = (job for job, _ in worker.jobs)
        self._waiting.extendleft(reversed(queued))
        return running

    def _dispatch(self) -> None:
        while self._waiting:
            worker = min(self._workers, key=lambda each: len(each.jobs))
            # A job queued behind a long one would wait there while another worker idles.
            spare = len(self._waiting) > len(self._workers)
            if len(worker.jobs) >= (QUEUED_PER_WORKER if spare else 1):
                return
            job = self._next_job(worker)
            if not worker.jobs:
                worker.since = max(worker.since, time.monotonic())
            worker.families.add(job.config.family)
            try:
                future = worker.executor.submit(_run, job)
            except BrokenProcessPool as error:
                future = Future()
                future.set_exception(error)
            worker.jobs.append((job, future))

    def _next_job(self, worker: _Worker) -> Job:
        """The oldest job, passing over those that another worker has already warmed up for."""

        def is_for_another(job: Job) -> bool:
            family = job.config.family
            warmed = any(family in other.families for other in self._workers)
            return bool(FAMILIES[family].warm_up) and warmed and family not in worker.families

        job = next((job for job in self._waiting if not is_for_another(job)), self._waiting[0])
        self._waiting.remove(job)
        return job
