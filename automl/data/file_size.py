"""Measuring a file before it is parsed, so that one past the limits is refused within seconds."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from automl.data import limits
from automl.data.streams import blocks_of, unpacked
from automl.runtime.errors import AutoMLError

_MEASURED_ROWS = 1_000  # of Parquet at a time: 131 MB a column if every cell is at its limit
_WORKBOOK_GROWTH = 4  # a cell takes about 25 bytes of XML, and 100 in the workbook's reader


def measured_blocks(path: Path, *, whole: bool) -> Iterator[bytes]:
    """The unpacked bytes of a file. `whole` says that all of it is to be held in memory."""
    size = path.stat().st_size
    _check_bytes(str(path), size, size, whole=whole)
    with path.open("rb") as packed, unpacked(packed, path) as stream:
        size = 0
        for block in blocks_of(stream):
            size += len(block)
            _check_bytes(str(path), size, packed.tell(), whole=whole)
            yield block


def measured_lines(blocks: Iterable[bytes], path: Path) -> Iterator[bytes]:
    """The same blocks of text, unless a line or a run of empty lines goes on for too long."""
    line = blank = 0
    for block in blocks:
        line = 0 if b"\n" in block or b"\r" in block else line + len(block)
        blank = 0 if block.strip(b"\r\n \0") else blank + len(block)
        if line > limits.MAX_LINE_BYTES:
            raise AutoMLError(
                f"{path} has a line that passes the limit of {limits.MAX_LINE_BYTES:,} bytes. "
                "Check that it is a table, with each row on a line of its own."
            )
        if blank > limits.MAX_BLANK_BYTES:
            raise AutoMLError(
                f"{path} has a run of spaces and empty lines that passes the limit of "
                f"{limits.MAX_BLANK_BYTES:,} bytes. Remove them."
            )
        yield block


def measure_parquet(file: Any, stream: IO[bytes], source: str, *, whole: bool) -> None:
    """Parquet stores a repeated text once, so only its rows show how large it is."""
    metadata, fields = file.metadata, file.schema_arrow
    # Each cell counts as a packed byte, since ordinary columns of few values take next to none.
    packed = stream.seek(0, io.SEEK_END) + metadata.num_rows * len(fields)
    pages = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    _check_bytes(source, pages, packed, whole=whole)
    size, varying = 0, [field.name for field in fields if not pa.types.is_primitive(field.type)]
    if not varying:
        return
    for batch in file.iter_batches(_MEASURED_ROWS, columns=varying, use_threads=False):
        size += sum(
            (cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells).nbytes
            for cells in batch.columns
        )
        _check_bytes(source, size, packed, whole=whole)


def measure_workbook(stream: IO[bytes], source: str) -> None:
    """All workbooks but .xls are zip archives."""
    size = packed = stream.seek(0, io.SEEK_END)
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
            _check_bytes(source, size, packed, whole=True)
            if damaged := archive.testzip():  # as is one that holds more than it declares
                raise zipfile.BadZipFile(f"its part {damaged!r} is damaged")
    # The reader would end the process for want of memory, where this raises a MemoryError.
    np.empty(_WORKBOOK_GROWTH * size, np.uint8)
    stream.seek(0)


def _check_bytes(source: str, size: int, packed: int, *, whole: bool) -> None:
    if size > max(limits.FREELY_UNPACKED_BYTES, limits.MAX_UNPACKING_RATIO * packed):
        raise AutoMLError(
            f"{source} unpacks to more than {limits.FREELY_UNPACKED_BYTES:,} bytes, and past that "
            f"the limit is {limits.MAX_UNPACKING_RATIO} bytes for each packed byte. If it is a "
            "table that you trust, pass it as CSV without compression."
        )
    if whole and size > limits.MAX_TABLE_BYTES:
        raise AutoMLError(
            f"{source} holds at least {size:,} bytes, and the limit is "
            f"{limits.MAX_TABLE_BYTES:,} bytes. Use a part of the rows."
        )
