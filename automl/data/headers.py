"""Finds the table among the rows of a text file or a worksheet.

People put titles above a table, units or questions under its header, empty rows inside it, and a
row of totals below.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow.compute as pc

from automl.data.raw_table import RawTable
from automl.runtime.cells import GAPS, Cells, distinct, is_text, normalise, text_of, tidy
from automl.runtime.dates import split_date
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.numbers import split_number
from automl.runtime.task import Array
from automl.text import count_of

HEAD_ROWS = 50  # The header is among this many rows that are not empty.
MAX_HEADER_ROWS = 3  # as in a survey's export: names, questions and identifiers
MIN_ROWS_BELOW = 5  # to tell what a column holds

_YEAR = re.compile(r"(19|20)\d\d(\.0)?")
_TOTALS = {"total", "totals", "sum", "grand total"}


@dataclass(frozen=True)
class Header:
    titles: Sequence[Any]
    start: int  # its first row, counting those that are not empty
    stop: int  # the first row of data


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[Hashable]) -> Header:
    """Find the header, which may have further rows of units, questions or parts of a title."""
    start = _names_row(rows, wanted)
    stop = start + 1 + count_header_rows(rows[start], rows[start + 1 :])
    if start and _adds_names(rows[start - 1], rows[start], wanted):
        start -= 1
    return header_in(rows, start, stop, wanted)


def header_in(
    rows: Sequence[Sequence[Any]], start: int, stop: int, wanted: Collection[Hashable]
) -> Header:
    if stop == start + 1:
        return Header(rows[start], start, stop)
    return Header(_joined(rows[start], rows[start + 1], wanted), start, stop)


def count_header_rows(titles: Sequence[Any], rows: Sequence[Sequence[Any]]) -> int:
    """Count the first rows under the `titles` that describe the columns and are not data."""
    if not rows:
        return 0
    shared, count = _under_wide_titles(_texts(titles)), 0
    values = sum(_is_value(cell) for at, cell in enumerate(_texts(rows[0])) if at not in shared)
    if 3 * values > len(rows[0]):
        return 0
    texts = [_texts(row) for row in rows]
    below = list(zip_longest(*texts[MAX_HEADER_ROWS - 1 :], fillvalue=""))
    while count < MAX_HEADER_ROWS - 1 <= len(rows) - MIN_ROWS_BELOW:
        is_likely = count > 0 or any(len(cell) > 1 and cell[-1] == "?" for cell in texts[count])
        if not _describes(texts[count], below, shared, is_likely=is_likely):
            break
        count += 1
    return count


def without_header_rows(raw: RawTable) -> RawTable:
    """Drop the further rows of a file's header, which pandas leaves at the top of a frame."""
    if not any(map(is_text, raw.columns)):
        return raw
    tops = (raw.head(at, HEAD_ROWS).to_pylist() for at in range(len(raw.names)))
    titles = ["" if str(name).startswith("Unnamed: ") else name for name in raw.names]
    if not (count := count_header_rows(titles, list(zip(*tops, strict=True)))):
        return raw
    note = f"Set aside the first {count_of(count, 'row')}, as part of the header."
    return raw.sliced(slice(count, None)).noting(note)


def count_named(row: Sequence[Any], wanted: Collection[Hashable]) -> int:
    return len({normalise(name) for name in wanted} & {normalise(text_of(cell)) for cell in row})


def name_columns(header: Header, columns: Sequence[Cells]) -> RawTable:
    """Return the whole table, less its totals and the columns with neither name nor values."""
    raw = with_header(header, columns)
    kept = [
        at
        for at, title in enumerate(header.titles)
        if tidy(text_of(title)) or any(distinct(raw.cells(at))[0])
    ]
    named = replace(
        raw,
        names=tuple(raw.names[at] for at in kept),
        columns=tuple(raw.columns[at] for at in kept),
    )
    (table,) = without_totals(lambda: [named])
    return table


def with_header(header: Header, columns: Sequence[Cells]) -> RawTable:
    """Name the columns as pandas would."""
    titles = _texts(header.titles)
    if _is_data(titles, columns):
        raise AutoMLError(
            f"The table has no header: its first row, {listing(titles, limit=4)}, looks like data. "
            "Add a first line that names the columns."
        )
    names: dict[Hashable, None] = {}
    reserved, renamed, copies = set(titles), [], Counter[str]()
    for position, title in enumerate(titles):
        name = title or f"Unnamed: {position}"
        while name in names or (copies[title] and title and name in reserved):
            copies[title] += 1
            name = f"{title}.{copies[title]}"
        if title and name != title:
            renamed.append(name)
        names[name] = None
    raw = RawTable(tuple(names), tuple(columns))
    if header.start:
        raw = raw.noting(f"Skipped {count_of(header.start, 'line')} above the header.")
    if header.stop > header.start + 1:
        raw = raw.noting(f"The header has {header.stop - header.start} rows.")
    if renamed:
        raw = raw.noting(f"Columns that repeat a name are called {listing(renamed)}.")
    return raw


def without_totals(read: Callable[[], Iterable[RawTable]]) -> Iterator[RawTable]:
    """Drop a last row that says it is a total, if one of its cells is the sum of those above.

    `read` gives the table in one chunk or more. It is called again only if there are sums to check.
    """
    chunks = iter(read())
    last = next(chunks)
    rows = len(last)
    for chunk in chunks:
        yield last
        last, rows = chunk, rows + len(chunk)
    if rows >= 3 and _says_total(last) and _ends_in_sum(read()):
        last = last.sliced(slice(-1)).noting("Set aside the last row, which holds totals.")
    yield last


def _names_row(rows: Sequence[Sequence[Any]], wanted: Collection[Hashable]) -> int:
    """Find the first full row that names the most `wanted` columns, or else the first full row."""
    filled = [sum(cell != "" for cell in row) for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    full = [at for at, count in enumerate(filled) if 2 * count > usual]
    first = rows[full[0]]
    if count_named(first, wanted) == len(wanted) and filled[full[0]] >= usual:
        return full[0]
    return max(full, key=lambda at: (count_named(rows[at], wanted), -at))


def _adds_names(above: Sequence[Any], row: Sequence[Any], wanted: Collection[Hashable]) -> bool:
    """Tell whether the row above is more than a title, and names a wanted column `row` lacks."""
    has_several = sum(map(bool, _texts(above))) > 1
    return has_several and count_named([*above, *row], wanted) > count_named(row, wanted)


def _joined(top: Sequence[Any], bottom: Sequence[Any], wanted: Collection[Hashable]) -> list[str]:
    """Pick each column's title: the wanted one, the lower under a wide title, or else the upper."""
    pairs = list(zip_longest(_texts(top), _texts(bottom), fillvalue=""))
    shared = _under_wide_titles([upper for upper, _ in pairs])
    keys = {normalise(name) for name in wanted}
    return [
        upper
        if normalise(upper or f"Unnamed: {at}") in keys
        or not (lower and (at in shared or normalise(lower) in keys))
        else lower
        for at, (upper, lower) in enumerate(pairs)
    ]


def _under_wide_titles(titles: Sequence[str]) -> set[int]:
    """Return the columns without a title of their own, and those whose title runs over them."""
    return {at + step for at, title in enumerate(titles) if not title for step in (-1, 0)}


def _describes(
    row: Sequence[str], below: Sequence[Sequence[str]], shared: set[int], *, is_likely: bool
) -> bool:
    """Tell whether a row has words where its columns hold numbers or repeat other words.

    Under a wide title, the name of a choice is also the cell of each row that made that choice.
    Less evidence will do for a row that `is_likely`, such as one of questions. A few cells may look
    like data, as the unit 1 does, if over twice as many different ones do not.
    """
    over_numbers, over_levels, like_data = list[str](), list[str](), 0
    for at, (cell, column) in enumerate(zip(row, below, strict=False)):
        values = [text for text in column if normalise(text) not in GAPS]
        names_year = at in shared and _YEAR.fullmatch(cell) and not any(map(_YEAR.match, values))
        if (_is_value(cell) and not names_year) or (cell in values and at not in shared):
            like_data += 1
        elif values and normalise(cell) not in GAPS and cell not in values:
            if all(map(_is_value, values)):
                over_numbers.append(cell)
            elif 2 * len(set(values)) <= len(values):
                over_levels.append(cell)
    unlike = over_numbers + over_levels
    if like_data and not is_likely and len(set(over_numbers)) <= like_data:
        return False  # A sorted table's first row may well have levels of its own.
    are_enough = len(unlike) >= (2 if over_numbers or is_likely else 3)
    return are_enough and len(set(unlike)) > 2 * like_data


def _is_value(text: str) -> bool:
    return bool(split_number(text) or split_date(text))


def _texts(row: Sequence[Any]) -> list[str]:
    return [tidy(text_of(cell)) for cell in row]


def _is_data(titles: Sequence[str], columns: Sequence[Cells]) -> bool:
    """Tell whether a row has numbers, and each of its other cells comes again further down."""
    numbers = []
    for title, cells in zip(titles, columns, strict=True):
        if written := split_number(title):
            numbers.append(min(written.values.values()))
        elif title and not (is_text(cells) and _holds(cells, title)):
            return False
    steps = {np.sign(after - before) for before, after in pairwise(numbers)}
    are_labels = len(numbers) == sum(map(bool, titles)) and steps in (set(), {1}, {-1})
    return bool(numbers) and not are_labels  # Years and wavelengths do name columns.


def _holds(cells: Cells, text: str) -> bool:
    return bool(pc.index(pc.utf8_trim_whitespace(cells), text).as_py() >= 0)


def _says_total(raw: RawTable) -> bool:
    return any(
        is_text(cells) and normalise(cells[-1].as_py()).rstrip(":") in _TOTALS
        for cells in raw.columns[:3]
    )


def _ends_in_sum(chunks: Iterable[RawTable]) -> bool:
    sums = last = np.zeros(())
    for chunk in chunks:
        columns = (_values(chunk.cells(at)) for at in range(len(chunk.names)))
        ends = np.array([(values.sum(axis=0), values[-1]) for values in columns])
        sums, last = sums + ends[:, 0], ends[:, 1]
    return bool(np.any((last != 0) & np.isclose(sums - last, last, rtol=1e-3)))


def _values(cells: Cells) -> Array:
    """Return each cell's number with a decimal point and with a decimal comma, or else zero."""
    texts, positions = distinct(cells)
    written = [split_number(text) for text in texts]
    values = [[cell.values.get(mark, 0) if cell else 0 for mark in ".,"] for cell in written]
    return np.array(values, dtype=float)[positions]
