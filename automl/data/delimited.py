"""CSV, TSV and their kin, as columns of text."""

import csv
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, dropwhile, islice, repeat, tee
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from automl.data.layout import HEAD_ROWS, count_of, find_header, name_columns
from automl.data.limits import MAX_CELL_LENGTH, check_size
from automl.data.sheet import Sheet
from automl.data.streams import open_text
from automl.runtime.cells import TEXT, shorten
from automl.runtime.errors import AutoMLError

Row: TypeAlias = list[str]
Line: TypeAlias = tuple[int, Row]  # a row, and the number of the line on which it starts

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_SNIFFED_LINES, _SNIFFED_LENGTH = 40, 2_000
_BATCH_CELLS = 200_000


def read_delimited(path: Path, wanted: Collection[Hashable]) -> Sheet:
    with open_text(path) as stream:
        start = list(islice(filter(str.strip, stream), _SNIFFED_LINES))
        if not start:
            raise AutoMLError(f"{path} is empty.")
        delimiter = _delimiter(path, start)
        stream.seek(0)
        lines, preview = tee(_lines(path, stream, delimiter))
        head = list(islice((line for line in preview if any(map(str.strip, line[1]))), HEAD_ROWS))
        del preview  # or `tee` would keep every later row for it
        if not head:
            raise AutoMLError(f"{path} holds only empty cells.")
        check_size(0, max(len(row) for _, row in head))
        at = find_header([row for _, row in head], wanted)
        header_line, header = head[at]
        usual = Counter(len(row) for _, row in head[at + 1 :] or head).most_common(1)[0][0]
        body = dropwhile(lambda line: line[0] <= header_line, lines)
        columns = _columns(_aligned(path, body, header, usual), len(header))
    sheet = replace(name_columns(header, columns, lines_above=at), delimiter=delimiter)
    if stream.encoding.lower().startswith("utf"):
        return sheet
    return sheet.noting(f"Read the file as {stream.encoding}. If letters look wrong, use UTF-8.")


def _delimiter(path: Path, lines: list[str]) -> str:
    import clevercsv

    sample = "\n".join(line[:_SNIFFED_LENGTH].rstrip("\r\n").replace("\0", "") for line in lines)
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_DELIMITERS)
    if dialect is None:
        raise AutoMLError(
            f"Cannot tell what separates the cells of {path}. Save it with commas between them."
        )
    return dialect.delimiter or _ONE_COLUMN


def _lines(path: Path, stream: Iterable[str], delimiter: str) -> Iterator[Line]:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise AutoMLError(
            f"{path}, line {number}: {error}. A cell that starts with a quote must end with one, "
            f'with any quote inside it doubled (""), and none may pass {MAX_CELL_LENGTH:,} '
            "characters."
        ) from None


def _aligned(path: Path, lines: Iterable[Line], header: Row, usual: int) -> Iterator[Row]:
    """Rows of the header's length. They may differ from it only by a closing delimiter.

    A row of empty cells stays unless it is below the table, so predictions line up with the file.
    """
    width, empty_rows = len(header), 0
    named = max(at for at, title in enumerate(header, 1) if title.strip())
    for number, row in lines:
        if not any(map(str.strip, row)):
            empty_rows += len(row) == width
            continue
        if empty_rows:
            yield from repeat([""] * width, empty_rows)
            empty_rows = 0
        if row == header:  # Files that were joined end to end repeat it.
            continue
        if len(row) == width:
            yield row
        elif named <= len(row) <= max(width, usual) and not "".join(row[width:]).strip():
            yield (row + [""] * width)[:width]
        else:
            raise AutoMLError(
                f"{path}, line {number} has {count_of(len(row), 'cell')} where the header has "
                f"{width:,}. It starts with {shorten(row[0])!r}. Give the line one cell for each "
                "column, with quotes around any that holds the separator, or remove it."
            )


def _columns(rows: Iterator[Row], width: int) -> list[pa.ChunkedArray]:
    """Move the rows into Arrow a batch at a time, since Python's strings are many times larger."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    total, batch_rows = 0, max(_BATCH_CELLS // width, 100)
    while flat := list(chain.from_iterable(islice(rows, batch_rows))):
        count = len(flat) // width
        total += count
        check_size(total, width)
        by_column = pa.array(flat, TEXT).take(np.arange(len(flat)).reshape(count, width).T.ravel())
        for position, column in enumerate(chunks):
            column.append(by_column.slice(position * count, count))
    return [pa.chunked_array(column, TEXT) for column in chunks]
