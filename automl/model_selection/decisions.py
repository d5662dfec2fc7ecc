"""The decision threshold of a binary task, learned from out-of-fold predictions."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.task import Array

DEFAULT_THRESHOLD = 0.5
# The default is given up where a class has under a third of the rows, and it would find under a
# quarter of them. On ordinary tables, such as churn and credit, it finds a third to a half.
RARE_SHARE, LEAST_RECALL = 1 / 3, 0.25


def fit_threshold(labelled: LabelledPredictions, metric: Metric) -> float:
    """The threshold that best serves the metric. Of equals, the nearest to 0.5."""
    if not labelled.task.is_binary or (objective := _objective(labelled, metric)) is None:
        return DEFAULT_THRESHOLD
    [ranking] = labelled.rankings
    edges = np.concatenate([[1.0], ranking.scores, [0.0]])
    thresholds = (edges[:-1] + edges[1:]) / 2
    thresholds[(edges[1:] < 0.5) & (edges[:-1] >= 0.5)] = 0.5
    tp, fp = np.append(0, ranking.true_positives), np.append(0, ranking.false_positives)
    confusions = np.stack([fp[-1] - fp, fp, tp[-1] - tp, tp], axis=1)
    scores = np.nan_to_num(objective(confusions.reshape(-1, 2, 2)), nan=-np.inf)
    best = thresholds[scores >= scores.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])


def threshold_basis(threshold: float, metric: Metric) -> str | None:
    """What `fit_threshold` tuned this threshold for, in words. None if it kept the default."""
    if metric.of_confusion:
        return f"tuned for {metric.name}"
    if metric.skill:
        return "tuned to make sensitivity and specificity about equal"
    if threshold != DEFAULT_THRESHOLD:
        return "tuned for the rarer class's F1, since 0.5 would find few of its rows"
    return None


def _objective(labelled: LabelledPredictions, metric: Metric) -> Callable[[Array], Array] | None:
    """What the threshold should maximise, as the scores of a stack of confusion matrices."""
    if metric.of_confusion:
        return metric.of_confusion
    if metric.skill:
        return _lower_recall
    confusion = replace(labelled, threshold=DEFAULT_THRESHOLD).confusion
    totals = confusion.sum(axis=1)
    rare = int(totals.argmin())
    is_missed = confusion[rare, rare] < LEAST_RECALL * totals[rare]
    return partial(_f1_of, rare) if is_missed and totals[rare] < RARE_SHARE * totals.sum() else None


def _lower_recall(confusions: Array) -> Array:
    """The lower of sensitivity and specificity, with ties broken by the other.

    Either alone is highest for a constant prediction. Only a better model raises both.
    """
    recalls = confusions.diagonal(axis1=1, axis2=2) / np.maximum(confusions.sum(axis=2), 1e-300)
    return np.asarray(recalls.min(axis=1) + 1e-6 * recalls.max(axis=1))


def _f1_of(rare: int, confusions: Array) -> Array:
    """Zero where most rows are given the rare class, which F1 favours in a model of no skill."""
    true, given = confusions[:, rare].sum(axis=1), confusions[:, :, rare].sum(axis=1)
    f1 = 2 * confusions[:, rare, rare] / (true + given)
    return np.where(given <= confusions.sum(axis=(1, 2)) / 2, f1, 0)


def recall_and_precision(folds: Iterable[LabelledPredictions]) -> tuple[float, float]:
    """Of the positive class, over all the folds' rows, each fold at its own threshold."""
    (_, fp), (fn, tp) = np.sum([fold.confusion for fold in folds], axis=0)
    with np.errstate(invalid="ignore"):  # with no row flagged, precision is undefined
        return float(tp / (tp + fn)), float(tp / (tp + fp))
