"""What a family asks of the encoder, and what the encoder may learn from."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..features import Features
from ..task import Array

ENCODED_CLASSES = 10
# What is learned about a level or a word of fewer rows would give those rows' targets away.
# Amazon's table of sparse access codes loses 0.01 of AUC at 2 rows, 0.02 at 3 and 0.03 at 5.
FEWEST_ROWS = 2


@dataclass(frozen=True)
class Encoding:
    """Each family has its defaults. A search space may tune any field by name."""

    categories: Literal["one_hot", "native", "target"] = "one_hot"
    scaling: Literal["none", "standard", "minmax", "robust", "quantile"] = "standard"
    impute: bool = True
    imputation: Literal["median", "mean", "regression"] = "median"
    select: int | None = None  # columns to keep: 0 for all, None for one per training row
    crosses: int = 0  # how many categorical columns to cross in pairs
    ratios: int = 0  # how many ratios, sums and differences of two columns to add
    splines: int = 0  # straight pieces per numeric column
    products: int = 0  # how many numeric columns to square and multiply in pairs
    powers: int = 1  # the degree of a polynomial in each numeric column
    whiten: bool = False
    near_zero_variance: float = 0.0  # the ratio of a column's two commonest values; 0 drops none
    max_correlation: float = 1.0  # between two columns that are both kept
    pca: float = 0.0  # the share of the variance to keep, or a number of components; 0 for no PCA
    lda_projection: bool = False

    @property
    def reduces(self) -> bool:
        filters = self.near_zero_variance or self.max_correlation < 1
        return bool(filters or self.pca or self.lda_projection)

    def columns_kept(self, rows: int, columns: int) -> int:
        if self.select is None:
            return min(columns, max(100, rows))
        return min(columns, self.select or columns)


@dataclass(frozen=True)
class Training:
    """The training rows of one fit."""

    features: Features
    targets: Array  # (rows, outputs): class indicators, or the standardised target
    weights: Array
    folds: list[tuple[Array, Array]]  # (learn from, apply to), for what is derived from targets


def commonest_classes(y: Array) -> Array:
    """The classes that encodings and screens learn about. Of two, the second says it all."""
    counts = np.bincount(y)
    return (
        np.argsort(-counts, kind="stable")[:ENCODED_CLASSES] if len(counts) > 2 else np.array([1])
    )


def class_indicators(y: Array) -> Array:
    return np.asarray(y[:, None] == commonest_classes(y), dtype=float)
