"""The registered clustering: raw columns in, the number of a cluster out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

from ..runtime.encoding.categories import CommonLevels, level_keys
from ..runtime.features import Features
from ..runtime.saved_model import RowwiseModel
from ..runtime.schema import Schema
from ..runtime.task import Array

ROWS_AT_ONCE, CELLS_AT_ONCE = 10_000, 500_000


@dataclass(frozen=True)
class Coordinates:
    """Turns rows into points of the space that all trials share: numbers, then indicators."""

    numeric: Array  # positions among the features
    logged: Array  # the rest have one entry for each numeric column
    lowest: Array
    highest: Array
    centre: Array
    spread: Array
    levels: CommonLevels
    imputer: KNNImputer | None = None  # without one, a gap is filled with the column's centre

    def __call__(self, features: Features) -> Array:
        numbers = self.numbers(features)
        if self.imputer is not None:
            numbers = self.imputer.transform(numbers)
        return np.hstack([np.nan_to_num(numbers), self.indicators(features)])

    def numbers(self, features: Features) -> Array:
        values = features.values[:, self.numeric].clip(self.lowest, self.highest)
        values[:, self.logged] = np.log(values[:, self.logged])
        return np.asarray((values - self.centre) / self.spread)

    def indicators(self, features: Features) -> Array:
        return self.levels.indicators(level_keys(np.delete(features.values, self.numeric, axis=1)))


@dataclass(frozen=True)
class LinearMap:
    """The linear map from the shared space to a trial's own: columns, scaling and PCA."""

    columns: Array
    weights: Array
    axes: Array | None

    def __call__(self, points: Array) -> Array:
        scaled = points[:, self.columns] * self.weights
        return np.asarray(scaled if self.axes is None else scaled @ self.axes)


@dataclass(frozen=True)
class Partition:
    projection: LinearMap
    assigner: Any  # a fitted scikit-learn estimator
    numbers: Array  # the cluster that each of its answers stands for; 0 is the largest

    def __call__(self, points: Array) -> Array:
        return np.asarray(self.numbers[self.assigner.predict(self.projection(points))])


@dataclass(frozen=True)
class ClusterModel(RowwiseModel):
    schema: Schema
    coordinates: Coordinates
    partition: Partition

    kind = "clustering"
    has_ties = True

    def answers(self, features: Features) -> pd.DataFrame:
        """Return the column `prediction`, with each row's cluster."""
        return pd.DataFrame({"prediction": self.assign(features)})

    def assign(self, features: Features) -> Array:
        clusters = np.empty(len(features), dtype=np.int64)
        step = min(ROWS_AT_ONCE, 1 + CELLS_AT_ONCE // len(self.schema.columns))
        for start in range(0, len(features), step):
            rows = slice(start, start + step)
            clusters[rows] = self.partition(self.coordinates(features.take(rows)))
        return clusters
