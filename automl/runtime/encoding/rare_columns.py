"""Finds the nearly constant columns that say nothing of the target.

A learner that goes by distances cannot ignore a column. The few rows that vary in such a one would
have only each other for neighbours.
"""

import numpy as np
from scipy.special import chdtrc

from ..features import Features, Kind
from ..task import Array
from .restraint import MAX_RARE_SHARE

MAX_VARIED_ROWS = 100  # More find neighbours among themselves, and may matter in ways untested.
SIGNIFICANCE = 0.001  # A column that falls short would have lowered the error by very little.


def find_idle_columns(features: Features, targets: Array) -> Array:
    """Return the positions of the nearly constant columns that the target does not follow.

    Where most columns are nearly constant, as counts of words are, they matter together and stay.
    """
    values = np.where(np.isnan(features.values), -np.inf, features.values)
    is_varied = values != np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    rare = np.flatnonzero(
        is_varied.sum(axis=0) <= min(MAX_VARIED_ROWS, MAX_RARE_SHARE * len(values))
    )
    if 2 * len(rare) > values.shape[1] - features.has_exposure:
        return rare[:0]
    centred = targets - targets.mean(axis=0)
    standard = centred / np.maximum(centred.std(axis=0), np.finfo(float).tiny)
    is_idle = [
        not _matters(values[is_varied[:, j], j], features.kinds[j], standard[is_varied[:, j]])
        for j in rare
    ]
    return rare[np.array(is_idle, dtype=bool)]


def _matters(values: Array, kind: Kind, standard: Array) -> bool:
    """Tell whether the varied rows' targets are unusual, either all together or by their value."""
    if not len(values):
        return False
    if kind not in (Kind.CATEGORY, Kind.TEXT):
        values = values > np.median(values)
    for levels in (np.zeros(len(values), np.intp), np.unique(values, return_inverse=True)[1]):
        counts = np.bincount(levels)
        statistic = max((np.bincount(levels, output) ** 2 / counts).sum() for output in standard.T)
        if chdtrc(len(counts), statistic) < SIGNIFICANCE:
            return True
    return False
