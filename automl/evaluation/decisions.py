"""Calibration and the decision threshold, both learned from out-of-fold predictions."""

import numpy as np
from scipy.optimize import minimize

from automl.evaluation.answers import Answers
from automl.evaluation.metrics import Metric
from automl.runtime.blend import Calibration
from automl.runtime.encoding.screening import thinned
from automl.runtime.task import Array

CALIBRATION_ROWS = 10_000


def fit_calibration(answers: Answers) -> Calibration:
    """The calibration of highest likelihood, or none unless it gains more than chance would."""
    if answers.classes == 1:
        return Calibration()
    answers = answers.take(thinned(len(answers.y), CALIBRATION_ROWS))
    logs = np.ascontiguousarray(np.log(np.maximum(answers.predictions, 1e-30)).T)
    logs -= logs.max(axis=0)
    # As Platt did, soften the labels, or a perfect separation would ask for infinite confidence.
    doubt = 1 / (len(answers.y) + answers.classes)
    truth = (answers.y == np.arange(answers.classes)[:, None]) * (
        1 - answers.classes * doubt
    ) + doubt
    weights = answers.weights / answers.weights.sum()

    def loss(point: Array) -> tuple[float, Array]:
        logits = point[0] * logs
        logits[-1] += point[1]
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        misses = (odds / total - truth) * weights
        value = (np.log(total) - (truth * logits).sum(axis=0)) @ weights
        return value, np.array([(misses * logs).sum(), misses[-1].sum()])

    unchanged = np.array([1.0, 0.0])
    shifts = (-10.0, 10.0) if answers.classes == 2 else (0.0, 0.0)
    best = minimize(loss, unchanged, jac=True, bounds=[(0.05, 20.0), shifts], tol=1e-6)
    gain = (loss(unchanged)[0] - best.fun) / (weights**2).sum()
    parameters = 2 if answers.classes == 2 else 1
    return Calibration(*map(float, best.x)) if gain > parameters else Calibration()


def fit_threshold(answers: Answers, metric: Metric) -> float:
    """The threshold that scores best, where the metric has one. Of equals, the nearest to 0.5."""
    if metric.of_confusion is None or answers.classes != 2:
        return 0.5
    [ranking] = answers.rankings
    edges = np.concatenate([[1.0], ranking.scores, [0.0]])
    thresholds = (edges[:-1] + edges[1:]) / 2
    thresholds[(edges[1:] < 0.5) & (edges[:-1] >= 0.5)] = 0.5
    hits, alarms = np.append(0, ranking.hits), np.append(0, ranking.alarms)
    confusions = np.stack([alarms[-1] - alarms, alarms, hits[-1] - hits, hits], axis=1)
    scores = np.nan_to_num(metric.of_confusion(confusions.reshape(-1, 2, 2)), nan=-np.inf)
    best = thresholds[scores >= scores.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])
