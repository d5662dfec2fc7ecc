"""A trial's own space: which columns it keeps, how it scales them, and its principal components.

Every step is linear, so none can open a density gap that the table does not have.
"""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_selection import f_classif
from sklearn.utils.extmath import randomized_svd

from automl.clustering.density_gaps import CERTAIN, z_scores_by_column
from automl.clustering.model import LinearMap
from automl.clustering.sample import MAX_DIMENSIONS, PointSample
from automl.runtime.task import Array

CELLS = 8  # into which the lumpy columns are cut, to see which others differ between them
RELATED = 0.001  # the chance of taking in any column that does not


@dataclass(frozen=True)
class Preparation:
    columns: Literal["all", "numbers", "lumpy"] = "all"
    scaling: Literal["standard", "robust", "minmax", "none"] = "standard"
    pca: int = 0  # components to keep; 0 for no PCA
    whiten: bool = False

    def fit(self, sample: PointSample, rows: Array) -> LinearMap:
        columns = self._columns(sample, rows)
        points = sample.points[np.ix_(rows, columns)]
        numbers = ~sample.indicators[columns]
        weights = np.ones(len(columns))
        if numbers.any():
            units = sample.coordinates.spread[columns[numbers]]
            weights[numbers] = self._weights(points[:, numbers], units)
        return LinearMap(columns, weights, self._axes(points * weights))

    def _columns(self, sample: PointSample, rows: Array) -> Array:
        if self.columns == "lumpy":
            return _lumpy(sample.jittered[rows])
        if self.columns == "numbers" and not sample.indicators.all():
            return np.flatnonzero(~sample.indicators)
        return np.arange(len(sample.indicators))

    def _weights(self, standardised: Array, units: Array) -> Array:
        """Scale the numbers so that a typical one keeps its weight against the indicators."""
        if self.scaling == "standard":
            return np.ones(len(units))
        if self.scaling == "none":
            return np.asarray(units / units.max())
        tail = 0.25 if self.scaling == "robust" else 0
        low, high = np.quantile(standardised, [tail, 1 - tail], axis=0)
        spreads = np.where(high > low, high - low, 1.0)
        return np.asarray(np.median(spreads) / spreads)

    def _axes(self, points: Array) -> Array | None:
        kept = min(self.pca or MAX_DIMENSIONS, MAX_DIMENSIONS, points.shape[1])
        if kept == points.shape[1] and not self.whiten:
            return None
        _, spreads, axes = randomized_svd(points - points.mean(axis=0), kept, random_state=0)
        if self.whiten:
            axes *= np.sqrt(len(points)) / (spreads[:, None] + 0.01 * spreads[0] + 1e-9)
        return np.asarray(axes.T)


def _lumpy(points: Array) -> Array:
    """Choose the columns with a density gap of their own, or else the two nearest to having one,
    and those that vary with them."""
    z_score = z_scores_by_column(points)
    lumpy = z_score >= CERTAIN
    if not lumpy.any():
        lumpy[np.argsort(-z_score, kind="stable")[:2]] = True
    cells = KMeans(min(CELLS, len(points) // 3), random_state=0).fit_predict(points[:, lumpy])
    _, chance = f_classif(points, cells)
    return np.flatnonzero(lumpy | (chance < RELATED / len(chance)))


PREPARATION_PARAMETERS = frozenset(field.name for field in fields(Preparation))
