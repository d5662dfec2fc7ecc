"""Fewer columns: filters that drop some, and projections that mix them into a few."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..task import Array
from .options import Encoding
from .screening import subsample

FEW_VALUES = 0.1  # distinct values for each row, up to which a column may count as near constant
BLOCK = 256  # columns whose correlations are computed at once
FLAT = 1e-10  # a share of the variance that is rounding, as along the sum of a column's indicators
SLICES = 5  # a numeric target is cut into this many classes for the LDA projection


@dataclass(frozen=True)
class Projection:
    centre: Array
    axes: Array  # (columns, components)

    def transform(self, matrix: Array) -> Array:
        return np.asarray((np.nan_to_num(matrix) - self.centre) @ self.axes)


@dataclass(frozen=True)
class Reduction:
    """The filters, then PCA, then LDA, as far as each is asked for. A column always remains."""

    kept: Array
    projection: Projection | None

    @classmethod
    def fit(cls, matrix: Array, targets: Array, encoding: Encoding) -> "Reduction":
        rows = subsample(len(matrix))
        sample, kept = np.nan_to_num(matrix[rows]).astype(float), np.arange(matrix.shape[1])
        if encoding.near_zero_variance:
            varied = ~_near_constant(matrix[rows], encoding.near_zero_variance)
            kept = kept[varied] if varied.any() else kept[:1]
        if encoding.max_correlation < 1:
            kept = kept[_uncorrelated(sample[:, kept], encoding.max_correlation)]

        sample = sample[:, kept]
        projection = _components(sample, encoding.pca) if encoding.pca else None
        if encoding.lda_projection:
            projection = _discriminants(sample, _classes(targets[rows]), projection) or projection
        return cls(kept, projection)

    def transform(self, matrix: Array) -> Array:
        kept = matrix[:, self.kept]
        return self.projection.transform(kept) if self.projection else kept


def _near_constant(sample: Array, ratio: float) -> Array:
    """caret's rule: few distinct values, the commonest over `ratio` times as common as the next."""

    def judge(column: Array) -> bool:
        counts = np.sort(np.unique(column, return_counts=True)[1])
        few = len(counts) <= FEW_VALUES * len(column)
        return len(counts) == 1 or (few and counts[-1] > ratio * counts[-2])

    return np.array([judge(column) for column in sample.T])


def _uncorrelated(sample: Array, most: float) -> list[int]:
    """Of two correlated columns the earlier stays, since the more telling numbers come first."""
    centred = sample - sample.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    kept: list[int] = []
    for start in range(0, unit.shape[1], BLOCK):
        block = unit[:, start : start + BLOCK]
        dropped = (np.abs(block.T @ unit[:, kept]) > most).any(axis=1)
        for place, close in enumerate(np.abs(block.T @ block) > most):
            if not dropped[place]:
                kept.append(start + place)
                dropped |= close
    return kept


def _components(sample: Array, amount: float) -> Projection | None:
    """`amount` is a share of the variance to keep, or a number of components. 1.0 keeps all."""
    if not np.ptp(sample, axis=0).any():
        return None
    pca = PCA(svd_solver="covariance_eigh" if len(sample) > sample.shape[1] else "full").fit(sample)
    shares = np.cumsum(pca.explained_variance_ratio_)
    is_share = amount <= 1 and isinstance(amount, float)
    count = np.searchsorted(shares, amount) + 1 if is_share else int(amount)
    count = min(count, (pca.explained_variance_ratio_ > FLAT).sum())
    return Projection(pca.mean_, pca.components_[:count].T.copy())


def _discriminants(sample: Array, classes: Array, first: Projection | None) -> Projection | None:
    """Fisher's axes of the columns, or of their `first` projection, where there are any."""
    inputs = first.transform(sample) if first else sample
    labels = np.unique(classes)
    if len(labels) < 2 or not any(np.ptp(inputs[classes == each], axis=0).any() for each in labels):
        return None
    with np.errstate(invalid="ignore"):  # classes with equal means have no share of variance
        axes = LinearDiscriminantAnalysis().fit(inputs, classes).scalings_
    if not axes.size:
        return None
    return Projection(sample.mean(axis=0), first.axes @ axes if first else axes)


def _classes(targets: Array) -> Array:
    if targets.shape[1] > 1:  # the rarest classes have no indicator, and share the label 0
        return np.asarray(targets @ np.arange(1, targets.shape[1] + 1))
    values = targets[:, 0]
    if len(np.unique(values)) <= SLICES:
        return np.unique(values, return_inverse=True)[1]
    return np.searchsorted(np.quantile(values, np.arange(1, SLICES) / SLICES), values)
