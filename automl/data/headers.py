"""Finding the table among the rows of a text file or a worksheet.

People put titles above a table, empty rows inside it, and a row of totals below.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from automl.data.raw_table import RawTable
from automl.runtime.cells import Cells, distinct, is_text, normalise, text_of, tidy
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.numbers import split_number
from automl.runtime.task import Array
from automl.text import count_of

HEAD_ROWS = 50  # The header is among this many rows that are not empty.

_TOTALS = {"total", "totals", "sum", "grand total"}


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[Hashable]) -> int:
    """The first full row that names the most `wanted` columns, or else the first full row."""
    filled = [sum(cell != "" for cell in row) for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    full = [at for at, count in enumerate(filled) if 2 * count > usual]
    first = rows[full[0]]
    if count_named(first, wanted) == len(wanted) and filled[full[0]] >= usual:
        return full[0]
    return max(full, key=lambda at: (count_named(rows[at], wanted), -at))


def count_named(row: Sequence[Any], wanted: Collection[Hashable]) -> int:
    return len({normalise(name) for name in wanted} & {normalise(text_of(cell)) for cell in row})


def name_columns(header: Sequence[Any], columns: Sequence[Cells], lines_above: int) -> RawTable:
    """The whole table, less its totals and the columns that have neither name nor values."""
    raw = with_header(header, columns, lines_above)
    kept = [
        at
        for at, title in enumerate(header)
        if tidy(text_of(title)) or any(distinct(raw.cells(at))[0])
    ]
    named = replace(
        raw,
        names=tuple(raw.names[at] for at in kept),
        columns=tuple(raw.columns[at] for at in kept),
    )
    (table,) = without_totals(lambda: [named])
    return table


def with_header(header: Sequence[Any], columns: Sequence[Cells], lines_above: int) -> RawTable:
    """Name the columns as pandas would."""
    titles = [tidy(text_of(cell)) for cell in header]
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
    if lines_above:
        raw = raw.noting(f"Skipped {count_of(lines_above, 'line')} above the header.")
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
        last = replace(last, columns=tuple(cells[:-1] for cells in last.columns))
        last = last.noting("Set aside the last row, which holds totals.")
    yield last


def _is_data(titles: Sequence[str], columns: Sequence[Cells]) -> bool:
    """Whether a row has numbers, and every other cell of it comes again further down."""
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
    """Each cell's number with a decimal point and with a decimal comma, or else zero."""
    texts, positions = distinct(cells)
    written = [split_number(text) for text in texts]
    values = [[cell.values.get(mark, 0) if cell else 0 for mark in ".,"] for cell in written]
    return np.array(values, dtype=float)[positions]
