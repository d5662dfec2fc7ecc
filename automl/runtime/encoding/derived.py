"""Columns computed from other columns: parts of dates, arithmetic on pairs, and bases."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..task import Array
from .numbers import column_quantiles
from .screening import level_share, subsample

PAIRED_COLUMNS = 10
SPLINED_COLUMNS = 64
WHITENED_COLUMNS = 128
PRODUCT_REACH, PRODUCT_SPREAD = 4, 3  # in units of the scaled columns


def date_parts(days: Array) -> Array:
    """The place of each date in its day, week, month and year, also as a point on a circle."""
    dates = np.clip(np.nan_to_num(np.floor(days)), -1e7, 1e7).astype("int64").astype("M8[D]")
    in_month = (dates - dates.astype("M8[M]")).astype(float) + 0 * days
    in_year = (dates - dates.astype("M8[Y]")).astype(float) + 0 * days
    turns = np.hstack([days % 1, (np.floor(days) + 3) % 7 / 7, in_month / 31, in_year / 366])
    return np.hstack([turns, np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])


@dataclass(frozen=True)
class Ratios:
    """Ratios, sums and differences of two columns, which trees can only reach by many splits."""

    left: Array
    right: Array
    operation: Array  # 0 divides, 1 adds, 2 subtracts
    balance: Array  # brings the right column to the left one's spread

    @classmethod
    def fit(cls, values: Array, targets: Array, columns: Array, most: int) -> "Ratios":
        """Keep those that explain the most variance beyond the better of their two columns."""
        rows = subsample(len(values), 4000)
        values, centred = values[rows], targets[rows] - targets[rows].mean(axis=0)
        lowest, lower, upper, _ = column_quantiles(values, np.array([0, 0.25, 0.75, 1]))
        usable = [j for j in columns if upper[j] > lower[j]][:PAIRED_COLUMNS]
        choices = [
            (left, right, operation)
            for left, right in combinations(usable, 2)
            for operation in range(3)
            if operation or min(lowest[left], lowest[right]) >= 0
        ]
        left, right, operation = np.array(choices, dtype=np.intp).reshape(-1, 3).T
        every = cls(left, right, operation, (upper - lower)[left] / (upper - lower)[right])

        alone = np.zeros(values.shape[1])
        alone[usable] = _binned_shares(values[:, usable], centred)
        gains = _binned_shares(every.transform(values), centred)
        best = np.argsort(np.maximum(alone[left], alone[right]) - gains, kind="stable")[:most]
        return cls(left[best], right[best], operation[best], every.balance[best])

    def transform(self, values: Array) -> Array:
        left, right = values[:, self.left], values[:, self.right] * self.balance
        # The angle orders rows as the ratio does, and survives a zero below the line.
        return np.choose(self.operation, [np.arctan2(left, right), left + right, left - right])


def _binned_shares(values: Array, centred: Array) -> Array:
    edges = column_quantiles(values, np.linspace(0, 1, 13)[1:-1])
    bins = (values[:, None, :] > edges).sum(axis=1)
    return np.array([level_share(column, centred) for column in bins.T])


@dataclass(frozen=True)
class Splines:
    """Ramps between a column's quantiles. A ridge penalty on them bends a line smoothly."""

    columns: Array
    starts: Array
    widths: Array

    @classmethod
    def fit(cls, scaled: Array, pieces: int) -> "Splines":
        knots = column_quantiles(scaled[:, :SPLINED_COLUMNS], np.linspace(0, 1, pieces + 1))
        widths = np.diff(knots, axis=0)
        piece, column = np.nonzero((widths > 0) & ((widths > 0).sum(axis=0) > 1))
        return cls(column, knots[piece, column], widths[piece, column])

    def transform(self, scaled: Array) -> Array:
        return np.asarray(np.clip((scaled[:, self.columns] - self.starts) / self.widths, 0, 1))


@dataclass(frozen=True)
class Powers:
    """Squares, cubes and so on. They stay level beyond the training range, and do not explode."""

    columns: Array
    exponents: Array
    lowest: Array
    highest: Array
    spreads: Array

    @classmethod
    def fit(cls, scaled: Array, degree: int) -> "Powers":
        head = np.nan_to_num(scaled[:, :SPLINED_COLUMNS]).astype(float)
        # A polynomial of degree d can already pass through d + 1 distinct values.
        degrees = [min(degree, len(np.unique(column)) - 1) for column in head.T]
        pairs = [(j, power) for j, most in enumerate(degrees) for power in range(2, most + 1)]
        columns, exponents = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        spreads = (head[:, columns] ** exponents).std(axis=0)
        return cls(
            columns, exponents, head.min(axis=0)[columns], head.max(axis=0)[columns], spreads
        )

    def transform(self, scaled: Array) -> Array:
        held = np.clip(scaled[:, self.columns], self.lowest, self.highest)
        return np.asarray(held**self.exponents / self.spreads)


def products(scaled: Array, columns: int) -> Array:
    """Squares and pairwise products of the first columns, with outliers held in."""
    held = np.clip(scaled[:, :columns], -PRODUCT_REACH, PRODUCT_REACH)
    left, right = np.triu_indices(held.shape[1])
    return np.asarray(held[:, left] * held[:, right] / PRODUCT_SPREAD)


@dataclass(frozen=True)
class Whitener:
    """Removes the correlation between the first columns, while moving each as little as it can."""

    matrix: Array

    @classmethod
    def fit(cls, scaled: Array) -> "Whitener":
        sample = np.nan_to_num(scaled[subsample(len(scaled)), :WHITENED_COLUMNS]).astype(float)
        sample -= sample.mean(axis=0)
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        return cls(axes / np.sqrt(np.maximum(variances, 0) + 0.01) @ axes.T)

    def transform(self, scaled: Array) -> Array:
        head, rest = np.hsplit(scaled, [len(self.matrix)])
        return np.hstack([np.nan_to_num(head) @ self.matrix, rest], dtype=np.float32)
