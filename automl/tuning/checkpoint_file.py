"""A checkpoint's values on disk: one SQLite file, which is also its lock."""

import pickle
import sqlite3
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from automl.runtime.errors import AutoMLError

# Of the keys, and of the records that are pickled under them. A search resumes only its own.
FORMAT = 4


class CheckpointInUse(AutoMLError):
    """Another process has the file open."""


class CheckpointFile(MutableMapping[str, Any]):
    """Pickled values, each written whole or not at all. While it is open, the operating system
    keeps every other process out, and it lets go when this one dies."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        with self._explaining(), ExitStack() as unless_opened:
            path.parent.mkdir(mode=0o700, exist_ok=True)  # some fits hold training rows
            self._db = sqlite3.connect(path, timeout=timeout, isolation_level=None)
            unless_opened.callback(self._db.close)
            self._db.execute("PRAGMA locking_mode = exclusive")
            [(found,)] = self._db.execute("PRAGMA user_version")
            if found > FORMAT:
                raise AutoMLError(
                    f"{path} holds an unfinished search in format {found}, from a newer automl. "
                    "Upgrade to resume it, or delete the file to start again."
                )
            self._db.executescript(
                "PRAGMA journal_mode = wal; PRAGMA synchronous = normal;"
                f"BEGIN EXCLUSIVE; PRAGMA user_version = {found or FORMAT};"
                "CREATE TABLE IF NOT EXISTS shelf (key TEXT PRIMARY KEY, value BLOB); COMMIT"
            )
            unless_opened.pop_all()

    def __getitem__(self, key: str) -> Any:
        for (value,) in self._run("SELECT value FROM shelf WHERE key = ?", key):
            return pickle.loads(value)
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._run("REPLACE INTO shelf VALUES (?, ?)", key, cloudpickle.dumps(value, protocol=5))

    def __delitem__(self, key: str) -> None:
        self._run("PRAGMA secure_delete = on")  # or its bytes would stay in the file
        self._run("DELETE FROM shelf WHERE key = ?", key)

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._run("SELECT key FROM shelf"))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM shelf")[0][0])

    def close(self) -> None:
        self._db.close()

    def discard(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)
        with suppress(OSError):  # another search's file is there
            self.path.parent.rmdir()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._explaining():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise CheckpointInUse(
                    "This very search is already running in another process. Wait for it to end, "
                    "or stop it and run this command again to resume it."
                ) from None
            raise AutoMLError(
                f"Cannot keep the search's fits in {self.path.parent}: {error}. "
                "Check that the folder can be written to, and that its disk has room."
            ) from None
        except sqlite3.DatabaseError as error:
            raise AutoMLError(
                f"{self.path} is damaged ({error}). Delete it to start again."
            ) from None
