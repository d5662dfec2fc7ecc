"""How row weights favour some outcomes, which shifts all that a model fitted with them predicts."""

import numpy as np

from automl.runtime.task import Array

# Weights that move the odds of a class by less than a quarter move no probability by over 0.06.
NOTABLE_FACTOR = 1.25
STANDARD_ERRORS = 3  # so that weights drawn afresh by one rule differ in under 1% of cases


def weighting(y: Array, weights: Array, classes: int) -> Array:
    """For each class: the log of its mean weight, and that figure's variance.

    With no classes, the two outcomes are a value up to the mean and a value above it.
    """
    outcomes, size = (y, classes) if classes else ((y > y.mean()).astype(int), 2)
    weights = weights / weights.mean()
    rows = np.maximum(np.bincount(outcomes, minlength=size), 1)
    means = np.maximum(np.bincount(outcomes, weights, size) / rows, np.finfo(float).eps)
    variances = np.bincount(outcomes, (weights / means[outcomes] - 1) ** 2, size) / rows**2
    return np.column_stack([np.log(means), variances])


def changed_factor(before: Array, after: Array) -> float | None:
    """By how much one outcome's weight has changed against another's, if notably and surely."""
    change, variance = after[:, 0] - before[:, 0], after[:, 1] + before[:, 1]
    gaps = change[:, None] - change
    errors = np.sqrt(variance[:, None] + variance)
    notable = gaps[gaps > np.maximum(np.log(NOTABLE_FACTOR), STANDARD_ERRORS * errors)]
    return float(np.exp(notable.max())) if len(notable) else None
