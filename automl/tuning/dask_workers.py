"""Fits on a Dask cluster. It needs the `dask` extra, so only a search with --cluster imports it."""

import logging
import os
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, Scheduler, SchedulerPlugin, WorkerPlugin
from distributed import get_worker as this_worker
from threadpoolctl import threadpool_limits

from automl.runtime.errors import AutoMLError
from automl.text import without_password
from automl.tuning.jobs import Failure, Job, Outcome
from automl.tuning.versions import installed_versions
from automl.tuning.workers import ENVIRONMENT, QUEUED_PER_WORKER

CONNECT_SECONDS = 10
DESERTED_SECONDS = 60  # that a cluster may be without any worker

Result = list[Outcome] | Failure

_ONE_FIT = threading.Lock()  # the learners keep state for the whole process


class _Delivery(WorkerPlugin):
    """Brings the table to each worker once, also to those that join later."""

    def __init__(self, work: Callable[[Job], Result]) -> None:
        self.work = work

    def setup(self, worker: object) -> None:
        os.environ.update(ENVIRONMENT)


class _Collection(SchedulerPlugin):
    """Takes the table back when the search leaves, even if it was killed."""

    def __init__(self, client: str, name: str) -> None:
        self.client = client
        self.name = f"{name}-collection"
        self._delivery = name

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._delivery)


def _run(delivery: str, job: Job) -> Result:
    plugin: Any = this_worker().plugins[delivery]
    with _ONE_FIT, threadpool_limits(1):
        return plugin.work(job)


class DaskWorkers:
    """Dask runs a lost worker's jobs again. A running fit cannot be killed, only given up."""

    def __init__(self, client: Client, address: str, delivery: str) -> None:
        self._client = client
        self._address = address
        self._delivery = delivery
        self._waiting: deque[Job] = deque()
        self._running: dict[Future, Job] = {}
        self._retried: list[Job] = []
        self._done: SimpleQueue[Future] = SimpleQueue()
        self._workers = len(client.nthreads())
        self._staffed = time.monotonic()

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._dispatch()

    def collect(self, deadline: float) -> list[tuple[Job, Result]]:
        """Wait for at least one job to end. At `deadline`, all of them end as failures."""
        ended: list[tuple[Job, Result]] = []
        while not ended and self._running:
            try:
                future = self._done.get(timeout=min(max(deadline - time.monotonic(), 0), 1))
                ended += self._harvest(future)
            except Empty:
                ended += self._give_up() if time.monotonic() >= deadline else ()
                self._take_roll()
            self._dispatch()
        return ended

    def _dispatch(self) -> None:
        with _explaining(self._address):
            while self._waiting and len(self._running) < QUEUED_PER_WORKER * max(self._workers, 1):
                job = self._waiting.popleft()
                key = f"fit-{job.config.family}-{uuid.uuid4().hex}"
                # As an argument, the job would be taken apart in a search for Dask's own objects.
                future = self._client.submit(partial(_run, self._delivery, job), key=key)
                self._running[future] = job
                future.add_done_callback(self._done.put)

    def _harvest(self, future: Future) -> Iterator[tuple[Job, Result]]:
        if (job := self._running.pop(future, None)) is None:
            return  # given up
        try:
            with _explaining(self._address):
                result = future.result()
        except (KilledWorker, MemoryError) as error:
            if isinstance(error, KilledWorker) or any(job is other for other in self._retried):
                yield job, Failure.crash()
            else:
                self._retried.append(job)
                self._waiting.appendleft(job)
        else:
            yield job, result

    def _give_up(self) -> list[tuple[Job, Result]]:
        jobs = [*self._running.values(), *self._waiting]
        with _explaining(self._address):
            self._client.cancel(list(self._running))
        self._running.clear()
        self._waiting.clear()
        return [(job, Failure.late()) for job in jobs]

    def _take_roll(self) -> None:
        with _explaining(self._address):
            self._workers = len(self._client.nthreads())
        if self._workers:
            self._staffed = time.monotonic()
        elif time.monotonic() - self._staffed > DESERTED_SECONDS:
            raise _deserted(self._address)


def count_workers(address: str) -> int:
    with _connect(address) as client:
        with suppress(TimeoutError):  # they may have been started a moment ago
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        if not (count := len(client.nthreads())):
            raise _deserted(address)
        _check_versions(client)
    return count


@contextmanager
def open_cluster(address: str, work: Callable[[Job], Result]) -> Iterator[DaskWorkers]:
    name = f"automl-{uuid.uuid4().hex}"
    with _connect(address) as client:
        with _explaining(address):
            client.register_plugin(_Collection(client.id, name))
            client.register_plugin(_Delivery(work), name=name)
        yield DaskWorkers(client, address, name)


@contextmanager
def _connect(address: str) -> Iterator[Client]:
    # Dask would log, with tracebacks and the address, what becomes one message here.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with dask.config.set({"distributed.comm.timeouts.connect": CONNECT_SECONDS}):
        with _explaining(address, (OSError, ValueError)):
            client = Client(_without_login(address), timeout=CONNECT_SECONDS, set_as_default=False)
        with client:
            yield client


def _check_versions(client: Client) -> None:
    """Other versions would give other results, and fitted models that do not load here."""
    ours = installed_versions()
    try:
        answers = client.run(installed_versions)
    except ImportError as error:
        raise AutoMLError(f"Install automl on every machine of the cluster: {error}.") from None
    for worker, theirs in answers.items():
        if differing := [name for name in ours if theirs.get(name) != ours[name]]:
            found = ", ".join(f"{n} {theirs.get(n, 'missing')} (here {ours[n]})" for n in differing)
            raise AutoMLError(f"The Dask worker {worker} has {found}. Install the same versions.")


def _without_login(address: str) -> str:
    """Dask has no logins, and would take one for a part of the host's name."""
    return re.sub(r"[^/]*@", "", without_password(address))


def _deserted(address: str) -> AutoMLError:
    shown = _without_login(address)
    return AutoMLError(f"The Dask cluster at {shown} has no worker. Start one: dask worker {shown}")


@contextmanager
def _explaining(
    address: str, errors: tuple[type[BaseException], ...] = (OSError, CancelledError, RuntimeError)
) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise AutoMLError(
            f"Cannot reach the Dask scheduler at {_without_login(address)} "
            f"({type(error).__name__}). Check that it runs, and that its address is written as "
            "tcp://HOST:8786."
        ) from None
