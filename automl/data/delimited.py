"""CSV, TSV and other delimited files, as columns of text."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice, repeat
from typing import TextIO, TypeAlias

import numpy as np
import pyarrow as pa

from automl.data.headers import (
    HEAD_ROWS,
    Header,
    count_named,
    find_header,
    header_in,
    name_columns,
    with_header,
    without_totals,
)
from automl.data.limits import MAX_CELL_LENGTH, MAX_COLUMNS, check_size, chunk_rows
from automl.data.raw_table import Chunks, RawTable
from automl.data.streams import TableFile, in_chunks, lines_of, open_text
from automl.messages import message
from automl.runtime.cells import TEXT, shorten
from automl.runtime.errors import AutoMLError
from automl.text import count_of

Row: TypeAlias = list[str]
Line: TypeAlias = tuple[int, Row]  # a row, and the number of the line on which it starts

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_SNIFFED_LINES, _SNIFFED_LENGTH = 40, 2_000


def read_delimited(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    with open_text(file) as stream:
        delimiter = file.options.separator
        return parse_delimited(stream, str(file.path), wanted, check_size, delimiter, file.header)


def layout_of(file: TableFile, wanted: Collection[Hashable]) -> tuple[str, Sequence[Row]]:
    """Return the delimiter, and the rows of the header, which a table's other parts repeat."""
    with open_text(file) as stream:
        delimiter, head = _head(stream, str(file.path), wanted, file.options.separator)
    header = find_header(rows := [row for _, row in head], wanted)
    return delimiter, rows[header.start : header.stop]


def parse_delimited(
    stream: TextIO,
    source: str,
    wanted: Collection[Hashable],
    check_size: Callable[[int, int], None] = check_size,
    delimiter: str | None = None,
    known: Sequence[Row] = (),
) -> RawTable:
    """Read all of `stream`. Error messages call it `source`."""
    header, delimiter, unread = _scan(stream, source, wanted, delimiter, known)
    chunks, rows = [], 0
    for chunk in unread:
        rows += len(chunk[0])
        check_size(rows, len(chunk))
        chunks.append(chunk)
    columns = [pa.chunked_array(parts, TEXT) for parts in zip(*chunks, strict=True)]
    return replace(name_columns(header, columns), delimiter=delimiter)


def delimited_chunks(file: TableFile, wanted: Collection[Hashable]) -> Chunks:
    path = str(file.path)

    def read() -> Iterator[RawTable]:
        with open_text(file) as stream:
            header, delimiter, unread = _scan(
                stream, path, wanted, file.options.separator, file.header
            )
            first = replace(with_header(header, next(unread)), delimiter=delimiter)
            yield first
            yield from (replace(first, columns=tuple(columns)) for columns in unread)

    return lambda: without_totals(read)


def _head(
    stream: TextIO, path: str, wanted: Collection[Hashable], delimiter: str | None
) -> tuple[str, list[Line]]:
    """Return the delimiter, and the first rows that are not empty."""
    start = list(islice(filter(str.strip, lines_of(stream)), _SNIFFED_LINES))
    if not start:
        raise AutoMLError(f"{path} is empty.")
    delimiter = (
        delimiter or _delimiter_of_header(start[0], wanted) or _sniffed_delimiter(path, start)
    )
    preview = _lines(path, lines_of(stream), delimiter)
    head = list(islice((line for line in preview if any(map(str.strip, line[1]))), HEAD_ROWS))
    if not head:
        raise AutoMLError(f"{path} holds only empty cells.")
    check_size(0, max(len(row) for _, row in head))
    return delimiter, head


def _scan(
    stream: TextIO,
    path: str,
    wanted: Collection[Hashable],
    delimiter: str | None,
    known: Sequence[Row],
) -> tuple[Header, str, Iterator[list[pa.Array]]]:
    """Return the header, the delimiter, and the columns of the unread rows in chunks.

    `known` is the header of the table's first part, so that no guess takes a later part's data.
    """
    delimiter, head = _head(stream, path, wanted, delimiter)
    rows = [row for _, row in head]
    header = find_header(rows, wanted)
    if known:
        start = rows.index(known[0]) if known[0] in rows else header.start
        is_repeated = rows[start : start + len(known)] == known
        header = header_in(rows, start, start + (len(known) if is_repeated else 1), wanted)
    header_line, titles = head[header.stop - 1][0], list(header.titles)
    usual = Counter(map(len, rows[header.stop :] or rows)).most_common(1)[0][0]
    body = dropwhile(lambda line: line[0] <= header_line, _lines(path, lines_of(stream), delimiter))
    repeats = rows[header.start : header.stop]  # Files that were joined end to end repeat these.
    data = (line for line in body if line[1] not in repeats)
    return header, delimiter, _chunks(_aligned(path, data, titles, usual), len(titles))


def _delimiter_of_header(line: str, wanted: Collection[Hashable]) -> str | None:
    """Find the delimiter that splits a line into `wanted` names. One row is too few to sniff."""
    if len(wanted) < 2:
        return None
    for delimiter in _DELIMITERS:
        titles = [title.strip().strip('"') for title in line.split(delimiter, MAX_COLUMNS)]
        if count_named(titles, wanted) >= 2:
            return delimiter
    return None


def _sniffed_delimiter(path: str, lines: list[str]) -> str:
    import clevercsv

    sample = "\n".join(line[:_SNIFFED_LENGTH].rstrip("\r\n").replace("\0", "") for line in lines)
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_DELIMITERS)
    if dialect is None:
        raise AutoMLError(
            f"Cannot tell what separates the cells of {path}. "
            + message("Name it with {delimiter}.")
        )
    return dialect.delimiter or _ONE_COLUMN


def _lines(path: str, stream: Iterable[str], delimiter: str) -> Iterator[Line]:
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


def _aligned(path: str, lines: Iterable[Line], header: Row, usual: int) -> Iterator[Row]:
    """Yield rows of the header's length. A line may differ from it only by a closing delimiter.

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


def _chunks(rows: Iterator[Row], width: int) -> Iterator[list[pa.Array]]:
    """Move the rows into Arrow a chunk at a time, since Python's strings are many times larger."""
    chunks = in_chunks(rows, chunk_rows(width), lambda row: len("".join(row)))
    for chunk in chain([next(chunks, [])], chunks):  # a table without rows is one empty chunk
        flat, count = pa.array(list(chain.from_iterable(chunk)), TEXT), len(chunk)
        by_column = flat.take(np.arange(len(flat)).reshape(count, width).T.ravel())
        yield [by_column.slice(position * count, count) for position in range(width)]
