"""The decision threshold of a binary task, learned from out-of-fold predictions."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from automl.data.capacity import percent_text
from automl.model_selection.intervals import wilson_bounds
from automl.model_selection.metrics import Metric
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.task import Array, DecisionRule

DEFAULT_THRESHOLD = 0.5
# The default is given up where a class has under the first share of the rows, and it would find
# under the second share of them. On ordinary tables, such as churn and credit, it finds a quarter
# to a half. Their limit lies well below that, so that all the studies of a search decide alike.
MISSED_CLASS = ((0.2, 0.25), (1 / 3, 0.1))
# A threshold that only just meets a floor misses it on new rows half of the time. This many
# standard errors of margin make that about one time in six, and give up little of the other rate.
FLOOR_MARGIN = 1.0
# The user's own metric is a slow call, so it is tried at few thresholds. These are the shares of
# the rows that they flag, closer together at the ends, where a rare class needs them.
FLAGGED_SHARES = expit(np.linspace(-5, 5, 21))


def fit_threshold(labelled: LabelledPredictions, metric: Metric) -> float:
    """Choose the threshold that best serves the user's rule, or else the metric. Of equally good
    ones, choose the nearest to 0.5."""
    rule = labelled.task.rule
    if not labelled.task.has_threshold:
        return DEFAULT_THRESHOLD
    if (given := given_threshold(rule)) is not None:
        return given
    if _scores_own_decisions(metric) and rule == DecisionRule():
        return _best_of_few(labelled, metric)
    if (objective := _objective(labelled, metric)) is None:
        return DEFAULT_THRESHOLD
    [ranking] = labelled.rankings
    edges = np.concatenate([[1.0], ranking.scores, [0.0]])
    thresholds = (edges[:-1] + edges[1:]) / 2
    thresholds[(edges[1:] < 0.5) & (edges[:-1] >= 0.5)] = 0.5
    scores = np.nan_to_num(objective(ranking.confusions), nan=-np.inf)
    best = thresholds[scores >= scores.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])


def given_threshold(rule: DecisionRule) -> float | None:
    """Return the threshold that a rule for two classes sets without any rows."""
    if rule.cost is None:
        return rule.threshold
    # On calibrated probabilities this is the best cut, and it has no noise from tuning.
    (tn, fp), (fn, tp) = rule.cost
    return (fp - tn) / (fp - tn + fn - tp)


def threshold_basis(threshold: float, metric: Metric, rule: DecisionRule) -> str | None:
    """Say what `fit_threshold` chose this threshold for, or return None if it kept the default."""
    if rule.threshold is not None:
        return "given, not tuned"
    if rule.cost is not None:
        return "set where flagging a row and passing it cost the same"
    if rule.min_precision is not None:
        return f"tuned for the most recall at a precision of {rule.min_precision:g} or more"
    if rule.min_recall is not None:
        return f"tuned for the fewest false positives at a recall of {rule.min_recall:g} or more"
    if rule.top is not None:
        return f"set to flag about {percent_text(rule.top)} of the rows"
    if metric.of_confusion or _scores_own_decisions(metric):
        return metric.threshold_basis or f"tuned for {metric.name}"
    if metric.skill:
        return "tuned to make sensitivity and specificity about equal"
    if threshold != DEFAULT_THRESHOLD:
        return "tuned for the rarer class's F1, since 0.5 would find few of its rows"
    return None


def _scores_own_decisions(metric: Metric) -> bool:
    return isinstance(metric, OwnMetric) and not metric.function.takes_probabilities


def _best_of_few(labelled: LabelledPredictions, metric: Metric) -> float:
    cuts = np.quantile(labelled.predictions[:, 1], 1 - FLAGGED_SHARES)
    # Halfway to 0 and to 1, so that a constant prediction is tried as either class.
    thresholds = {DEFAULT_THRESHOLD, cuts.min() / 2, (cuts.max() + 1) / 2}
    thresholds |= set(cuts) if np.ptp(cuts) else set()
    nearest_first = sorted(thresholds, key=lambda cut: abs(cut - DEFAULT_THRESHOLD))
    errors = [metric.error(metric.score(replace(labelled, threshold=cut))) for cut in nearest_first]
    return float(nearest_first[np.argmin(errors)])


def _objective(labelled: LabelledPredictions, metric: Metric) -> Callable[[Array], Array] | None:
    """Return what the threshold should maximise, as a function of stacked confusion matrices."""
    rule = labelled.task.rule
    if rule.min_precision is not None:
        return partial(_recall_at_precision, rule.min_precision, _squared_weights(labelled))
    if rule.min_recall is not None:
        return partial(_specificity_at_recall, rule.min_recall, _squared_weights(labelled))
    if rule.top is not None:
        return partial(_nearness_to_share, rule.top)
    if metric.of_confusion:
        return metric.of_confusion
    if metric.skill:
        return _lower_recall
    confusion = replace(labelled, threshold=DEFAULT_THRESHOLD).confusion
    totals = confusion.sum(axis=1)
    rare = int(totals.argmin())
    is_missed = any(
        totals[rare] < share * totals.sum() and confusion[rare, rare] < recall * totals[rare]
        for share, recall in MISSED_CLASS
    )
    return partial(_f1_of, rare) if is_missed else None


def _squared_weights(labelled: LabelledPredictions) -> Array:
    """Return the confusion matrices of squared weights, which give effective numbers of rows."""
    return replace(labelled, weights=labelled.weights**2).rankings[0].confusions


def _lower_bound(cells: Array, squares: Array) -> Array:
    """Return Wilson's lower bound on each pair's second share, or NaN for an empty pair."""
    with np.errstate(invalid="ignore", divide="ignore"):
        total = cells.sum(axis=1)
        share, spread = cells[:, 1] / total, FLOOR_MARGIN**2 * squares.sum(axis=1) / total**2
        return wilson_bounds(share, spread)[0]


def _recall_at_precision(floor: float, squares: Array, confusions: Array) -> Array:
    """Score a threshold by its true positives if it meets the floor, or else by how near it is."""
    bound = _lower_bound(confusions[:, :, 1], squares[:, :, 1])
    (_, fp), (_, tp) = np.moveaxis(confusions, 0, -1) / confusions[0].sum()
    return np.where(bound >= floor, 1 + tp - 1e-6 * fp, bound)


def _specificity_at_recall(floor: float, squares: Array, confusions: Array) -> Array:
    """Score by the true negatives where the floor is met. With too few rows, demand full recall."""
    bound = np.nan_to_num(_lower_bound(confusions[:, 1], squares[:, 1]))
    (tn, _), (_, tp) = np.moveaxis(confusions, 0, -1) / confusions[0].sum()
    return np.where(bound >= min(floor, bound[-1]), tn + 1e-6 * tp, -np.inf)


def flagged_share(confusions: Array) -> Array:
    """Return the share of the rows that are flagged, in one confusion matrix or in a stack."""
    return np.asarray(confusions[..., 1].sum(axis=-1) / confusions.sum(axis=(-2, -1)))


def _nearness_to_share(share: float, confusions: Array) -> Array:
    return np.asarray(-abs(flagged_share(confusions) - share))


def _lower_recall(confusions: Array) -> Array:
    """Return the lower of sensitivity and specificity, with ties broken by the other.

    Either alone is highest for a constant prediction. Only a better model raises both.
    """
    recalls = confusions.diagonal(axis1=1, axis2=2) / np.maximum(confusions.sum(axis=2), 1e-300)
    return np.asarray(recalls.min(axis=1) + 1e-6 * recalls.max(axis=1))


def _f1_of(rare: int, confusions: Array) -> Array:
    """Return the rare class's F1, or 0 where most rows are given that class, since F1 favours that
    in a model of no skill."""
    true, given = confusions[:, rare].sum(axis=1), confusions[:, :, rare].sum(axis=1)
    f1 = 2 * confusions[:, rare, rare] / (true + given)
    return np.where(given <= confusions.sum(axis=(1, 2)) / 2, f1, 0)


def recall_and_precision(folds: Iterable[LabelledPredictions]) -> tuple[float, float]:
    """Return the positive class's recall and precision, with each fold at its own threshold."""
    (_, fp), (fn, tp) = np.sum([fold.confusion for fold in folds], axis=0)
    with np.errstate(invalid="ignore"):  # with no row flagged, precision is undefined
        return float(tp / (tp + fn)), float(tp / (tp + fp))
