"""Reduces the many features of a text to a few dense columns that every family can use."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from ..task import Array
from .terms import Term
from .transformer import Training

Matrix: TypeAlias = Any  # dense or sparse, with a row for each distinct text


@dataclass(frozen=True)
class Projection:
    """A ridge regression's score for each target, and then the features' main directions."""

    weights: Array
    offsets: Array
    scores: int

    @classmethod
    def fit_transform(
        cls,
        learned: Matrix,
        applied: Matrix,
        places: Array,
        training: Training,
        directions: int = 0,
    ) -> tuple[Self, Array]:
        """Learn from `learned`, and project `applied`, with scores from the other folds.

        `places` holds each training row's position in those two matrices.
        """
        scores = np.zeros(training.targets.shape)
        for learn, apply in training.folds:
            slopes, offsets = _ridge(learned, places, training, learn)
            scores[apply] = (applied @ slopes + offsets)[places[apply]]
        slopes, offsets = _ridge(learned, places, training, np.arange(len(places)))
        axes = np.empty((learned.shape[1], 0))
        if count := min(directions, *learned.shape):
            axes = randomized_svd(learned, count, n_iter=2, random_state=0)[2].T
        weights = np.hstack([slopes, axes], dtype=np.float32)
        fitted = cls(weights, np.pad(offsets, (0, count)), len(offsets))
        return fitted, np.hstack([scores, fitted.transform(applied)[places, len(offsets) :]])

    def transform(self, features: Matrix) -> Array:
        return np.asarray(features @ self.weights + self.offsets)

    def names(self, column: Term, source: str, score: str, direction: str = "") -> list[Term]:
        """Such as `score_1(column)`. `source` says what the features are."""
        kinds = (
            (score, self.scores, f"A ridge regression's prediction of the target from {source}."),
            (direction, len(self.offsets) - self.scores, f"A main direction of {source}."),
        )
        return [
            Term(f"{kind}_{k + 1}({column.name})", meaning, column.sources)
            for kind, count, meaning in kinds
            for k in range(count)
        ]


def _ridge(features: Matrix, places: Array, training: Training, rows: Array) -> tuple[Array, Array]:
    """Slopes and intercepts for the centred targets. Rows of one text are merged, for speed."""
    texts, inverse = np.unique(places[rows], return_inverse=True)
    targets, weights = training.targets[rows], training.weights[rows]
    centred = targets - np.average(targets, axis=0, weights=weights)
    totals = np.bincount(inverse, weights)
    means = np.column_stack([np.bincount(inverse, weights * each) / totals for each in centred.T])
    ridge = Ridge(solver="sparse_cg", tol=1e-3).fit(features[texts], means, totals)
    return np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)
