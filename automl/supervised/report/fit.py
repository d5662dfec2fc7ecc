"""The report's plots of the outer predictions against the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from automl.model_selection.predictions import LabelledPredictions, Ranking
from automl.report.panels import Axis, Mark, Plot, Series, panel
from automl.report.plots import COLOURS, MAX_POINTS, class_colour, commonest_classes
from automl.report.residual_checks import normal_quantiles, residuals_against_fitted
from automl.runtime.encoding.screening import subsample
from automl.runtime.quantiles import column_name
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.report.figures import RATES, rankings_by_class, true_positive_rates

MAX_CURVES = 6
CALIBRATION_BINS, BIN_ROWS = 10, 20
MAX_PANEL_CLASSES = 6  # beyond which the confusion matrix takes the page's whole width
PHONE_CHARACTERS = 44  # that fit across a phone, in the font of that matrix
THRESHOLD_POINTS = 101
THRESHOLD_REACH = 10  # the axis ends at this multiple of the threshold, so that a low one shows

_DIAGONAL = Series([0, 1], [0, 1], Mark.GUIDE)


@dataclass(frozen=True)
class ConfusionTable:
    """A confusion matrix that a phone can show, with a row for each true class."""

    amounts: Array
    labels: Sequence[str]

    @property
    def keys(self) -> str:
        """A letter to head each column, where the labels are too long to do so."""
        count, longest = len(self.labels), max(map(len, self.labels))
        fit = count == 2 or longest <= max(PHONE_CHARACTERS // (count + 1), 2)
        return "" if fit else ascii_uppercase[:count]

    @property
    def is_dense(self) -> bool:
        return len(self.labels) > MAX_PANEL_CLASSES


@dataclass(frozen=True)
class ClassFit:
    roc: str
    precision_recall: str
    legend: list[tuple[str, str]]  # each curve's class and colour
    calibration: str
    confusion: Array
    confusion_table: ConfusionTable

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def commonest(self) -> float:
        """The share of the rows that are of the commonest class."""
        return float(self.confusion.sum(axis=1).max() / self.confusion.sum())


@dataclass(frozen=True)
class ValueFit:
    against_truth: str
    histogram: str
    residuals: Plot
    normal_quantiles: Plot
    shown: int  # rows in the scatter plot
    median_error: float  # half of the predictions are nearer than this
    large_error: float  # and nine in ten nearer than this
    total_ratio: float  # predicted over actual; NaN for a target of both signs
    below_quantiles: dict[float, tuple[float, float]]  # the shares below each, and at or below it


def describe_classes(
    folds: Sequence[LabelledPredictions], labels: Mapping[int, str], repeats: int
) -> ClassFit:
    """Plot a classifier's fit. `labels` name the class codes, in the order to show them."""
    curves, order, names = _weakest_classes(folds), list(labels), list(labels.values())
    colours = {code: class_colour(code, len(labels)) for code in order if code in curves}
    pooled = LabelledPredictions.pooled(folds)

    def averaged(height: Callable[[Ranking], Array]) -> list[Series]:
        """Average the folds' curves, as their scores are averaged."""
        return [
            Series(RATES, np.mean(list(map(height, rankings)), axis=0), colour=colours[code])
            for code, rankings in curves.items()
        ]

    chance = [Series([0, 1], [pooled.mean(pooled.y == 1)] * 2, Mark.GUIDE)] * (len(labels) == 2)
    confusion = np.sum([fold.confusion for fold in folds], axis=0)[np.ix_(order, order)] / repeats
    return ClassFit(
        roc=panel(
            "ROC curve",
            Axis("False alarms (1 − specificity)"),
            Axis("Found (sensitivity)"),
            [_DIAGONAL, *averaged(true_positive_rates)],
        ),
        precision_recall=panel(
            "Precision against recall",
            Axis("Found (recall)"),
            Axis("Right when flagged (precision)"),
            [*chance, *averaged(_precisions)],
        ),
        legend=[(labels[at], colour) for at, colour in colours.items()],
        calibration=_calibration(pooled, repeats),
        confusion=confusion,
        confusion_table=ConfusionTable(*commonest_classes(confusion, names)),
    )


def _weakest_classes(folds: Sequence[LabelledPredictions]) -> dict[int, list[Ranking]]:
    """Return the classes of lowest AUC, each with its rankings on the folds that define one."""
    found = {code: rankings for code, rankings in rankings_by_class(folds).items() if rankings}
    weakest = sorted(found, key=lambda code: np.mean([ranking.auc for ranking in found[code]]))
    return {code: found[code] for code in weakest[:MAX_CURVES]}


def _precisions(ranking: Ranking) -> Array:
    """Return the precision at the first threshold that reaches each recall in `RATES`."""
    needed = np.maximum(RATES, 1e-18) * ranking.true_positives[-1]
    cuts = np.searchsorted(ranking.true_positives, needed)
    found = ranking.true_positives[cuts]
    return np.asarray(found / (found + ranking.false_positives[cuts]))


def _calibration(labelled: LabelledPredictions, repeats: int) -> str:
    """Plot the calibration of the positive class, or with more classes of the predicted one."""
    scored = np.array(labelled.task.scored_classes)
    claimed = scored[labelled.predictions[:, scored].argmax(axis=1)]
    stated = labelled.predictions[np.arange(len(labelled.y)), claimed]
    count = np.clip(len(stated) // repeats // BIN_ROWS, 2, CALIBRATION_BINS)
    bins = np.searchsorted(np.quantile(stated, np.arange(1, count) / count), stated)
    totals = np.bincount(bins, labelled.weights)
    xs, ys = (
        np.bincount(bins, labelled.weights * values)[totals > 0] / totals[totals > 0]
        for values in (stated, labelled.y == claimed)
    )
    top = 1.0 if (highest := max(xs.max(), ys.max())) > 0.4 else 1.2 * highest
    return panel(
        "Calibration",
        Axis("Predicted probability", 0, top),
        Axis("Share that came true", 0, top),
        [Series([0, top], [0, top], Mark.GUIDE), Series(xs, ys, Mark.KNOTS)],
    )


def describe_values(folds: Sequence[LabelledPredictions]) -> ValueFit:
    """Plot a regressor's fit. Give it the folds of one repeat, so that each row counts once."""
    labelled = LabelledPredictions.pooled(folds)
    predicted, truth, weights = labelled.predictions[:, 0], labelled.y, labelled.weights
    shown = subsample(len(truth), 2 * MAX_POINTS)
    ends = [extreme([truth[shown], predicted[shown]]) for extreme in (np.min, np.max)]
    usual, large = np.quantile(
        np.abs(truth - predicted), [0.5, 0.9], weights=weights, method="inverted_cdf"
    )
    has_one_sign = truth.any() and (truth.min() >= 0 or truth.max() <= 0)
    has_total = has_one_sign and not labelled.task.quantiles  # which add up to no total
    return ValueFit(
        against_truth=panel(
            "Predicted against actual",
            Axis("Actual", *ends),
            Axis("Predicted", *ends),
            [Series(truth[shown], predicted[shown], Mark.CLOUD), Series(ends, ends, Mark.GUIDE)],
        ),
        histogram=_histogram(truth - predicted, weights),
        residuals=residuals_against_fitted(predicted, truth),
        normal_quantiles=normal_quantiles(predicted, truth),
        shown=len(truth[shown]),
        median_error=float(usual),
        large_error=float(large),
        total_ratio=predicted @ weights / (truth @ weights) if has_total else np.nan,
        below_quantiles={
            level: _shares_below(labelled, level) for level in labelled.task.quantiles
        },
    )


def _shares_below(labelled: LabelledPredictions, level: float) -> tuple[float, float]:
    column = labelled.task.columns(labelled.predictions, labelled.threshold)[column_name(level)]
    return labelled.mean(labelled.y < column), labelled.mean(labelled.y <= column)


def _histogram(residuals: Array, weights: Array) -> str:
    """Plot a histogram whose first and last bars also hold all that lies beyond them."""
    limit = float(np.quantile(np.abs(residuals), 0.99)) or 1.0
    edges = np.linspace(-limit, limit, 2 * int(np.clip(len(residuals) ** 0.5 / 2, 3, 15)) + 2)
    shares = 100 * np.histogram(residuals.clip(-limit, limit), edges, weights=weights)[0]
    shares /= weights.sum()
    outline = Series(edges.repeat(2), np.concatenate([[0], shares.repeat(2), [0]]), Mark.AREA)
    return panel(
        "Histogram of the residuals",
        Axis("Residual (actual − predicted)", -limit, limit),
        Axis("Rows (%)", 0, shares.max()),
        [outline, Series([0, 0], [0, shares.max()], Mark.GUIDE)],
    )


@dataclass(frozen=True)
class ThresholdPlots:
    rates: str
    legend: list[tuple[str, str]]
    cost: str | None


def describe_thresholds(search: FinishedSearch) -> ThresholdPlots | None:
    """Plot what each threshold would give on all outer rows, if there are two classes."""
    task, chosen = search.plan.data.task, search.model.blend.threshold
    if not task.has_threshold:
        return None
    axis = Axis("Threshold", 0, min(THRESHOLD_REACH * chosen, 1) or 1)
    thresholds = np.linspace(0, axis.high, THRESHOLD_POINTS)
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
