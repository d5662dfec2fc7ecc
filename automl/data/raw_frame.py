"""A table's rows as the DataFrame that a user's own pipeline expects."""

import io
import os

import pandas as pd
import pyarrow as pa

from automl.data.options import ReadOptions
from automl.data.sources import read_raw_table
from automl.data.table import Data, Table
from automl.runtime.cells import is_text
from automl.runtime.columns import NumberColumn
from automl.runtime.frames import as_pandas


def raw_frame(data: Data, options: ReadOptions, table: Table) -> pd.DataFrame:
    """The searched rows, without the target, group and weight, or what the user dropped.

    A DataFrame's columns stay as they are. A file's are typed as pandas would type them, except
    that numbers written as text are read as the search reads them, so that 1,5 is a number.
    """
    excerpt = table.excerpt
    hidden = {table.target.name, excerpt.group, excerpt.weight, *excerpt.dropped}
    if not isinstance(data, str | os.PathLike):
        frame = as_pandas(data)
        return frame.iloc[table.source_rows, [name not in hidden for name in frame.columns]]

    raw = read_raw_table(
        data, [table.target.name if options.target is None else options.target], options.text
    )
    numbers = {
        column.name: values
        for column, values in zip(table.schema.columns, table.features.values.T, strict=True)
        if isinstance(column, NumberColumn)
    }
    columns = {}
    for at in (at for at, name in enumerate(raw.names) if name not in hidden):
        name, cells = raw.names[at], raw.cells(at, table.source_rows)
        if not is_text(cells):
            columns[name] = raw.columns[at].take(table.source_rows).to_pandas()
        elif name in numbers:
            columns[name] = pd.Series(numbers[name])
        else:
            columns[name] = _as_read_csv(cells) if raw.delimiter else cells.to_pandas()
    return pd.DataFrame(columns)


def _as_read_csv(cells: pa.Array) -> pd.Series:
    text = io.StringIO(cells.to_pandas().to_frame("cells").to_csv(lineterminator="\r\n"))
    return pd.read_csv(text, low_memory=False)["cells"]
