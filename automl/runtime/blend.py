"""Combines the members' predictions into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np

from .task import Array, Calibrator
from .tracing import softmax

POOL_FLOOR = 1e-5  # added to a probability, so that no member's zero decides a pool


@dataclass(frozen=True)
class Calibration:
    """Platt scaling for two classes, temperature scaling for more. The default changes nothing."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, predictions: Array) -> Array:
        if self == Calibration():
            return predictions
        logits = self.slope * np.log(np.maximum(predictions, 1e-30))
        logits[:, -1] += self.shift
        return softmax(logits)


@dataclass(frozen=True)
class Recentring:
    """A linear bias correction for regression, clipped to the target's bounds."""

    slope: float
    shift: float
    bounds: tuple[float, float]

    def __call__(self, predictions: Array) -> Array:
        moved = self.slope * predictions.clip(*self.bounds) + self.shift
        return moved.clip(*self.bounds)


def log_probabilities(predictions: Array) -> Array:
    return np.log(predictions + POOL_FLOOR)


def trimmed_mean(parts: Sequence[Array], weights: Sequence[float], trim: float) -> Array:
    """Average the parts by their weights. SciPy's `trim_mean` takes no weights."""
    stacked = np.stack(parts, axis=-1)
    order = stacked.argsort(axis=-1)
    edges = np.cumsum(np.divide(weights, sum(weights))[order], axis=-1).clip(trim, 1 - trim)
    kept = np.diff(edges, axis=-1, prepend=trim)
    return np.asarray(np.average(np.take_along_axis(stacked, order, -1), axis=-1, weights=kept))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of calibrated members, itself calibrated, and its decision threshold.

    With `exponents` it is a log-linear pool instead: the product of the members' probabilities,
    each to its power, scaled to add up to one. The weights are then the exponents' absolute shares.
    With `trim`, each prediction leaves out that share of the weight at its lowest and highest ends.
    """

    weights: tuple[float, ...]
    calibrations: tuple[Calibrator, ...]
    calibration: Calibrator = Calibration()
    threshold: float = 0.5
    exponents: tuple[float, ...] = ()
    trim: float = 0.0

    def __call__(self, predictions: Sequence[Array]) -> Array:
        members = zip(self.calibrations, predictions, strict=True)
        parts = [calibrate(part) for calibrate, part in members]
        if self.exponents:
            logs = map(np.multiply, self.exponents, map(log_probabilities, parts))
            return self.calibration(softmax(reduce(np.add, logs)))
        if self.trim:
            return self.calibration(trimmed_mean(parts, self.weights, self.trim))
        total = reduce(np.add, map(mul, self.weights, parts))
        return self.calibration(total / sum(self.weights))

    @property
    def support(self) -> tuple[float, ...]:
        """The members' weights, with next to none for a member whose exponent is negative."""
        positive = np.maximum(self.exponents or self.weights, POOL_FLOOR)
        return tuple((positive / positive.sum()).tolist())

    def of(self, members: Sequence[int]) -> "Blend":
        """Return the same blend over some of its members.

        In a pool, the positive exponents change so that the sum of all stays as it was. Without
        its first member, on which the negative ones rest, a pool becomes a plain mean.
        """
        calibrations = tuple(self.calibrations[i] for i in members)
        if len(members) == len(self.weights):
            return self
        if not self.exponents or 0 not in members:
            weights = tuple(self.support[i] for i in members)
            calibration = Calibration() if self.exponents else self.calibration
            return Blend(weights, calibrations, calibration, self.threshold, trim=self.trim)
        kept = np.take(self.exponents, members)
        positive = kept > 0
        kept[positive] *= 1 + (sum(self.exponents) - kept.sum()) / kept[positive].sum()
        weights = tuple((abs(kept) / abs(kept).sum()).tolist())
        return Blend(weights, calibrations, self.calibration, self.threshold, tuple(kept.tolist()))
