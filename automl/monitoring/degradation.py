"""Whether a model scores worse on new rows than its reference score."""

from dataclasses import dataclass

import numpy as np

from automl.data.training_profile import ReferenceScore
from automl.model_selection.intervals import OuterPredictions, estimate
from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.task import Array

FEWEST_ROWS, FEWEST_GROUPS, FEWEST_OF_A_CLASS = 20, 5, 5


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float
    rows: int
    conclusive: bool  # whether there were rows enough to trust the interval
    decayed: bool  # whether all of its interval is worse than all of the reference


def score_against(
    reference: ReferenceScore,
    metric: Metric,
    labelled: LabelledPredictions,
    groups: Array,
    inflation: float = 1.0,
) -> Score:
    """`inflation` multiplies the variance, for rows that are alike in ways that `groups` miss."""
    if np.isnan(metric.score(labelled)):
        return Score(metric.name, np.nan, np.nan, np.nan, len(groups), False, False)
    found = estimate(metric, OuterPredictions([labelled], [groups], 1), seed=0)
    half_widths = np.array([found.low, found.high]) - found.value
    low, high = np.clip(found.value + half_widths * inflation**0.5, *metric.bounds).tolist()
    conclusive = _is_enough(labelled, groups)
    is_worse = high < reference.low if metric.higher_is_better else low > reference.high
    return Score(
        metric.name, found.value, low, high, len(groups), conclusive, bool(conclusive and is_worse)
    )


def _is_enough(labelled: LabelledPredictions, groups: Array) -> bool:
    """Whether there are enough rows, groups and rows of each of two classes to bootstrap."""
    if len(groups) < FEWEST_ROWS or len(np.unique(groups)) < FEWEST_GROUPS:
        return False
    if not labelled.task.is_binary:
        return True
    return all(len(np.unique(groups[labelled.y == label])) >= FEWEST_OF_A_CLASS for label in (0, 1))
