"""The bundled metrics, and where the name that a user gives becomes a `Metric`."""

from collections.abc import Sequence

from automl.data.table import Table
from automl.messages import message
from automl.model_selection.metrics import classification, regression
from automl.model_selection.metrics.classification import AT_TOP as AT_TOP
from automl.model_selection.metrics.metric import Metric as Metric, defined_mean as defined_mean
from automl.model_selection.metrics.own import OwnFunction, check_takes_weights, own_metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.errors import AutoMLError
from automl.runtime.quantiles import Quantiles
from automl.runtime.task import Task

METRICS = {
    metric.name: metric
    for metric in (
        classification.ROC_AUC,
        classification.AVERAGE_PRECISION,
        classification.LOG_LOSS,
        classification.BRIER,
        classification.ACCURACY,
        classification.BALANCED_ACCURACY,
        classification.KAPPA,
        classification.MCC,
        classification.F1,
        classification.PRECISION,
        classification.SENSITIVITY,
        classification.SPECIFICITY,
        regression.RMSE,
        regression.MAE,
        regression.R2,
        regression.POISSON,
        regression.GAMMA,
        regression.TWEEDIE,
        regression.RMSLE,
        regression.MAPE,
        regression.WAPE,
        regression.PINBALL,
    )
}

# The metrics that only an option brings, and then as the default, with what each needs.
_BROUGHT = {
    "cost": message("costs, such as {cost}", cost="fn=20,fp=1"),
    "pinball": message("quantiles, as in {quantiles}", quantiles="0.1,0.9"),
    AT_TOP: message("a capacity, such as {top}", top="5%"),
}


def metrics_for(task: Task) -> dict[str, Metric]:
    metrics = {name: metric for name, metric in METRICS.items() if metric.kind == task.kind}
    metrics.pop("pinball", None)
    if task.quantiles:
        metrics = {"pinball": regression.pinball(Quantiles(task.quantiles)), **metrics}
    if task.rule.cost is not None:
        metrics["cost"] = classification.cost_metric(task.rule.cost)
    if task.rule.top is not None:
        metrics = {AT_TOP: classification.top_metric(task.rule.top), **metrics}
    return metrics


def choose_metric(name: str | None, task: Task) -> Metric:
    metrics = metrics_for(task)
    if name is None:
        name = next((brought for brought in _BROUGHT if brought in metrics), task.default_metric)
    if name in _BROUGHT and name not in metrics:
        raise AutoMLError(f"The metric {name!r} needs " + _BROUGHT[name] + ".")
    if name not in metrics:
        raise AutoMLError(
            f"{name!r} is not a metric for a {task} task. Use one of: {', '.join(metrics)}."
        )
    return metrics[name]


def _can_score(metric: Metric, fold: LabelledPredictions) -> bool:
    """Tell whether a metric can score a fold. A deviance also needs predictions above zero."""
    if metric.loss.power and fold.predictions[:, 0].min() <= 0:
        return False
    return bool(metric.takes(fold.y).all())


def metric_for_table(given: str | OwnFunction | None, table: Table) -> Metric:
    task = table.target.task
    if not isinstance(given, OwnFunction):
        return choose_metric(given, task)
    if table.weights is not None:
        check_takes_weights(given)
    return own_metric(
        given, task, table.y, choose_metric(None, task), {*METRICS, *metrics_for(task)}
    )


def mean_scores(
    folds: Sequence[LabelledPredictions], chosen: Metric | None = None
) -> dict[str, float]:
    """Average the `chosen` metric, and all others that can take these rows, over the folds where
    each is defined."""
    metrics = metrics_for(folds[0].task) | ({chosen.name: chosen} if chosen else {})
    return {
        name: defined_mean(map(metric.score, folds))
        for name, metric in metrics.items()
        if all(_can_score(metric, fold) for fold in folds)
    }
