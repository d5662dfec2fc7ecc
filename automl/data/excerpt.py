"""A sample of raw rows, which the champion reads by its own schema for a comparison."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.data.raw_table import RawTable
from automl.data.special_columns import SpecialColumns
from automl.runtime.cells import Cells
from automl.runtime.task import Array

MAX_ROWS, MIN_ROWS, MAX_CELLS = 30_000, 1_000, 2_000_000


@dataclass(frozen=True)
class Excerpt:
    """A sample of the raw rows, with the options that applied to them. It is never logged."""

    rows: Array  # positions among the table's rows, ascending
    raw: RawTable  # every column of those rows
    dropped: tuple[Hashable, ...]  # the columns that the user dropped
    group: Hashable | None
    group_cells: Cells | None  # for all of the table's rows
    time: Hashable | None
    weight: Hashable | None
    missing: frozenset[str]  # the cells declared missing, folded

    @classmethod
    def of(
        cls, raw: RawTable, special: SpecialColumns, positions: Array, missing: frozenset[str]
    ) -> "Excerpt":
        """Sample among `positions`, the rows of `raw` that the search uses."""

        def name(position: int | None) -> Hashable | None:
            return None if position is None else raw.names[position]

        count = int(np.clip(MAX_CELLS // len(raw.names), MIN_ROWS, MAX_ROWS))
        # Sampled by a hash of the position, so that a file that has grown keeps the same rows.
        rows = np.sort(np.argsort(pd.util.hash_array(positions))[:count])
        columns = tuple(raw.cells(at, positions[rows]) for at in range(len(raw.names)))
        return cls(
            rows=rows,
            raw=replace(raw, columns=columns),
            dropped=tuple(map(name, sorted(special.dropped))),
            group=name(special.group),
            group_cells=None if special.group is None else raw.cells(special.group, positions),
            time=name(special.time),
            weight=name(special.weight),
            missing=missing,
        )
