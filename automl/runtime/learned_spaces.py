"""Predictors that compare a row with the training rows, in a space that was learned from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .task import Array
from .threads import one_thread

BLOCK_CELLS = 100_000  # of distances that are worked on at once, so that they stay in the cache
SQUARINGS = 4
TAIL = 2**SQUARINGS  # the power by which a kernel falls far away
LINK_SLOPE, LINK_KNEE = 10.0, 0.2


@dataclass(frozen=True)
class Ramps:
    """A piecewise-linear basis. Each ramp rises from 0 to 1 over an interval of one column."""

    columns: Array
    starts: Array
    widths: Array

    def __call__(self, matrix: Array) -> Array:
        """Append the ramps to the matrix as further columns."""
        ramps = np.clip((matrix[:, self.columns] - self.starts) / self.widths, 0, 1)
        return np.hstack([matrix, ramps])


@dataclass(frozen=True)
class LearnedSpace:
    """A linear map from a row's columns and ramps to a point."""

    ramps: Ramps
    centre: Array
    projection: Array

    def __call__(self, matrix: Array) -> Array:
        return (self.ramps(matrix) - self.centre) @ self.projection


def distances_to(points: Array) -> Callable[[Array], Array]:
    """Return a function for the distances from other points to these, by one matrix product.

    scikit-learn's would check its input and pass over the result several times, which takes
    longer than the rest of a prediction.
    """
    norms = np.square(points).sum(axis=1)
    right = np.column_stack([-2 * points, norms, np.ones_like(norms)])

    def distances(others: Array) -> Array:
        left = np.column_stack([others, np.ones_like(others[:, 0]), np.square(others).sum(axis=1)])
        squares: Array = left @ right.T
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    return distances


def local_rate(distances: Array) -> Array:
    """Return how fast the kernel's logarithm falls at these distances."""
    return TAIL / (TAIL + distances)


def kernel(distances: Array, smoothness: float = 0.0) -> Array:
    """Approximate the Matérn kernel of order 1/2 at a smoothness of 0, and of order 3/2 at 1.

    It is their mixture over a gamma distribution of scales. That has a power where they have an
    exponential, which is twice as fast to compute and does not underflow.
    """
    rates = local_rate(distances)
    values = np.square(rates)
    for _ in range(SQUARINGS - 1):
        values *= values
    if smoothness:
        rates *= distances
        rates *= smoothness
        rates += 1
        values *= rates
    return values


@dataclass(frozen=True)
class KernelSum:
    """The sum of the training rows' coefficients, each weighted by its kernel with the new row."""

    space: LearnedSpace
    points: Array
    coefficients: Array
    smoothness: float = 0.0

    def __call__(self, matrix: Array) -> Array:
        # In float32, a row's result would depend on the size of its batch.
        distances = distances_to(self.points.astype(float))
        rows = max(BLOCK_CELLS // len(self.points), 16)
        parts = np.split(self.space(matrix.astype(float)), range(rows, len(matrix), rows))
        # Threads gain nothing on such small products, and on a busy machine they lose tenfold.
        with one_thread():
            sums = [kernel(distances(part), self.smoothness) @ self.coefficients for part in parts]
        return np.vstack(sums)


@dataclass(frozen=True)
class SoftNeighbours:
    """A weighted mean of the training rows' targets. The last of `sums` adds up the weights."""

    sums: KernelSum

    def __call__(self, matrix: Array) -> Array:
        sums = self.sums(matrix)
        return sums[:, :-1] / sums[:, -1:]


@dataclass(frozen=True)
class PosteriorMean:
    """A Gaussian process's mean. The means of class indicators are bent into probabilities."""

    sums: KernelSum
    prior: Array

    def __call__(self, matrix: Array) -> Array:
        means = self.sums(matrix) + self.prior
        if len(self.prior) == 1:
            return means
        odds = np.logaddexp(0, LINK_SLOPE * (means - LINK_KNEE))
        return odds / odds.sum(axis=1, keepdims=True)
