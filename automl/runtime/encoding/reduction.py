"""Correlated columns: filters that drop some, projections onto a few, and whitening."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..task import Array
from .screening import subsample
from .terms import Term, linear_terms
from .transformer import Block, Training, Transformer

FEW_VALUES = 0.1  # distinct values for each row, up to which a column may count as near constant
BLOCK = 256  # columns whose correlations are computed at once
FLAT = 1e-10  # a share of the variance that is rounding, as along the sum of a column's indicators
SLICES = 5  # a numeric target is cut into this many classes for the LDA projection
WHITENED_COLUMNS = 128


@dataclass(frozen=True)
class Components:
    centre: Array
    axes: Array  # (columns, components)

    def transform(self, matrix: Array) -> Array:
        return (np.nan_to_num(matrix) - self.centre) @ self.axes


@dataclass
class Whitener(Transformer):
    """Whitens the first columns by ZCA, which unlike `PCA(whiten=True)` keeps them in place."""

    whiten: bool = False

    reads, writes, replaces = Block.MATRIX, (Block.MATRIX,), True
    enabled_by = "whiten"

    def fit(self, X: Array, training: Training) -> None:
        sample = np.nan_to_num(X[subsample(len(X)), :WHITENED_COLUMNS]).astype(float)
        sample -= sample.mean(axis=0)
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        self.matrix_ = axes / np.sqrt(np.maximum(variances, 0) + 0.01) @ axes.T

    def transform(self, X: Array) -> Array:
        head, rest = np.hsplit(X, [len(self.matrix_)])
        return np.hstack([np.nan_to_num(head) @ self.matrix_, rest], dtype=np.float32)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        head, rest = input_features[:WHITENED_COLUMNS], input_features[WHITENED_COLUMNS:]
        names = [f"whitened({term.name})" for term in head]
        return linear_terms(names, head, self.matrix_, np.zeros(len(head))) + rest


@dataclass
class Reduction(Transformer):
    """Applies caret's two filters, then PCA and LDA, as asked. One column always remains."""

    near_zero_variance: float = 0.0  # the ratio of a column's two commonest values; 0 drops none
    max_correlation: float = 1.0  # between two columns that are both kept
    pca: float = 0.0  # the share of the variance to keep, or a number of components; 0 for no PCA
    lda_projection: bool = False

    reads, writes, replaces = Block.MATRIX, (Block.MATRIX,), True

    @property
    def enabled(self) -> bool:
        filters = self.near_zero_variance or self.max_correlation < 1
        return bool(filters or self.pca or self.lda_projection)

    def fit(self, X: Array, training: Training) -> None:
        rows = subsample(len(X))
        sample, kept = np.nan_to_num(X[rows]).astype(float), np.arange(X.shape[1])
        if self.near_zero_variance:
            varied = ~_near_constant(X[rows], self.near_zero_variance)
            kept = kept[varied] if varied.any() else kept[:1]
        if self.max_correlation < 1:
            kept = kept[_uncorrelated(sample[:, kept], self.max_correlation)]

        sample = sample[:, kept]
        projection = _components(sample, self.pca) if self.pca else None
        if self.lda_projection:
            classes = _classes(training.targets[rows])
            projection = _discriminants(sample, classes, projection) or projection
        self.kept_, self.projection_ = kept, projection

    def transform(self, X: Array) -> Array:
        kept = X[:, self.kept_].astype(np.float32, copy=False)
        return self.projection_.transform(kept).astype(np.float32) if self.projection_ else kept

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        kept = [input_features[j] for j in self.kept_]
        if not (projection := self.projection_):
            return kept
        kind = "discriminant" if self.lda_projection else "component"
        names = [f"{kind}_{k + 1}" for k in range(projection.axes.shape[1])]
        return linear_terms(names, kept, projection.axes, projection.centre)

    def count_continuous(self, before: int) -> int:
        if self.projection_:
            return int(self.projection_.axes.shape[1])
        return int((self.kept_ < before).sum())


def _near_constant(sample: Array, ratio: float) -> Array:
    """Apply caret's rule: few values, and the commonest over `ratio` times the next in count."""

    def is_near_constant(column: Array) -> bool:
        counts = np.sort(np.unique(column, return_counts=True)[1])
        few = len(counts) <= FEW_VALUES * len(column)
        return len(counts) == 1 or (few and counts[-1] > ratio * counts[-2])

    return np.array([is_near_constant(column) for column in sample.T])


def _uncorrelated(sample: Array, max_correlation: float) -> list[int]:
    """Keep the earlier of two correlated columns, since the more predictive numbers come first."""
    centred = sample - sample.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    kept: list[int] = []
    for start in range(0, unit.shape[1], BLOCK):
        block = unit[:, start : start + BLOCK]
        dropped = (np.abs(block.T @ unit[:, kept]) > max_correlation).any(axis=1)
        for place, close in enumerate(np.abs(block.T @ block) > max_correlation):
            if not dropped[place]:
                kept.append(start + place)
                dropped |= close
    return kept


def _components(sample: Array, amount: float) -> Components | None:
    """Fit a PCA. `amount` is a share of the variance (1.0 keeps all), or a count of components."""
    if not np.ptp(sample, axis=0).any():
        return None
    pca = PCA(svd_solver="covariance_eigh" if len(sample) > sample.shape[1] else "full").fit(sample)
    shares = np.cumsum(pca.explained_variance_ratio_)
    is_share = amount <= 1 and isinstance(amount, float)
    count = np.searchsorted(shares, amount) + 1 if is_share else int(amount)
    count = min(count, (pca.explained_variance_ratio_ > FLAT).sum())
    return Components(pca.mean_, pca.components_[:count].T.copy())


def _discriminants(sample: Array, classes: Array, first: Components | None) -> Components | None:
    """Find Fisher's axes of the columns or of their `first` projection, if there are any."""
    inputs = first.transform(sample) if first else sample
    labels = np.unique(classes)
    spreads = (np.ptp(inputs[classes == label], axis=0) for label in labels)
    if len(labels) < 2 or not any(spread.any() for spread in spreads):
        return None
    with np.errstate(invalid="ignore"):  # classes with equal means have no share of variance
        axes = LinearDiscriminantAnalysis().fit(inputs, classes).scalings_
    if not axes.size:
        return None
    return Components(sample.mean(axis=0), first.axes @ axes if first else axes)


def _classes(targets: Array) -> Array:
    if targets.shape[1] > 1:  # the rarest classes have no indicator, and share the label 0
        return np.asarray(targets @ np.arange(1, targets.shape[1] + 1))
    values = targets[:, 0]
    if len(np.unique(values)) <= SLICES:
        return np.unique(values, return_inverse=True)[1]
    return np.searchsorted(np.quantile(values, np.arange(1, SLICES) / SLICES), values)
