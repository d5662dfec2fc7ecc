"""The score to beat: one answer for every row."""

import numpy as np

from automl.evaluation.answers import Answers
from automl.evaluation.dataset import Dataset
from automl.evaluation.decisions import fit_threshold
from automl.evaluation.losses import ABSOLUTE
from automl.evaluation.metrics import Metric
from automl.evaluation.splits import Fold
from automl.runtime.task import Task


def constant_answers(data: Dataset, fold: Fold, metric: Metric) -> Answers:
    """The training rows' class shares or mean (their median for MAE), given to every test row."""
    train, test = fold.train.index, fold.test.index
    y, weights = data.y[train], data.weights_of(train)
    if data.classes > 1:
        totals = np.maximum(np.bincount(y, weights, data.classes), 0.5)
        answer = totals / totals.sum()
    elif metric.loss is ABSOLUTE:
        answer = np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
    else:
        answer = np.array([np.average(y, weights=weights)])
    threshold = fit_threshold(data.answers(train, np.tile(answer, (len(train), 1))), metric)
    return data.answers(test, np.tile(answer, (len(test), 1)), threshold)


def constant_in_words(task: Task, metric: Metric) -> str:
    if task is not Task.REGRESSION:
        return "the class shares"
    return "the median" if metric.loss is ABSOLUTE else "the mean"
