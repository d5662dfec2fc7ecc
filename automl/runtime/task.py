"""What is predicted. A `Task` holds all that differs between classification and regression."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .decision_rule import DecisionRule
from .losses import Loss

Array: TypeAlias = NDArray[Any]
Calibrator: TypeAlias = Callable[[Array], Array]  # from predictions to calibrated predictions
T = TypeVar("T")


class Coding(Protocol):
    """Translates between the target and what a learner is fitted to."""

    def knows(self, y: Array) -> Array:
        """Which of these targets can be encoded."""

    def encode(self, y: Array) -> Array: ...

    def decode(self, output: Array) -> Array:
        """Predictions, from the learner's output."""


class Task(ABC):
    """Predictions are an array with a column for each of `output_names`.

    The defaults suit a numeric target. See `classification.py` and `regression.py`.
    """

    name: ClassVar[str]
    kind: ClassVar[str]  # "classification" or "regression", by which metrics and families apply
    default_metric: ClassVar[str]
    importance_metric: ClassVar[str]  # whose rise measures a permutation importance
    response_method: ClassVar[str] = "predict"  # by which an estimator gives its predictions
    has_threshold: ClassVar[bool] = False  # whether `decide` reads one
    required_classes: ClassVar[tuple[int, ...]] = ()  # without which rows cannot be scored

    classes: tuple[Any, ...] = ()  # the labels, in the order of their codes 0, 1, 2...
    is_ordered: bool = False  # whether the classes rise in an order that the user declared
    quantiles: tuple[float, ...] = ()  # the levels that are predicted, if any
    rule: DecisionRule = DecisionRule()

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def choose(self, *, classification: T, regression: T) -> T:
        """Return the one of a pair that suits this task, such as a classifier or a regressor."""

    @property
    def positive(self) -> Any:
        """The label that a threshold decides for, or None if the task has no threshold."""
        return None

    @property
    def scored_classes(self) -> list[int]:
        """The codes of the classes that are each ranked against the rest."""
        return list(range(self.n_classes))

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    @abstractmethod
    def output_names(self) -> list[str]: ...

    @property
    def n_outputs(self) -> int:
        return len(self.output_names)

    @property
    def n_margins(self) -> int:
        """How many raw scores a learner computes for each row."""
        return self.n_outputs

    def strata(self, y: Array) -> Array:
        """A code for each row, whose mix every fold should share."""
        return np.zeros(len(y), dtype=int)

    @abstractmethod
    def fit_coding(self, y: Array, log_target: bool = False) -> Coding: ...

    def for_learner(self, encoded: Array) -> "Task":
        """The task that a learner solves on these encoded training targets."""
        return self

    def as_columns(self, encoded: Array) -> Array:
        """Encoded targets as numeric columns, for target encoding and feature selection."""
        return encoded.astype(float)[:, None]

    def from_margins(self, margins: Array) -> Array:
        """The inverse link: a learner's output, from its raw scores."""
        return margins

    @abstractmethod
    def baseline(self, y: Array, weights: Array, loss: Loss) -> Array:
        """The best prediction that ignores the features: one value for each output."""

    @abstractmethod
    def describe_baseline(self, loss: Loss) -> str: ...

    @abstractmethod
    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        """Learn from out-of-fold predictions of `y`. `y_train` is all that the study may see."""

    @abstractmethod
    def decide(self, predictions: Array, threshold: float) -> Array:
        """The decision rule: one class code or value for each row."""

    def certain(self, y: Array) -> Array:
        """Return the predictions of a model that is sure of these targets."""
        return np.tile(y[:, None], self.n_outputs)

    def decisive_outputs(self, predictions: Array, threshold: float) -> Array:
        """Return, for each row, the position of the output that its decision rests on."""
        return np.zeros(len(predictions), dtype=int)

    @abstractmethod
    def describe(self, target: str, threshold: float) -> str:
        """Say what a model of `target` predicts, to follow the words "It predicts"."""

    def labels(self, y: Array) -> Array:
        """Targets or decisions as the user wrote them."""
        return y

    def columns(self, predictions: Array, threshold: float) -> dict[str, Array]:
        """What a user gets for these predictions, by column name."""
        return {"prediction": self.labels(self.decide(predictions, threshold))}


@dataclass(frozen=True)
class Target:
    """The column that is predicted."""

    name: Hashable
    task: Task

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.task.classes
