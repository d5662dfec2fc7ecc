"""Lets a table of moderate size be gone through several times, and yet be read only once."""

from collections.abc import Iterator

from automl.data.raw_table import Chunks, RawTable

# Past either of these a table is read again for each pass, so memory does not grow with its length.
MAX_HELD_ROWS = 200_000
MAX_HELD_BYTES = 128 << 20


class HeldChunks:
    """Takes the place of `read`. A pass may stop early, but two passes may not take turns."""

    def __init__(self, read: Chunks) -> None:
        self._read, self._unread = read, read()
        self._held: list[RawTable] = []
        self._rows = self._bytes = 0

    def __call__(self) -> Iterator[RawTable]:
        if self._is_too_large:
            yield from self._read()
            return
        yield from self._held
        for chunk in self._unread:
            self._rows += len(chunk)
            self._bytes += sum(column.nbytes for column in chunk.columns)
            self._held = [] if self._is_too_large else [*self._held, chunk]
            yield chunk

    @property
    def _is_too_large(self) -> bool:
        return self._rows > MAX_HELD_ROWS or self._bytes > MAX_HELD_BYTES
