"""The largest input that is read, and the errors for passing it or running out of memory."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from automl.data.memory import describe_limit, has_reached_ulimit
from automl.runtime.errors import AutoMLError

MIN_ROWS = 12
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000
MAX_CLASSES = 1_000
MAX_CELL_LENGTH = 131_072  # also the limit of Python's CSV reader

MAX_TABLE_BYTES = 5_000_000_000  # unpacked, of a table held whole: 20 for each of MAX_CELLS
MAX_LINE_BYTES = 32_000_000  # 320 for each of MAX_COLUMNS, which leaves room for JSON's keys
MAX_BLANK_BYTES = 5_000_000  # in a row: more than a worksheet's million empty lines, in UTF-16
# Most tables pack to between a half and a twentieth, and a repeated byte to under a two-hundredth.
# A sparse table may pack as well as that, so the ratio only counts past a second of unpacking.
MAX_UNPACKING_RATIO = 100
FREELY_UNPACKED_BYTES = 250_000_000

MAX_REQUEST_BYTES = 16 << 20
MAX_REQUEST_ROWS = 100_000
MAX_REQUEST_CELLS = 5_000_000
MAX_EXPLAINED_ROWS = 1_000  # in one request

# Prediction reads a file a chunk at a time, and so takes any number of rows.
CHUNK_ROWS = 20_000
CHUNK_CELLS = 500_000
CHUNK_CHARACTERS = 20_000_000


def chunk_rows(columns: int) -> int:
    return min(CHUNK_ROWS, max(CHUNK_CELLS // max(columns, 1), 100))


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AutoMLError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep the columns that are most likely to matter."
        )
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise AutoMLError(
            f"The table has at least {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Use a part of the rows."
        )


def check_bytes(source: str, size: int, packed: int, *, whole: bool) -> None:
    """Check the unpacked `size` of a table that is held `whole`, or else read in chunks."""
    if size > max(FREELY_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed):
        raise AutoMLError(
            f"{source} unpacks to more than {FREELY_UNPACKED_BYTES:,} bytes, and past that "
            f"the limit is {MAX_UNPACKING_RATIO} bytes for each packed byte. If it is a "
            "table that you trust, pass it as CSV without compression."
        )
    if whole and size > MAX_TABLE_BYTES:
        raise AutoMLError(
            f"{source} holds at least {size:,} bytes, and the limit is "
            f"{MAX_TABLE_BYTES:,} bytes. Use a part of the rows."
        )


class Tally:
    """Adds up the bytes of a table's files, so that together they keep to the limits of one."""

    def __init__(self, table: str, *, whole: bool) -> None:
        self._table, self.whole = table, whole
        self._files: dict[str, tuple[int, int]] = {}
        self._size = self._packed = 0
        self._lock = threading.Lock()

    def count(self, file: str, size: int, packed: int) -> None:
        """Note that `packed` bytes of a file have unpacked to `size` so far, and check that."""
        check_bytes(file, size, packed, whole=self.whole)
        with self._lock:
            old_size, old_packed = self._files.get(file, (0, 0))
            size, packed = self._files[file] = max(size, old_size), max(packed, old_packed)
            self._size += size - old_size
            self._packed += packed - old_packed
            check_bytes(self._table, self._size, self._packed, whole=self.whole)


@contextmanager
def explaining_memory(work: str) -> Iterator[None]:
    """Turn running out of memory during `work`, such as "read the table", into a message."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, AutoMLError) or not _is_out_of_memory(error):
            raise
        refusal = out_of_memory(work)
        for note in getattr(error, "__notes__", []):
            refusal.add_note(note)
        raise refusal from None


def out_of_memory(work: str) -> AutoMLError:
    return AutoMLError(
        f"There is not enough memory to {work}: {describe_limit()}. Allow more memory, or use "
        "fewer rows or columns."
    )


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    # Arrow's Parquet reader and the loader of shared libraries only say so in words.
    in_words = any(words in str(error) for words in ("Out of memory", "bad_alloc", "failed to map"))
    return in_words or has_reached_ulimit()
