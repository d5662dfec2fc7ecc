"""Losses for each row, for choices that a metric such as AUC is too coarse to guide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # as in task.py, which imports this module


@dataclass(frozen=True)
class Loss:
    """A loss in two steps. `project` is linear in the predictions, so the projection of a blend
    is the blend of the projections, and an ensemble is scored without its class dimension."""

    project: Callable[[Array, Array], Array]
    penalise: Callable[[Array], Array]
    best_constant: Callable[[Array, Array], float]  # for some values, given their weights
    statistic: str = "mean"  # what that constant is called

    def per_row(self, y: Array, predictions: Array) -> Array:
        return self.penalise(self.project(y, predictions))


def _true_class(y: Array, predictions: Array) -> Array:
    return np.asarray(predictions[np.arange(len(y)), y])


def _residual(y: Array, predictions: Array) -> Array:
    return np.asarray(predictions[:, 0] - y)


def _negative_log(probability: Array) -> Array:
    return np.asarray(-np.log(np.maximum(probability, 1e-15)))


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))


def _median(values: Array, weights: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


LOG = Loss(_true_class, _negative_log, _mean)
SQUARED = Loss(_residual, np.square, _mean)
ABSOLUTE = Loss(_residual, np.abs, _median, "median")
