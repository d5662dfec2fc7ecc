"""Changes the process's settings for one block: MLflow's, and what Ctrl-C does during a write."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# For each variable in use: the user's own value, and then that of each open block.
_layers: dict[str, dict[object, str | None]] = {}
_layers_lock = threading.Lock()


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set variables for the block. The newest open block decides, and threads end in any order."""
    block = object()
    with _layers_lock:
        for name, value in variables.items():
            _layers.setdefault(name, {None: os.environ.get(name)})[block] = value
            os.environ[name] = value
    try:
        yield
    finally:
        with _layers_lock:
            for name in variables:
                _remove_layer(name, block)


def _remove_layer(name: str, block: object) -> None:
    del _layers[name][block]
    *below, value = _layers[name].values()
    if not below:
        del _layers[name]
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


@contextmanager
def errors_only(logger_name: str) -> Iterator[None]:
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold one Ctrl-C back until the block ends. A second one acts at once.

    Interrupted within a statement, a SQLite connection keeps its lock, and the runs that are still
    open could not be closed.
    """
    with _held(signal.SIGINT), _held(signal.SIGTERM):
        yield


@contextmanager
def _held(number: signal.Signals) -> Iterator[None]:
    usual = signal.getsignal(number)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held = False

    def hold(*_: object) -> None:
        nonlocal held
        held = True
        signal.signal(number, usual)

    signal.signal(number, hold)
    try:
        yield
    finally:
        signal.signal(number, usual)
    if held:
        signal.raise_signal(number)
