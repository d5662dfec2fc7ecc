"""What stands in for a missing number."""

from dataclasses import dataclass

import numpy as np

from ..task import Array
from .screening import subsample

REGRESSED_COLUMNS = 128
RIDGE = 0.05  # in units of a column's variance


@dataclass(frozen=True)
class Imputer:
    """A constant for each column, plus for the first columns a regression on one another."""

    constants: Array
    spreads: Array  # of the regressed columns
    slopes: Array  # between the standardised regressed columns, with a diagonal of zeros

    @classmethod
    def fit(cls, values: Array, median: Array, unit: Array, method: str) -> "Imputer":
        """`unit` is each column's range, which keeps the sums of extreme values finite."""
        if method == "median":
            return cls(median, np.empty(0), np.empty((0, 0)))
        sample = np.ma.masked_invalid((values[subsample(len(values))] - median) / unit)
        means = median + sample.mean(axis=0).filled(0) * unit
        if method == "mean":
            return cls(means, np.empty(0), np.empty((0, 0)))

        sample = sample[:, :REGRESSED_COLUMNS]
        spreads = sample.std(axis=0).filled(0)
        spreads[spreads == 0] = 1.0
        standard = ((sample - sample.mean(axis=0)) / spreads).filled(0)
        identity = np.eye(len(spreads))
        precision = np.linalg.inv(standard.T @ standard / len(standard) + RIDGE * identity)
        return cls(
            means, spreads * unit[: len(spreads)], identity - precision / precision.diagonal()
        )

    def transform(self, values: Array) -> Array:
        missing, regressed = np.isnan(values), len(self.spreads)
        filled = np.where(missing, self.constants, values)
        if regressed:
            with np.errstate(over="ignore"):  # the clip brings an infinity back
                standard = (filled[:, :regressed] - self.constants[:regressed]) / self.spreads
            shifts = np.clip(standard, -6, 6) @ self.slopes * self.spreads
            filled[:, :regressed] += missing[:, :regressed] * shifts
        return filled
