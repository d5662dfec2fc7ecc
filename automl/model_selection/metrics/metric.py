"""What every metric declares."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.losses import Loss
from automl.runtime.task import Array

WEIGHTED = ", sample_weight=weight"


@dataclass(frozen=True)
class Domain:
    """The targets that a metric can take."""

    holds: Callable[[Array], Array]
    wanted: str  # completes "needs a target that is ..."
    instead: str  # a metric that takes more


@dataclass(frozen=True)
class Metric:
    """`score` takes one fold, respects its weights, and is NaN where it is undefined.

    `code` is the same score by scikit-learn, for the script that a report prints. It sees `truth`,
    `prediction` and `weight`, and for classes their number `k` and `probability`. Classes are
    numbered, and of two, 1 is the positive one.
    """

    name: str
    title: str
    meaning: str  # a sentence or two for the report
    _: KW_ONLY
    kind: str  # the `Task.kind` that it scores
    score: Callable[[LabelledPredictions], float]
    loss: Loss  # by which ensembles and the baseline are chosen
    code: str
    multiclass_code: str | None = None  # where it differs
    higher_is_better: bool = False
    bounds: tuple[float, float] = (0, np.inf)
    domain: Domain | None = None  # None takes any target
    averaged: bool = False  # over the classes, where there are more than two
    needs_variety: bool = False  # undefined on a fold whose truth is one value throughout
    max_resamples: int = 200  # of the bootstrap, which then gives a standard error to within 5%
    # For a metric with a best threshold: what to maximise, for a stack of confusion matrices.
    of_confusion: Callable[[Array], Array] | None = None
    threshold_basis: str | None = None  # that goal in words, where it is not the metric itself
    best_guess: str | None = None  # the baseline in words, where the task's would mislead
    # For a metric that a constant prediction maximises: the one by which to beat the baseline.
    skill: "Metric | None" = None

    @property
    def in_sentence(self) -> str:
        is_proper = (
            self.title.startswith(("Poisson", "Tweedie", "Brier", "Cohen"))
            or not self.title[1].islower()
        )
        return self.title if is_proper else self.title.lower()

    @property
    def perfect(self) -> float:
        return self.bounds[self.higher_is_better]

    def takes(self, y: Array) -> Array:
        """Which of these targets it can score."""
        return self.domain.holds(y) if self.domain else np.full(len(y), True)

    def error(self, score: float) -> float:
        """The score as something to minimise. An undefined score is the worst."""
        return np.inf if np.isnan(score) else -score if self.higher_is_better else score


def defined_mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan


def mean_loss(loss: Loss) -> Callable[[LabelledPredictions], float]:
    return lambda labelled: labelled.mean(loss.per_row(labelled.y, labelled.predictions))


def sklearn_call(function: str, arguments: str = "truth, prediction") -> str:
    """A metric's `code`, from the name of a function in `sklearn.metrics`."""
    return f"metrics.{function}({arguments}{WEIGHTED})"
