"""The tasks whose target is a class. Their predictions are a probability for each class."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from .blend import Calibration
from .encoding.screening import subsample
from .encoding.transformer import class_indicators
from .losses import Loss
from .member import ClassCoding
from .names import listing
from .task import Array, DecisionRule, T, Task
from .tracing import entries_at, softmax

CALIBRATION_ROWS = 10_000  # ample for two parameters


@dataclass(frozen=True)
class Classification(Task):
    classes: tuple[Any, ...]
    rule: DecisionRule = field(default=DecisionRule(), repr=False)
    is_ordered: bool = field(default=False, repr=False)

    kind = "classification"
    importance_metric = "brier"
    response_method = "predict_proba"
    max_shift: ClassVar[float] = 0.0  # by which calibration may move the last class's log-odds

    def choose(self, *, classification: T, regression: T) -> T:
        return classification

    @property
    def output_names(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes]

    def strata(self, y: Array) -> Array:
        return y

    def fit_coding(self, y: Array, log_target: bool = False) -> ClassCoding:
        return ClassCoding.fit(y, self.n_classes)

    def for_learner(self, encoded: Array) -> Task:
        """Count only the classes in the training rows, from which a rare one may be absent."""
        return classification(tuple(range(max(int(encoded.max()) + 1, 2))))

    def from_margins(self, margins: Array) -> Array:
        if margins.shape[1] == 1:  # the log-odds of the second class
            margins = np.hstack([np.zeros_like(margins), margins])
        return softmax(margins)

    def baseline(self, y: Array, weights: Array, loss: Loss) -> Array:
        totals = np.maximum(np.bincount(y, weights, self.n_classes), 0.5)
        return np.asarray(totals / totals.sum())

    def describe_baseline(self, loss: Loss) -> str:
        return "the class shares"

    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibration:
        """Fit the calibration of highest likelihood, and keep it only if it beats chance."""
        rows = subsample(len(y), CALIBRATION_ROWS)
        y, weights = y[rows], weights[rows] / weights[rows].sum()
        logs = np.ascontiguousarray(np.log(np.maximum(predictions[rows], 1e-30)).T)
        logs -= logs.max(axis=0)
        # Platt's label smoothing, without which perfect separation would give an infinite slope.
        smoothing = 1 / (len(y) + self.n_classes)
        is_true = y == np.arange(self.n_classes)[:, None]
        truth = is_true * (1 - self.n_classes * smoothing) + smoothing

        def log_loss(point: Array) -> tuple[float, Array]:
            logits = point[0] * logs
            logits[-1] += point[1]
            odds = np.exp(logits)
            total = odds.sum(axis=0)
            errors = (odds / total - truth) * weights
            value = (np.log(total) - (truth * logits).sum(axis=0)) @ weights
            return value, np.array([(errors * logs).sum(), errors[-1].sum()])

        unchanged = np.array([1.0, 0.0])
        shifts, parameters = (-self.max_shift, self.max_shift), 1 + bool(self.max_shift)
        best = minimize(log_loss, unchanged, jac=True, bounds=[(0.05, 20.0), shifts], tol=1e-6)
        gain = (log_loss(unchanged)[0] - best.fun) / (weights**2).sum()
        return Calibration(*map(float, best.x)) if gain > parameters else Calibration()

    def certain(self, y: Array) -> Array:
        return np.asarray(np.eye(self.n_classes)[y])

    def decisive_outputs(self, predictions: Array, threshold: float) -> Array:
        return self.decide(predictions, threshold)

    def describe(self, target: str, threshold: float) -> str:
        return f"{target}, one of {listing(self.classes)}"

    def labels(self, y: Array) -> Array:
        classes: Array = pd.Series(self.classes).to_numpy()
        return entries_at(classes, np.atleast_1d(y).astype(np.intp, copy=False))

    def columns(self, predictions: Array, threshold: float) -> dict[str, Array]:
        """Return `prediction`, then each `probability_<label>`, sorted or as declared."""
        names = self.output_names
        probabilities = {names[code]: predictions[:, code] for code in self._sorted_codes()}
        return super().columns(predictions, threshold) | probabilities

    def _sorted_codes(self) -> list[int]:
        codes = list(range(self.n_classes))
        try:
            return codes if self.is_ordered else sorted(codes, key=lambda code: self.classes[code])
        except TypeError:  # Labels of mixed types have no order of their own.
            return sorted(codes, key=lambda code: str(self.classes[code]))


@dataclass(frozen=True)
class Binary(Classification):
    """The task of two classes, of which the second is the positive one."""

    classes: tuple[Any, ...] = (0, 1)

    name = "binary"
    default_metric = "roc_auc"
    has_threshold = True
    required_classes = (0, 1)
    max_shift = 10.0

    @property
    def positive(self) -> Any:
        return self.classes[1]

    @property
    def scored_classes(self) -> list[int]:
        return [1]

    @property
    def n_margins(self) -> int:
        return 1

    def decide(self, predictions: Array, threshold: float) -> Array:
        return (predictions[:, 1] >= threshold).astype(np.intp)

    def describe(self, target: str, threshold: float) -> str:
        rule = f"It answers {listing([self.positive])} at a probability of {threshold:.3g} or more"
        return f"{super().describe(target, threshold)}. {rule}"


class Multiclass(Classification):
    name = "multiclass"
    default_metric = "log_loss"

    def as_columns(self, encoded: Array) -> Array:
        return class_indicators(encoded)

    def decide(self, predictions: Array, threshold: float) -> Array:
        """Choose the likeliest class, or with costs the one of least expected cost."""
        if self.rule.cost is not None:
            return (predictions @ np.array(self.rule.cost)).argmin(axis=1)
        return predictions.argmax(axis=1)


def classification(classes: tuple[Any, ...]) -> Classification:
    return Binary(classes) if len(classes) == 2 else Multiclass(classes)
