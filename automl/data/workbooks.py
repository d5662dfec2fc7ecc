"""Writes a table as an Excel workbook in which every value is exact and no text is a formula."""

import datetime as dt
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell

from automl.messages import message
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError

# Excel's own limits.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
MAX_DIGITS = 15
FIRST_YEAR = 1901  # its calendar starts in 1900, which it takes for a leap year

# A workbook spells as _x001B_ what XML cannot hold, and so also the start of such a spelling.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(rows: Iterable[Sequence[Any]], stream: IO[bytes]) -> None:
    """Write the rows, of which the first is the header. They wait in a file, not in memory."""
    workbook = Workbook(write_only=True)
    with closing(workbook.create_sheet("predictions")) as worksheet:
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                raise _too_large(f"{MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns")
            worksheet.append([_cell(worksheet, value) for value in row])
    workbook.save(stream)


def _cell(worksheet: Any, value: Any) -> Cell | dt.date | bool | None:
    if isinstance(value, float) and math.isnan(value):
        return None
    if value is None or isinstance(value, bool) or _fits_as_date(value):
        return value
    text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > MAX_CHARACTERS:
        raise _too_large(f"{MAX_CHARACTERS:,} characters in a cell, and {shorten(text)!r} is more")
    # Left to itself, openpyxl takes =A1 for a formula, and rounds a float to 16 digits.
    cell = WriteOnlyCell(worksheet, text)
    cell.data_type = "n" if _fits_as_number(value) else "s"
    return cell


def _fits_as_number(value: Any) -> bool:
    if isinstance(value, int):
        return bool(abs(value) < 10**MAX_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _fits_as_date(value: Any) -> bool:
    """Tell whether Excel holds a date exactly. It has no zones, and rounds parts of a second."""
    finer = any(getattr(value, part, None) for part in ("tzinfo", "microsecond", "nanosecond"))
    return isinstance(value, dt.date) and value.year >= FIRST_YEAR and not finer


def _too_large(limit: str) -> AutoMLError:
    return AutoMLError(
        f"A worksheet holds {limit}. " + message("End {output} in .csv, .jsonl or .parquet.")
    )
