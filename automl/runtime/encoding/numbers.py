"""Scaling and imputation of a numeric matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..task import Array
from .imputation import Imputer
from .options import Encoding
from .screening import subsample

QUANTILES = np.linspace(0, 1, 33)
LARGEST = 1e6  # in units of a column's spread; keeps float32 learners from overflowing


def column_quantiles(values: Array, levels: Array) -> Array:
    """Like `np.nanquantile` on a sample of rows, but as fast for 20,000 columns as for 20."""
    ordered = np.sort(values[subsample(len(values))], axis=0)  # NaN sorts last
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    places = np.round(levels[:, None] * last).astype(np.intp)
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, axis=0)))


@dataclass(frozen=True)
class Scaler:
    """Even unscaled columns are centred and divided, which costs trees nothing and keeps the
    digits of very large or very small numbers in float32."""

    encoding: Encoding
    imputer: Imputer
    centre: Array
    spread: Array
    quantiles: Array | None
    flagged: Array  # columns whose being missing is passed on as an indicator

    @classmethod
    def fit(cls, values: Array, encoding: Encoding) -> "Scaler":
        quantiles = column_quantiles(values, QUANTILES)
        lowest, lower, median, upper, highest = quantiles[::8]
        centre, spread = median, np.where(upper > lower, upper - lower, highest - lowest)
        unit = np.where(highest > lowest, highest - lowest, 1.0)
        if encoding.scaling == "minmax":
            centre = np.nan_to_num(np.fmin.reduce(values, axis=0))
            spread = np.nan_to_num(np.fmax.reduce(values, axis=0)) - centre
        if encoding.scaling == "standard":
            sample = values[subsample(len(values))]
            sample = np.nan_to_num((sample - median) / unit)
            centre, spread = median + sample.mean(axis=0) * unit, sample.std(axis=0) * unit
        flat = values[:, spread == 0]  # in the sample of rows, which may have missed a rare value
        spread[spread == 0] = np.fmax.reduce(flat, axis=0) - np.fmin.reduce(flat, axis=0)
        flagged = np.flatnonzero(np.isnan(values).any(axis=0) & encoding.impute)
        kept = quantiles if encoding.scaling == "quantile" else None
        imputer = Imputer.fit(values, median, unit, encoding.imputation)
        return cls(encoding, imputer, centre, np.where(spread > 0, spread, 1.0), kept, flagged)

    def transform(self, values: Array) -> Array:
        if self.encoding.impute:
            values = self.imputer.transform(values)
        if self.quantiles is not None:
            return _normal_scores(values, self.quantiles)
        scaled = values - self.centre
        with np.errstate(over="ignore"):  # the next line brings an infinity back
            scaled /= self.spread
        np.clip(scaled, -LARGEST, LARGEST, out=scaled)
        if self.encoding.scaling == "robust":
            scaled /= np.sqrt(1 + (scaled / 3) ** 2)
        return np.asarray(scaled, dtype=np.float32)

    def indicators(self, values: Array) -> Array:
        return np.asarray(np.isnan(values[:, self.flagged]))


def _normal_scores(values: Array, quantiles: Array) -> Array:
    scores = ndtri(np.clip(QUANTILES, 0.005, 0.995))
    result = np.empty(values.shape, dtype=np.float32)
    for j, knots in enumerate(quantiles.T):
        # Where knots tie, the two directions give the two ends of the tie.
        rising = np.interp(values[:, j], knots, scores)
        falling = np.interp(-values[:, j], -knots[::-1], scores[::-1])
        result[:, j] = (rising + falling) / 2
    return result
