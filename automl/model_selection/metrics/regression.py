"""The metrics for numeric targets."""

import numpy as np

from automl.model_selection.metrics.metric import Metric, mean_loss, sklearn_call
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.losses import ABSOLUTE, SQUARED


def _rmse(labelled: LabelledPredictions) -> float:
    return float(np.sqrt(mean_loss(SQUARED)(labelled)))


def _r2(labelled: LabelledPredictions) -> float:
    if np.ptp(labelled.y[labelled.weights > 0]) == 0:
        return np.nan
    variance = labelled.mean((labelled.y - labelled.mean(labelled.y)) ** 2)
    return 1 - _rmse(labelled) ** 2 / variance if variance else np.nan  # tiny values underflow


RMSE = Metric(
    "rmse",
    "RMSE",
    "The root mean squared error: a typical miss in the target's units, where large misses "
    "count most. Lower is better.",
    kind="regression",
    score=_rmse,
    loss=SQUARED,
    code=sklearn_call("root_mean_squared_error"),
)
MAE = Metric(
    "mae",
    "MAE",
    "The mean absolute error: the average miss in the target's units. Lower is better.",
    kind="regression",
    score=mean_loss(ABSOLUTE),
    loss=ABSOLUTE,
    code=sklearn_call("mean_absolute_error"),
)
R2 = Metric(
    "r2",
    "R²",
    "The share of the target's variance that is explained. Guessing its mean scores 0, "
    "and perfect is 1.",
    kind="regression",
    score=_r2,
    loss=SQUARED,
    higher_is_better=True,
    bounds=(-np.inf, 1),
    code=sklearn_call("r2_score"),
    needs_variety=True,
)
