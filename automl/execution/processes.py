"""Starts worker processes, and keeps idle ones for the next search of the same program.

A worker takes seconds to import its libraries, which is longer than a small search.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from automl.data.memory import has_reached_ulimit

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PJRT_NPROC": "1",
    "JAX_PLATFORMS": "cpu",
    "KERAS_BACKEND": "jax",
}
# loky would take the table and jax for a leak, and restart the worker without them.
LOKY_ENVIRONMENT = ENVIRONMENT | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# Enough to run a notebook's next cell. Shorter than joblib's 300, as these hold more memory.
IDLE_SECONDS = 60.0

_idle: dict[threading.Timer, ProcessPoolExecutor] = {}  # by the timer that will stop each
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)

# These two are set in a worker only.
_work: Any
_started: float


def acquire(work: Callable[[Any], Any]) -> ProcessPoolExecutor:
    """Return a process, idle or new, in which `run` calls `work`."""
    executor = _take_idle() or _start()
    executor.submit(_receive, work)
    return executor


def start_early(module: str) -> None:
    """Let the first worker import `module` on another core, while this process does its imports."""
    if not _idle:
        executor = _start()
        executor.submit(_import, module)
        release(executor)


def release(executor: ProcessPoolExecutor) -> None:
    """Make a process that has no job forget its work, and stop it unless it is acquired soon."""
    # A process that is itself a worker, as in a grid search, could not exit before its children.
    if multiprocessing.parent_process() is None:
        with suppress(BrokenProcessPool):
            executor.submit(_forget)
            timer: threading.Timer = threading.Timer(IDLE_SECONDS, lambda: _expire(timer))
            timer.daemon = True
            _idle[timer] = executor
            timer.start()
            return
    stop(executor)


def stop(executor: ProcessPoolExecutor) -> None:
    executor.shutdown(kill_workers=True)


def run(job: object) -> Any:
    return _work(job)


def _start() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1, initializer=_initialise, initargs=(os.getpid(), time.time()), env=LOKY_ENVIRONMENT
    )


def _expire(timer: threading.Timer) -> None:
    if executor := _idle.pop(timer, None):
        stop(executor)


def _take_idle() -> ProcessPoolExecutor | None:
    for timer in reversed(list(_idle)):  # the latest has most likely imported what is needed
        if executor := _idle.pop(timer, None):
            timer.cancel()
            with suppress(BrokenProcessPool):
                if executor.submit(_rejoin, Path.cwd(), sys.path).result():
                    return executor
            stop(executor)
    return None


def _initialise(parent: int, started: float) -> None:
    global _started
    _started = started
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to act on
    os.dup2(2, 1)  # standard output is for results, and learners print to it from C
    atexit.register(os._exit, 0)  # the main process would wait while the libraries unload
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    """End this worker with the main process, which cannot stop it if it is killed outright.

    A worker also ends at its `ulimit`, where it might hang. Its job is retried in a fresh one.
    """
    while os.getppid() == parent and psutil.pid_exists(parent) and not has_reached_ulimit():
        time.sleep(0.25)
    os._exit(1)


def _import(module: str) -> None:
    import_module(module)  # which is not returned, since it would be pickled


def _receive(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work


def _forget() -> None:
    global _work
    _work = None
    gc.collect()


def _rejoin(folder: Path, path: list[str]) -> bool:
    """Follow the main process. Return False if imported code, such as a family, has been edited."""
    os.chdir(folder)
    sys.path[:] = path
    for module in list(sys.modules.values()):
        with suppress(KeyError, OSError, TypeError):  # not every module has a file
            if Path(vars(module)["__file__"]).stat().st_mtime > _started:
                return False
    return True
