"""The report's plots of precision, recall and cost against the threshold."""

from dataclasses import dataclass

import numpy as np

from automl.model_selection.predictions import LabelledPredictions
from automl.report.panels import Axis, Mark, Series, panel
from automl.report.plots import COLOURS
from automl.supervised.finished import FinishedSearch

POINTS = 101
REACH = 10  # the axis ends at this multiple of the model's threshold, so that a low one shows


@dataclass(frozen=True)
class ThresholdPlots:
    rates: str
    legend: list[tuple[str, str]]
    cost: str | None


def describe_thresholds(search: FinishedSearch) -> ThresholdPlots | None:
    """Over the outer folds' rows together. None unless there are two classes."""
    task, chosen = search.plan.data.task, search.model.blend.threshold
    if not task.has_threshold:
        return None
    axis = Axis("Threshold", 0, min(REACH * chosen, 1) or 1)
    thresholds = np.linspace(0, axis.high, POINTS)
    [ranking] = LabelledPredictions.pooled(search.outer_folds).rankings
    confusions = ranking.confusions[np.searchsorted(-ranking.scores, -thresholds, side="right")]
    _, fp, fn, tp = confusions.reshape(-1, 4).T
    with np.errstate(invalid="ignore"):  # with no row flagged, precision is undefined
        curves = {"Precision": tp / (tp + fp), "Recall": tp / (tp + fn)}
    colours = dict(zip(curves, COLOURS, strict=False))
    series = [Series([chosen] * 2, [0, 1], Mark.GUIDE)]
    if floor := search.performance.floor:
        series.append(Series([0, axis.high], [floor.minimum] * 2, Mark.GUIDE))
    series += [Series(thresholds, curve, colour=colours[name]) for name, curve in curves.items()]
    rates = panel("Precision and recall against the threshold", axis, Axis("Share"), series)

    cost = None
    if task.rule.cost is not None:
        costs = (confusions * task.rule.cost).sum(axis=(1, 2)) / confusions[0].sum()
        ends = (min(costs.min(), 0), max(costs.max(), 0))
        curve = [Series([chosen] * 2, ends, Mark.GUIDE), Series(thresholds, costs)]
        cost = panel("Cost against the threshold", axis, Axis("Cost per row", *ends), curve)
    return ThresholdPlots(rates, list(colours.items()), cost)
