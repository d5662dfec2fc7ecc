"""The target as a learner sees it: the loss that it minimises, the coding and the time trend."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from automl.families.family import Family, Sample
from automl.model_selection.dataset import Dataset
from automl.runtime.encoding.screening import subsample
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.member import LogLinkCoding, Trend, ValueCoding
from automl.runtime.predictors import Predictor
from automl.runtime.regression import Regression
from automl.runtime.task import Array, Coding, Task
from automl.spaces.space import Params

# A deviance needs predictions above zero, which least squares does not promise. They stop at this
# share of the mean, or at the least positive target if that is less.
MIN_PREDICTION = 0.01
BALANCING_ROWS = 10_000  # give the mean prediction to about 1%


@dataclass(frozen=True)
class LearnerTarget:
    task: Task
    loss: Loss
    coding: Coding
    trend: Trend | None = None

    @classmethod
    def fit(cls, data: Dataset, rows: Array, family: Family, params: Params) -> Self:
        fit = data.task.choose(classification=cls._of_classes, regression=cls._of_values)
        return fit(data, rows, family, params)

    @classmethod
    def _of_classes(cls, data: Dataset, rows: Array, family: Family, params: Params) -> Self:
        coding = data.task.fit_coding(data.y[rows])
        return cls(data.task.for_learner(coding.encode(data.y[rows])), data.loss, coding)

    @classmethod
    def _of_values(cls, data: Dataset, rows: Array, family: Family, params: Params) -> Self:
        y, weights = data.y[rows], data.weights_of(rows)
        takes_loss = family.takes_loss and not params.get("least_squares")
        task, loss = (data.task, data.loss) if takes_loss else (Regression(), SQUARED)
        coding = LogLinkCoding.fit(y, weights) if loss.power else _value_coding(data, y, params)
        # A trend might slope against the time column's monotone constraint.
        if data.time_column is None or data.time_column in data.monotone or not params.get("trend"):
            return cls(task, loss, coding)
        features, encoded = data.features.take(rows), coding.encode(y)
        trend = Trend.fit(features, data.time_column, encoded, weights, log_link=bool(loss.power))
        return cls(task, loss, coding, trend)

    def encode(self, data: Dataset, rows: Array) -> Array:
        y = self.coding.encode(data.y[rows])
        if not self.trend:
            return y
        line = self.trend(data.features.take(rows))
        return np.asarray(y / np.exp(line) if self.loss.power else y - line)

    def balanced(self, predictor: Predictor, sample: Sample) -> Coding:
        """Return the coding under which the training rows' predictions add up to their total.

        Poisson's deviance sees to that by itself. Under a higher power, a learner that stops early
        falls short, and by less on more rows, so recentring alone would overshoot for a refit.
        """
        assert isinstance(self.coding, LogLinkCoding)
        rows = subsample(len(sample.y), BALANCING_ROWS)
        weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
        predicted = self.coding.decode(predictor(sample.matrix[rows]))[:, 0] / self.coding.mean
        actual = np.average(sample.y, weights=weights)
        factor = actual / np.average(predicted, weights=weights[rows])
        return replace(self.coding, mean=self.coding.mean * float(factor))

    def standardised(self, encoded: Array) -> Array:
        """Standardise a target under a log link too, as the steps that learn from it expect."""
        return ValueCoding.fit(encoded, False).encode(encoded) if self.loss.power else encoded


def _value_coding(data: Dataset, y: Array, params: Params) -> Coding:
    if data.loss.logarithmic:
        return ValueCoding.shifted(y, 1.0)
    coding = data.task.fit_coding(y, params.get("log_target", False))
    if data.loss.power and isinstance(coding, ValueCoding):
        return replace(coding, lowest=y[y > 0].min(initial=MIN_PREDICTION * y.mean()))
    return coding
