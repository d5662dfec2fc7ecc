"""Lets a write finish before Ctrl-C takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
