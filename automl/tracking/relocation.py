"""Keeps a SQLite store working when its folder is moved or copied.

MLflow records artifacts by absolute path. So the database also notes the folder that those paths
assume, and when it is opened in another, the paths into the old folder's `mlruns` are rewritten.
That waits until no search is running in the store, since a search goes on using the old paths.

MLflow has no call that changes these paths, so this module updates its tables, which it does not
document. No other module writes to them except through MLflow.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

HOME_FORMAT = 1

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_BUSY_SECONDS = 60
# An empty database in the artifact folder, there for SQLite's locks: they can be shared, work on
# every platform, and end with their process.
_LOCK_FILE = ".automl.lock"


class SearchIsRunning(Exception):
    """A running search uses the recorded paths, so they cannot be rewritten now."""


def recorded_home(file: Path) -> Path | None:
    """Return the artifact folder that the database's paths assume, or None before any search."""
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as connection:
        return _home(connection)


def settle(file: Path, artifacts: Path) -> None:
    """Rewrite the paths to lie in `artifacts`, and record that folder, in one transaction."""
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        if old := _home(connection):
            _rewrite(connection, old.as_uri(), artifacts.as_uri())
            _rewrite(connection, old.as_posix(), artifacts.as_posix())  # as MLflow writes its own
        connection.execute("CREATE TABLE IF NOT EXISTS automl_home (format INTEGER, folder TEXT)")
        connection.execute("DELETE FROM automl_home")
        connection.execute("INSERT INTO automl_home VALUES (?, ?)", (HOME_FORMAT, str(artifacts)))


def relocate(file: Path, artifacts: Path) -> None:
    """Call `settle` on a database that others may be using, or raise `SearchIsRunning`."""
    if not (artifacts / _LOCK_FILE).exists():
        settle(file, artifacts)
        return
    # One second is long enough for another process that is relocating it to finish.
    with closing(sqlite3.connect(artifacts / _LOCK_FILE, timeout=1)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            if recorded_home(file) != artifacts:
                raise SearchIsRunning from None
        else:
            settle(file, artifacts)


@contextmanager
def paths_held(artifacts: Path) -> Iterator[None]:
    """Keep `relocate` from rewriting the paths during the block. Searches may share this lock."""
    artifacts.mkdir(exist_ok=True)
    with closing(sqlite3.connect(artifacts / _LOCK_FILE, timeout=_BUSY_SECONDS)) as lock:
        lock.execute("BEGIN")
        lock.execute("SELECT * FROM sqlite_master").fetchall()
        yield


def _home(connection: sqlite3.Connection) -> Path | None:
    if not _has_table(connection, "automl_home"):
        return None
    (folder,) = connection.execute("SELECT folder FROM automl_home").fetchone()
    return Path(folder)


def _rewrite(connection: sqlite3.Connection, old: str, new: str) -> None:
    for table, column in _PATH_COLUMNS:
        if _has_table(connection, table):
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column} || '/', :old || '/') = 1",
                {"old": old, "new": new},
            )


def _has_table(connection: sqlite3.Connection, name: str) -> bool:
    found = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,))
    return found.fetchone() is not None
