"""What is predicted. A `Task` holds all that differs between classification and regression."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .errors import AutoMLError
from .losses import Loss

CostMatrix: TypeAlias = tuple[tuple[float, ...], ...]  # by true class, then by predicted class
Array: TypeAlias = NDArray[Any]
Calibrator: TypeAlias = Callable[[Array], Array]  # from predictions to calibrated predictions
T = TypeVar("T")


@dataclass(frozen=True)
class DecisionRule:
    """The user's rule, from at most one option. With none, the metric sets the threshold."""

    cost: CostMatrix | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    threshold: float | None = None
    top: float | None = None  # the share of the rows to flag
    top_count: int | None = None  # of the searched rows, if the user gave the share so


def checked_threshold(threshold: object, n_classes: int) -> float:
    """Return a threshold for a trained model, or refuse one that it cannot use."""
    if n_classes != 2:
        found = f"has {n_classes}" if n_classes else "predicts none"
        raise AutoMLError(f"A threshold is for two classes, and this model {found}. Leave it out.")
    if type(threshold) is bool or not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise AutoMLError(
            f"The threshold is {threshold!r:.40}. Give a probability from 0 to 1, such as 0.2."
        )
    return float(threshold)


class Coding(Protocol):
    """Translates between the target and what a learner is fitted to."""

    def knows(self, y: Array) -> Array:
        """Tell which of these targets can be encoded."""

    def encode(self, y: Array) -> Array:
        """Turn targets into what the learner is fitted to."""

    def decode(self, output: Array) -> Array:
        """Turn the learner's output into predictions."""


class Task(ABC):
    """Base class for what is predicted: two classes, several, a number, a rate or quantiles.

    The rest of the package asks the task wherever these differ. Targets `y` are class codes 0, 1,
    2... or numbers. Predictions are always a matrix, with a column for each of `output_names`.
    A subclass is a frozen dataclass that implements the abstract methods. The others suit a numeric
    target, so a new kind of number is easiest to derive from `Regression`, as `Rate` is.

    Attributes
    ----------
    name : str
        What users see, such as "binary". A search space may set conditions on it.
    kind : {"classification", "regression"}
        Decides which metrics and families apply.
    default_metric, importance_metric : str
        The metric of a search that names none, and the one whose rise is a permutation importance.
    response_method : str
        The method by which a scikit-learn estimator gives its predictions.
    has_threshold : bool
        Whether `decide` reads its threshold.
    required_classes : tuple of int
        The codes without which a set of rows cannot be scored.
    classes : tuple
        The labels, in the order of their codes. It is empty for a numeric target.
    is_ordered : bool
        Whether the classes rise in an order that the user declared.
    quantiles : tuple of float
        The levels that are predicted, if any.
    rule : DecisionRule
        The user's costs or limits for decisions.

    Notes
    -----
    A search calls the methods in this order:

    1. `strata` balances the folds.
    2. In each fit, `fit_coding` encodes the targets. The transformers see them `as_columns`, and
       the family solves the task `for_learner`, with an estimator that it may `choose`.
    3. To predict, `from_margins` turns raw scores into an output, which the coding decodes.
    4. `fit_calibration` corrects the out-of-fold predictions, and `decide` gives metrics their
       decisions. The score is reported beside that of the `baseline`.
    5. The saved model answers with `columns`, which holds the `labels` of its decisions.

    `automl.data` chooses the task from the target column and the options, and must offer a new one.
    A task is saved with its model, so its module imports `runtime` relatively and nothing else of
    automl. A loaded model's task is rebuilt from its class's name and fields, so those must stay.

    Examples
    --------
    >>> import numpy as np
    >>> from automl.runtime.classification import Binary
    >>> task = Binary(("stays", "leaves"))
    >>> task.output_names
    ['probability_stays', 'probability_leaves']
    >>> task.labels(task.decide(np.array([[0.9, 0.1], [0.6, 0.4]]), threshold=0.3)).tolist()
    ['stays', 'leaves']
    """

    name: ClassVar[str]
    kind: ClassVar[str]
    default_metric: ClassVar[str]
    importance_metric: ClassVar[str]
    response_method: ClassVar[str] = "predict"
    has_threshold: ClassVar[bool] = False
    required_classes: ClassVar[tuple[int, ...]] = ()

    classes: tuple[Any, ...] = ()
    is_ordered: bool = False
    quantiles: tuple[float, ...] = ()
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
    def output_names(self) -> list[str]:
        """The name of each column of the predictions."""

    @property
    def n_outputs(self) -> int:
        return len(self.output_names)

    @property
    def n_margins(self) -> int:
        """The number of raw scores that a learner computes for each row."""
        return self.n_outputs

    def strata(self, y: Array) -> Array:
        """Return a code for each row. Every fold gets about the same mix of these codes."""
        return np.zeros(len(y), dtype=int)

    @abstractmethod
    def fit_coding(self, y: Array, log_target: bool = False) -> Coding:
        """Fit the translation between these training targets and what a learner sees."""

    def for_learner(self, encoded: Array) -> "Task":
        """Return the task that a learner solves on these encoded training targets."""
        return self

    def as_columns(self, encoded: Array) -> Array:
        """Return encoded targets as numeric columns, for target encoding and feature selection."""
        return encoded.astype(float)[:, None]

    def from_margins(self, margins: Array) -> Array:
        """Apply the inverse link, which turns a learner's raw scores into its output."""
        return margins

    @abstractmethod
    def baseline(self, y: Array, weights: Array, loss: Loss) -> Array:
        """Return the best prediction that ignores the features: one value for each output."""

    @abstractmethod
    def describe_baseline(self, loss: Loss) -> str:
        """Name the baseline's prediction in a few words, such as "the class shares"."""

    @abstractmethod
    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        """Fit a correction to out-of-fold predictions. `y_train` is all that the study may see."""

    @abstractmethod
    def decide(self, predictions: Array, threshold: float) -> Array:
        """Decide on one class code or value for each row."""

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
        """Return targets or decisions as the user wrote them."""
        return y

    def columns(self, predictions: Array, threshold: float) -> dict[str, Array]:
        """Return the columns that a user gets for these predictions, by name."""
        return {"prediction": self.labels(self.decide(predictions, threshold))}


@dataclass(frozen=True)
class Target:
    """The name of the column that is predicted, and the task of predicting it."""

    name: Hashable
    task: Task

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.task.classes
