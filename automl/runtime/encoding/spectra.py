"""Spectra and other curves, whose columns are the neighbouring points of one smooth function."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from ..features import Features, Kind
from ..task import Array
from .screening import column_quantiles, subsample
from .terms import Term, sources_of
from .transformer import Block, Training, Transformer

MIN_BANDS = 30
MIN_CORRELATION = 0.8  # of neighbouring bands; noisy periodograms of speech have 0.89
CORRELATED_ROWS = 500


def find_bands(features: Features) -> Array:
    """Find the stretch of numeric columns that most clearly move with their neighbours, if any."""
    numbers = features.columns_of(Kind.NUMBER)
    numbers = numbers[numbers != features.exposure]
    if features.shape or len(numbers) < MIN_BANDS:
        return numbers[:0]
    values = features.values[np.ix_(subsample(len(features), CORRELATED_ROWS), numbers)]
    is_known = ~np.isnan(values)
    ranks = rankdata(np.where(is_known, values, np.inf), axis=0) - (is_known.sum(axis=0) + 1) / 2
    ranks = normalize(ranks * is_known, axis=0)
    is_close = (ranks[:, 1:] * ranks[:, :-1]).sum(axis=0) > MIN_CORRELATION
    leads = np.cumsum([0, *np.where(is_close, 1, -1)])  # of the close pairs over the others
    last = int(np.argmax(leads - np.minimum.accumulate(leads)))
    first = last - int(np.argmin(leads[last::-1]))
    return numbers[first : last + 1] if is_close[first:last].sum() >= MIN_BANDS else numbers[:0]


@dataclass
class SavitzkyGolay(Transformer):
    """Fits a parabola to each window of bands, and gives its value, slope or curvature.

    Smoothing removes noise, and a derivative removes the baseline on which a spectrum's peaks sit.
    """

    smoothing: int = 0  # the bands in a window; 0 leaves them as ordinary columns
    derivative: Literal[0, 1, 2] = 0

    reads, writes = Block.BANDS, (Block.NUMBERS,)
    enabled_by = "smoothing"

    def fit(self, X: Array, training: Training) -> None:
        self.medians_ = column_quantiles(X, np.array([0.5]))[0]
        offsets = np.linspace(-1, 1, min(self.smoothing, X.shape[1]))
        self.filter_ = np.linalg.pinv(np.vander(offsets, 3, increasing=True))[self.derivative]

    def transform(self, X: Array) -> Array:
        return self._windows(np.where(np.isnan(X), self.medians_, X)) @ self.filter_

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        what = ("level", "slope", "curvature")[self.derivative]
        terms = []
        for positions in self._windows(np.arange(len(input_features))):
            bands = [input_features[j] for j in positions]
            meaning = f"The {what} of a parabola that is fitted to these columns, at their middle."
            name = f"{what}({bands[0].name} to {bands[-1].name})"
            terms.append(Term(name, meaning, sources_of(*bands)))
        return terms

    def _windows(self, X: Array) -> Array:
        """Cut the bands into windows. An overlap of over three quarters would say nothing new."""
        width = len(self.filter_)
        return sliding_window_view(X, width, axis=-1)[..., :: max(width // 4, 1), :]
