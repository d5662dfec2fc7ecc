"""One fitted configuration: read columns in, class probabilities or target values out."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import PoissonRegressor

from .encoding.bounds import Bounds
from .encoding.encoder import Encoder
from .encoding.grids import GridEncoder
from .features import Features
from .predictors import Predictor
from .task import Array, Coding

FLOOR = 1e-7
CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Trend:
    """A straight line through time, for learners that cannot extrapolate."""

    column: int  # the time column's position among the features
    bounds: Bounds
    slope: float
    centre: float  # the time at which the line is zero

    @classmethod
    def fit(
        cls, features: Features, column: int, y: Array, weights: Array, log_link: bool = False
    ) -> "Trend":
        """Fit the line by weighted least squares, or by Poisson regression under a log link."""
        bounds = Bounds.fit(features.values[:, column])
        times = bounds.transform(features.values[:, column])
        centre = float(np.average(times, weights=weights))
        if log_link and (span := np.ptp(times)):
            line = PoissonRegressor(alpha=1e-6).fit((times[:, None] - centre) / span, y, weights)
            return cls(column, bounds, float(line.coef_[0] / span), centre)
        variance = weights @ (times - centre) ** 2
        slope = (weights * (times - centre)) @ y / variance if np.ptp(times) else 0.0
        return cls(column, bounds, float(slope), centre)

    def __call__(self, features: Features) -> Array:
        """Return the line's value for each row, and zero for a row without a time."""
        times = self.bounds.transform(features.values[:, self.column])
        return np.nan_to_num(self.slope * (times - self.centre))


@dataclass(frozen=True)
class ClassCoding:
    """Learners see only the classes that their training rows hold, numbered without gaps."""

    present: Array
    classes: int
    absent_probability: float

    @classmethod
    def fit(cls, y: Array, classes: int) -> "ClassCoding":
        present = np.unique(y)
        return cls(present, classes, 0.5 / len(y) / max(classes - len(present), 1))

    def knows(self, y: Array) -> Array:
        return np.isin(y, self.present)

    def encode(self, y: Array) -> Array:
        return np.searchsorted(self.present, y)

    def decode(self, output: Array) -> Array:
        probabilities = np.full((len(output), self.classes), self.absent_probability, like=output)
        probabilities[:, self.present] = output + FLOOR
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def log_shift(y: Array) -> float | None:
    """Return what to add to a target before taking logarithms, or None if it allows none."""
    if y.min() < 0 or y.max() == 0:
        return None
    return 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.25))


@dataclass(frozen=True)
class ValueCoding:
    """Learners see a standardised target, so that one search space suits any unit."""

    shift: float | None  # added before taking logarithms; None for no logarithm
    centre: float
    spread: float
    highest: float
    lowest: float = -np.inf  # prediction, in the target's units
    # For quantiles, each output's position among the learner's, which rise. One serves for all.
    ranks: tuple[int, ...] = (0,)

    @classmethod
    def fit(cls, y: Array, logarithm: bool) -> "ValueCoding":
        return cls.shifted(y, log_shift(y) if logarithm else None)

    @classmethod
    def shifted(cls, y: Array, shift: float | None) -> "ValueCoding":
        if shift is not None:
            y = np.log(y + shift)
        return cls(shift, float(y.mean()), float(y.std()) or 1.0, float(y.max()))

    def knows(self, y: Array) -> Array:
        return np.full(len(y), True) if self.shift is None else y + self.shift > 0

    def encode(self, y: Array) -> Array:
        values = y if self.shift is None else np.log(y + self.shift)
        return np.asarray((values - self.centre) / self.spread)

    def decode(self, output: Array) -> Array:
        rising = np.sort(output.astype(float).reshape(len(output), -1), axis=1)
        values = rising.take(self.ranks, axis=1, mode="clip") * self.spread + self.centre
        if self.shift is not None:
            # A small extrapolation in logarithms would be an enormous one in the target's units.
            values = np.exp(np.minimum(values, self.highest + self.spread)) - self.shift
        return np.maximum(values, self.lowest)


@dataclass(frozen=True)
class LogLinkCoding:
    """Learners of a deviance see the target over its mean, and predict that ratio's logarithm."""

    mean: float
    limits: tuple[float, float]  # of the logarithm: a little beyond the training targets

    @classmethod
    def fit(cls, y: Array, weights: Array) -> "LogLinkCoding":
        mean = float(np.average(y, weights=weights)) or 1.0
        low, high = np.log(np.maximum([y.min() / mean, y.max() / mean], FLOOR))
        return cls(mean, (float(low - 1), float(high + 1)))

    def knows(self, y: Array) -> Array:
        return np.full(len(y), True)

    def encode(self, y: Array) -> Array:
        return y / self.mean

    def decode(self, output: Array) -> Array:
        ratios = np.exp(output.astype(float).clip(*self.limits))
        return self.mean * ratios.reshape(-1, 1)


@dataclass(frozen=True)
class Member:
    encoder: Encoder | GridEncoder
    predictor: Predictor
    coding: Coding
    trend: Trend | None = None  # if set, the learner was fitted to the detrended target
    other_seeds: tuple[Predictor, ...] = ()  # more fits on the same matrix; all are averaged

    def predict(self, features: Features) -> Array:
        step = max(CELLS_AT_ONCE // features.values.shape[1], 1)
        chunks = (features.take(slice(at, at + step)) for at in range(0, len(features), step))
        predictors = (self.predictor, *self.other_seeds)
        matrices = map(self.encoder.transform, chunks)
        by_chunk = ([predict(matrix) for predict in predictors] for matrix in matrices)
        outputs = map(np.concatenate, zip(*by_chunk, strict=True))
        decoded = [self._decode(output, features) for output in outputs]
        return np.stack(decoded).mean(axis=0)

    def _decode(self, output: Array, features: Features) -> Array:
        if self.trend:
            output = output.reshape(len(output), -1) + self.trend(features)[:, None]
        predictions = self.coding.decode(output)
        return predictions * features.exposures[:, None] if features.has_exposure else predictions
