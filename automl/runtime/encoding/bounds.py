"""Finds numbers and dates that are far outliers in their column, and replaces them."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from ..features import Features, Kind
from ..task import Array

# A value is far if it lies this many times as far from the median as any ordinary one. An evenly
# spread column may so continue for three and a half times its range.
FAR_FACTOR = 8
# A long tail has wide gaps of its own, and gets a higher factor, up to this. In simulations, that
# left 99 in 100 log-normal, Pareto and Cauchy columns of 400 rows untouched.
LONG_TAIL_FACTOR = 1000
# The largest of a handful of values says little about the next. Below about this many, a training
# value must lie further out to count as far: 1,000 times as far beside a single other.
FEW_VALUES = 10
# A far value lands this share of the range outside it, so that a tree can still set it apart.
MARGIN = 0.01
CELLS_AT_ONCE = 1_000_000  # fitting makes a few copies of them


@dataclass(frozen=True)
class Bounds:
    """Each column's limits. Values between them stay as they are, also beyond the training range.

    A value outside them moves to the nearer end of the ordinary values. Clipped to the limit
    itself, it would still outweigh hundreds of rows in a least-squares fit.

    `values` is a matrix of (rows, columns), or a vector for one column. NaN stays NaN.
    """

    low: Array
    high: Array
    low_replacement: Array
    high_replacement: Array

    @classmethod
    @np.errstate(all="ignore")
    def fit(cls, values: Array) -> "Bounds":
        ordered = np.array(values.T, dtype=float, order="C", ndmin=2)
        ordered.sort()  # NaN sorts last
        known = np.count_nonzero(~np.isnan(ordered), axis=1)
        median = _pick(ordered, np.maximum(known - 1, 0) // 2)
        half_width = _half_width(np.fmax(np.abs(ordered - median[:, None]), 0), known)
        low, high = median - half_width, median + half_width
        lowest = _pick(ordered, np.count_nonzero(ordered < low[:, None], axis=1))
        highest = _pick(ordered, np.count_nonzero(ordered <= high[:, None], axis=1) - 1)
        margin = MARGIN * highest - MARGIN * lowest
        return cls(low, high, lowest - margin, highest + margin)

    @classmethod
    def of(cls, features: Features) -> "Bounds":
        """Fit limits to the numbers and dates, and none to the other columns."""
        columns = features.columns_of(Kind.NUMBER, Kind.DATE)
        fields = np.full((4, len(features.kinds)), np.nan)
        step = max(CELLS_AT_ONCE // len(features), 1)
        for block in np.split(columns, range(step, len(columns), step)):
            fields[:, block] = astuple(cls.fit(features.values[:, block]))
        return cls(*fields)

    def with_missing_for(self, values: Array) -> "Bounds":
        """Return limits at which a far value becomes NaN, on each side that `values` pass."""
        low = np.where((values < self.low).any(axis=0), np.nan, self.low_replacement)
        high = np.where((values > self.high).any(axis=0), np.nan, self.high_replacement)
        return replace(self, low_replacement=low, high_replacement=high)

    def is_far(self, values: Array) -> Array:
        return (values < self.low) | (values > self.high)

    def transform(self, values: Array) -> Array:
        if not self.is_far(values).any():
            return values
        values = np.where(values < self.low, self.low_replacement, values)
        return np.where(values > self.high, self.high_replacement, values)


def _half_width(distances: Array, known: Array) -> Array:
    """Find how far from its median each column may go, given its values' distances from it.

    For each count of far values, the next largest distance sets a limit. The highest count whose
    values all lie beyond their limit is taken, so that far values cannot hide one another.
    """
    # More than the square root of the rows are a group of their own, which a learner can fit.
    max_far = np.minimum(np.sqrt(known), known / 4).astype(np.intp)
    varied = np.count_nonzero(distances, axis=1)
    counts = np.arange(max_far.max(initial=0) + 1)
    distances.partition(-len(counts))
    largest = np.sort(distances[:, -len(counts) :])[:, ::-1]

    growth = largest / _pick(largest, np.minimum(max_far, varied // 2))[:, None]
    limits = largest * np.fmin(np.fmax(growth**2, FAR_FACTOR), LONG_TAIL_FACTOR)
    allowance = largest * (FEW_VALUES / np.maximum(varied[:, None] - counts, 1)) ** 3
    # Beside a constant, any other value would be far: a rare flag is not.
    is_gap = (largest[:, :-1] > (limits + allowance)[:, 1:]) & (largest[:, 1:] > 0)
    far = (counts[1:] * (is_gap & (counts[1:] <= max_far[:, None]))).max(axis=1, initial=0)
    return _pick(limits, far)


def _pick(matrix: Array, places: Array) -> Array:
    """Take one entry from each row of the matrix."""
    return np.asarray(matrix[np.arange(len(matrix)), places])
