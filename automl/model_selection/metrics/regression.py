"""The metrics for numeric targets."""

from functools import partial
from typing import Any

import numpy as np

from automl.model_selection.metrics.metric import WEIGHTED, Domain, Metric, mean_loss, sklearn_call
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime import losses
from automl.runtime.losses import ABSOLUTE, RELATIVE, SQUARED, SQUARED_LOG, Loss
from automl.runtime.quantiles import Quantiles

TWEEDIE_POWER = 1.5  # the boosting libraries' default, midway between Poisson and gamma

NOT_NEGATIVE = Domain(partial(np.less_equal, 0), "zero or more", "rmse")
POSITIVE = Domain(partial(np.less, 0), "above zero", "tweedie")
NOT_ZERO = Domain(partial(np.not_equal, 0), "not zero", "wape")


def _metric(*described: str, loss: Loss, **fields: Any) -> Metric:
    """Declare a metric whose score is by default the mean of its loss."""
    fields.setdefault("score", mean_loss(loss))
    return Metric(*described, kind="regression", loss=loss, **fields)


def _rmse(labelled: LabelledPredictions) -> float:
    return float(np.sqrt(mean_loss(SQUARED)(labelled)))


def _r2(labelled: LabelledPredictions) -> float:
    if np.ptp(labelled.y[labelled.weights > 0]) == 0:
        return np.nan
    variance = labelled.mean((labelled.y - labelled.mean(labelled.y)) ** 2)
    return 1 - _rmse(labelled) ** 2 / variance if variance else np.nan  # tiny values underflow


def _rmsle(labelled: LabelledPredictions) -> float:
    return float(np.sqrt(mean_loss(SQUARED_LOG)(labelled)))


def _wape(labelled: LabelledPredictions) -> float:
    size = labelled.mean(np.abs(labelled.y))
    return mean_loss(ABSOLUTE)(labelled) / size if size else np.nan


def _deviance(name: str, suits: str, power: float, domain: Domain) -> Metric:
    return _metric(
        name,
        f"{name.capitalize()} deviance",
        f"The mean {name.capitalize()} deviance, which suits {suits}. Lower is better.",
        loss=losses.deviance(power),
        domain=domain,
        code=sklearn_call("mean_tweedie_deviance", f"truth, prediction, power={power}"),
    )


def pinball(task: Quantiles) -> Metric:
    """Build the pinball loss. A median that is only fitted for the point prediction is left out."""
    asked, top = losses.pinball(*task.quantiles), task.quantiles[-1]
    outputs = [task.levels.index(level) for level in task.quantiles]
    one = f"metrics.mean_pinball_loss(truth, fold[f'quantile_{{q}}'], alpha=q{WEIGHTED})"
    return _metric(
        "pinball",
        "Pinball loss",
        f"The mean loss of the quantiles. The {top} quantile pays {top} for each unit that it is "
        f"too low, and {1 - top:g} for each that it is too high. Lower is better.",
        score=lambda fold: fold.mean(asked.per_row(fold.y, fold.predictions[:, outputs])),
        loss=losses.pinball(*task.levels),
        code=f"np.mean([{one} for q in {list(task.quantiles)}])",
    )


RMSE = _metric(
    "rmse",
    "RMSE",
    "The root mean squared error: a typical miss in the target's units, where large misses "
    "count most. Lower is better.",
    score=_rmse,
    loss=SQUARED,
    code=sklearn_call("root_mean_squared_error"),
)
MAE = _metric(
    "mae",
    "MAE",
    "The mean absolute error: the average miss in the target's units. Lower is better.",
    loss=ABSOLUTE,
    code=sklearn_call("mean_absolute_error"),
)
R2 = _metric(
    "r2",
    "R²",
    "The share of the target's variance that is explained. Guessing its mean scores 0, "
    "and perfect is 1.",
    score=_r2,
    loss=SQUARED,
    higher_is_better=True,
    bounds=(-np.inf, 1),
    code=sklearn_call("r2_score"),
    needs_variety=True,
)
POISSON = _deviance("poisson", "counts", 1, NOT_NEGATIVE)
GAMMA = _deviance("gamma", "amounts whose spread grows with their size", 2, POSITIVE)
TWEEDIE = _deviance("tweedie", "amounts that are often zero", TWEEDIE_POWER, NOT_NEGATIVE)
RMSLE = _metric(
    "rmsle",
    "RMSLE",
    "The RMSE of log(1 + value), by which twice too high is about as bad as twice too low. "
    "Lower is better.",
    score=_rmsle,
    loss=SQUARED_LOG,
    domain=NOT_NEGATIVE,
    code=sklearn_call("root_mean_squared_log_error"),
)
MAPE = _metric(
    "mape",
    "MAPE",
    "The mean absolute percentage error: the average miss as a share of the actual value, so "
    "0.1 is 10%. It favours low predictions. Lower is better.",
    loss=RELATIVE,
    domain=NOT_ZERO,
    code=sklearn_call("mean_absolute_percentage_error"),
)
WAPE = _metric(
    "wape",
    "WAPE",
    "The weighted absolute percentage error: all misses as a share of the total of the actual "
    "values, ignoring signs. Guessing zero scores 1. Lower is better.",
    score=_wape,
    loss=ABSOLUTE,
    code=f"{MAE.code} / {sklearn_call('mean_absolute_error', 'truth, 0 * truth')}",
    needs_variety=True,
)
PINBALL = pinball(Quantiles())  # `metrics_for` gives the one of a task's own quantiles
