"""Linear models of other losses, by iteratively reweighted least squares.

Each step is the family's own least-squares fit, so every penalty works with every loss, as in
glmnet. The time grows in step with the rows, which that of an exact linear programme does not.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from automl.families.family import Sample
from automl.runtime.task import Array

LeastSquares: TypeAlias = Callable[[Sample], Any]  # gives a fitted linear estimator

REWEIGHTINGS = 50  # at most
TOLERANCE = 1e-5  # they end when the mean loss moves less than this share of a typical one
MIN_DEVIATION = 1e-7  # or a row that is fitted exactly would take all the weight
MAX_STEP = 3.0  # in logarithms; Newton's step for one far target would overflow
MAX_MARGIN = 30.0  # beyond any ratio of a prediction to the mean


def fit_quantiles(fit: LeastSquares, sample: Sample, levels: Sequence[float]) -> Any:
    """One estimator with an output for each level."""
    first, *others = fits = [_fit_quantile(fit, sample, level) for level in levels]
    if others:
        first.coef_ = np.array([each.coef_ for each in fits])
        first.intercept_ = np.array([each.intercept_ for each in fits])
    return first


def _fit_quantile(fit: LeastSquares, sample: Sample, level: float) -> Any:
    """Each row's weight is its last pinball loss over its last squared error."""
    reweighted, previous = sample, np.inf
    for _ in range(REWEIGHTINGS):
        estimator = fit(reweighted)
        errors = sample.y - estimator.predict(sample.matrix.astype(float))
        deviations, sides = np.abs(errors), 2 * np.where(errors > 0, level, 1 - level)
        loss = np.average(sides * deviations, weights=_weights(sample))
        if abs(previous - loss) <= TOLERANCE * max(np.median(deviations), MIN_DEVIATION):
            break
        weights = _weights(sample) * sides / np.maximum(deviations, MIN_DEVIATION)
        reweighted, previous = replace(sample, weights=weights), loss
    return estimator


def fit_deviance(fit: LeastSquares, sample: Sample) -> Any:
    """A generalised linear model with a log link, by Newton's method. It predicts logarithms."""
    y, power = sample.y, sample.loss.power
    margins, previous = np.zeros(len(y)), np.inf
    for _ in range(REWEIGHTINGS):
        observed, expected = y * np.exp((1 - power) * margins), np.exp((2 - power) * margins)
        slope = observed - expected
        # A higher curvature shortens the step, and leaves the solution where it is.
        curvature = np.maximum(
            (power - 1) * observed + (2 - power) * expected, np.abs(slope) / MAX_STEP
        )
        working = margins + slope / curvature
        estimator = fit(replace(sample, y=working, weights=_weights(sample) * curvature))
        margins = estimator.predict(sample.matrix.astype(float)).clip(-MAX_MARGIN, MAX_MARGIN)
        losses = sample.loss.per_row(y, np.exp(margins)[:, None])
        loss = np.average(losses, weights=_weights(sample))
        if abs(previous - loss) <= TOLERANCE * loss:
            break
        previous = loss
    return estimator


def _weights(sample: Sample) -> Array:
    return np.ones(len(sample.y)) if sample.weights is None else sample.weights
