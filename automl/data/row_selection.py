"""Which rows a search uses, with their targets, weights, groups and times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.limits import MIN_ROWS
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.special_columns import SpecialColumns, read_groups, read_times, read_weights
from automl.data.target import encode_target, read_target
from automl.messages import sentences
from automl.runtime.errors import AutoMLError
from automl.runtime.target import Target
from automl.runtime.task import Array
from automl.text import count_of


@dataclass(frozen=True)
class Rows:
    positions: Array  # in the raw table
    target: Target
    y: Array
    weights: Array | None
    groups: Array | None
    times: Array | None
    notes: tuple[str, ...]


def select_rows(
    raw: RawTable,
    special: SpecialColumns,
    notation: Notation,
    options: ReadOptions,
    metric_task: str | None,
) -> Rows:
    """Set aside the rows with no target, no weight or no time, and read the rest."""
    require_rows(len(raw))
    name = raw.names[special.target]
    forced = special.target in special.categorical
    declared = forced or name in raw.categorical
    cells = raw.cells(special.target)
    outcomes = read_target(name, cells, notation, options, declared=declared, forced=forced)
    notes = list(outcomes.notes)

    def keep(rows: Array, usable: Array, flaw: str) -> Array:
        if not usable.all():
            notes.append(f"Set aside {count_of((~usable).sum(), 'row')} with {flaw}.")
            require_rows(usable.sum(), notes)
        kept: Array = rows[usable]
        return kept

    rows = keep(np.arange(len(raw)), pd.notna(outcomes.values), "no target")
    weights = times = groups = None
    if (at := special.weight) is not None:
        weights = np.zeros(len(raw))
        weights[rows] = read_weights(raw.names[at], raw.cells(at), rows, notation)
        rows = keep(rows, weights[rows] > 0, "a weight of zero")
    if (at := special.time) is not None:
        times = read_times(raw.names[at], raw.cells(at), rows, notation)
        rows, times = keep(rows, ~np.isnan(times), "no time"), times[~np.isnan(times)]
    if (at := special.group) is not None:
        groups, unnamed = read_groups(raw.cells(at, rows), notation.missing)
        if unnamed:
            notes.append(f"Kept {count_of(unnamed, 'row')} with no group together, as one group.")
    is_typed = raw.delimiter is None
    target, y, remarks = encode_target(
        outcomes, cells, rows, options, metric_task, is_typed=is_typed
    )
    weights = None if weights is None else weights[rows]
    return Rows(rows, target, y, weights, groups, times, (*notes, *remarks))


def require_rows(count: int, notes: Sequence[str] = ()) -> None:
    if count < MIN_ROWS:
        problem = f"The table has {count_of(count, 'usable row')}, and a search needs {MIN_ROWS}."
        raise AutoMLError(sentences([problem, *notes, "Add more rows."]))
