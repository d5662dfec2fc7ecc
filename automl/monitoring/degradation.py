"""Whether a model scores worse on new rows than its search promised."""

from dataclasses import dataclass

import numpy as np

from automl.data.training_profile import ReferenceScore
from automl.model_selection.intervals import OuterPredictions, estimate
from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.task import Array

FEWEST_ROWS, FEWEST_UNITS, FEWEST_OF_A_CLASS = 20, 5, 5


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float
    rows: int
    conclusive: bool  # whether there were rows enough to trust the interval
    decayed: bool  # whether all of its interval is worse than all of the promised one


def score_against(
    promise: ReferenceScore,
    metric: Metric,
    labelled: LabelledPredictions,
    units: Array,
    inflation: float = 1.0,
) -> Score:
    """`inflation` multiplies the variance, for rows that are alike in ways that `units` miss."""
    if np.isnan(metric.score(labelled)):
        return Score(metric.name, np.nan, np.nan, np.nan, len(units), False, False)
    found = estimate(metric, OuterPredictions([labelled], [units], 1), seed=0)
    reaches = np.array([found.low, found.high]) - found.value
    low, high = np.clip(found.value + reaches * inflation**0.5, *metric.bounds).tolist()
    conclusive = _is_enough(labelled, units)
    is_worse = high < promise.low if metric.higher_is_better else low > promise.high
    return Score(
        metric.name, found.value, low, high, len(units), conclusive, bool(conclusive and is_worse)
    )


def _is_enough(labelled: LabelledPredictions, units: Array) -> bool:
    """A bootstrap cannot see the luck in a handful of rows, or of rows of one of two classes."""
    if len(units) < FEWEST_ROWS or len(np.unique(units)) < FEWEST_UNITS:
        return False
    if not labelled.task.is_binary:
        return True
    return all(len(np.unique(units[labelled.y == label])) >= FEWEST_OF_A_CLASS for label in (0, 1))
