"""Reads a workbook's cells as they appear on the screen."""

import datetime as dt
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import pandas as pd

from automl.data.buckets import FilePath
from automl.data.headers import HEAD_ROWS, count_named, find_header, name_columns, with_header
from automl.data.limits import check_size
from automl.data.raw_table import RawTable
from automl.data.streams import TableFile, measure_workbook, open_bytes
from automl.runtime.cells import Cells, cells_of, is_text
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import as_percentages, contains

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell

FORMAT_ROWS = 500  # Formats are slow to read, so beyond these they are read only for late numbers.

_DAY_ZERO = pd.Timestamp("1899-12-31")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in a format, where a % scales nothing
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def read_excel(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    """Read the first worksheet that names the most `wanted` columns."""
    from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

    path = file.path
    try:
        with open_bytes(path) as stream:
            measure_workbook(stream, str(path))
            workbook = CalamineWorkbook.from_filelike(stream)
        with workbook:
            pages, lefts, formatted = {}, {}, {}
            for title in workbook.sheet_names:
                try:
                    page = workbook.get_sheet_by_name(title, load_merged_cells=True)
                    merged = page.merged_cell_ranges
                except MergedCellsNotSupported:  # in .ods alone
                    page = workbook.get_sheet_by_name(title, load_merged_cells=False)
                    merged, formatted[title] = _ods_layout(path, title)
                check_size(page.height, page.width)
                if page.start and (rows := _filled_rows(page, merged)):
                    pages[title], lefts[title] = rows, page.start[1]
    except (CalamineError, ParseError) as error:
        raise AutoMLError(f"Cannot read {path}: {error}. Save it again as .xlsx or CSV.") from None
    if not pages:
        raise AutoMLError(f"{path} is empty.")
    headers = {title: find_header(rows[:HEAD_ROWS], wanted) for title, rows in pages.items()}
    title = max(pages, key=lambda title: count_named(headers[title].titles, wanted))
    header = headers[title]
    body = pages[title][header.stop :]
    columns = [_cells([row[at] for row in body]) for at in range(len(header.titles))]
    if title not in formatted:
        numeric = {
            at + lefts[title]
            for at in range(len(columns))
            if any(type(row[at]) in (int, float) for row in body)
        }
        formatted[title] = _percentage_columns(path, title, numeric)
    percentages = [at - lefts[title] for at in formatted[title]]
    for at in percentages:
        if is_text(columns[at]) and contains(columns[at], "%"):  # Some were typed as text.
            columns[at] = as_percentages(columns[at])
    names = with_header(header, columns).names
    raw = replace(
        name_columns(header, columns), percentages=frozenset(names[at] for at in percentages)
    )
    return raw if len(pages) == 1 else raw.noting(f"Read the worksheet {title!r}.")


def _filled_rows(page: Any, merged: Sequence[Range]) -> list[list[Any]]:
    """Return the rows that are not empty. A cell merged down a column is in each of its rows."""
    rows = page.to_python()
    filled = [row for row in rows if any(map(_is_filled, row))]
    for (top, left), (bottom, _) in merged:
        first, at = top - page.start[0], left - page.start[1]
        if 0 <= first < len(rows) and 0 <= at < page.width:
            for row in rows[first + 1 : first + 1 + bottom - top]:
                row[at] = rows[first][at]
    return filled


def _percentage_columns(path: FilePath, title: str, numeric: set[int]) -> list[int]:
    """Return the columns, counted from A, in which most numbers are formatted as percentages.

    `numeric` has the columns that hold any number. Calamine does not give formats, and openpyxl
    opens only .xlsx and .xlsm.
    """
    from openpyxl import load_workbook

    votes = Counter[int]()
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        open_bytes(path) as stream,
        closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        book[title].reset_dimensions()  # Some programs state the size of a worksheet wrongly.
        for at, row in enumerate(book[title].iter_rows()):
            if at >= FORMAT_ROWS and numeric <= votes.keys():
                break
            for cell in row:
                if type(cell.value) in (int, float):
                    is_percentage = "%" in _LITERAL.sub("", cell.number_format)
                    votes[cell.column - 1] += 1 if is_percentage else -1
    return [at for at, lead in votes.items() if lead > 0]


def _ods_layout(path: FilePath, title: str) -> tuple[list[Range], list[int]]:
    """Return the cells merged down a column, and the columns that mostly hold percentages.

    Calamine gives neither for an .ods worksheet.
    """
    merged, votes = list[Range](), Counter[int]()
    for row, column, cell in _ods_cells(path, title):
        if (height := _ods_count(cell, "rows-spanned")) > 1:
            merged.append(((row, column), (row + height - 1, column)))
        if vote := {"percentage": 1, "float": -1}.get(cell.get(_VALUE_TYPE, "")):
            for at in range(column, column + _ods_count(cell, "columns-repeated")):
                votes[at] += vote
    return merged, [at for at, lead in votes.items() if lead > 0]


def _ods_cells(path: FilePath, title: str) -> Iterator[tuple[int, int, Element]]:
    """Yield each cell with its row and column. A run of equal cells comes once."""
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        is_wanted, row = False, 0
        for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                is_wanted = element.get(f"{_TABLE}name") == title
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if is_wanted:
                    column = 0
                    for cell in element:
                        yield row, column, cell
                        column += _ods_count(cell, "columns-repeated")
                    row += _ods_count(element, "rows-repeated")
                element.clear()


def _ods_count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _cells(values: Sequence[Any]) -> Cells:
    if any(isinstance(value, dt.time) for value in values):
        values = [_elapsed(value) for value in values]
    return cells_of(pd.Series([_value(value) for value in values], dtype=object))


def _elapsed(value: Any) -> Any:
    """Among cells formatted as times, one of a day or more comes as a date early in 1900."""
    if isinstance(value, dt.date) and value.year == 1900:
        return pd.Timestamp(value) - _DAY_ZERO
    return value


def _value(value: Any) -> Any:
    """A workbook stores every number as a float, so whole ones become integers again."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if _is_filled(value) else None
