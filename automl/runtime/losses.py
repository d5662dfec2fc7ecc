"""Losses for each row, for choices that a metric such as AUC is too coarse to guide."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # as in task.py, which imports this module

TINY = 1e-15  # stands for a prediction of zero, where that would have an infinite loss


@dataclass(frozen=True)
class Loss:
    """A loss for each row, which is computed in two steps.

    `project` is linear in the predictions, so the projection of a blend is the blend of the
    projections, and an ensemble is scored without its class dimension. `penalise` then gives the
    loss. Where a row's projection is several numbers, it reduces that last axis.
    """

    project: Callable[[Array, Array], Array]
    penalise: Callable[[Array], Array]
    best_constant: Callable[[Array, Array], float]  # for some values, given their weights
    statistic: str = "mean"  # what that constant is called
    _: KW_ONLY
    # What learners of a numeric target minimise for it. With none of these, the squared error.
    power: float = 0.0  # the Tweedie deviance of this power, with a log link
    levels: tuple[float, ...] = ()  # the pinball loss of these quantiles, rising
    relative: bool = False  # with each row's weight divided by the size of its target
    logarithmic: bool = False  # of log(1 + y)

    def per_row(self, y: Array, predictions: Array) -> Array:
        return self.penalise(self.project(y, predictions))

    def reweighted(self, y: Array, weights: Array, divisor: Array | float = 1.0) -> Array:
        """Return the weights under which a learner of `y / divisor` minimises this loss of `y`."""
        weights = weights * divisor ** (1 if self.levels else 2 - self.power)
        return np.asarray(weights / np.abs(y) if self.relative else weights)

    def of_margins(self, y: Any, margins: Any, xp: Any = np) -> Any:
        """Return each row's loss for raw scores, up to a constant. `xp` is `numpy` or JAX's."""
        if self.power:
            first, second = (
                xp.exp(exponent * margins[:, 0]) / exponent if exponent else margins[:, 0]
                for exponent in (1 - self.power, 2 - self.power)
            )
            return second - y * first
        errors = margins - y[:, None]
        return _pinball(self.levels, errors, xp) if self.levels else errors[:, 0] ** 2


def _true_class(y: Array, predictions: Array) -> Array:
    return np.asarray(predictions[np.arange(len(y)), y])


def _residual(y: Array, predictions: Array) -> Array:
    return np.asarray(predictions[:, 0] - y)


def _residuals(y: Array, predictions: Array) -> Array:
    """Return each quantile's residual. They never cross, so sorting orders them by level."""
    return np.asarray(np.sort(predictions, axis=1) - y[:, None])


def _relative_residual(y: Array, predictions: Array) -> Array:
    return np.asarray(_residual(y, predictions) / np.maximum(np.abs(y), TINY))


def _beside_truth(y: Array, predictions: Array) -> Array:
    """Pair each prediction with the truth, which blending keeps since its weights sum to one."""
    return np.column_stack([predictions[:, 0], y])


def _pinball(levels: tuple[float, ...], residuals: Any, xp: Any = np) -> Any:
    return (residuals * ((residuals > 0) - xp.asarray(levels))).mean(axis=-1)


def _deviance(power: float, pairs: Array) -> Array:
    mean, y = np.maximum(pairs[..., 0], TINY), pairs[..., 1]
    if power == 1:
        half = y * np.log(np.maximum(y, TINY) / mean) - y + mean
    elif power == 2:
        half = np.log(mean / y) + y / mean - 1
    else:
        a, b = 1 - power, 2 - power
        half = y**b / (a * b) + mean**b * (1 / b - y / mean / a)
    return np.asarray(2 * half)


def _squared_log_ratio(pairs: Array) -> Array:
    logs = np.log1p(np.maximum(pairs, 0))
    return np.asarray((logs[..., 0] - logs[..., 1]) ** 2)


def _negative_log(probability: Array) -> Array:
    return np.asarray(-np.log(np.maximum(probability, TINY)))


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))


def _geometric_mean(values: Array, weights: Array) -> float:
    return float(np.expm1(_mean(np.log1p(values), weights)))


def _quantile(level: float, values: Array, weights: Array) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


_median = partial(_quantile, 0.5)


def deviance(power: float) -> Loss:
    """Return the Tweedie deviance, which is Poisson's for a power of 1 and the gamma's for 2."""
    return Loss(_beside_truth, partial(_deviance, power), _mean, power=power)


def pinball(*levels: float) -> Loss:
    """Return the mean pinball loss of some quantiles. Its best constant is the first quantile."""
    rising = tuple(sorted(levels))
    penalise, constant = partial(_pinball, rising), partial(_quantile, levels[0])
    return Loss(_residuals, penalise, constant, "quantiles", levels=rising)


LOG = Loss(_true_class, _negative_log, _mean)
SQUARED = Loss(_residual, np.square, _mean)
ABSOLUTE = Loss(_residual, np.abs, _median, "median", levels=(0.5,))
RELATIVE = Loss(
    _relative_residual, np.abs, _median, "inversely weighted median", levels=(0.5,), relative=True
)
SQUARED_LOG = Loss(
    _beside_truth, _squared_log_ratio, _geometric_mean, "geometric mean", logarithmic=True
)
