"""Reduces the many features of a text to a few dense columns that every family can use."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from ..task import Array
from .screening import level_sums
from .terms import Term
from .transformer import Block, Training, Transformer

Matrix: TypeAlias = Any  # dense or sparse, with a row for each distinct text


class Vectors(NamedTuple):
    """The features of one column's training texts, and the function that makes them for others."""

    vectorize: Callable[[Any], Matrix]
    learned: Matrix  # the features that may be learned from
    applied: Matrix  # the features that are projected
    places: Array  # each training row's position in those two matrices


@dataclass(frozen=True)
class Projection:
    """Maps texts to a ridge regression's score for each target, and to their main directions."""

    vectorize: Callable[[Any], Matrix]
    weights: Array
    offsets: Array

    def transform(self, cells: Array) -> Array:
        # Permutation importance predicts the same few texts many times over.
        places, distinct = pd.factorize(cells)
        return np.asarray(self.vectorize(distinct) @ self.weights + self.offsets)[places]


class ProjectedScores(Transformer):
    """Gives each column's cross-fitted scores and main directions. Subclasses make the vectors."""

    writes = (Block.NUMBERS,)
    source: ClassVar[str]  # what the vectors are, in words
    score_name: ClassVar[str]
    direction_name: ClassVar[str] = ""
    max_directions: ClassVar[int] = 0

    @abstractmethod
    def fit_vectors(self, cells: Array) -> Vectors: ...

    def fit_transform(self, X: Array, training: Training) -> Array:
        self.n_scores_ = training.targets.shape[1]
        fits = (_project(self.fit_vectors(cells), training, self.max_directions) for cells in X.T)
        self.projections_, outputs = zip(*fits, strict=True)
        return np.hstack(outputs)

    def transform(self, X: Array) -> Array:
        return np.hstack(list(map(Projection.transform, self.projections_, X.T)))

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        score = f"A ridge regression's prediction of the target from {self.source}."
        direction = f"A main direction of {self.source}."
        return [
            Term(f"{name}_{k + 1}({column.name})", meaning, column.sources)
            for column, projection in zip(input_features, self.projections_, strict=True)
            for name, count, meaning in (
                (self.score_name, self.n_scores_, score),
                (self.direction_name, len(projection.offsets) - self.n_scores_, direction),
            )
            for k in range(count)
        ]


def _project(vectors: Vectors, training: Training, max_directions: int) -> tuple[Projection, Array]:
    """Fit a projection, and apply it to the training rows with scores from the other folds."""
    vectorize, learned, applied, places = vectors
    scores = np.zeros(training.targets.shape)
    for learn, apply in training.folds:
        slopes, offsets = _ridge(learned, places, training, learn)
        scores[apply] = (applied @ slopes + offsets)[places[apply]]
    slopes, offsets = _ridge(learned, places, training, np.arange(len(places)))
    axes = np.empty((learned.shape[1], 0))
    if count := min(max_directions, *learned.shape):
        axes = randomized_svd(learned, count, n_iter=2, random_state=0)[2].T
    weights, offsets = np.hstack([slopes, axes], dtype=np.float32), np.pad(offsets, (0, count))
    directions = (applied @ weights + offsets)[places, slopes.shape[1] :]
    return Projection(vectorize, weights, offsets), np.hstack([scores, directions])


def _ridge(features: Matrix, places: Array, training: Training, rows: Array) -> tuple[Array, Array]:
    """Fit slopes and intercepts to the centred targets. Rows of one text are merged, for speed."""
    texts, inverse = np.unique(places[rows], return_inverse=True)
    weights = training.weights[rows]
    totals = np.bincount(inverse, weights)
    means = level_sums(inverse, training.centred_targets(rows) * weights[:, None]) / totals[:, None]
    ridge = Ridge(solver="sparse_cg", tol=1e-3).fit(features[texts], means, totals)
    return np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)
