"""The metrics for classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from automl.data.capacity import percent_text
from automl.model_selection.metrics.metric import Metric, defined_mean, mean_loss, sklearn_call
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.losses import LOG
from automl.runtime.task import Array, CostMatrix

AT_TOP = "precision_at_top"  # the name of the metric that a capacity brings

_BY_PROBABILITY = "truth, probability[:, 1]"
_AGAINST_REST = "truth == c, probability[:, c]"
_OR_NAN = "zero_division=np.nan"


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _macro(per_class: Array) -> Array:
    known = ~np.isnan(per_class)
    return _ratio(np.where(known, per_class, 0).sum(axis=-1), known.sum(axis=-1))


def _scored(per_class: Array) -> Array:
    """Return the positive class's value, or with more than two classes the macro average."""
    return per_class[..., 1] if per_class.shape[-1] == 2 else _macro(per_class)


def _totals(confusion: Array) -> tuple[Array, Array, Array]:
    """Return each class's true positives, its true rows, and the rows predicted as it."""
    return confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2)


def _accuracy(confusion: Array) -> Array:
    correct, true, _ = _totals(confusion)
    return _ratio(correct.sum(axis=-1), true.sum(axis=-1))


def _balanced_accuracy(confusion: Array) -> Array:
    correct, true, _ = _totals(confusion)
    return np.where((true > 0).sum(axis=-1) > 1, _macro(_ratio(correct, true)), np.nan)


def _kappa(confusion: Array) -> Array:
    _, true, predicted = _totals(confusion)
    chance = _ratio((true * predicted).sum(axis=-1), true.sum(axis=-1) ** 2)
    return _ratio(_accuracy(confusion) - chance, np.round(1 - chance, 12))


def _f1(confusion: Array) -> Array:
    correct, true, predicted = _totals(confusion)
    return _scored(_ratio(2 * correct, true + predicted))


def _mcc(confusion: Array) -> Array:
    """The MCC is zero for a constant prediction, and undefined where the truth is of one class."""
    correct, true, predicted = _totals(confusion / confusion.sum(axis=(-2, -1), keepdims=True))
    covariance = correct.sum(axis=-1) - (true * predicted).sum(axis=-1)
    of_truth, of_predictions = (
        (shares * (1 - shares)).sum(axis=-1) for shares in (true, predicted)
    )
    is_constant = (predicted > 0).sum(axis=-1) < 2
    found = np.where(is_constant, 0, _ratio(covariance, np.sqrt(abs(of_truth * of_predictions))))
    return np.where((true > 0).sum(axis=-1) > 1, found, np.nan)


def _precision(labelled: LabelledPredictions) -> float:
    """Give 0 to a class that occurs and is never predicted, or silence would be no mistake."""
    correct, true, predicted = _totals(labelled.confusion)
    return float(_scored(_ratio(correct, np.where(predicted > 0, predicted, true))))


def _break_even(confusion: Array) -> Array:
    """Return the lower of precision and recall. Precision alone peaks where one row is flagged."""
    correct, true, predicted = _totals(confusion)
    return _scored(_ratio(correct, np.maximum(true, predicted)))


def _sensitivity(labelled: LabelledPredictions) -> float:
    correct, true, _ = _totals(labelled.confusion)
    return float(_scored(_ratio(correct, true)))


def _specificity(labelled: LabelledPredictions) -> float:
    correct, true, predicted = _totals(labelled.confusion)
    others = true.sum() - true
    return float(_scored(_ratio(others - (predicted - correct), others)))


def _brier(labelled: LabelledPredictions) -> float:
    judged = labelled.task.scored_classes
    misses = labelled.predictions[:, judged] - (labelled.y[:, None] == judged)
    return labelled.mean((misses**2).sum(axis=1))


def _each_class(function: str, arguments: str, classes: str = "set(truth)") -> str:
    call = sklearn_call(function, arguments)
    return f"np.nanmean([\n        {call}\n        for c in {classes}\n    ])"


_loss = partial(Metric, kind="classification", loss=LOG)
_score = partial(_loss, higher_is_better=True, bounds=(0, 1))


def _of_confusion(*described: str, of: Callable[[Array], Array], **fields: Any) -> Metric:
    fields["score"] = lambda labelled: float(of(labelled.confusion))
    return _score(*described, of_confusion=of, **fields)


ROC_AUC = _score(
    "roc_auc",
    "ROC AUC",
    "How often a row of the class gets a higher probability than a row outside it. "
    "Chance is 0.5, and perfect is 1.",
    score=lambda labelled: defined_mean(ranking.auc for ranking in labelled.rankings),
    code=sklearn_call("roc_auc_score", _BY_PROBABILITY),
    multiclass_code=_each_class("roc_auc_score", _AGAINST_REST),
    averaged=True,
    needs_variety=True,
)
AVERAGE_PRECISION = _score(
    "average_precision",
    "Average precision",
    "The share of flagged rows that are of the class, averaged over all cut-offs. "
    "Chance is the class's share of the rows, and perfect is 1.",
    score=lambda fold: defined_mean(ranking.average_precision for ranking in fold.rankings),
    code=sklearn_call("average_precision_score", _BY_PROBABILITY),
    multiclass_code=_each_class("average_precision_score", _AGAINST_REST),
    averaged=True,
    needs_variety=True,
)
LOG_LOSS = _loss(
    "log_loss",
    "Log loss",
    "How little probability the true class was given. Lower is better, and perfect is 0.",
    score=mean_loss(LOG),
    code=sklearn_call("log_loss", "truth, probability.clip(1e-15), labels=range(k)"),
)
BRIER = _loss(
    "brier",
    "Brier score",
    "The mean squared error of the probabilities. Lower is better, and perfect is 0.",
    score=_brier,
    bounds=(0, 2),
    code=sklearn_call("brier_score_loss", "truth, probability, labels=range(k)"),
)
ACCURACY = _of_confusion(
    "accuracy",
    "Accuracy",
    "The share of rows given their true class.",
    of=_accuracy,
    code=sklearn_call("accuracy_score"),
)
BALANCED_ACCURACY = _of_confusion(
    "balanced_accuracy",
    "Balanced accuracy",
    "The share of each class that is found, averaged over the classes.",
    of=_balanced_accuracy,
    code=sklearn_call("balanced_accuracy_score"),
    needs_variety=True,
)
KAPPA = _of_confusion(
    "kappa",
    "Cohen's kappa",
    "Agreement with the truth beyond chance. Chance is 0, and perfect is 1.",
    of=_kappa,
    bounds=(-1, 1),
    code=sklearn_call("cohen_kappa_score", "truth, prediction, labels=range(k)"),
)
F1 = _of_confusion(
    "f1",
    "F1 score",
    "The harmonic mean of precision and sensitivity for the class. Perfect is 1.",
    of=_f1,
    code=sklearn_call("f1_score", f"truth, prediction, {_OR_NAN}"),
    multiclass_code=sklearn_call("f1_score", "truth, prediction, average='macro'"),
    averaged=True,
)
MCC = _of_confusion(
    "mcc",
    "MCC",
    "Matthews' correlation between the predicted and the true classes. Chance is 0, and perfect "
    "is 1.",
    of=_mcc,
    bounds=(-1, 1),
    code=sklearn_call("matthews_corrcoef"),
    needs_variety=True,
)
PRECISION = _score(
    "precision",
    "Precision",
    "The share of the rows predicted as the class that are of it.",
    score=_precision,
    of_confusion=_break_even,
    threshold_basis="tuned to make precision and recall about equal",
    code=sklearn_call("precision_score", "truth, prediction, zero_division=0")
    + " if (truth | prediction).any() else np.nan",
    multiclass_code=sklearn_call(
        "precision_score", "truth, prediction, average='macro', zero_division=0"
    ),
    averaged=True,
)
SENSITIVITY = _score(
    "sensitivity",
    "Sensitivity",
    "The share of the class's rows that are found.",
    score=_sensitivity,
    skill=BALANCED_ACCURACY,
    code=sklearn_call("recall_score", f"truth, prediction, {_OR_NAN}"),
    multiclass_code=sklearn_call("recall_score", f"truth, prediction, average='macro', {_OR_NAN}"),
    averaged=True,
)
SPECIFICITY = _score(
    "specificity",
    "Specificity",
    "The share of the rows outside the class that are rightly left out of it.",
    score=_specificity,
    skill=BALANCED_ACCURACY,
    code=sklearn_call("recall_score", f"truth, prediction, pos_label=0, {_OR_NAN}"),
    multiclass_code=_each_class(
        "recall_score", f"truth != c, prediction != c, {_OR_NAN}", "range(k)"
    ),
    averaged=True,
)


def top_metric(share: float) -> Metric:
    """Return the precision among this share of the rows, those of highest probability."""
    top = percent_text(share)
    counts = sklearn_call("confusion_matrix_at_thresholds", _BY_PROBABILITY)
    return _score(
        AT_TOP,
        f"Precision in the top {top}",
        f"How many of the {top} of rows with the highest probability are of the class. "
        "Chance is the class's share of the rows, and perfect is 1.",
        score=lambda fold: min(float(fold.rankings[0].found_in_top(share)) / share, 1.0),
        code=(
            f"_, fp, _, tp, _ = {counts}\n    top = {share!r} * (tp + fp)[-1]\n\n"
            "np.interp(top, np.append(0, tp + fp), np.append(0, tp)) / top"
        ),
        averaged=True,
        rests_on=share,
    )


def cost_metric(costs: CostMatrix) -> Metric:
    matrix = np.array(costs)
    confusion = sklearn_call(
        "confusion_matrix", "truth, prediction, labels=range(k), normalize='all'"
    )
    return _loss(
        "cost",
        "Cost per row",
        "What a decision costs on average, at the costs that were given. Lower is better.",
        score=lambda fold: float((fold.confusion * matrix).sum() / fold.confusion.sum()),
        bounds=(float(matrix.min()), float(matrix.max())),
        code=f"np.sum(\n        {confusion}\n        * {matrix.tolist()}\n    )",
        best_guess="the cheapest class",
    )
