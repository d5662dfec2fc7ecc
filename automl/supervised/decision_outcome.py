"""How the user's decision rule did on the outer folds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automl.model_selection.intervals import ROUNDING, Interval, OuterPredictions, estimate
from automl.model_selection.metrics import metrics_for
from automl.text import number


@dataclass(frozen=True)
class CostEstimate(Interval):
    """The cost per row, with its 95% interval."""

    always: dict[str, float]  # by class: the cost of predicting it for every row
    drifts: bool  # whether the figures are the latest period's


@dataclass(frozen=True)
class FloorCheck:
    """The precision or recall that was asked for, and the mean that the folds had."""

    metric: str
    minimum: float
    value: float
    low: float
    high: float
    held: int  # on so many of the `folds` where it is defined
    folds: int
    drifts: bool  # whether `value` is the latest period's
    unflagged: int  # folds in which no row was flagged, whose precision counts as 0

    @property
    def flagged_none(self) -> bool:
        return 0 < self.unflagged == self.folds

    def warnings(self) -> Iterator[str]:
        if self.flagged_none:
            yield (
                f"No row of the outer folds was flagged, so a {self.metric} of {self.minimum:g} "
                "may be out of reach. Do not count on that floor."
            )
        elif not self.held or self.high < self.minimum:
            yield (
                f"The {self.metric} on the outer folds is {number(self.value)}, short of the "
                f"{self.minimum:g} that was asked for. Do not count on that floor."
            )


def estimate_cost(outer: OuterPredictions, seed: int) -> CostEstimate | None:
    task = outer.folds[0].task
    if task.rule.cost is None:
        return None
    found, matrix = estimate(metrics_for(task)["cost"], outer, seed), np.array(task.rule.cost)
    folds = outer.folds[found.counted]
    always = np.mean([np.average(matrix[fold.y], 0, fold.weights) for fold in folds], axis=0)
    by_class = dict(zip(map(str, task.classes), always.tolist(), strict=True))
    return CostEstimate(found.value, found.low, found.high, by_class, found.drifts)


def check_floor(outer: OuterPredictions, seed: int) -> FloorCheck | None:
    task = outer.folds[0].task
    if (minimum := task.rule.min_precision or task.rule.min_recall) is None:
        return None
    name, key = ("recall", "sensitivity") if task.rule.min_recall else ("precision", "precision")
    found = estimate(metrics_for(task)[key], outer, seed)
    scores = [score for score in found.folds if not np.isnan(score)]
    held = sum(score >= minimum - ROUNDING for score in scores)
    unflagged = sum(
        not np.isnan(score) and not fold.confusion[:, 1].any()
        for fold, score in zip(outer.folds, found.folds, strict=True)
    )
    interval = found.value, found.low, found.high
    return FloorCheck(name, minimum, *interval, held, len(scores), found.drifts, unflagged)
