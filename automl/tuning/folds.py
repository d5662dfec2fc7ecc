"""Chooses the most thorough folds that the budget can pay for.

It goes by the table's size and not by timings, so that a command always gets the same folds.
"""

import math

import numpy as np

from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import NestedSplits, find_flaw, first_usable_splits, screened
from automl.runtime.encoding.selection import ColumnSelector
from automl.tuning.profile import effective_columns
from automl.tuning.settings import Resources

# Outer folds, repeats, and the rows below which a table may get them. A larger table's estimate is
# steady with fewer, and its time is better spent on the model.
PLANS = ((5, 3, 1000), (5, 2, 1000), (5, 1, 5000), (4, 1, 5000), (3, 1, 200_000))
CELLS_PER_SECOND = 24_000  # of one core, for a pass of all trials and refits over the table
ROW_CELLS, FIT_CELLS = 15, 75_000  # the fixed work on each row and on each fit, counted in cells
MIN_SCREENING_ROWS, MIN_SCREENED_CLASS = 10_000, 300


def choose_splits(
    data: Dataset,
    resources: Resources,
    seed: int,
    outer: int | None,
    inner: int | None,
    repeats: int | None,
) -> NestedSplits:
    """Choose the folds. The `outer`, `inner` and `repeats` that a user asked for are kept."""
    cells, budget = _cells(data) / resources.cores, resources.budget or math.inf
    may_repeat = resources.budget is not None and data.splitter.repeatable
    # With K folds, the trials and refits together pass over the table about (K - 1) ** 2 times.
    plans = [
        (folds, n_repeats)
        for folds, n_repeats, max_rows in PLANS
        if len(data) < max_rows
        and (n_repeats == 1 or may_repeat)
        and ((folds - 1) * n_repeats) ** 2 * (cells + FIT_CELLS) <= CELLS_PER_SECOND * budget
    ]
    is_small = any(len(data) < max_rows for folds, _, max_rows in PLANS if folds > 3)
    plans += [(3, 1)] if is_small else [(1, 1), (3, 1)]  # a small one has no rows for a holdout
    if outer:
        plans = [(outer, plans[0][1] if outer > 1 else 1)]
    plans = [(folds, repeats or n_repeats) for folds, n_repeats in plans]
    splits = first_usable_splits(data, plans, inner, seed)

    # Trials are on a sample if that at least halves their rows. Images need all of theirs.
    rows = max(len(data) * CELLS_PER_SECOND * budget / cells / 2, MIN_SCREENING_ROWS)
    for code in data.task.required_classes:
        rows = max(rows, MIN_SCREENED_CLASS * len(data) / np.count_nonzero(data.y == code))
    if data.features.shape or 2 * rows > max(splits.training_sizes):
        return splits
    smaller = screened(splits, int(round(rows, -3)), seed)
    return splits if find_flaw(smaller, data) else smaller


def _cells(data: Dataset) -> float:
    """Count the work in cells. Most learners drop columns of a wide table, and only boosters pay
    for each class."""
    columns = len(data.features.kinds)
    dropped = columns - ColumnSelector().columns_kept(len(data), columns)
    row = effective_columns(data.features) - dropped + ROW_CELLS
    return len(data) * row * math.sqrt(data.task.n_margins)
