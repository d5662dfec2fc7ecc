"""Calls the user's function or scorer with the arguments that scikit-learn would give it."""

import hashlib
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from automl.messages import parameter
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.task import Array, Task


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """Calls the user's function on one fold, with the labels as the user wrote them."""

    function: Callable[..., Any]
    name: str
    reference: str  # as the command line names it
    takes_weights: bool
    response_method: str  # the method of a scikit-learn estimator whose answers it takes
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
        if methods is None:
            methods = "predict_proba" if re.search("prob|score", "".join(names[1:2])) else "predict"
        takes_weights = "sample_weight" in names
        return cls(function, name, reference, takes_weights, _preferred(methods), says_higher)

    @property
    def is_scorer(self) -> bool:
        return self.higher_is_better is not None

    @property
    def takes_probabilities(self) -> bool:
        return self.response_method != "predict"

    @property
    def digest(self) -> str:
        """A hash that changes when the function's source or its fixed arguments do."""
        text = repr(getattr(self.function, "keywords", {}))
        with suppress(OSError, TypeError):
            text += inspect.getsource(_unwrapped(self.function))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def __call__(self, labelled: LabelledPredictions) -> float:
        """Score a fold. Folds, resamples and the baseline can lack a class or be constant, which
        many functions reject. The score is then undefined. Any other error stops the search."""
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
        """Return the truth and the predictions as copies, which the function is free to change."""
        task = labelled.task
        decided = task.decide(labelled.predictions, labelled.threshold)
        if not task.classes:
            return labelled.y.copy(), decided.copy()
        labels = self.labels_of(task)
        if not self.takes_probabilities:
            labels = in_declared_order(labels) if task.is_ordered else labels
            return labels[labelled.y], labels[decided]
        responses = _FROM_PROBABILITIES[self.response_method](labelled.predictions)
        columns = self.positive(labels) if task.has_threshold else labels.argsort()
        return labels[labelled.y], responses[:, columns].copy()

    def labels_of(self, task: Task) -> Array:
        labels = np.array(task.classes)
        return labels if self.labels is None else self.labels[labels]

    def positive(self, labels: Array) -> int:
        """Return the position of the one of two classes whose probability the function gets.

        scikit-learn gives a scorer that of its `pos_label`, or else of the label that sorts last.
        A plain function gets that of the search's positive class, unless it cannot know which
        that is.
        """
        listed, last = labels.tolist(), int(labels.argsort()[-1])
        if (stated := _pos_label(self.function)) in listed:
            return int(listed.index(stated))
        if self.is_scorer and stated is not None:
            raise AutoMLError(
                f"The metric {self.name} has pos_label={stated!r}, and the classes are "
                f"{listing(listed)}. Give make_scorer one of them as pos_label."
            )
        is_last = self.is_scorer or last == 1 or _goes_by_order(self, tuple(sorted(listed)))
        return last if is_last else 1


def _preferred(methods: str | Sequence[str]) -> str:
    """Choose among a scorer's response methods as scikit-learn does for `AutoMLClassifier`."""
    names = [methods] if isinstance(methods, str) else methods
    return next((name for name in names if name in ("predict", "predict_proba")), names[0])


def _logarithms(probabilities: Array) -> Array:
    return np.asarray(np.log(np.maximum(probabilities, np.finfo(float).tiny)))


def _margins(probabilities: Array) -> Array:
    """Return what a logistic regression's `decision_function` would: of two classes, log-odds."""
    logs = _logarithms(probabilities)
    return logs - (logs[:, ::-1] if logs.shape[1] == 2 else logs.mean(axis=1, keepdims=True))


_FROM_PROBABILITIES: dict[str, Callable[[Array], Array]] = {
    "predict_proba": np.asarray,
    "predict_log_proba": _logarithms,
    "decision_function": _margins,
}


def _pos_label(function: Callable[..., Any]) -> Any:
    declared = inspect.signature(function).parameters.get("pos_label")
    return getattr(function, "keywords", {}).get("pos_label", declared and declared.default)


@lru_cache(maxsize=16)
def _goes_by_order(own: OwnFunction, labels: tuple[Any, ...]) -> bool:
    """Tell whether a function knows two labels only by their order, as `roc_auc_score` does.

    It then gives the same scores when they are renamed. Both rankings are tried, since one that
    counts the hits of a named label may find none in either case.
    """
    if getattr(_unwrapped(own.function), "__module__", "").startswith("sklearn."):
        return True
    renamed = ("class 1", "class 2") if isinstance(labels[0], str) else (1001, 1002)
    probabilities = np.linspace(0.01, 0.99, 100)
    y = (np.random.default_rng(0).random(100) < probabilities).astype(np.intp)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it needs its own labels
        before, after = (
            [own.function(np.array(names)[codes], probabilities.copy()) for codes in (y, 1 - y)]
            for names in (labels, renamed)
        )
        return bool(before == after and before[0] != before[1])
    return False


def _repeated(labelled: LabelledPredictions) -> LabelledPredictions:
    """Repeat each row as often as its weight says, carrying fractions over to the next rows."""
    counts = np.diff(np.rint(labelled.weights.cumsum()), prepend=0).astype(int)
    return labelled.take(np.repeat(np.arange(len(counts)), counts))


def _is_degenerate(labelled: LabelledPredictions) -> bool:
    rows = labelled.take(labelled.weights > 0)
    decided = rows.task.decide(rows.predictions, rows.threshold)
    return min(len(np.unique(side)) for side in (rows.y, decided)) < max(rows.task.n_classes, 2)


def _unwrapped(function: Any) -> Any:
    return _unwrapped(function.func) if isinstance(function, partial) else function


class OrderedLabel(str):
    """Text that equals the label, and compares with the target's other labels by its rank.

    scikit-learn's metrics sort the labels that they are given, so a weighted kappa would otherwise
    take "high" and "low" for neighbours.
    """

    ranks: dict[str, int]

    def _lead(self, other: str) -> int:
        return self.ranks[self] - self.ranks[other]

    def __lt__(self, other: str) -> bool:
        return self._lead(other) < 0

    def __le__(self, other: str) -> bool:
        return self._lead(other) <= 0

    def __gt__(self, other: str) -> bool:
        return self._lead(other) > 0

    def __ge__(self, other: str) -> bool:
        return self._lead(other) >= 0


def in_declared_order(labels: Array) -> Array:
    """Return labels that sort in the order given. Numbers keep their own order."""
    if not all(isinstance(label, str) for label in labels):
        return labels
    ranks = {label: rank for rank, label in enumerate(labels.tolist())}
    ordered = [OrderedLabel(label) for label in ranks]
    for label in ordered:
        label.ranks = ranks
    return np.array(ordered, dtype=object)
