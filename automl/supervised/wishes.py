"""What a search does about a wish for a quick model or a simple one, and how it says so."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from timeit import repeat

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.text import number
from automl.tuning.trials import Simplification

TIMED_CALLS = 21
USABLE_SHARE = 0.8  # of a limit, since a refit is larger than its trial, and a blend takes time too


@dataclass(frozen=True)
class RowLatency:
    """The seconds in which the model predicts one row, and the `limit` that was set for that."""

    seconds: float
    limit: float

    @property
    def sentence(self) -> str:
        return (
            f"One row takes {milliseconds(self.seconds)}, and may take {milliseconds(self.limit)}."
        )

    @property
    def warnings(self) -> Iterator[str]:
        if self.seconds > self.limit:
            yield self.sentence + message(" Search again with a lower {max_latency}.")


def one_row_seconds(function: Callable[[pd.DataFrame], object], table: Table) -> float:
    row = table.sample.iloc[:1].infer_objects()
    return median(repeat(lambda: function(row), number=1, repeat=TIMED_CALLS))


def seconds_for_members(table: Table, limit: float) -> float:
    """Return what the limit leaves for the learners, after reading a row and writing its answer."""
    task = table.target.task
    predictions = np.full((1, task.n_outputs), 1 / task.n_outputs)

    def without_members(row: pd.DataFrame) -> None:
        table.schema.read(row)
        pd.DataFrame(task.columns(predictions, 0.5)).set_axis(row.index)

    overhead = one_row_seconds(without_members, table)
    if overhead >= USABLE_SHARE * limit:
        raise AutoMLError(
            f"Reading one row of this table and writing its answer takes {milliseconds(overhead)}, "
            + message("which leaves a model no time. Pass a higher {max_latency}.")
        )
    return USABLE_SHARE * limit - overhead


def milliseconds(seconds: float) -> str:
    return f"{round(1000 * seconds, 2):,g} ms"


def simplicity_sentences(choice: Simplification, metric: str) -> Iterator[str]:
    margin = f"one standard error, {number(choice.standard_error)},"
    if not choice.is_simpler:
        yield f"No simpler model came within {margin} of the best, so this cost nothing."
        return
    yield f"It is the simplest model within {margin} of the best, which was {choice.best}."
    yield (
        f"That cost {number(abs(choice.best_score - choice.score))} in {metric}: their selection "
        f"scores are {number(choice.score)} and {number(choice.best_score)}."
    )
