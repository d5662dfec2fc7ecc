"""Lets a command live within a `ulimit` on memory, and end with one message where it cannot."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from automl.data.limits import out_of_memory
from automl.data.memory import has_reached_ulimit, ulimits

POLL_SECONDS = 0.05
GRACE_SECONDS = 15.0  # in which a stopped command closes its runs, unless it is stuck

# `ulimit -v` also counts what is reserved and never used: a gigabyte by Arrow's allocator, and
# tens of megabytes for each thread by malloc and by BLAS.
_FRUGAL_ENVIRONMENT = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_M_ARENA_MAX = -8  # from glibc's malloc.h


@contextmanager
def guarding_memory() -> Iterator[None]:
    """Watch a command, imports included, for reaching a `ulimit` on memory, if there is one.

    At the limit, the command is stopped as by Ctrl-C, which `explaining_memory` puts into words.
    """
    if not ulimits():
        yield
        return
    _reserve_little()
    _hush_errors_at_limit()
    stopped, ended = threading.Event(), threading.Event()
    last_words = f"Error: {out_of_memory('finish the command')}\n".encode()

    def watch() -> None:
        while not has_reached_ulimit():
            time.sleep(POLL_SECONDS)
        if not ended.is_set():
            stopped.set()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        if not ended.is_set():
            os.write(2, last_words)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
    if stopped.is_set():  # a server takes the signal for a normal end
        raise MemoryError


def _reserve_little() -> None:
    for name, value in _FRUGAL_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with suppress(AttributeError):  # glibc has read its variable already, and musl has no arenas
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _hush_errors_at_limit() -> None:
    """Keep other threads and finalisers from each printing a traceback at the limit."""
    print_thread_error, print_unraisable = threading.excepthook, sys.unraisablehook
    threading.excepthook = lambda error: has_reached_ulimit() or print_thread_error(error)
    sys.unraisablehook = lambda error: has_reached_ulimit() or print_unraisable(error)
