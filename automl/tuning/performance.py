"""What the outer folds say of the search."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.layout import count_of
from automl.data.table import Table
from automl.model_selection.baseline import choose_baseline
from automl.model_selection.intervals import Estimate, OuterPredictions, estimate, gain
from automl.model_selection.metrics import Metric, defined_mean, metrics_for
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.recentring import sign_bounds
from automl.runtime.conformal import Residuals
from automl.runtime.model import Model
from automl.text import number
from automl.tuning.nested import NestedResult, OuterFoldResult, SearchPlan

FEW_UNITS = 20  # a score that rests on fewer is called uncertain


@dataclass(frozen=True)
class PerformanceEstimate:
    estimate: Estimate
    fold_results: list[
        OuterFoldResult
    ]  # that the estimate is the mean of: all, or under drift the latest
    baseline: float
    baseline_folds: list[float]
    baseline_guess: str
    beats_baseline: bool
    worse_than_baseline: bool
    error_growth: float  # from the latest period to the next; 1 without drift
    warnings: list[str]


def estimate_performance(
    table: Table, plan: SearchPlan, nested: NestedResult
) -> PerformanceEstimate:
    data, metric, seed = plan.data, plan.metric, plan.options.seed
    judged = OuterPredictions(
        [fold_result.answers for fold_result in nested.fold_results],
        [data.units[fold_result.rows.index] for fold_result in nested.fold_results],
        plan.splits.folds,
        forward=plan.splits.forward,
        columns=len(data.features.kinds),
    )
    found = estimate(metric, judged, seed)
    folds = [level.outer for level in plan.splits.outer if level.outer]
    baselines = [choose_baseline(data, fold, metric) for fold in folds]
    naive = [each.answers(data, fold, metric) for each, fold in zip(baselines, folds, strict=True)]
    skill = metrics_for(data.task)[metric.skill or metric.name]
    lead = gain(skill, judged, naive, seed)
    is_better, is_worse, counted = lead.low > 0, lead.high < 0, slice(None)
    if found.drifts:  # a lead that is lost by the latest period is no lead in the next
        counted = slice(found.latest, found.latest + 1)
        judged = judged.only(found.latest)
        lead = gain(skill, judged, naive[counted], seed)
        is_better, is_worse = is_better and lead.low > 0, lead.high < 0
    scores = [metric.score(fold) for fold in naive]
    return PerformanceEstimate(
        found,
        nested.fold_results[counted],
        baseline=defined_mean(scores[counted]),
        baseline_folds=scores,
        baseline_guess=baselines[counted][-1].describe(data, metric, table.schema.names),
        beats_baseline=bool(is_better),
        worse_than_baseline=bool(is_worse),
        error_growth=_error_growth(nested.fold_results) if found.drifts else 1.0,
        warnings=[*_drift_warning(metric, found), *_few_rows_warning(table, judged)],
    )


def _error_growth(fold_results: list[OuterFoldResult]) -> float:
    """The usual factor between one period's typical error and the next one's, if above 1."""
    folds = (fold_result.answers for fold_result in fold_results)
    errors = np.array([fold.mean(abs(fold.predictions[:, 0] - fold.y)) for fold in folds])
    logs = np.log(errors[errors > 0])
    return float(np.exp(max(np.diff(logs).mean(), 0))) if len(logs) > 1 else 1.0


def _drift_warning(metric: Metric, found: Estimate) -> Iterator[str]:
    if found.drifts:
        yield (
            f"The outer folds' {metric.name} drifts over time: "
            f"{', '.join(map(number, found.folds))}. So the estimate and the baseline are those "
            "of the latest period, and the intervals are for the next one."
        )


def _few_rows_warning(table: Table, judged: OuterPredictions) -> Iterator[str]:
    if (count := judged.fewest_units) < FEW_UNITS:
        rare = [label for label, units in judged.units_by_class().items() if units == count]
        of_class = f" of class {table.target.classes[rare[0]]!r}" if rare else ""
        units = count_of(count, "row" if table.groups is None else "group")
        yield f"The estimate rests on only {units}{of_class}. Go by its interval, not its value."


def assemble_model(table: Table, nested: NestedResult, performance: PerformanceEstimate) -> Model:
    """The final study's refitted winner, between the table's reader and its labels."""
    residuals = None if table.target.classes else _residuals(table, performance)
    members = tuple(outcome.member for outcome in nested.refitted.outcomes if outcome.member)
    return Model(table.schema, table.target, members, nested.refitted.blend, residuals)


def _residuals(table: Table, performance: PerformanceEstimate) -> Residuals:
    """Under drift they are the latest period's, and grow once more as they have been growing."""
    outer = LabelledPredictions.pooled(
        [fold_result.answers for fold_result in performance.fold_results]
    )
    rows = len(
        np.unique(
            np.concatenate([fold_result.rows.index for fold_result in performance.fold_results])
        )
    )
    errors = (outer.predictions[:, 0] - outer.y) * performance.error_growth
    return Residuals.fit(errors, outer.weights, rows, sign_bounds(table.y))


def outer_predictions(table: Table, nested: NestedResult) -> pd.DataFrame:
    """Each row's prediction by the study that never saw it: enough to recompute the estimate."""
    frames = []
    for fold_result in nested.fold_results:
        level, rows, answers = (
            fold_result.study.objective.level,
            fold_result.rows.index,
            fold_result.answers,
        )
        known = {
            "row": table.source_rows[rows],
            "repeat": level.repeat,
            "fold": level.fold,
            "truth": table.target.labels(answers.y),
        }
        weight = {} if table.weights is None else {"weight": answers.weights}
        predicted = table.target.answers(answers.predictions, answers.threshold)
        frames.append(pd.concat([pd.DataFrame(known), predicted], axis=1).assign(**weight))
    return pd.concat(frames).sort_values(["repeat", "row"], ignore_index=True)
