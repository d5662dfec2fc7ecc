"""Trained learners as plain callables, from an encoded matrix to predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from .task import Array, Task

Predictor: TypeAlias = Callable[[Array], Array]

MAX_BOXED_ROWS = 200  # up to here, CatBoost reads Python's own numbers quicker than a DataFrame


def only_class_probability(matrix: Array) -> Array:
    """Predict a probability of 1, for training rows that hold only one class."""
    return np.ones((len(matrix), 1), like=matrix)


@dataclass(frozen=True)
class FromMargins:
    """Turns a learner's raw scores into class probabilities, or passes on its values."""

    margins: Callable[[Array], Any]
    task: Task

    def __call__(self, matrix: Array) -> Array:
        margins = np.reshape(self.margins(matrix), (len(matrix), -1)).astype(float, copy=False)
        return self.task.from_margins(margins)


@dataclass(frozen=True)
class SideBySide:
    """Joins the outputs of several learners, such as one for each quantile."""

    parts: Sequence[Callable[[Array], Any]]

    def __call__(self, matrix: Array) -> Array:
        return np.column_stack([part(matrix) for part in self.parts])


@dataclass(frozen=True)
class InDoublePrecision:
    """Predicts in float64, since in float32 a row's result depends on the size of its batch."""

    predict: Predictor

    def __call__(self, matrix: Array) -> Array:
        return self.predict(matrix.astype(float))


def with_integer_codes(matrix: Array, coded: int) -> Any:
    """Make the last `coded` columns integers, for learners that tell categories by type."""
    if not coded:
        return matrix
    numbers, codes = pd.DataFrame(matrix[:, :-coded]), pd.DataFrame(matrix[:, -coded:].astype(int))
    return pd.concat([numbers, codes], axis=1, ignore_index=True)


@dataclass(frozen=True)
class WithIntegerCodes:
    predict: Predictor
    coded: int

    def __call__(self, matrix: Array) -> Array:
        if not self.coded or len(matrix) > MAX_BOXED_ROWS:
            return self.predict(with_integer_codes(matrix, self.coded))
        cells = matrix.astype(object)
        cells[:, -self.coded :] = matrix[:, -self.coded :].astype(int)
        return self.predict(cells)


@dataclass(frozen=True)
class KernelExpansion:
    """Computes an SVM's margins by matrix products, many times faster than libsvm does."""

    support: Array
    coefficients: Array
    intercepts: Array
    kernel: dict[str, Any]

    def __call__(self, matrix: Array) -> Array:
        chunks = np.array_split(matrix.astype(float), len(matrix) // 512 + 1)
        kernel = partial(pairwise_kernels, Y=self.support, filter_params=True, **self.kernel)
        margins = np.vstack([kernel(chunk) @ self.coefficients for chunk in chunks])
        return np.asarray(margins + self.intercepts)


def as_points(matrix: Array, pearson: bool) -> Array:
    """Return rows as points. With `pearson`, their squared distance is in proportion to 1 - r."""
    points = matrix.astype(float)
    return np.asarray(scale(points, axis=1)) if pearson else points


@dataclass(frozen=True)
class NeighbourVote:
    """k-nearest neighbours with sample weights, which scikit-learn's estimators do not take."""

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


class Hinge(NamedTuple):
    """A hinge is max(0, x - knot) for a side of 1, max(0, knot - x) for -1, and x - knot for 0."""

    column: int
    knot: float
    side: int

    def __call__(self, matrix: Array) -> Array:
        distance = matrix[:, self.column].astype(float) - self.knot
        return np.maximum(self.side * distance, 0) if self.side else distance


Product: TypeAlias = tuple[Hinge, ...]  # the empty product is the intercept


def hinge_basis(products: Sequence[Product], matrix: Array) -> Array:
    basis = np.ones((len(products), len(matrix)), like=matrix)
    for values, product in zip(basis, products, strict=True):
        for hinge in product:
            values *= hinge(matrix)
    return basis.T


@dataclass(frozen=True)
class HingeSum:
    """A fitted MARS model: a weighted sum of products of hinge functions."""

    products: Sequence[Product]
    coefficients: Array  # (products, outputs)

    def __call__(self, matrix: Array) -> Array:
        return hinge_basis(self.products, matrix) @ self.coefficients
