"""A table's rows as the DataFrame that a user's own pipeline expects."""

import io

import pandas as pd
import pyarrow as pa

from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.sources import Data, as_source
from automl.data.table import Table
from automl.runtime.cells import is_text
from automl.runtime.columns import NumberColumn
from automl.runtime.errors import AutoMLError


def raw_frame(data: Data, options: ReadOptions, table: Table) -> pd.DataFrame:
    """Return the searched rows without the target, group, weight and dropped columns.

    A DataFrame's columns stay as they are. Those of another source are typed as pandas would type
    them, except that numbers in text are read as the search reads them, so that 1,5 is a number.
    """
    excerpt = table.excerpt
    hidden = {table.target.name, excerpt.group, excerpt.weight, *excerpt.dropped}
    source = as_source(data).with_text_options(options.text)
    if (frame := source.frame) is not None:
        return frame.iloc[table.source_rows, [name not in hidden for name in frame.columns]]

    raw = source.read([table.target.name if options.target is None else options.target])
    if not _has_same_targets(raw, table):
        raise AutoMLError(
            "The data gave other rows when it was read again for the competitors. Make it give "
            "the same rows in the same order every time."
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


def _has_same_targets(raw: RawTable, table: Table) -> bool:
    """Tell whether the rows in the table's excerpt still have their targets in `raw`."""
    name, earlier = table.target.name, table.excerpt.raw
    if len(raw) <= table.source_rows[-1]:
        return False
    if name not in raw.names:  # The target is a field of a column of objects.
        return True
    targets = raw.cells(raw.names.index(name), table.source_rows[table.excerpt.rows])
    return bool(targets.equals(earlier.columns[earlier.names.index(name)]))


def _as_read_csv(cells: pa.Array) -> pd.Series:
    text = io.StringIO(cells.to_pandas().to_frame("cells").to_csv(lineterminator="\r\n"))
    return pd.read_csv(text, low_memory=False)["cells"]
