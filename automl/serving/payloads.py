"""Reads a request in MLflow's scoring protocol as the same rows in a file would be read."""

import io
import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from automl.data.columnar import parse_parquet
from automl.data.delimited import parse_delimited
from automl.data.files import explaining_damage
from automl.data.limits import MAX_REQUEST_CELLS, MAX_REQUEST_ROWS, check_size
from automl.data.raw_table import RawTable
from automl.data.streams import blocks_of, detect_encoding
from automl.runtime.cells import shorten
from automl.runtime.columns import Column, source_of
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing, locate
from automl.runtime.schema import input_names
from automl.text import count_of

LAYOUTS = ("dataframe_split", "dataframe_records", "instances", "inputs")

_BODY = "The request"


class TooLarge(AutoMLError):
    """A request that would be answered if it came in parts."""


@dataclass(frozen=True)
class Payload:
    raw: RawTable
    params: Mapping[str, Any] = field(default_factory=dict)


def read_csv(body: bytes, charset: str | None, columns: Sequence[Column]) -> Payload:
    encoding = charset or detect_encoding(blocks_of(io.BytesIO(body)))
    if encoding is None:
        raise AutoMLError(f"{_BODY} is not text. Send CSV in UTF-8.")
    stream = io.TextIOWrapper(io.BytesIO(_decoded(body, encoding).encode()), "utf-8", newline="")
    return Payload(parse_delimited(stream, _BODY, input_names(columns), _check_size))


def read_parquet(body: bytes, charset: str | None, columns: Sequence[Column]) -> Payload:
    with explaining_damage(_BODY.lower()):
        return Payload(parse_parquet(io.BytesIO(body), _BODY, _check_size))


def read_json(body: bytes, charset: str | None, columns: Sequence[Column]) -> Payload:
    text = _decoded(body, charset or json.detect_encoding(body))
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AutoMLError(f"{_BODY} is not valid JSON: {error}.") from None
    layouts = [key for key in LAYOUTS if key in content] if isinstance(content, dict) else []
    if len(layouts) != 1:
        raise AutoMLError(
            f"{_BODY} must be a JSON object with exactly one of the keys {listing(LAYOUTS)}."
        )
    (layout,) = layouts
    reader = _split if layout == "dataframe_split" else _records
    try:
        frame = reader(content[layout], layout)
    except UnicodeEncodeError as error:  # half a surrogate pair, which JSON can spell
        name = shorten(error.object)
        raise AutoMLError(f"A column's name is not valid Unicode: {name!r}. Rename it.") from None
    _refuse_nested(frame, [column.name for column in columns if source_of(column) == column.name])
    params = {} if content.get("params") is None else content["params"]
    if not isinstance(params, dict):
        raise AutoMLError("'params' must be an object, such as {\"interval\": 0.9}.")
    if frame.shape == (0, 0):  # [] names no column, and lacks no value
        frame = pd.DataFrame(columns=[*input_names(columns)])
    return Payload(RawTable.from_frame(frame), params)


def _decoded(body: bytes, encoding: str) -> str:
    try:
        text = body.decode(encoding)
        text.encode()  # some codecs let half a surrogate pair through
    except (LookupError, ValueError) as error:
        raise AutoMLError(f"Cannot decode the request: {error}. Send it in UTF-8.") from None
    return text.removeprefix("\ufeff")


def _split(table: Any, layout: str) -> pd.DataFrame:
    if not isinstance(table, dict) or not isinstance(table.get("data"), list):
        raise AutoMLError(f'{layout!r} must look like {{"columns": ["a", "b"], "data": [[1, 2]]}}.')
    names = table.get("columns")
    if names is not None and (not isinstance(names, list) or _has_nested(names)):
        raise AutoMLError(f"The 'columns' of {layout!r} must be a list of names.")
    return _rows(table["data"], names, layout)


def _records(table: Any, layout: str) -> pd.DataFrame:
    """Read rows given as a list of objects, an object of lists, or one object."""
    if (
        isinstance(table, dict)
        and table
        and all(isinstance(cells, list) for cells in table.values())
    ):
        return _columns(table)
    records = [table] if isinstance(table, dict) else table
    if not isinstance(records, list):
        raise AutoMLError(f'{layout!r} must be a list of rows, such as [{{"a": 1, "b": 2}}].')
    if records and isinstance(records[0], list):
        return _rows(records, None, layout)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise AutoMLError(f"Row {number} of {layout!r} is not an object of named values.")
    _check_size(len(records), len(set().union(*records)))
    return pd.DataFrame(records, dtype=object)


def _rows(rows: list[Any], names: list[Any] | None, layout: str) -> pd.DataFrame:
    """Read lists of cells. Unnamed columns are numbered, as for a model fitted on an array."""
    if names is None:
        names = [*range(len(rows[0]))] if rows and isinstance(rows[0], list) else []
    _check_size(len(rows), len(names))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise AutoMLError(
                f"Row {number} of {layout!r} is not a list of {count_of(len(names), 'value')}, "
                "one for each column."
            )
    return pd.DataFrame(rows, columns=pd.Index(names, dtype=object), dtype=object)


def _columns(columns: dict[str, list[Any]]) -> pd.DataFrame:
    first, rows = next((name, len(values)) for name, values in columns.items())
    _check_size(rows, len(columns))
    for name, values in columns.items():
        if len(values) != rows:
            raise AutoMLError(
                f"Column {shorten(name)!r} has {count_of(len(values), 'value')} where "
                f"{shorten(first)!r} has {rows:,}. Give each column one for each row."
            )
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})


def _refuse_nested(frame: pd.DataFrame, wanted: Sequence[Hashable]) -> None:
    """Refuse a list or object in a `wanted` column, where it would pass for an unseen category."""
    cells = frame.to_numpy()
    for name, at in zip(wanted, locate(wanted, frame.columns.tolist()), strict=True):
        if at is not None and _has_nested(cells[:, at]):
            raise AutoMLError(
                f"Column {name!r} holds a list or an object. Send one text, number, boolean or "
                "null for each row."
            )


def _has_nested(values: Iterable[object]) -> bool:
    return not {list, dict}.isdisjoint(map(type, values))


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_REQUEST_ROWS or max(rows, 1) * columns > MAX_REQUEST_CELLS:
        raise TooLarge(
            f"{_BODY} has at least {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_REQUEST_ROWS:,} rows and {MAX_REQUEST_CELLS:,} cells. Send it in parts, or "
            "use `automl predict`."
        )
    check_size(rows, columns)
