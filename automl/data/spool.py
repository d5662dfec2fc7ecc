"""Keeps the chunks of a table on disk, for a step that must see them all before it gives any."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from automl.runtime.errors import AutoMLError


class Spool:
    """A list in a temporary file, which has no name and goes when the `with` block ends."""

    def __init__(self) -> None:
        self._length = 0

    def __enter__(self) -> "Spool":
        with _explaining_disk():
            self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # on a full disk, closing fails as the write before it did
            self._file.close()

    def append(self, item: object) -> None:
        """Add an item. All must be added before any is read."""
        with _explaining_disk():
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        self._length += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))


@contextmanager
def _explaining_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AutoMLError(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}, where the rows wait: "
            f"{error.strerror or error}. Set TMPDIR to a folder with more room."
        ) from None
