"""Refuses a target that the metric cannot take."""

from collections.abc import Hashable

from automl.messages import message
from automl.model_selection.metrics.metric import Metric
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.text import count_of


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
