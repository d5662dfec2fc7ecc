"""Chooses the most thorough folds that the table can fill and the budget can pay for."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import (
    NestedSplits,
    StudySplit,
    build_splits,
    find_flaw,
    missing_rows,
    scores_every_fold,
    screened,
)
from automl.runtime.encoding.selection import ColumnSelector
from automl.runtime.errors import AutoMLError
from automl.tuning.budget import Resources
from automl.tuning.profile import effective_columns
from automl.tuning.settings import Settings

STUDY_SECONDS = 8.5  # of the budget for each study, or fewer folds serve better
# By trials, the outer folds that a table gets when it has fewer than so many rows.
FOLDS_BY_ROWS = {5000: 5, 200_000: 3}
# By time, when it has at most so many cells for each second of a core. The folds are chosen by size
# and not by timings, so that the same command gives the same folds. With the largest tables of
# each kind, the portfolio's first tier took about a third of the budget on public tables.
FOLDS_BY_CELLS = {400: 5, 900: 4, 12_000: 3}
ROW_CELLS = 15  # the work on each row, apart from its columns
DROPPED_COLUMN = 0.02  # of the work on a column, for one that most learners rank and leave out
CLASS_GROWTH = 0.6  # boosters grow a tree for each class, and other learners hardly slow down
HOLDOUT_ROWS = 3000  # a smaller table has no rows to spare for a holdout
REPEATED_ROWS, MOST_REPEATS = 1000, 3
# The cells for each second, over all repeats, and the seconds that each study needs for a repeat.
REPEATED_CELLS, STUDY_SECONDS_PER_REPEAT = 250, 25
# Trials are on a subsample of this many cells for each second, if that at least halves their rows.
SCREENING_CELLS = 12_000
FEWEST_SCREENING_ROWS, FEWEST_OF_A_SCREENED_CLASS = 10_000, 300


def choose_splits(
    data: Dataset, labels: Sequence[object], settings: Settings, resources: Resources
) -> NestedSplits:
    """Folds and repeats that the user asked for are always kept."""
    splits = _usable_splits(data, labels, settings, resources)
    if resources.budget is None or data.features.shape:  # networks need all of their rows
        return splits
    rows = max(SCREENING_CELLS * len(data) / _cells(data, resources), FEWEST_SCREENING_ROWS)
    if data.task.is_binary:
        rows = max(rows, FEWEST_OF_A_SCREENED_CLASS * len(data) / np.bincount(data.y).min())
    if 2 * rows > max(training_sizes(splits.outer)):
        return splits
    smaller = screened(splits, int(round(rows, -3)), settings.seed)
    return splits if find_flaw(smaller, data, labels) else smaller


def _cells(data: Dataset, resources: Resources) -> float:
    """The table's size, for each second of a core that the budget has."""
    assert resources.budget is not None
    columns = len(data.features.kinds)
    dropped = columns - ColumnSelector().columns_kept(len(data), columns)
    width = effective_columns(data.features) - (1 - DROPPED_COLUMN) * dropped
    row = (width + ROW_CELLS) * data.task.n_margins**CLASS_GROWTH
    return float(len(data) * row / resources.budget / resources.cores)


def _usable_splits(
    data: Dataset, labels: Sequence[object], settings: Settings, resources: Resources
) -> NestedSplits:
    first_flaw, usable = None, None
    for outer in _fold_counts(data, settings, resources):
        repeats = settings.repeats or _repeats(data, outer, resources)
        for inner in [settings.inner_folds] if settings.inner_folds else [None, 2]:
            splits = build_splits(data, outer, inner, repeats, settings.seed)
            if flaw := find_flaw(splits, data, labels):
                first_flaw = first_flaw or flaw
            elif scores_every_fold(splits, data):
                return splits
            else:
                usable = usable or splits
    if usable:
        return usable
    remedy = _remedy(data, labels, settings)
    raise AutoMLError(f"Nested cross-validation is not possible: {first_flaw}. " + remedy)


def _remedy(data: Dataset, labels: Sequence[object], settings: Settings) -> str:
    """Other folds are only advised once they have been tried on this table."""
    for outer, inner in product((3, 2, 1), (2, 1)):
        splits = build_splits(data, outer, inner, settings.repeats or 1, settings.seed)
        if not find_flaw(splits, data, labels):
            return message("Use {outer_folds} {inner_folds}.", outer_folds=outer, inner_folds=inner)
    return "No choice of folds helps. " + missing_rows(data, labels)


def _fold_counts(data: Dataset, settings: Settings, resources: Resources) -> Iterator[int]:
    if settings.outer_folds:
        yield settings.outer_folds
        return
    if resources.budget is None:
        most = next((folds for limit, folds in FOLDS_BY_ROWS.items() if len(data) < limit), 1)
    else:
        fitting = (k for limit, k in FOLDS_BY_CELLS.items() if _cells(data, resources) <= limit)
        roomy = (k for k in fitting if k == 3 or resources.budget >= (k + 1) * STUDY_SECONDS)
        most = next(roomy, 1 if len(data) > HOLDOUT_ROWS else 3)
    yield from dict.fromkeys([most, *range(most, 2, -1), 3])


def _repeats(data: Dataset, folds: int, resources: Resources) -> int:
    """Repeats steady a small table's estimate, once every study has trials to spare."""
    if resources.budget is None or folds == 1 or data.times is not None:
        return 1
    by_fits = int(REPEATED_CELLS / _cells(data, resources))
    by_studies = int(resources.budget / (folds + 1) / STUDY_SECONDS_PER_REPEAT)
    return max(min(by_fits, by_studies, MOST_REPEATS), 1) if len(data) <= REPEATED_ROWS else 1


def training_sizes(splits: Sequence[StudySplit]) -> list[int]:
    """The size of each distinct training set of these studies' inner folds."""
    return [len(rows) for rows in {fold.train for split in splits for fold in split.inner}]
