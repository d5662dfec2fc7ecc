"""Keeps the chunks of a table on disk, for a step that must see them all before it gives any."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from automl.runtime.errors import AutoMLError


class Spool:
    """A list in a temporary file. The file has no name, so it goes when the spool does."""

    def __init__(self) -> None:
        self._extents: list[tuple[int, int]] = []  # each item's offset and length in the file
        with _explaining_disk():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._extents)

    def append(self, item: object) -> None:
        rest = memoryview(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
        with _explaining_disk():
            self._extents.append((self._file.seek(0, 2), len(rest)))
            while rest:
                rest = rest[self._file.write(rest) :]

    def __iter__(self) -> Iterator[Any]:
        for offset, length in self._extents:
            with _explaining_disk():
                self._file.seek(offset)
                pickled = self._file.read(length)
            yield pickle.loads(pickled)


@contextmanager
def _explaining_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AutoMLError(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}, where the rows wait: "
            f"{error.strerror or error}. Set TMPDIR to a folder with more room."
        ) from None
