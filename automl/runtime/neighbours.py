"""Predictions from the nearest training rows, each counted by its weight."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from .task import Array


def as_points(matrix: Array, pearson: bool) -> Array:
    """Between standardised rows, the squared distance is in proportion to 1 - Pearson's r."""
    points = matrix.astype(float)
    return np.asarray(scale(points, axis=1)) if pearson else points


@dataclass(frozen=True)
class NeighbourVote:
    """scikit-learn's own neighbour estimators take no weights of rows."""

    index: NearestNeighbors
    y: Array
    weights: Array
    classes: int  # 0 for regression
    by_distance: bool
    pearson: bool

    def __call__(self, matrix: Array) -> Array:
        distances, rows = self.index.kneighbors(as_points(matrix, self.pearson))
        votes = self.weights[rows]
        if self.by_distance:  # where a row has exact matches, they alone count
            exact = distances == 0
            closeness = 1 / np.where(exact, 1, distances)
            votes = votes * np.where(exact.any(axis=1, keepdims=True), exact, closeness)
        votes = votes / votes.sum(axis=1, keepdims=True)
        if not self.classes:
            return np.asarray((votes * self.y[rows]).sum(axis=1))
        probabilities = np.zeros((len(rows), self.classes))
        np.add.at(probabilities, (np.arange(len(rows))[:, None], self.y[rows]), votes)
        return probabilities
