"""Estimates how large a row's error will be, which sets the width of its prediction interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .features import Features
from .task import Array

MAX_MAGNITUDE = 1e30  # that trees are given, since they work in float32


@dataclass(frozen=True)
class ErrorScale:
    """An error's scale is a power of the prediction's size, times what forests find in the row.

    The power goes on growing where predictions leave their training range, as under drift, which
    trees cannot. The default is the same for every row.
    """

    offset: float = 1.0  # added to the size, so that a prediction of zero has an error too
    exponent: float = 0.0
    columns: tuple[int, ...] = ()
    forests: tuple[Any, ...] = ()

    def __call__(self, features: Features, predictions: Array) -> Array:
        scale = self.of_size(predictions)
        if not self.forests or not len(features):
            return scale
        inputs = self.inputs(features.values[:, list(self.columns)], predictions)
        factors = [forest.predict(inputs) for forest in self.forests]
        return np.asarray(scale * np.mean(factors, axis=0))

    def of_size(self, predictions: Array) -> Array:
        return np.asarray((1 + np.abs(predictions[:, 0]) / self.offset) ** self.exponent)

    def inputs(self, columns: Array, predictions: Array) -> Array:
        """Return the forests' inputs: the prediction, its distance to quantiles, and columns."""
        first = predictions[:, :1]
        spreads = (predictions[:, 1:] - first) / self.of_size(predictions)[:, None]
        inputs = np.hstack([first / self.offset, spreads / self.offset, columns])
        return np.asarray(inputs.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))


EVEN = ErrorScale()
