"""Imputation of missing numbers, and indicators of where they were."""

from dataclasses import dataclass

import numpy as np

from ..task import Array
from .screening import subsample
from .terms import Term
from .transformer import Block, Training, Transformer

REGRESSED_COLUMNS = 128
RIDGE = 0.05  # in units of a column's variance


@dataclass(frozen=True)
class Imputer:
    """A constant for each column, plus for the first columns a regression on one another.

    It is one matrix inversion, where `IterativeImputer` fits a model per column and round.
    """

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


@dataclass
class MissingIndicator(Transformer):
    """Marks imputed numbers. scikit-learn's own takes seven times as long on 1,000 rows."""

    impute: bool = True

    reads, writes = Block.NUMBERS, (Block.MATRIX,)

    @property
    def enabled(self) -> bool:
        return self.impute

    def fit(self, X: Array, training: Training) -> None:
        self.columns_ = np.flatnonzero(np.isnan(X).any(axis=0))

    def transform(self, X: Array) -> Array:
        return np.asarray(np.isnan(X[:, self.columns_]))

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        return [input_features[j].indicator("missing") for j in self.columns_]
