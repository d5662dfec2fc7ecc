"""What every metric declares."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from automl.messages import message
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.errors import AutoMLError
from automl.runtime.losses import Loss
from automl.runtime.task import Array
from automl.text import count_of

WEIGHTED = ", sample_weight=weight"


@dataclass(frozen=True)
class Domain:
    """The targets that a metric can take."""

    holds: Callable[[Array], Array]
    wanted: str  # completes "needs a target that is ..."
    instead: str  # a metric that takes more


@dataclass(frozen=True)
class Metric:
    """A score of predictions, with all that a search needs to optimise it and to report it.

    A search uses its metric in this order:

    1. It refuses a target that lies outside the `domain`.
    2. For each trial, learners of a numeric target minimise the `loss`, the threshold of two
       classes maximises `of_confusion`, and `score` is called on each inner fold.
    3. Each study chooses its ensemble by the `loss`.
    4. `score` is called on each outer fold, on bootstrap resamples of it and on the baseline.
    5. The report prints the `title`, the `meaning` and the `code`.

    Parameters
    ----------
    name, title, meaning : str
        The name that users give and MLflow logs, a heading, and a sentence or two for the report.
    kind : {"classification", "regression"}
        The kind of task that it scores.
    score : callable
        Takes one fold's `LabelledPredictions` and returns a number, which is NaN where the metric
        is undefined. It must respect their `weights`, through which the bootstrap resamples.
    loss : Loss
        The loss of each row that goes with the metric. It also chooses the baseline.
    code, multiclass_code : str
        The same score by scikit-learn, for the script that a report prints, and its form for more
        than two classes if that differs. It sees `truth`, `prediction` and `weight`, and for
        classes `probability` and their number `k`. Classes are numbered, and 1 is the positive one.
        It is an expression, after any statements and a blank line.
    higher_is_better : bool, default=False
        Whether the search maximises the score.
    bounds : (float, float), default=(0, inf)
        The lowest and highest possible scores, within which an interval stays.
    domain : Domain, optional
        The targets that it can score. By default it takes any.
    averaged : bool, default=False
        Whether it is a mean over the classes, where there are more than two.
    needs_variety : bool, default=False
        Whether it is undefined on a fold whose truth is one value throughout.
    max_resamples : int, default=200
        The limit on the bootstrap's draws. The default gives a standard error to within 5%.
    of_confusion : callable, optional
        For a metric that has a best threshold: maps a stack of confusion matrices to what the
        threshold should maximise.
    threshold_basis, best_guess : str, optional
        That goal in words, where it is not the metric itself, and the baseline in words, where the
        task's own would mislead.
    skill : Metric, optional
        For a metric that a constant prediction maximises: the one by which to beat the baseline.
    rests_on : float, optional
        For a metric that is a proportion among some share of the rows: that share. Its interval is
        then never narrower than Wilson's for so many rows.

    Examples
    --------
    >>> import numpy as np
    >>> from automl.model_selection.metrics.metric import Metric, mean_loss, sklearn_call
    >>> from automl.model_selection.predictions import LabelledPredictions
    >>> from automl.runtime.losses import SQUARED
    >>> from automl.runtime.regression import Regression
    >>> mse = Metric(
    ...     "mse", "MSE", "The mean squared error. Lower is better.", kind="regression",
    ...     score=mean_loss(SQUARED), loss=SQUARED, code=sklearn_call("mean_squared_error"),
    ... )
    >>> truth, predictions = np.array([1.0, 2.0]), np.array([[1.0], [4.0]])
    >>> mse.score(LabelledPredictions(Regression(), truth, predictions, weights=np.ones(2)))
    2.0
    """

    name: str
    title: str
    meaning: str
    _: KW_ONLY
    kind: str
    score: Callable[[LabelledPredictions], float]
    loss: Loss
    code: str
    multiclass_code: str | None = None
    higher_is_better: bool = False
    bounds: tuple[float, float] = (0, np.inf)
    domain: Domain | None = None
    averaged: bool = False
    needs_variety: bool = False
    max_resamples: int = 200
    of_confusion: Callable[[Array], Array] | None = None
    threshold_basis: str | None = None
    best_guess: str | None = None
    skill: "Metric | None" = None
    rests_on: float | None = None

    @property
    def in_sentence(self) -> str:
        is_proper = self.title.startswith(("Poisson", "Tweedie", "Brier", "Cohen"))
        return self.title if is_proper or not self.title[1].islower() else self.title.lower()

    @property
    def perfect(self) -> float:
        return self.bounds[self.higher_is_better]

    def takes(self, y: Array) -> Array:
        """Tell for each of these targets whether the metric can score it."""
        return self.domain.holds(y) if self.domain else np.full(len(y), True)

    def error(self, score: float) -> float:
        """Turn a score into something to minimise. An undefined score is the worst."""
        return np.inf if np.isnan(score) else -score if self.higher_is_better else score


def defined_mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan


def mean_loss(loss: Loss) -> Callable[[LabelledPredictions], float]:
    return lambda labelled: labelled.mean(loss.per_row(labelled.y, labelled.predictions))


def sklearn_call(function: str, arguments: str = "truth, prediction") -> str:
    """Write a metric's `code`, given the name of a function in `sklearn.metrics`."""
    return f"metrics.{function}({arguments}{WEIGHTED})"


def check_targets(metric: Metric, name: Hashable, y: Array, positions: Array) -> None:
    """Name the first target that the metric cannot take, by the rows' `positions` in the input."""
    wrong = ~metric.takes(y)
    if metric.domain is None or not wrong.any():
        return
    at, others = int(wrong.argmax()), int(wrong.sum()) - 1
    instead = metric.domain.instead if y.min() >= 0 else "rmse"
    raise AutoMLError(
        f"The metric {metric.name} needs a target that is {metric.domain.wanted}, but "
        f"{name!r} is {y[at]:.15g} in row {positions[at] + 1:,}"
        + (f", and {count_of(others, 'more row')} cannot be scored" if others else "")
        + message(". Correct the table, or use {metric}.", metric=instead)
    )
