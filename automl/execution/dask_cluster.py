"""Fits on a Dask cluster. It needs the `dask` extra, so only a search on a cluster imports it."""

import logging
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import dask
from distributed import (
    Client,
    Future,
    KilledWorker,
    Scheduler,
    SchedulerPlugin,
    WorkerPlugin,
    get_worker as this_worker,
)
from distributed.core import Status
from threadpoolctl import threadpool_limits

import automl
from automl.execution.jobs import Failure, Job
from automl.execution.pool import QUEUED_PER_WORKER, Pool
from automl.execution.processes import ENVIRONMENT
from automl.execution.versions import installed_versions
from automl.runtime.errors import AutoMLError
from automl.text import without_password

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60  # that a cluster may be without any worker, or have only paused ones

Result = list[Any] | Failure  # an outcome for each of the job's requests

_ONE_FIT = threading.Lock()  # the learners keep state for the whole process
# Tells this process from the cluster's, which may also be threads of it.
_PROCESS = uuid.uuid4().hex


class _SendTable(WorkerPlugin):
    """Brings the table to each worker once, also to those that join later."""

    def __init__(self, work: Callable[[Job], Result]) -> None:
        self.work = work
        self._search = _PROCESS

    def setup(self, worker: object) -> None:
        _undo_import(self._search)


class _RemoveTable(SchedulerPlugin):
    """Takes the table back when the search leaves, even if it was killed."""

    def __init__(self, client: str, name: str) -> None:
        self.client = client
        self.name = f"{name}-collection"
        self._plugin_name = name

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._plugin_name)


def _run(plugin_name: str, job: Job) -> Result:
    plugin: Any = this_worker().plugins[plugin_name]
    with _ONE_FIT, _our_environment(), threadpool_limits(1):
        return plugin.work(job)


@contextmanager
def _our_environment() -> Iterator[None]:
    """Set our variables for one fit only, since the worker goes on to other people's tasks."""
    theirs = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
    os.environ.update(ENVIRONMENT)
    try:
        yield
    finally:
        for name in ENVIRONMENT.keys() - theirs.keys():
            os.environ.pop(name, None)
        os.environ.update(theirs)


def _undo_import(search: str) -> None:
    """Remove the variables that importing automl has set, in any process but the search's own."""
    while search != _PROCESS and automl._VARIABLES_SET:
        os.environ.pop(automl._VARIABLES_SET.pop(), None)


def _versions_there(search: str) -> dict[str, str]:
    _undo_import(search)
    return installed_versions()


@dataclass(frozen=True)
class _WorkerStatus:
    """What a cluster's workers do. One that is short of memory is paused, and starts no task."""

    running: int
    paused: int
    executing: set[Any]  # the keys of the tasks that paused workers are still running
    queued: set[Any]  # and of those that wait there
    seconds: dict[Any, float]  # for which each task, by its key, has been running on any worker


def _status_there(search: str, dask_scheduler: Scheduler) -> _WorkerStatus:
    _undo_import(search)
    workers = dask_scheduler.workers.values()
    paused = [worker for worker in workers if worker.status is Status.paused]
    executing = {task.key for worker in paused for task in worker.executing}
    queued = {task.key for worker in paused for task in worker.processing} - executing
    seconds = {task.key: since for worker in workers for task, since in worker.executing.items()}
    return _WorkerStatus(len(dask_scheduler.running), len(paused), executing, queued, seconds)


def _worker_status(client: Client, address: str) -> _WorkerStatus:
    with _explaining(address):
        status: _WorkerStatus = client.run_on_scheduler(_status_there, _PROCESS)
    return status


class DaskWorkers(Pool[list[Any]]):
    """A cluster's workers. Dask retries as `allowed-failures` says. No fit can be killed."""

    def __init__(self, client: Client, address: str, plugin_name: str) -> None:
        super().__init__()
        self._client = client
        self._address = address
        self._plugin_name = plugin_name
        self._running: dict[Future, Job] = {}
        self._done: SimpleQueue[Future] = SimpleQueue()
        self._workers = _worker_status(client, address).running
        self._last_able = time.monotonic()  # when the cluster was last seen able to fit

    def _busy(self) -> bool:
        return bool(self._running)

    def _poll(self, deadline: float) -> Iterator[tuple[Job, Result]]:
        try:
            future = self._done.get(timeout=min(max(deadline - time.monotonic(), 0), 1))
        except Empty:
            if time.monotonic() >= deadline:
                yield from ((job, Failure.late()) for job in self._cancel(list(self._running)))
            status = _worker_status(self._client, self._address)
            yield from ((job, Failure.late(job.patience)) for job in self._overdue(status))
            self._check_workers(status)
        else:
            self._last_able = time.monotonic()
            yield from self._finished(future)

    def _dispatch(self) -> None:
        with _explaining(self._address):
            while self._waiting and len(self._running) < QUEUED_PER_WORKER * max(self._workers, 1):
                job = self._waiting.popleft()
                key = f"fit-{job.config.family}-{uuid.uuid4().hex}"
                # As an argument, the job would be taken apart in a search for Dask's own objects.
                future = self._client.submit(partial(_run, self._plugin_name, job), key=key)
                self._running[future] = job
                future.add_done_callback(self._done.put)

    def _finished(self, future: Future) -> Iterator[tuple[Job, Result]]:
        if (job := self._running.pop(future, None)) is None:
            return  # given up
        try:
            with _explaining(self._address):
                result = future.result()
        except KilledWorker:  # which Dask has tried again already
            yield job, Failure.crash()
        except MemoryError:
            yield from self._retry_or_fail(job)
        else:
            yield job, result

    def _cancel(self, futures: list[Future]) -> list[Job]:
        with _explaining(self._address):
            self._client.cancel(futures)
        return [self._running.pop(future) for future in futures]

    def _overdue(self, status: _WorkerStatus) -> list[Job]:
        """Give up the fits that are far past their limits, even had each waited for another."""
        patience = max((job.patience for job in self._running.values()), default=0)
        seconds = {future: status.seconds.get(future.key, 0) for future in self._running}
        late = [future for future in seconds if seconds[future] > QUEUED_PER_WORKER * patience]
        return self._cancel(late) if late else []

    def _check_workers(self, status: _WorkerStatus) -> None:
        """Move the jobs that wait on paused workers, and stop if for long no worker can fit."""
        self._workers = status.running
        queued = [future for future in self._running if future.key in status.queued]
        if status.running and queued:
            self._waiting.extendleft(reversed(self._cancel(queued)))
        if status.running or any(future.key in status.executing for future in self._running):
            self._last_able = time.monotonic()
        elif time.monotonic() - self._last_able > NO_WORKER_SECONDS:
            raise _no_worker_error(self._address, status)


def count_workers(address: str) -> int:
    with _connect(address) as client:
        with suppress(TimeoutError):  # they may have been started a moment ago
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        try:
            _check_versions(client)
            status = _worker_status(client, address)
        except (ImportError, AttributeError) as error:
            raise AutoMLError(
                f"Install this version of automl on every machine of the cluster: {error}."
            ) from None
    if not status.running:
        raise _no_worker_error(address, status)
    return status.running


@contextmanager
def open_cluster(address: str, work: Callable[[Job], Result]) -> Iterator[DaskWorkers]:
    name = f"automl-{uuid.uuid4().hex}"
    with _connect(address) as client:
        with _explaining(address):
            client.register_plugin(_RemoveTable(client.id, name))
            client.register_plugin(_SendTable(work), name=name)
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
    """Refuse other versions, which would give other results and models that do not load here."""
    ours = installed_versions()
    for worker, theirs in client.run(_versions_there, _PROCESS).items():
        if found := ", ".join(
            f"{name} {theirs.get(name, 'missing')} (here {version})"
            for name, version in ours.items()
            if theirs.get(name) != version
        ):
            raise AutoMLError(f"The Dask worker {worker} has {found}. Install the same versions.")


def _without_login(address: str) -> str:
    """Remove a login from the address. Dask has none, and would take it for part of the host."""
    return re.sub(r"[^/]*@", "", without_password(address))


def _no_worker_error(address: str, status: _WorkerStatus) -> AutoMLError:
    shown = _without_login(address)
    if status.paused:
        return AutoMLError(
            f"Every worker of the Dask cluster at {shown} is paused, as Dask does near a worker's "
            "memory limit. Restart them with a higher --memory-limit."
        )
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
