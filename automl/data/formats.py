"""Formats whose cells have types: Excel, Parquet, JSON Lines and ARFF."""

import json
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from automl.data.layout import HEAD_ROWS, count_named, find_header, name_columns
from automl.data.limits import check_size
from automl.data.sheet import Sheet
from automl.data.streams import open_bytes, open_text
from automl.runtime.cells import Cells, cells_of
from automl.runtime.errors import AutoMLError

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
# liac-arff refuses dates and truncates an "integer" of 1.5. As strings, both reach our own reader.
_ARFF_TYPE = re.compile(r"""(?i)^(\s*@attribute)\s+('.*?'|".*?"|\S+)\s+(?:integer|date)\b.*""")


def read_parquet(path: Path, wanted: Collection[Hashable]) -> Sheet:
    import pyarrow.parquet as pq

    with open_bytes(path) as stream, pq.ParquetFile(stream) as file:
        check_size(file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    table = table.select(
        [at for at, name in enumerate(table.column_names) if not _PANDAS_INDEX.fullmatch(name)]
    )
    names = tuple(table.column_names)
    if len(set(names)) < len(names):
        raise AutoMLError(f"{path} has several columns of one name. Rename them.")
    categorical = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    return Sheet(names, tuple(table.columns), frozenset(categorical))


def read_excel(path: Path, wanted: Collection[Hashable]) -> Sheet:
    """Read the first worksheet that names the most `wanted` columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_bytes(path) as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            pages = {}
            for title in workbook.sheet_names:
                page = workbook.get_sheet_by_name(title, load_merged_cells=False)
                check_size(page.height, page.width)
                if rows := [row for row in page.to_python() if any(map(_is_filled, row))]:
                    pages[title] = rows
    except CalamineError as error:
        raise AutoMLError(f"Cannot read {path}: {error}. Save it again as .xlsx or CSV.") from None
    if not pages:
        raise AutoMLError(f"{path} is empty.")
    headers = {title: find_header(rows[:HEAD_ROWS], wanted) for title, rows in pages.items()}
    title = max(pages, key=lambda title: count_named(pages[title][headers[title]], wanted))
    header, *body = pages[title][headers[title] :]
    columns = [_worksheet_cells([row[at] for row in body]) for at in range(len(header))]
    sheet = name_columns(header, columns, lines_above=headers[title])
    return sheet if len(pages) == 1 else sheet.noting(f"Read the worksheet {title!r}.")


def read_json_lines(path: Path, wanted: Collection[Hashable]) -> Sheet:
    records = []
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                records.append(_record(line, f"{path}, line {number}"))
                check_size(len(records), len(records[0]))
    if not records:
        raise AutoMLError(f"{path} is empty.")
    check_size(len(records), len(set().union(*records)))
    return Sheet.from_frame(pd.DataFrame(records, dtype=object))


def read_arff(path: Path, wanted: Collection[Hashable]) -> Sheet:
    import arff

    try:
        with open_text(path) as stream:
            content = arff.load(_ARFF_TYPE.sub(r"\1 \2 string", line) for line in stream)
    except arff.ArffException as error:
        raise AutoMLError(f"{path} is not valid ARFF: {error}") from None
    kinds = dict(content["attributes"])
    sheet = Sheet.from_frame(pd.DataFrame(content["data"], columns=list(kinds), dtype=object))
    nominal = frozenset(name for name, kind in kinds.items() if isinstance(kind, list))
    return replace(sheet, categorical=nominal)


def _record(line: str, where: str) -> dict[str, Any]:
    advice = "JSON Lines has one whole object on each line."
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise AutoMLError(f"{where}: {getattr(error, 'msg', error)}. {advice}") from None
    if not isinstance(record, dict):
        raise AutoMLError(f"{where} is not an object. {advice}")
    return record


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _worksheet_cells(values: Sequence[Any]) -> Cells:
    return cells_of(pd.Series([_worksheet_value(value) for value in values], dtype=object))


def _worksheet_value(value: Any) -> Any:
    """A workbook stores every number as a float, so whole ones become integers again."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if _is_filled(value) else None
