"""Lift and gains: how much of the positive class lies in the rows of highest probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl.model_selection.predictions import LabelledPredictions
from automl.report.panels import Axis, Mark, Plot, Series
from automl.runtime.task import Array

TENTHS = np.linspace(0, 1, 11)
_PERCENTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Decile:
    """One tenth of the outer folds' rows. The first has the highest probabilities."""

    decile: int
    rate: float  # the share of its rows that are positive
    lift: float  # that rate over the rate of all rows
    cumulative_lift: float  # the same for it and the earlier deciles together
    gain: float  # the share of all positive rows that lie in it and the earlier deciles


def _found(folds: Sequence[LabelledPredictions], shares: Array) -> Array:
    """Return the positive rows in each top share, as a share of all rows.

    Each fold is ranked alone, since pooling would mix different models' probabilities.
    """
    return np.asarray(np.mean([fold.rankings[0].found_in_top(shares) for fold in folds], axis=0))


def deciles_of(folds: Sequence[LabelledPredictions]) -> list[Decile] | None:
    """Return the ten deciles, or None unless there are two classes and some positive rows."""
    if not folds[0].task.has_threshold or not (found := _found(folds, TENTHS))[-1]:
        return None
    rates, gains = np.diff(found) / np.diff(TENTHS), found[1:] / found[-1]
    columns = np.column_stack([rates, rates / found[-1], gains / TENTHS[1:], gains])
    return [Decile(number, *row) for number, row in enumerate(columns.tolist(), start=1)]


def gains_plot(folds: Sequence[LabelledPredictions]) -> Plot:
    """Plot the cumulative gains of folds that have deciles, with the capacity if there is one."""
    found, top = _found(folds, _PERCENTILES), folds[0].task.rule.top
    guides = [Series([0, 100], [0, 100], Mark.GUIDE)]
    if top:
        guides.append(Series([100 * top] * 2, [0, 100], Mark.GUIDE))
    return Plot(
        Axis("Rows taken, the likeliest first (%)", 0, 100),
        Axis("Share of the class found (%)", 0, 100),
        [*guides, Series(100 * _PERCENTILES, 100 * found / found[-1])],
        "The diagonal is chance" + (", and the upright line is the capacity." if top else "."),
    )


def lift_plot(deciles: Sequence[Decile]) -> Plot:
    lifts = np.array([decile.lift for decile in deciles])
    edges = 100 * TENTHS
    return Plot(
        Axis("Rows, the likeliest first (%)", 0, 100),
        Axis("Lift", 0, lifts.max()),
        [
            Series(edges.repeat(2), np.concatenate([[0], lifts.repeat(2), [0]]), Mark.AREA),
            Series([0, 100], [1, 1], Mark.GUIDE),
        ],
        "The dashed line is chance.",
    )
