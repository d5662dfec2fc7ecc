"""Which rows a search uses, with their targets, weights, groups and times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.conventions import Conventions
from automl.data.design import read_groups, read_times, read_weights
from automl.data.labels import encode_target, read_outcomes
from automl.data.layout import count_of
from automl.data.limits import MIN_ROWS
from automl.data.options import ReadOptions
from automl.data.parts import Parts
from automl.data.raw_table import RawTable
from automl.messages import sentences
from automl.runtime.errors import AutoMLError
from automl.runtime.target import Target
from automl.runtime.task import Array


@dataclass(frozen=True)
class Rows:
    positions: Array  # in the sheet
    target: Target
    y: Array
    weights: Array | None
    groups: Array | None
    times: Array | None
    notes: tuple[str, ...]


def select_rows(
    sheet: RawTable,
    parts: Parts,
    conventions: Conventions,
    options: ReadOptions,
    metric_task: str | None,
) -> Rows:
    """Set aside the rows with no target, no weight or no time, and read the rest."""
    require_rows(len(sheet))
    name = sheet.names[parts.target]
    forced = parts.target in parts.categorical
    declared = forced or name in sheet.categorical
    cells = sheet.cells(parts.target)
    outcomes = read_outcomes(name, cells, conventions, options, declared=declared, forced=forced)
    notes = list(outcomes.notes)

    def keep(rows: Array, usable: Array, flaw: str) -> Array:
        if not usable.all():
            notes.append(f"Set aside {count_of((~usable).sum(), 'row')} with {flaw}.")
            require_rows(usable.sum(), notes)
        kept: Array = rows[usable]
        return kept

    rows = keep(np.arange(len(sheet)), pd.notna(outcomes.values), "no target")
    weights = times = groups = None
    if (at := parts.weight) is not None:
        weights = np.zeros(len(sheet))
        weights[rows] = read_weights(sheet.names[at], sheet.cells(at), rows, conventions)
        rows = keep(rows, weights[rows] > 0, "a weight of zero")
    if (at := parts.time) is not None:
        times = read_times(sheet.names[at], sheet.cells(at), rows, conventions)
        rows, times = keep(rows, ~np.isnan(times), "no time"), times[~np.isnan(times)]
    if (at := parts.group) is not None:
        groups, unnamed = read_groups(sheet.cells(at, rows), conventions.missing)
        if unnamed:
            notes.append(f"Kept {count_of(unnamed, 'row')} with no group together, as one group.")
    is_typed = sheet.delimiter is None
    target, y, remarks = encode_target(
        outcomes, cells, rows, options, metric_task, is_typed=is_typed
    )
    weights = None if weights is None else weights[rows]
    return Rows(rows, target, y, weights, groups, times, (*notes, *remarks))


def require_rows(count: int, notes: Sequence[str] = ()) -> None:
    if count < MIN_ROWS:
        problem = f"The table has {count_of(count, 'usable row')}, and a search needs {MIN_ROWS}."
        raise AutoMLError(sentences([problem, *notes, "Add more rows."]))
