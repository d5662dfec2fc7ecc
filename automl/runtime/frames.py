"""Tables of pandas, polars and Arrow, as frames that hold what their Parquet files would."""

import re
from contextlib import suppress
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from .cells import simplify, text_of, tidy
from .errors import AutoMLError

PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # the name under which Arrow keeps one


@runtime_checkable
class ArrowTable(Protocol):
    """A table that offers its columns by Arrow's stream interface, as polars and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame: TypeAlias = pd.DataFrame | ArrowTable


def as_pandas(data: Any) -> Any:
    """Turn an `ArrowTable` into the DataFrame that its Parquet file would give. Leave all else."""
    if isinstance(data, pd.DataFrame | pd.Series) or not isinstance(data, ArrowTable):
        return data
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise AutoMLError(
            f"This {type(data).__name__} is not a table of named columns that Arrow can read: "
            f"{error}."
        ) from None
    table = with_named_index(table)
    frame = pd.DataFrame(dict(enumerate(map(_column, table.columns))), copy=False)
    return frame.set_axis(table.column_names, axis=1)


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Append each named level of the frame's index as a column, unless one has that name."""
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            frame = frame.copy(deep=False)
            frame[name] = frame.index.get_level_values(level)
    return frame


def with_named_index(table: pa.Table | pa.RecordBatch, rows_above: int = 0) -> Any:
    """Keep the index that pandas stored in the table if it has a name, and else drop it.

    An index that counts in even steps is stored only as its start and its step.
    """
    with suppress(ValueError, TypeError, KeyError, OverflowError):  # not as pandas describes it
        for index in table.schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
                values = index["start"] + index["step"] * (rows_above + np.arange(len(table)))
                table = table.append_column(str(index["name"]), pa.array(values))
    names = table.column_names
    return table.select([at for at, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)])


def declared_order(column: pd.Series | pa.Array | pa.ChunkedArray) -> tuple[str, ...]:
    """Return an ordered category's levels from the lowest, as text. Other columns have none."""
    if isinstance(column, pd.Series):
        levels = list(column.cat.categories) if getattr(column.dtype, "ordered", False) else []
    elif getattr(column.type, "ordered", False):
        chunks = getattr(column, "chunks", [column])
        levels = [level for chunk in chunks for level in chunk.dictionary.to_pylist()]
    else:
        levels = []
    return tuple(dict.fromkeys(tidy(text_of(level)) for level in levels))


def _column(column: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(column.type):
        chunks = [simplify(chunk) for chunk in column.chunks] or [simplify(column)]
        values = pd.Categorical(pa.concat_arrays(chunks).to_pandas(integer_object_nulls=True))
        if ranks := {level: rank for rank, level in enumerate(declared_order(column))}:
            levels = sorted(values.categories, key=lambda level: ranks.get(tidy(text_of(level)), 0))
            return values.reorder_categories(levels, ordered=True)
        return values
    cells = simplify(column)
    if pa.types.is_integer(cells.type) and cells.null_count:  # floats would round long ones
        return pd.arrays.ArrowExtensionArray(cells)
    return cells.to_pandas()
