"""Adds noise to discrete values, so that the steps between them do not pass for density gaps.

Two equal piles with normal noise of half their distance just merge into one hump. So no yes-or-no
column, category or rating has two peaks alone, while several that agree still have.
"""

import numpy as np

from automl.runtime.task import Array

MAX_PILES = 50
MAX_COMPARED = 2000  # two-valued columns, each with every other


def jittered(points: Array, rng: np.random.Generator) -> Array:
    steps = np.zeros(points.shape)
    tied = (np.diff(np.sort(points, axis=0), axis=0) == 0).any(axis=0)
    for column in np.flatnonzero(tied):
        steps[:, column] = _steps(points[:, column])
    paired = np.flatnonzero(is_two_valued(points))[:MAX_COMPARED]
    # The indicators of one category change in pairs, so its levels lie √2 apart.
    steps[:, paired[_are_bound(points[:, paired])]] *= np.sqrt(2)
    return np.asarray(points + steps / 2 * rng.standard_normal(points.shape))


def untied(points: Array) -> Array:
    """Add tiny noise, so that rounding never has to decide which of two points is the nearer."""
    return np.asarray(points + 1e-6 * np.random.default_rng(0).standard_normal(points.shape))


def is_two_valued(values: Array) -> Array:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return np.asarray((low < high) & ~((low < values) & (values < high)).any(axis=0))


def _steps(column: Array) -> Array:
    """Return how far each row's value is from the nearest one that is about as common.

    That is the step of a rating, the 12 between loan terms that heap on whole years, and next to
    nothing for a measurement. A pile without a peer, such as many zeros, steps to the other rows.
    """
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) == 1:
        return np.zeros(len(column))
    steps = np.full(len(values), np.median(np.diff(values)))
    piles = np.argsort(-counts, kind="stable")[: min(MAX_PILES, (counts > 3).sum())]
    distances = np.abs(values - values[piles, None])
    peers = (distances > 0) & (3 * counts >= counts[piles, None])
    steps[piles] = np.where(peers, distances, np.inf).min(axis=1)
    for pile in np.flatnonzero(np.isinf(steps)):
        steps[pile] = max(
            abs(np.median(column[places != pile]) - values[pile]),
            np.abs(np.delete(values, pile) - values[pile]).min(),
        )
    return np.asarray(steps[places])


def _are_bound(pairs: Array) -> Array:
    """Mark the two-valued columns that, with some other, lack one of the four combinations."""
    high = (pairs == pairs.max(axis=0)).astype(np.float32)
    both = high.T @ high
    alone = high.sum(axis=0)[:, None] - both
    neither = len(high) - both - alone - alone.T
    empty = np.minimum.reduce([both, alone, alone.T, neither]) == 0
    return np.asarray(empty.sum(axis=1) > 1)  # every column is bound to itself
