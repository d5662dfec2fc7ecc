"""Chooses the most thorough folds that the table can fill and the budget can pay for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from automl.execution.jobs import Config
from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import (
    NestedSplits,
    StudySplit,
    build_splits,
    find_flaw,
    missing_rows,
    scores_every_fold,
)
from automl.runtime.errors import AutoMLError
from automl.tuning.budget import Resources
from automl.tuning.costs import Costs
from automl.tuning.settings import Settings

STUDY_SECONDS = 8.5  # of the budget for each study, or fewer folds serve better
SHORTEST_SCHEDULE = 0.25  # of its planned steps, with which a network for shaped rows can do
# By trials, the outer folds that a table gets when it has fewer than so many rows.
FOLDS_BY_ROWS = {5000: 5, 200_000: 3}
# By time, the share of the budget that the reference configurations may cost with so many folds.
# The more rows, the less more folds add, and the further a guess of the cost can be off.
SMALL_ROWS = 2500
SMALL_TABLE_SHARES, LARGE_TABLE_SHARES = {5: 0.3, 4: 0.35, 3: 0.5}, {5: 0.05, 4: 0.1, 3: 0.5}
HOLDOUT_ROWS = 3000  # a smaller table has no rows to spare for a holdout
REPEATED_ROWS, MOST_REPEATS = 1000, 3
# Each repeat needs this many times the reference cost, and so many seconds for each study.
COST_PER_REPEAT, STUDY_SECONDS_PER_REPEAT = 12, 25


@dataclass(frozen=True)
class ReferenceCost:
    """The configurations that every good search of this table would try."""

    costs: Costs
    configs: Sequence[Config]

    def seconds(self, rows: int) -> float:
        return sum(self.costs.guess(config, rows) for config in self.configs)

    def cheapest_search(self, splits: NestedSplits, rows: int) -> float:
        """The core seconds that one trial in each study takes, with its refits."""
        sizes = [*training_sizes((*splits.outer, splits.final)), rows]
        return min(
            sum(self.costs.guess(config, n) for n in sizes)
            * (SHORTEST_SCHEDULE if config.learner.axes else 1)
            for config in self.configs
        )


def choose_splits(
    data: Dataset,
    labels: Sequence[object],
    settings: Settings,
    resources: Resources,
    reference_cost: ReferenceCost,
) -> NestedSplits:
    """Folds and repeats that the user asked for are always kept."""
    first_flaw, usable = None, None
    for outer in _fold_counts(len(data), settings, resources, reference_cost):
        repeats = settings.repeats or _repeats(data, outer, resources, reference_cost)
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


def _fold_counts(
    rows: int, settings: Settings, resources: Resources, reference_cost: ReferenceCost
) -> Iterator[int]:
    if settings.outer_folds:
        yield settings.outer_folds
        return
    if resources.budget is None:
        most = next((folds for limit, folds in FOLDS_BY_ROWS.items() if rows < limit), 1)
    else:
        seconds = resources.budget * resources.cores
        shares = SMALL_TABLE_SHARES if rows < SMALL_ROWS else LARGE_TABLE_SHARES
        roomy = (k for k in shares if k == 3 or resources.budget >= (k + 1) * STUDY_SECONDS)
        affordable = (k for k in roomy if _cost(k, rows, reference_cost) <= shares[k] * seconds)
        most = next(affordable, 1 if rows > HOLDOUT_ROWS else 3)
    yield from dict.fromkeys([most, *range(most, 2, -1), 3])


def _cost(folds: int, rows: int, reference_cost: ReferenceCost) -> float:
    if folds > 2:
        inner = math.comb(folds, 2) * reference_cost.seconds(rows * (folds - 2) // folds)
    else:  # two studies that share no fits, each with three inner folds of half the rows
        inner = 6 * reference_cost.seconds(rows // 3)
    return (
        inner
        + folds * reference_cost.seconds(rows * (folds - 1) // folds)
        + reference_cost.seconds(rows)
    )


def _repeats(data: Dataset, folds: int, resources: Resources, reference_cost: ReferenceCost) -> int:
    """Repeats steady a small table's estimate, once every study has trials to spare."""
    if resources.budget is None or folds == 1 or data.times is not None:
        return 1
    cost = COST_PER_REPEAT * _cost(folds, len(data), reference_cost)
    by_fits = int(resources.budget * resources.cores / cost)
    by_studies = int(resources.budget / (folds + 1) / STUDY_SECONDS_PER_REPEAT)
    return max(min(by_fits, by_studies, MOST_REPEATS), 1) if len(data) <= REPEATED_ROWS else 1


def training_sizes(splits: Sequence[StudySplit]) -> list[int]:
    """The size of each distinct training set of these studies' inner folds."""
    return [len(rows) for rows in {fold.train for split in splits for fold in split.inner}]
