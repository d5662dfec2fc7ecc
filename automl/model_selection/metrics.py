"""The metrics, as people know them. One that is undefined on some rows is NaN there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from automl.model_selection.losses import ABSOLUTE, LOG, SQUARED, Loss
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array, Task


@dataclass(frozen=True)
class Metric:
    name: str
    score: Callable[[LabelledPredictions], float]
    higher_is_better: bool
    bounds: tuple[float, float]
    loss: Loss  # by which ensembles and the baseline are chosen
    # For metrics with a best threshold: the scores of a stack of confusion matrices.
    of_confusion: Callable[[Array], Array] | None = None
    # For metrics that a constant answer maximises: the metric that tells skill from luck.
    skill: str | None = None

    @property
    def perfect(self) -> float:
        return self.bounds[self.higher_is_better]

    def error(self, score: float) -> float:
        """The score as something to minimise. An undefined score is the worst."""
        return np.inf if np.isnan(score) else -score if self.higher_is_better else score


def defined_mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _macro(per_class: Array) -> Array:
    known = ~np.isnan(per_class)
    return _share(np.where(known, per_class, 0).sum(axis=-1), known.sum(axis=-1))


def _judged(per_class: Array) -> Array:
    return per_class[..., 1] if per_class.shape[-1] == 2 else _macro(per_class)


def _margins(confusion: Array) -> tuple[Array, Array, Array]:
    """For each class: its hits, its true rows, and the rows predicted as it."""
    return confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2)


def _accuracy(confusion: Array) -> Array:
    hits, true, _ = _margins(confusion)
    return _share(hits.sum(axis=-1), true.sum(axis=-1))


def _balanced_accuracy(confusion: Array) -> Array:
    hits, true, _ = _margins(confusion)
    return np.where((true > 0).sum(axis=-1) > 1, _macro(_share(hits, true)), np.nan)


def _kappa(confusion: Array) -> Array:
    _, true, predicted = _margins(confusion)
    chance = _share((true * predicted).sum(axis=-1), true.sum(axis=-1) ** 2)
    return _share(_accuracy(confusion) - chance, np.round(1 - chance, 12))


def _f1(confusion: Array) -> Array:
    hits, true, predicted = _margins(confusion)
    return _judged(_share(2 * hits, true + predicted))


def _sensitivity(answers: LabelledPredictions) -> float:
    hits, true, _ = _margins(answers.confusion)
    return float(_judged(_share(hits, true)))


def _specificity(answers: LabelledPredictions) -> float:
    hits, true, predicted = _margins(answers.confusion)
    others = true.sum() - true
    return float(_judged(_share(others - (predicted - hits), others)))


def brier(answers: LabelledPredictions) -> float:
    judged = answers.judged_classes
    misses = answers.predictions[:, judged] - (answers.y[:, None] == judged)
    return answers.mean((misses**2).sum(axis=1))


def rmse(answers: LabelledPredictions) -> float:
    return float(np.sqrt(_mean_loss(SQUARED)(answers)))


def _r2(answers: LabelledPredictions) -> float:
    if np.ptp(answers.y[answers.weights > 0]) == 0:
        return np.nan
    variance = answers.mean((answers.y - answers.mean(answers.y)) ** 2)
    return 1 - rmse(answers) ** 2 / variance if variance else np.nan  # tiny values underflow


def _mean_loss(loss: Loss) -> Callable[[LabelledPredictions], float]:
    return lambda answers: answers.mean(loss.per_row(answers.y, answers.predictions))


def _share_metric(
    name: str, score: Callable[[LabelledPredictions], float], skill: str | None = None
) -> Metric:
    return Metric(name, score, True, (0.0, 1.0), LOG, skill=skill)


def _thresholded(name: str, score: Callable[[Array], Array], lowest: float = 0.0) -> Metric:
    return Metric(name, lambda a: float(score(a.confusion)), True, (lowest, 1), LOG, score)


CLASSIFICATION = (
    _share_metric("roc_auc", lambda a: defined_mean(r.auc for r in a.rankings)),
    _share_metric(
        "average_precision", lambda a: defined_mean(r.average_precision for r in a.rankings)
    ),
    Metric("log_loss", _mean_loss(LOG), False, (0, np.inf), LOG),
    Metric("brier", brier, False, (0, 2), LOG),
    _thresholded("accuracy", _accuracy),
    _thresholded("balanced_accuracy", _balanced_accuracy),
    _thresholded("kappa", _kappa, lowest=-1),
    _thresholded("f1", _f1),
    _share_metric("sensitivity", _sensitivity, skill="balanced_accuracy"),
    _share_metric("specificity", _specificity, skill="balanced_accuracy"),
)
REGRESSION = (
    Metric("rmse", rmse, False, (0, np.inf), SQUARED),
    Metric("mae", _mean_loss(ABSOLUTE), False, (0, np.inf), ABSOLUTE),
    Metric("r2", _r2, True, (-np.inf, 1), SQUARED),
)
DEFAULTS = {Task.BINARY: "roc_auc", Task.MULTICLASS: "log_loss", Task.REGRESSION: "rmse"}


def metrics_for(task: Task) -> dict[str, Metric]:
    return {m.name: m for m in (REGRESSION if task is Task.REGRESSION else CLASSIFICATION)}


def choose_metric(name: str | None, task: Task) -> Metric:
    metrics = metrics_for(task)
    if name is not None and name not in metrics:
        raise AutoMLError(
            f"{name!r} is not a metric for a {task} task. Use one of: {', '.join(metrics)}."
        )
    return metrics[name or DEFAULTS[task]]


def mean_scores(folds: Iterable[LabelledPredictions], task: Task) -> dict[str, float]:
    """Every metric of the task, averaged over the folds where it is defined."""
    metrics = metrics_for(task)
    scores = [[metric.score(fold) for metric in metrics.values()] for fold in folds]
    return dict(zip(metrics, map(defined_mean, zip(*scores, strict=True)), strict=True))
