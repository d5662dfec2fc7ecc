"""Finds nested folds that a table can fill, or says what would help."""

from collections.abc import Sequence
from itertools import product

from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import (
    NestedSplits,
    build_splits,
    find_flaw,
    missing_rows,
    scores_every_fold,
)
from automl.runtime.errors import AutoMLError


def first_usable_splits(
    data: Dataset,
    labels: Sequence[object],
    plans: Sequence[tuple[int, int]],
    inner_folds: int | None,
    seed: int,
) -> NestedSplits:
    """Try each plan's outer folds and repeats, and prefer one in which every fold has a score."""
    first_flaw, usable = None, None
    inner_choices = [inner_folds] if inner_folds else [None, 2]
    for (outer, repeats), inner in product(dict.fromkeys(plans), inner_choices):
        splits = build_splits(data, outer, inner, repeats, seed)
        if flaw := find_flaw(splits, data, labels):
            first_flaw = first_flaw or flaw
        elif scores_every_fold(splits, data):
            return splits
        else:
            usable = usable or splits
    if usable:
        return usable
    remedy = _remedy(data, labels, plans[-1][1], seed)
    raise AutoMLError(f"Nested cross-validation is not possible: {first_flaw}. " + remedy)


def _remedy(data: Dataset, labels: Sequence[object], repeats: int, seed: int) -> str:
    """Other folds are only advised once they have been tried on this table."""
    for outer, inner in product((3, 2, 1), (2, 1)):
        if not find_flaw(build_splits(data, outer, inner, repeats, seed), data, labels):
            return message("Use {outer_folds} {inner_folds}.", outer_folds=outer, inner_folds=inner)
    return "No choice of folds helps. " + missing_rows(data, labels)
