"""The task whose target is a number, and its conformal prediction intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .blend import Recentring
from .errors import AutoMLError
from .features import Features
from .losses import Loss
from .member import ValueCoding, log_shift
from .task import Array, Calibrator, T, Task

MAX_MAGNITUDE = 1e30  # that trees are given, since they work in float32
# Intervals aim this many standard errors above the coverage that is asked for, since their scale
# was chosen on the same errors. Without it, 90% intervals from 200 simulated rows held 89.3%.
COVERAGE_MARGIN = 0.5


@dataclass(frozen=True)
class ErrorScale:
    """An error's scale is a power of the prediction's size, times what forests find in the row.

    The power goes on growing where predictions leave their training range, as under drift, which
    trees cannot. The default is the same for every row.
    """

    offset: float = 1.0  # added to the size, so that a prediction of zero has an error too
    exponent: float = 0.0
    columns: tuple[int, ...] = ()
    forests: tuple[Any, ...] = ()

    def __call__(self, features: Features, predictions: Array) -> Array:
        scale = self.of_size(predictions)
        if not self.forests or not len(features):
            return scale
        inputs = self.inputs(features.values[:, list(self.columns)], predictions)
        factors = [forest.predict(inputs) for forest in self.forests]
        return np.asarray(scale * np.mean(factors, axis=0))

    def of_size(self, predictions: Array) -> Array:
        return np.asarray((1 + np.abs(predictions[:, 0]) / self.offset) ** self.exponent)

    def inputs(self, columns: Array, predictions: Array) -> Array:
        """Return the forests' inputs: the prediction, its distance to quantiles, and columns."""
        first = predictions[:, :1]
        spreads = (predictions[:, 1:] - first) / self.of_size(predictions)[:, None]
        inputs = np.hstack([first / self.offset, spreads / self.offset, columns])
        return np.asarray(inputs.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))


EVEN = ErrorScale()


@dataclass(frozen=True)
class Regression(Task):
    name = kind = "regression"
    default_metric = importance_metric = "rmse"

    def choose(self, *, classification: T, regression: T) -> T:
        return regression

    @property
    def output_names(self) -> list[str]:
        return ["prediction"]

    def fit_coding(self, y: Array, log_target: bool = False) -> ValueCoding:
        return ValueCoding.fit(y, log_target)

    def baseline(self, y: Array, weights: Array, loss: Loss) -> Array:
        return np.array([loss.best_constant(y, loss.reweighted(y, weights))])

    def describe_baseline(self, loss: Loss) -> str:
        return f"the {loss.statistic}"

    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        return recentring(y, predictions[:, 0], weights, loss, self.bounds(y_train))

    def bounds(self, y: Array) -> tuple[float, float]:
        """Return the limits of predictions and intervals, given the training targets.

        A target from 0 to 1 is taken for a share. It is taken for a percentage only if several
        rows reach 100, since many other quantities happen to lie below that.
        """
        if y.min() >= 0 and y.max() <= 1:
            return 0.0, 1.0
        if y.min() >= 0 and y.max() == 100 and np.count_nonzero(y == 100) > 1:
            return 0.0, 100.0
        return _sign_bounds(y)

    def decide(self, predictions: Array, threshold: float) -> Array:
        return predictions[:, 0]

    def describe(self, target: str, threshold: float) -> str:
        return f"{target}, a number"


class Rate(Regression):
    """A target in proportion to an exposure. Learners fit the rate, and members scale it."""

    default_metric = "poisson"

    def describe_baseline(self, loss: Loss) -> str:
        return f"the exposure times the {loss.statistic} rate"

    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        """Fit a factor alone, since a constant would not grow with the exposure."""
        return _rescaling(y, predictions[:, 0], weights, loss, self.bounds(y_train))

    def bounds(self, y: Array) -> tuple[float, float]:
        """Limit only the sign, since a larger exposure can take the target beyond any ceiling."""
        return _sign_bounds(y)


def recentring(
    y: Array, predicted: Array, weights: Array, loss: Loss, bounds: tuple[float, float]
) -> Recentring:
    """Remove the bias of a learner that fits logarithms, or another loss than the metric's.

    It adds a constant or multiplies by one, whichever leaves the lower loss. Under a squared
    loss, either makes the predictions' total equal the actual one, and the factor is Duan's
    smearing estimate in its ratio form. Under an absolute loss, they aim at the median.
    """
    predicted = predicted.clip(*bounds)
    if loss.power:  # a constant could take a prediction down to zero
        return _rescaling(y, predicted, weights, loss, bounds)
    if loss.logarithmic:
        factor = 1 + loss.best_constant((1 + y) / (1 + predicted) - 1, weights)
        return Recentring(factor, factor - 1, bounds)
    reweighted = loss.reweighted(y, weights)
    choices = [Recentring(1.0, loss.best_constant(y - predicted, reweighted), bounds)]
    if bounds[0] == 0 and (shift := log_shift(y)) is not None:
        base = np.maximum(predicted + shift, 1e-9 * y.max())
        factor = loss.best_constant((y + shift) / base, reweighted * base)
        choices.append(Recentring(factor, (factor - 1) * shift, bounds))
    column, total = predicted[:, None], weights.sum()
    return min(choices, key=lambda correct: loss.per_row(y, correct(column)) @ weights / total)


def _rescaling(
    y: Array, predicted: Array, weights: Array, loss: Loss, bounds: tuple[float, float]
) -> Recentring:
    """Find the factor that gives the actual total, or under an absolute loss the median.

    A target of both signs may have a total near zero, and is left as it is.
    """
    predicted = predicted.clip(*bounds)
    if 0 not in bounds or not predicted.any() or not y.any():
        return Recentring(1.0, 0.0, bounds)
    base = np.maximum(np.abs(predicted), 1e-9 * np.abs(y).max())
    factor = loss.best_constant(np.abs(y) / base, loss.reweighted(y, weights) * base)
    return Recentring(factor, 0.0, bounds)


def _sign_bounds(y: Array) -> tuple[float, float]:
    """Return the limits that keep predictions to the target's sign, if it has only one."""
    return 0.0 if y.min() >= 0 else -np.inf, 0.0 if y.min() < 0 and y.max() <= 0 else np.inf


@dataclass(frozen=True)
class Residuals:
    """Quantiles of the absolute error over its scale, on rows that the models never saw."""

    quantiles: Array
    rows: int
    bounds: tuple[float, float] = (-np.inf, np.inf)  # that the target keeps within
    scale: ErrorScale = EVEN

    @classmethod
    def fit(
        cls, errors: Array, weights: Array, rows: int, bounds: tuple[float, float]
    ) -> "Residuals":
        levels = np.linspace(0, 1, 10_001)
        quantiles = np.quantile(np.abs(errors), levels, weights=weights, method="inverted_cdf")
        return cls(quantiles, rows, bounds)

    def interval(
        self, features: Features, predictions: Array, coverage: float
    ) -> tuple[Array, Array]:
        half_width = self.half_width(coverage) * self.scale(features, predictions)
        if features.exposure is not None:  # with none, there is nothing to be unsure of
            half_width = half_width * (features.exposures > 0)
        lower, upper = predictions[:, 0] - half_width, predictions[:, 0] + half_width
        return lower.clip(*self.bounds), upper.clip(*self.bounds)

    def half_width(self, coverage: float) -> float:
        """Return the multiple of its scale that a new row's error is within, at this coverage."""
        if not 0 < coverage < 1:
            raise AutoMLError(f"The interval is {coverage:g}. Give a share such as 0.9.")
        level = coverage * (self.rows + 1) / self.rows
        if level > 1:
            max_coverage = np.floor(1000 * self.rows / (self.rows + 1)) / 1000
            raise AutoMLError(
                f"The model was checked on {self.rows} rows, too few for an interval of "
                f"{coverage:g}. Ask for {max_coverage} or less."
            )
        level = min(level + COVERAGE_MARGIN * (coverage * (1 - coverage) / self.rows) ** 0.5, 1)
        return float(self.quantiles[int(np.ceil(level * (len(self.quantiles) - 1)))])
