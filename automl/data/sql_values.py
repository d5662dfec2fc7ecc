"""Turns the values that a database's driver gives into Arrow columns, without changing any."""

import datetime as dt
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from automl.data.table_spool import decimal_type
from automl.runtime.cells import TEXT, as_text

# A driver gives the same Python class for all of a column's values, except in SQLite and in JSON.
_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset(): pa.null(),
    frozenset({str}): TEXT,
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({bytes}): pa.large_binary(),
    frozenset({memoryview}): pa.large_binary(),
    frozenset({dt.date}): pa.date32(),
    frozenset({dt.timedelta}): pa.duration("us"),
}


def column_of(values: Sequence[Any], zone: str = "UTC") -> pa.Array:
    """Return the values in the type that holds them all, or as text if there is no such type.

    Times that have a zone are shown in `zone`. Arrays and objects become JSON.
    """
    classes = frozenset(map(type, values)) - {NoneType}
    if classes == {Decimal}:
        return _decimals(values)
    if classes & {dict, list}:
        return _written(values, lambda value: json.dumps(value, ensure_ascii=False, default=_plain))
    kind = _TYPES.get(classes)
    if classes in ({dt.datetime}, {dt.time}):
        kind = _clock_type(next(value for value in values if value is not None), zone)
    if kind is None:
        return as_text(values) if len(classes) > 1 else _written(values, str)
    try:
        return pa.array(values, kind)
    except (pa.ArrowInvalid, OverflowError):  # a whole number is too long for the type
        return as_text(values)


def _clock_type(value: dt.datetime | dt.time, zone: str) -> pa.DataType | None:
    if isinstance(value, dt.datetime):
        return pa.timestamp("us", zone if value.tzinfo else None)
    return None if value.tzinfo else pa.time64("us")


def _decimals(values: Sequence[Decimal | None]) -> pa.Array:
    """Convert by way of text, which is several times faster than Arrow's own way."""
    texts = _written(values, str)
    if pc.any(pc.match_substring_regex(texts, "[A-Z]")).as_py():  # 1E-7, NaN or Infinity
        finite = [value if value is not None and value.is_finite() else None for value in values]
        texts = _written(finite, "{:f}".format)
    if texts.null_count == len(texts):
        return pa.nulls(len(texts))
    lengths, points = pc.binary_length(texts), pc.find_substring(texts, ".")
    before = pc.if_else(pc.less(points, 0), lengths, points)
    scale = max(pc.max(pc.subtract(lengths, before)).as_py() - 1, 0)
    return texts.cast(decimal_type(pc.max(before).as_py(), scale))


def _written(values: Sequence[Any], write: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if value is None else write(value) for value in values], TEXT)


def _plain(item: Any) -> float | str:
    return float(item) if isinstance(item, Decimal) else str(item)
