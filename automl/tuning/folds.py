"""Chooses the most thorough folds that the budget can pay for.

It goes by the table's size and not by timings, so that a command always gets the same folds.
"""

import math
from typing import NamedTuple

import numpy as np

from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import NestedSplits, find_flaw, screened, training_sizes
from automl.model_selection.usable_splits import first_usable_splits
from automl.runtime.encoding.selection import ColumnSelector
from automl.tuning.profile import effective_columns
from automl.tuning.settings import Resources

# Outer folds, repeats, and the rows below which a table may get them. A larger table's estimate is
# steady with fewer, and its time is better spent on the model.
PLANS = ((5, 3, 1000), (5, 2, 1000), (5, 1, 5000), (4, 1, 5000), (3, 1, 200_000))
CELLS_PER_SECOND = 24_000  # of one core, for a pass of all trials and refits over the table
ROW_CELLS, FIT_CELLS = 15, 75_000  # the fixed work on each row and on each fit, counted in cells
MIN_SCREENING_ROWS, MIN_SCREENED_CLASS = 10_000, 300


class FoldOptions(NamedTuple):
    """The counts that the user has asked for, if any."""

    outer_folds: int | None = None
    inner_folds: int | None = None
    repeats: int | None = None


def choose_splits(
    data: Dataset, wanted: FoldOptions, resources: Resources, seed: int
) -> NestedSplits:
    """Folds and repeats that the user asked for are always kept."""
    cells, budget = _cells(data) / resources.cores, resources.budget or math.inf
    labels = data.task.classes
    may_repeat = resources.budget is not None and data.times is None
    # With K folds, the trials and refits together pass over the table about (K - 1) ** 2 times.
    plans = [
        (folds, repeats)
        for folds, repeats, max_rows in PLANS
        if len(data) < max_rows
        and (repeats == 1 or may_repeat)
        and ((folds - 1) * repeats) ** 2 * (cells + FIT_CELLS) <= CELLS_PER_SECOND * budget
    ]
    is_small = any(len(data) < max_rows for folds, _, max_rows in PLANS if folds > 3)
    plans += [(3, 1)] if is_small else [(1, 1), (3, 1)]  # a small one has no rows for a holdout
    if wanted.outer_folds:
        plans = [(wanted.outer_folds, plans[0][1] if wanted.outer_folds > 1 else 1)]
    plans = [(folds, wanted.repeats or repeats) for folds, repeats in plans]
    splits = first_usable_splits(data, labels, plans, wanted.inner_folds, seed)

    # Trials are on a sample if that at least halves their rows. Images need all of theirs.
    rows = max(len(data) * CELLS_PER_SECOND * budget / cells / 2, MIN_SCREENING_ROWS)
    for code in data.task.required_classes:
        rows = max(rows, MIN_SCREENED_CLASS * len(data) / np.count_nonzero(data.y == code))
    if data.features.shape or 2 * rows > max(training_sizes(splits.outer)):
        return splits
    smaller = screened(splits, int(round(rows, -3)), seed)
    return splits if find_flaw(smaller, data, labels) else smaller


def _cells(data: Dataset) -> float:
    """Most learners keep only some columns of a wide table, and only boosters pay per class."""
    columns = len(data.features.kinds)
    dropped = columns - ColumnSelector().columns_kept(len(data), columns)
    row = effective_columns(data.features) - dropped + ROW_CELLS
    return len(data) * row * math.sqrt(data.task.n_margins)
