"""Refuses a target that the metric cannot take."""

from automl.data.table import Table
from automl.messages import message
from automl.model_selection.metrics.metric import Metric
from automl.runtime.errors import AutoMLError
from automl.text import count_of


def check_targets(table: Table, metric: Metric) -> None:
    wrong = ~metric.takes(table.y)
    if metric.domain is None or not wrong.any():
        return
    at, others = int(wrong.argmax()), int(wrong.sum()) - 1
    instead = metric.domain.instead if table.y.min() >= 0 else "rmse"
    raise AutoMLError(
        f"The metric {metric.name} needs a target that is {metric.domain.wanted}, but "
        f"{table.target.name!r} is {table.y[at]:.15g} in row {table.source_rows[at] + 1:,}"
        + (f", and {count_of(others, 'more row')} cannot be scored" if others else "")
        + message(". Correct the table, or use {metric}.", metric=instead)
    )
