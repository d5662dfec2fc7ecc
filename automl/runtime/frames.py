"""Tables of other libraries, such as polars and Arrow, as pandas frames."""

import re
from typing import Any, Protocol, TypeAlias, runtime_checkable

import pandas as pd
import pyarrow as pa

from .cells import simplify
from .errors import AutoMLError

PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # the name under which Arrow keeps one


@runtime_checkable
class ArrowTable(Protocol):
    """What offers its columns by Arrow's stream interface, as polars and DuckDB do too."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame: TypeAlias = pd.DataFrame | ArrowTable


def as_pandas(data: Any) -> Any:
    """An `ArrowTable` as a DataFrame, read as from a Parquet file. All else is left as it is."""
    if isinstance(data, pd.DataFrame | pd.Series) or not isinstance(data, ArrowTable):
        return data
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise AutoMLError(
            f"This {type(data).__name__} is not a table of named columns that Arrow can read: "
            f"{error}."
        ) from None
    kept = [at for at, name in enumerate(table.column_names) if not PANDAS_INDEX.fullmatch(name)]
    frame = pd.DataFrame({at: _column(table.column(at)) for at in kept}, copy=False)
    return frame.set_axis([table.column_names[at] for at in kept], axis=1)


def _column(column: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(column.type):
        chunks = [simplify(chunk) for chunk in column.chunks] or [simplify(column)]
        return pd.Categorical(pa.concat_arrays(chunks).to_pandas(integer_object_nulls=True))
    cells = simplify(column)
    if pa.types.is_integer(cells.type) and cells.null_count:  # floats would round long ones
        return pd.arrays.ArrowExtensionArray(cells)
    return cells.to_pandas()
