"""Some rows as they were written, so that an earlier model can read them in its own way."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.data.parts import Parts
from automl.data.raw_table import RawTable
from automl.runtime.cells import Cells
from automl.runtime.task import Array

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 30_000, 1_000, 2_000_000


@dataclass(frozen=True)
class Excerpt:
    """Never to be logged."""

    rows: Array  # positions among the table's rows, ascending
    sheet: RawTable  # every column of those rows
    dropped: tuple[Hashable, ...]  # the columns that the user dropped
    group: Hashable | None
    group_cells: Cells | None  # for all of the table's rows
    weight: Hashable | None
    missing: frozenset[str]  # the cells declared missing, folded

    @classmethod
    def of(
        cls, sheet: RawTable, parts: Parts, positions: Array, missing: frozenset[str]
    ) -> "Excerpt":
        """`positions` are the rows of the sheet that make up the table."""

        def name(position: int | None) -> Hashable | None:
            return None if position is None else sheet.names[position]

        count = int(np.clip(MOST_CELLS // len(sheet.names), FEWEST_ROWS, MOST_ROWS))
        # A position's lot never changes, so a file that has grown repeats the earlier choice.
        rows = np.sort(np.argsort(pd.util.hash_array(positions))[:count])
        columns = tuple(sheet.cells(at, positions[rows]) for at in range(len(sheet.names)))
        return cls(
            rows=rows,
            sheet=replace(sheet, columns=columns),
            dropped=tuple(map(name, sorted(parts.dropped))),
            group=name(parts.group),
            group_cells=None if parts.group is None else sheet.cells(parts.group, positions),
            weight=name(parts.weight),
            missing=missing,
        )
