"""A checkpoint's values on disk: one SQLite file, which is also its lock.

It lies in the project's folder, so it may have come from anyone. So a value is a line of JSON and
the arrays that it mentions, which unlike a pickle can name no function to call or module to import.
"""

import io
import json
import re
import sqlite3
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from automl.execution.file_systems import is_local
from automl.runtime.errors import AutoMLError
from automl.spaces.tunable import Tunable

# Of the keys, and of the records that are stored under them. A search resumes only its own.
FORMAT = 6

_TOKEN = re.compile(rb"[0-9a-f]{32}")
# The modules whose classes may be stored, besides each family's `record_modules`. They are loaded
# by the time a search reads its fits.
_RECORD_MODULES = (
    "automl.execution.jobs",
    "automl.explain.permutation_importance",
    "automl.model_selection.nesting",
    "automl.model_selection.splitters",
    "automl.tuning.checkpoint",
    "automl.tuning.proposals",
    "automl.tuning.trials",
)
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, frozenset)}


class CheckpointInUse(AutoMLError):
    """Another process has the file open."""


class CheckpointFile(MutableMapping[str, Any]):
    """Plain records, each written whole or not at all. While it is open, the operating system
    keeps every other process out, and it lets go when this one dies.

    `learners` are the search's, by name. Without them, its trials cannot be read.
    """

    def __init__(
        self, path: Path, timeout: float, learners: Mapping[str, Tunable] | None = None
    ) -> None:
        self.path = path
        self._learners = learners or {}
        with self._explaining(), ExitStack() as unless_opened:
            path.parent.mkdir(mode=0o700, exist_ok=True)  # some fits hold rows
            self._db = sqlite3.connect(path, timeout=timeout, isolation_level=None)
            unless_opened.callback(self._db.close)
            self._db.execute("PRAGMA locking_mode = exclusive")
            [(found,)] = self._db.execute("PRAGMA user_version")
            if found > FORMAT:
                raise AutoMLError(
                    f"{path} holds an unfinished search in format {found}, from a newer automl. "
                    "Upgrade to resume it, or delete the file to start again."
                )
            self.format: int = found or FORMAT
            self._db.executescript(
                f"PRAGMA journal_mode = {'wal' if is_local(path) else 'delete'};"
                "PRAGMA synchronous = normal;"
                f"BEGIN EXCLUSIVE; PRAGMA user_version = {self.format};"
                "CREATE TABLE IF NOT EXISTS shelf (key TEXT PRIMARY KEY, value BLOB); COMMIT"
            )
            unless_opened.pop_all()

    @property
    def token(self) -> str:
        """The mark of the search's run. Every format spells it out, so nothing need be decoded."""
        rows = self._run("SELECT CAST(value AS BLOB) FROM shelf WHERE key = 'token'")
        found = _TOKEN.search(b"".join(value or b"" for (value,) in rows))
        return found[0].decode() if found else ""

    @property
    def identity(self) -> Mapping[str, str]:
        """The data and settings of the file's search, which are unknown in another format."""
        return self.get("identity", {}) if self.format == FORMAT else {}

    def __getitem__(self, key: str) -> Any:
        for (value,) in self._run("SELECT value FROM shelf WHERE key = ?", key):
            try:
                return from_bytes(value, self._learners)
            except (ValueError, TypeError, LookupError, AttributeError, EOFError):
                raise self._damaged(f"{key!r} is no record of a search") from None
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._run("REPLACE INTO shelf VALUES (?, ?)", key, to_bytes(value, self._learners))

    def __delitem__(self, key: str) -> None:
        self._run("DELETE FROM shelf WHERE key = ?", key)

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._run("SELECT key FROM shelf"))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM shelf")[0][0])

    def size_of(self, key: str) -> int:
        return int(self._run("SELECT length(value) FROM shelf WHERE key = ?", key)[0][0])

    def shrink(self) -> None:
        """Give the room of deleted values back to the disk."""
        self._run("VACUUM")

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
            raise self._damaged(str(error)) from None

    def _damaged(self, cause: str) -> AutoMLError:
        return AutoMLError(f"{self.path} is damaged ({cause}). Delete it to start again.")


class NotARecord(TypeError):
    """The value holds something other than plain data, such as a fitted model."""


def to_bytes(value: object, learners: Mapping[str, Tunable]) -> bytes:
    arrays: list[Any] = []
    stream = io.BytesIO()
    stream.write(json.dumps(_encode(value, arrays, _modules(learners))).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def from_bytes(content: bytes, learners: Mapping[str, Tunable]) -> Any:
    """Decode a value. A learner is stored as its name, which is looked up in `learners`."""
    stream, modules = io.BytesIO(content), _modules(learners)

    def decode(node: Any) -> Any:
        match node:
            case ["array"]:
                return np.load(stream, allow_pickle=False)
            case ["scalar"]:
                return np.load(stream, allow_pickle=False)[()]
            case ["bytes", array]:
                return decode(array).tobytes()
            case ["learner", name]:
                return learners[name]
            case ["range", *bounds]:
                return range(*bounds)
            case ["dict", *pairs]:
                return {decode(key): decode(item) for key, item in pairs}
            case ["enum", module, name, member]:
                return _record_class(module, name, modules).__members__[member]
            case ["record", module, name, state]:
                record = object.__new__(_record_class(module, name, modules))
                vars(record).update(decode(state))
                return record
            case [kind, *items]:
                return _COLLECTIONS[kind](map(decode, items))
        return node

    return decode(json.loads(stream.readline()))


def _modules(learners: Mapping[str, Tunable]) -> set[str]:
    return set(_RECORD_MODULES).union(*(learner.record_modules for learner in learners.values()))


def _encode(value: Any, arrays: list[Any], modules: set[str]) -> Any:
    """Return the value as JSON can hold it, and append its arrays to `arrays` in reading order."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array" if isinstance(value, np.ndarray) else "scalar"]
    if isinstance(value, Tunable):
        return ["learner", value.name]
    if kind.__module__ in modules:
        if isinstance(value, Enum):
            return ["enum", kind.__module__, kind.__name__, value.name]
        names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
        state = {name: getattr(value, name) for name in names}
        return ["record", kind.__module__, kind.__name__, _encode(state, arrays, modules)]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return ["bytes", _encode(np.frombuffer(value, np.uint8), arrays, modules)]
    if isinstance(value, range):
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, dict):
        pairs = [[_encode(part, arrays, modules) for part in pair] for pair in value.items()]
        return ["dict", *pairs]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *(_encode(item, arrays, modules) for item in value)]
    raise NotARecord(f"A checkpoint cannot hold a {kind.__module__}.{kind.__name__}.")


def _record_class(module: str, name: str, modules: set[str]) -> Any:
    found = vars(sys.modules[module])[name] if module in modules else None
    if not isinstance(found, type) or found.__module__ != module:
        raise NotARecord(f"A checkpoint cannot hold a {module}.{name}.")
    return found
