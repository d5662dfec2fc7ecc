"""The performance estimate: the outer folds' score, its interval, and the baseline beside it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automl.data.capacity import percent_text
from automl.data.table import Table
from automl.messages import message
from automl.model_selection.baseline import choose_baseline
from automl.model_selection.decisions import flagged_share
from automl.model_selection.intervals import (
    ROUNDING,
    Estimate,
    Interval,
    OuterPredictions,
    compare_with_baseline,
    estimate,
)
from automl.model_selection.metrics import AT_TOP, Metric, defined_mean, metrics_for
from automl.model_selection.metrics.own import OwnMetric
from automl.text import count_of, number
from automl.tuning.nested import NestedResult, OuterFoldResult
from automl.tuning.planning import SearchPlan

FEW_GROUPS = 20  # or rows, without groups; a score that rests on fewer gets a warning
# A threshold gets a warning if it misses the capacity by this factor, and by so many standard
# errors. The threshold is as uncertain as the share that it flags, which doubles the variance.
CAPACITY_FACTOR, CAPACITY_ERRORS = 1.5, 3 * 2**0.5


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


@dataclass(frozen=True)
class TopEstimate(Interval):
    """The precision among the top rows, with its 95% interval."""

    share: float  # of the rows, that are the top ones
    count: int | None  # of the searched rows, if the capacity was given so
    rows: float  # how many top rows the outer folds hold
    lift: float  # the precision over that of rows taken at random
    recall: float  # the share of the positive class that lies in the top rows
    flagged: float  # the share of the rows that the folds' own thresholds flagged
    drifts: bool  # whether the figures are the latest period's

    def warnings(self) -> Iterator[str]:
        if self.rows < FEW_GROUPS:
            rows = count_of(max(round(self.rows), 1), "row")
            yield (
                f"The precision in the top {percent_text(self.share)} rests on only {rows}. "
                + message(
                    "Go by its interval, and consider ranking the trials by {metric}.",
                    metric="average_precision",
                )
            )
        factor = self.flagged / self.share
        is_chance = abs(factor - 1) < CAPACITY_ERRORS / self.rows**0.5
        if not (is_chance or 1 / CAPACITY_FACTOR < factor < CAPACITY_FACTOR):
            yield (
                f"The thresholds flagged {percent_text(self.flagged)} of the held-back rows, not "
                f"{percent_text(self.share)}, since probabilities tie or shift. "
                + message("To flag an exact number, predict with {top}.")
            )


def estimate_top(outer: OuterPredictions, seed: int) -> TopEstimate | None:
    task = outer.folds[0].task
    if (share := task.rule.top) is None:
        return None
    found = estimate(metrics_for(task)[AT_TOP], outer, seed)
    folds = outer.folds[found.counted]
    chance = float(np.mean([fold.mean(fold.y) for fold in folds]))
    lift = found.value / chance if chance else np.nan
    return TopEstimate(
        found.value,
        found.low,
        found.high,
        share,
        task.rule.top_count,
        rows=share * sum(len(fold.y) for fold in folds[: outer.partitions]),
        lift=lift,
        recall=lift * share,
        flagged=float(np.mean([flagged_share(fold.confusion) for fold in folds])),
        drifts=found.drifts,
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


@dataclass(frozen=True)
class PerformanceEstimate:
    estimate: Estimate
    fold_results: list[OuterFoldResult]  # those that count: all, or under drift the latest
    baseline: float
    baseline_folds: list[float]
    baseline_guess: str
    beats_baseline: bool
    worse_than_baseline: bool
    cost: CostEstimate | None
    floor: FloorCheck | None
    top: TopEstimate | None
    bundled: tuple[Metric, Estimate]  # the estimate again, or that of an own metric's stand-in
    warnings: list[str]


def estimate_performance(
    table: Table, plan: SearchPlan, nested: NestedResult
) -> PerformanceEstimate:
    data, metric, seed = plan.data, plan.metric, plan.options.seed
    outer = OuterPredictions(
        [fold.labelled for fold in nested.fold_results],
        [data.units_of(fold.rows.index) for fold in nested.fold_results],
        plan.splits.folds,
        forward=plan.splits.forward,
        columns=len(data.features.kinds),
    )
    found = estimate(metric, outer, seed)
    bundled = metric.stand_in if isinstance(metric, OwnMetric) else metric
    by_bundled = estimate(bundled, outer, seed) if bundled is not metric else found
    cost, floor = estimate_cost(outer, seed), check_floor(outer, seed)
    top = estimate_top(outer, seed)
    baselines = [(choose_baseline(data, fold, metric), fold) for fold in plan.splits.outer_folds]
    naive = [baseline.labelled(data, fold, metric) for baseline, fold in baselines]
    scores = [metric.score(fold) for fold in naive]
    # The user's own metric may be undefined for a constant, as a correlation is.
    skill = bundled if np.isnan(scores).all() else metric.skill or metric
    own = estimate(skill, outer, seed) if skill is not metric else found
    overall = latest = compare_with_baseline(skill, outer, naive, own, seed)
    last_baseline, _ = baselines[found.counted][-1]
    if found.drifts:  # a lead that is lost by the latest period is no lead in the next
        outer = outer.only(found.latest)
        latest = compare_with_baseline(skill, outer, naive[found.counted], own, seed)
    baseline_score = defined_mean(scores[found.counted])
    if metric.rests_on and found.low <= baseline_score <= found.high:
        overall = latest = 0  # a few top rows can be right in every resample, and prove nothing
    return PerformanceEstimate(
        found,
        nested.fold_results[found.counted],
        baseline=baseline_score,
        baseline_folds=scores,
        baseline_guess=last_baseline.describe(data, metric, table.schema.names),
        beats_baseline=overall > 0 and latest > 0,
        worse_than_baseline=latest < 0,
        cost=cost,
        floor=floor,
        top=top,
        bundled=(bundled, by_bundled),
        warnings=[
            *_drift_warning(metric, found),
            *(floor.warnings() if floor else ()),
            *(top.warnings() if top else ()),
            *_few_rows_warning(table, outer),
        ],
    )


def _drift_warning(metric: Metric, found: Estimate) -> Iterator[str]:
    if found.drifts:
        yield (
            f"The outer folds' {metric.name} drifts over time: "
            f"{', '.join(map(number, found.folds))}. So the estimate and the baseline are those "
            "of the latest period, and the intervals are for the next one."
        )


def _few_rows_warning(table: Table, outer: OuterPredictions) -> Iterator[str]:
    if (count := outer.min_groups) < FEW_GROUPS:
        rare = [label for label, groups in outer.groups_by_class().items() if groups == count]
        of_class = f" of class {table.target.classes[rare[0]]!r}" if rare else ""
        groups = count_of(count, "row" if table.groups is None else "group")
        yield f"The estimate rests on only {groups}{of_class}. Go by its interval, not its value."
