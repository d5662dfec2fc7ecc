"""The largest input that is read, and the errors for passing it or running out of memory."""

import errno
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
