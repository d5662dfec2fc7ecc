"""How the members' predictions become one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from .task import Array, Calibrator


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
        return np.asarray(softmax(logits, axis=1))


@dataclass(frozen=True)
class Recentring:
    """A linear bias correction for regression, clipped to the target's bounds."""

    slope: float
    shift: float
    bounds: tuple[float, float]

    def __call__(self, predictions: Array) -> Array:
        moved = self.slope * predictions.clip(*self.bounds) + self.shift
        return np.asarray(moved.clip(*self.bounds))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of calibrated members, itself calibrated, and its decision threshold."""

    weights: tuple[float, ...]
    calibrations: tuple[Calibrator, ...]
    calibration: Calibrator = Calibration()
    threshold: float = 0.5

    def __call__(self, predictions: Sequence[Array]) -> Array:
        parts = zip(self.weights, self.calibrations, predictions, strict=True)
        total = sum(weight * calibrate(part) for weight, calibrate, part in parts)
        return self.calibration(np.asarray(total) / sum(self.weights))

    def of(self, members: Sequence[int]) -> "Blend":
        """The same blend over some of its members."""
        return replace(
            self,
            weights=tuple(self.weights[i] for i in members),
            calibrations=tuple(self.calibrations[i] for i in members),
        )
