"""Removes a regression's overall bias, as its out-of-fold predictions show it.

A learner that fits logarithms, or minimises another loss than the metric's, aims at neither the
mean nor the median of the target.
"""

import numpy as np

from automl.model_selection.losses import Loss
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.blend import Recentring
from automl.runtime.member import log_shift
from automl.runtime.task import Array


def sign_bounds(y: Array) -> tuple[float, float]:
    """A target that is never negative is not predicted to be. Nor is one that is never positive."""
    return 0.0 if y.min() >= 0 else -np.inf, 0.0 if y.min() < 0 and y.max() <= 0 else np.inf


def fit_recentring(
    answers: LabelledPredictions, loss: Loss, bounds: tuple[float, float]
) -> Recentring:
    """Add a constant or multiply by one, whichever leaves the lower loss.

    Under a squared loss, either makes the predictions' total equal the actual one, and the factor
    is Duan's smearing estimate in its ratio form. Under an absolute loss, they aim at the median.
    """
    y, weights = answers.y, answers.weights
    predicted = answers.predictions[:, 0].clip(*bounds)
    choices = [Recentring(1.0, loss.best_constant(y - predicted, weights), bounds)]
    if bounds[0] == 0 and (shift := log_shift(y)) is not None:
        base = np.maximum(predicted + shift, 1e-9 * y.max())
        factor = loss.best_constant((y + shift) / base, weights * base)
        choices.append(Recentring(factor, (factor - 1) * shift, bounds))
    return min(choices, key=lambda each: answers.mean(loss.per_row(y, each(answers.predictions))))
