"""Finding the table among the rows of a text file or a worksheet.

People put titles above a table, empty rows inside it, and a row of totals below.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from automl.data.sheet import Sheet
from automl.runtime.cells import Cells, distinct, fold, is_text, simplify, text_of, tidy
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.numbers import split_number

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
    return len({fold(name) for name in wanted} & {fold(text_of(cell)) for cell in row})


def name_columns(header: Sequence[Any], columns: Sequence[Cells], lines_above: int) -> Sheet:
    """Columns with neither name nor values go. The rest are named as pandas would name them."""
    named: dict[Hashable, Cells] = {}
    titles = [tidy(text_of(cell)) for cell in header]
    reserved, renamed = set(titles), []
    for position, (title, cells) in enumerate(zip(titles, columns, strict=True)):
        if not title and not any(distinct(simplify(cells))[0]):
            continue
        name, copies = title or f"Unnamed: {position}", 0
        while name in named or (copies and name in reserved):
            copies += 1
            name = f"{title}.{copies}"
        if copies:
            renamed.append(name)
        named[name] = cells
    sheet = Sheet(tuple(named), tuple(named.values()))
    if _is_data(titles, columns):
        raise AutoMLError(
            f"The table has no header: its first row, {listing(titles, limit=4)}, looks like data. "
            "Add a first line that names the columns."
        )
    if lines_above:
        sheet = sheet.noting(f"Skipped {count_of(lines_above, 'line')} above the header.")
    if renamed:
        sheet = sheet.noting(f"Columns that repeat a name are called {listing(renamed)}.")
    return _without_totals(sheet)


def _without_totals(sheet: Sheet) -> Sheet:
    """Drop a last row that says it is a total, if one of its cells is the sum of those above."""
    if len(sheet) < 3 or not any(
        is_text(cells) and fold(cells[-1].as_py()).rstrip(":") in _TOTALS
        for cells in sheet.columns[:3]
    ):
        return sheet
    if not any(_ends_in_sum(sheet.cells(position)) for position in range(len(sheet.names))):
        return sheet
    shorter = replace(sheet, columns=tuple(cells[:-1] for cells in sheet.columns))
    return shorter.noting("Set aside the last row, which holds totals.")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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


def _ends_in_sum(cells: Cells) -> bool:
    texts, positions = distinct(cells)
    written = [split_number(text) for text in texts]
    for mark in ".,":
        values = np.array([cell.values.get(mark, 0) if cell else 0 for cell in written])[positions]
        if values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3):
            return True
    return False
