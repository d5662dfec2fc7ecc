"""A straight line through time, for learners that cannot continue one by themselves."""

from dataclasses import dataclass

import numpy as np

from .encoding.bounds import Bounds
from .features import Features
from .task import Array


@dataclass(frozen=True)
class Trend:
    column: int  # the time column's position among the features
    bounds: Bounds
    slope: float
    centre: float  # the time at which the line is zero

    @classmethod
    def fit(cls, features: Features, column: int, y: Array, weights: Array) -> "Trend":
        """By weighted least squares."""
        bounds = Bounds.fit(features.values[:, column])
        times = bounds.transform(features.values[:, column])
        centre = float(np.average(times, weights=weights))
        variance = weights @ (times - centre) ** 2
        slope = (weights * (times - centre)) @ y / variance if np.ptp(times) else 0.0
        return cls(column, bounds, float(slope), centre)

    def __call__(self, features: Features) -> Array:
        """A row without a time gets the line's zero."""
        times = self.bounds.transform(features.values[:, self.column])
        return np.asarray(np.nan_to_num(self.slope * (times - self.centre)))
