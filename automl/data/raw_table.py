"""A table's named columns of raw cells, before any of them is given a meaning."""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from automl.data.limits import check_size
from automl.messages import parameter
from automl.runtime.cells import Cells, cells_of, simplify
from automl.runtime.columns import NumberColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import Frame, as_pandas, declared_order, index_as_columns
from automl.runtime.names import listing, locate, nearest
from automl.runtime.schema import PERCENTAGES
from automl.runtime.task import Array
from automl.runtime.value_labels import VALUE_LABELS, Labels, as_codes

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class RawTable:
    """The named columns of cells that a `Source` gives. Make one with `from_frame`."""

    names: tuple[Hashable, ...]
    columns: tuple[pa.Array | pa.ChunkedArray, ...]
    categorical: frozenset[Hashable] = frozenset()  # columns that the format itself calls so
    delimiter: str | None = None  # None for the formats whose cells have types
    notes: tuple[str, ...] = ()
    orders: Mapping[Hashable, tuple[str, ...]] = field(default_factory=dict)  # of ordered levels
    percentages: frozenset[Hashable] = frozenset()  # columns whose 0.1 a workbook shows as 10%
    labels: Mapping[Hashable, Labels] = field(default_factory=dict)  # whether in use or not

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @classmethod
    def from_frame(cls, frame: Frame) -> "RawTable":
        """Take the columns and any named index of a pandas, polars or Arrow table."""
        frame = index_as_columns(as_pandas(frame))
        check_size(*frame.shape)
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()].unique().tolist()
            raise AutoMLError(f"More than one column is named {listing(repeated)}. Rename them.")
        names = tuple(frame.columns.tolist())
        if broken := [name for name in names if _SURROGATE.search(str(name))]:
            raise AutoMLError(
                f"A column's name is not valid Unicode: {listing(broken)}. Rename it."
            )
        categorical = frozenset(
            name
            for name, dtype in zip(names, frame.dtypes, strict=True)
            if isinstance(dtype, pd.CategoricalDtype)
        )
        orders = {
            name: order for name, series in frame.items() if (order := declared_order(series))
        }
        columns = tuple(cells_of(series) for _, series in frame.items())
        return cls(names, columns, categorical, orders=orders)

    def cells(self, position: int, rows: Array | None = None) -> Cells:
        cells = simplify(self.columns[position])
        return cells if rows is None or len(rows) == len(cells) else cells.take(rows)

    def codes(self, position: int) -> Cells:
        """Return a column's cells, with the codes in place of any value labels."""
        cells, labels = self.cells(position), self.labels.get(self.names[position])
        return as_codes(cells, labels) if labels else cells

    def head(self, position: int, rows: int) -> Cells:
        return simplify(self.columns[position].slice(0, rows))

    def find(self, name: Hashable, given_as: str) -> int:
        """Return the position of a column that the user named in the parameter `given_as`."""
        (position,) = locate([name], self.names)
        if position is not None:
            return position
        guess = nearest(name, self.names)
        advice = (
            f"Did you mean {guess!r}?"
            if guess is not None
            else f"The columns are {listing(self.names, limit=20)}."
        )
        raise AutoMLError(f"There is no column {name!r} for " + parameter(given_as) + f". {advice}")

    def as_formatted(self, column: NumberColumn) -> NumberColumn:
        """Make the column read a later 10% as 0.1, if this table showed its numbers that way."""
        has_fractions = column.name in self.percentages and not column.spelling.unit
        return replace(column, spelling=replace(column.spelling, has_fractions=has_fractions))

    def sliced(self, rows: slice) -> "RawTable":
        return replace(self, columns=tuple(cells[rows] for cells in self.columns))

    def noting(self, note: str) -> "RawTable":
        return replace(self, notes=(*self.notes, note))

    def to_frame(self, positions: Sequence[int] | None = None) -> pd.DataFrame:
        """Return the columns as they are in a DataFrame, without copying them."""
        positions = range(len(self.names)) if positions is None else positions
        frame = pd.DataFrame(
            {self.names[at]: pd.arrays.ArrowExtensionArray(self.columns[at]) for at in positions},
            index=pd.RangeIndex(len(self)),
            copy=False,
        )
        if self.percentages:
            frame.attrs[PERCENTAGES] = self.percentages
        if self.labels:
            frame.attrs[VALUE_LABELS] = json.dumps(self.labels)
        return frame


# Reads a table from its top, in one or more chunks that have the same names and types.
Chunks: TypeAlias = Callable[[], Iterator[RawTable]]
