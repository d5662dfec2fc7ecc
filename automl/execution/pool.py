"""What local and Dask workers share: the line of waiting jobs, the deadline, and retries."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

from automl.execution.jobs import Failure, Job

QUEUED_PER_WORKER = 2  # so that a worker has its next job while the main process is logging

R = TypeVar("R")


class Pool(ABC, Generic[R]):
    """Runs jobs in about the order they came. One that crashes or runs out of memory is tried
    once more."""

    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._retried: list[Job] = []

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._dispatch()

    def collect(self, deadline: float) -> list[tuple[Job, R | Failure]]:
        """Wait for at least one job to end. At `deadline`, all of them end as failures."""
        ended: list[tuple[Job, R | Failure]] = []
        while not ended and self._busy():
            ended += self._poll(deadline)
            if time.monotonic() >= deadline:
                ended += [(job, Failure.late()) for job in self._waiting]
                self._waiting.clear()
            self._dispatch()
        return ended

    def _retry_or_fail(self, job: Job, seconds: float = 0.0) -> Iterator[tuple[Job, Failure]]:
        if any(job is other for other in self._retried):
            yield job, Failure.crash(seconds)
        else:
            self._retried.append(job)
            self._waiting.appendleft(job)

    @abstractmethod
    def _busy(self) -> bool:
        """Tell whether the workers have any job."""

    @abstractmethod
    def _dispatch(self) -> None:
        """Hand waiting jobs to the workers that have room."""

    @abstractmethod
    def _poll(self, deadline: float) -> Iterator[tuple[Job, R | Failure]]:
        """Wait a while, and yield the jobs that have ended or, at `deadline`, are given up."""
