"""The user's own metric: a function of `(y_true, y_pred)`, or a scikit-learn scorer."""

import hashlib
import inspect
import re
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from automl.messages import message, parameter
from automl.model_selection.metrics.metric import Metric
from automl.model_selection.metrics.regression import MAE, RMSE
from automl.model_selection.predictions import LabelledPredictions
from automl.references import is_reference, resolve
from automl.runtime.cells import shorten
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array, Task

TRIED_ROWS = 500  # on which the function is tried before the search: enough to show its direction
# A call of one of scikit-learn's metrics takes a millisecond or more, fifty times as long as ours.
# So many bootstrap draws give the standard error to within a tenth.
RESAMPLES = 50


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """Calls the user's function on one fold, with the labels as the user wrote them."""

    function: Callable[..., Any]
    name: str
    reference: str  # as the command line names it
    takes_weights: bool
    takes_probabilities: bool
    higher_is_better: bool | None = None  # only a scorer says
    labels: Array | None = None  # where the task's classes are positions among the user's labels

    @classmethod
    def of(cls, given: Any, reference: str | None = None) -> Self:
        function, says_higher, methods = given, None, None
        if hasattr(given, "_score_func"):  # a scorer has no public way to score stored predictions
            function = partial(given._score_func, **given._kwargs)
            says_higher, methods = given._sign > 0, given._response_method
        try:
            signature = inspect.signature(function)
            signature.bind("y_true", "y_pred")
        except (TypeError, ValueError):
            raise AutoMLError(
                parameter("metric") + f" is {shorten(reference or repr(given))}. Give a metric's "
                "name, a function of (y_true, y_pred), or a scorer from make_scorer."
            ) from None
        plain, names = _unwrapped(function), list(signature.parameters)
        name = getattr(plain, "__name__", type(plain).__name__)
        if not re.fullmatch(r"\w{1,100}", name, re.ASCII):  # it becomes part of MLflow's keys
            name = "custom"
        if reference is None:
            module = getattr(given, "__module__", "")
            is_named = (
                module != "__main__" and getattr(sys.modules.get(module), name, None) is given
            )
            reference = f"{module if is_named else 'MODULE'}:{name}"
        asked = "".join(names[1:2]) if methods is None else str(methods)
        takes_probabilities = bool(re.search("prob|score|decision_function", asked))
        return cls(
            function, name, reference, "sample_weight" in names, takes_probabilities, says_higher
        )

    @property
    def digest(self) -> str:
        """Changes when the function's source or its fixed arguments do."""
        text = repr(getattr(self.function, "keywords", {}))
        with suppress(OSError, TypeError):
            text += inspect.getsource(_unwrapped(self.function))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def __call__(self, labelled: LabelledPredictions) -> float:
        """Folds, resamples and the baseline can lack a class or be constant, which many functions
        reject. The score is then undefined. Any other error stops the search."""
        try:
            score = self.strictly(labelled)
        except AutoMLError:
            if not _is_degenerate(labelled):
                raise
            return np.nan
        return score if np.isfinite(score) else np.nan

    def strictly(self, labelled: LabelledPredictions) -> float:
        weights = {}
        if (labelled.weights != 1).any():
            if self.takes_weights:
                weights = {"sample_weight": labelled.weights.copy()}
            else:
                labelled = _repeated(labelled)
        arguments = self._arguments(labelled)
        try:
            with warnings.catch_warnings(action="ignore"):  # each would come thousands of times
                score = self.function(*arguments, **weights)
        except (Exception, SystemExit) as error:
            raise AutoMLError(
                f"The metric {self.name} raised {type(error).__name__}: {error}"
            ) from error
        if np.ndim(score) or np.asarray(score).dtype.kind not in "fiu":
            raise AutoMLError(
                f"The metric {self.name} returned {shorten(repr(score))}. Return one number."
            )
        return float(score)

    def _arguments(self, labelled: LabelledPredictions) -> tuple[Array, Array]:
        """Copies, so that the function can change nothing of ours."""
        task = labelled.task
        decided = task.decide(labelled.predictions, labelled.threshold)
        if not task.is_classification:
            return labelled.y.copy(), decided.copy()
        labels = np.array(task.classes)
        labels = labels if self.labels is None else self.labels[labels]
        if not self.takes_probabilities:
            return labels[labelled.y], labels[decided]
        columns = self._positive(labels) if task.is_binary else labels.argsort()
        return labels[labelled.y], labelled.predictions[:, columns].copy()

    def _positive(self, labels: Array) -> int:
        """The class whose probability the function expects."""
        stated = inspect.signature(self.function).parameters.get("pos_label")
        if stated is not None and stated.default in labels.tolist():
            return int(labels.tolist().index(stated.default))
        # Without `pos_label`, scikit-learn's metrics take the greater label for the positive one.
        is_sklearns = getattr(_unwrapped(self.function), "__module__", "").startswith("sklearn.")
        return int(labels.argsort()[-1]) if is_sklearns else 1


def parse_metric(given: object) -> str | OwnFunction:
    """A bundled metric's name stays as it is."""
    return given if isinstance(given, str) and not is_reference(given) else parse_function(given)


def parse_function(given: object) -> OwnFunction:
    """`given` must come from the user's own call or command, since text is imported."""
    if isinstance(given, str):
        return OwnFunction.of(resolve(given, "metric"), given)
    return given if isinstance(given, OwnFunction) else OwnFunction.of(given)


@dataclass(frozen=True, kw_only=True)
class OwnMetric(Metric):
    function: OwnFunction
    stand_in: Metric  # a bundled metric of the same loss, for whoever lacks the function
    is_total: bool  # whether it grows with the number of rows, as a sum does
    call_seconds: float = 0.0  # that one call took, for which a budget must allow

    @property
    def in_sentence(self) -> str:
        return self.name


def own_metric(
    function: OwnFunction, task: Task, y: Array, default: Metric, taken: Collection[str]
) -> OwnMetric:
    """Try the function on made-up predictions of `y`. `taken` are the bundled metrics' names."""
    each_class = np.unique(task.strata(y), return_index=True)[1]
    y = np.concatenate([y[subsample(len(y), TRIED_ROWS)], y[each_class]])
    shuffled = _answered(task, y, np.random.default_rng(0).permutation(y))
    score = function.strictly(shuffled)
    started = time.thread_time()
    twice = function(LabelledPredictions.pooled([shuffled] * 2))
    seconds = time.thread_time() - started
    higher_is_better = function.higher_is_better
    if higher_is_better is None:
        higher_is_better = _rises_with_skill(function, task, y)
    stand_in = default
    if default is RMSE and _prefers_the_median(function, task, y, higher_is_better):
        stand_in = MAE
    name = f"custom_{function.name}" if function.name in taken else function.name
    is_total = bool(score and np.isclose(twice, 2 * score, atol=0))
    metric = as_metric(function, name, stand_in, higher_is_better, is_total)
    return replace(metric, call_seconds=seconds)


def as_metric(
    function: OwnFunction, name: str, stand_in: Metric, higher_is_better: bool, is_total: bool
) -> OwnMetric:
    return OwnMetric(
        name,
        name,
        f"A metric that was given to the search. {'Higher' if higher_is_better else 'Lower'} is "
        "better.",
        kind=stand_in.kind,
        score=function,
        loss=stand_in.loss,
        code="",
        higher_is_better=higher_is_better,
        bounds=(-np.inf, np.inf),
        domain=stand_in.domain,
        most_resamples=RESAMPLES,
        function=function,
        stand_in=stand_in,
        is_total=is_total,
    )


def check_takes_weights(function: OwnFunction) -> None:
    if not function.takes_weights:
        raise AutoMLError(
            f"The metric {function.name} needs a parameter sample_weight, to go with "
            + message("{weight}.")
        )


def _rises_with_skill(function: OwnFunction, task: Task, y: Array) -> bool:
    right = function.strictly(_answered(task, y, y))
    scores = [function(_answered(task, y, answers)) for answers in _wrong_answers(y)]
    is_above, is_below = (any(sign * right > sign * each for each in scores) for sign in (1, -1))
    if is_above == is_below:
        raise AutoMLError(
            f"The metric {function.name} scores right predictions neither above nor below wrong "
            "ones. It is given the labels as the table has them. If it is correct, say which way "
            "is better with scikit-learn's make_scorer and greater_is_better."
        )
    return is_above


def _wrong_answers(y: Array) -> Iterator[Array]:
    yield np.random.default_rng(0).permutation(y)
    yield np.full_like(y, y.min())
    yield np.full_like(y, y.max())


def _prefers_the_median(function: OwnFunction, task: Task, y: Array, is_higher: bool) -> bool:
    """To the mean, as a guess at skewed values. Those are made up, so that no fold has a say."""
    skewed = y.min() + np.ptp(y) * np.linspace(0.1, 1, TRIED_ROWS) ** 4
    at_mean, at_median = (
        function(_answered(task, skewed, np.full_like(skewed, centre(skewed))))
        for centre in (np.mean, np.median)
    )
    return at_median > at_mean if is_higher else at_median < at_mean


def _answered(task: Task, y: Array, answers: Array) -> LabelledPredictions:
    """Predictions that all but certainly give these answers."""
    if task.is_classification:
        predictions = 0.999 * np.eye(task.n_classes)[answers] + 0.001 / task.n_classes
    else:
        predictions = np.tile(answers[:, None], task.n_outputs)
    return LabelledPredictions(task, y, predictions, np.ones(len(y)))


def _repeated(labelled: LabelledPredictions) -> LabelledPredictions:
    """Each row as often as its weight says. Fractions are carried over to the next rows."""
    counts = np.diff(np.rint(labelled.weights.cumsum()), prepend=0).astype(int)
    return labelled.take(np.repeat(np.arange(len(counts)), counts))


def _is_degenerate(labelled: LabelledPredictions) -> bool:
    rows = labelled.take(labelled.weights > 0)
    decided = rows.task.decide(rows.predictions, rows.threshold)
    return min(len(np.unique(each)) for each in (rows.y, decided)) < max(rows.task.n_classes, 2)


def _unwrapped(function: Any) -> Any:
    return _unwrapped(function.func) if isinstance(function, partial) else function
