"""Puts a SQLite store in write-ahead log mode during a search, which makes commits faster.

A trial takes a few commits, which on a busy disk take several times as long as all the rest.
With a write-ahead log they need not wait, and a power cut loses the last few but never the store.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import event

from automl.execution.file_systems import is_local
from automl.tracking.mlflow_internals import registry_engine, tracking_engine
from automl.tracking.store import ARTIFACTS, Store


@contextmanager
def write_ahead_log(store: Store) -> Iterator[None]:
    """Keep a store on a local disk in WAL mode for the block. At rest, it is one file again."""
    if store.file is None or not is_local(store.file):
        yield
        return
    with store.explaining("open"):
        runs, registry = tracking_engine(store.uri, ARTIFACTS), registry_engine(store.uri)
    _try_journal(store.file, "wal")
    listener = partial(_skip_fsync)  # this block's own, should another overlap it
    event.listen(runs, "connect", listener)
    runs.dispose()  # closes the pooled connections; new ones are made as needed
    try:
        yield
    finally:
        event.remove(runs, "connect", listener)
        runs.dispose()
        registry.dispose()
        _try_journal(store.file, "delete")  # refused while another process has the store open


def _skip_fsync(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA synchronous = normal")


def _try_journal(file: Path, mode: str) -> None:
    if not file.exists():  # it has been moved, and connecting would leave an empty one here
        return
    with suppress(sqlite3.Error), closing(sqlite3.connect(file, timeout=0.2)) as connection:
        connection.execute("PRAGMA wal_checkpoint")
        connection.execute(f"PRAGMA journal_mode = {mode}")
