"""The rows that a study works on, as points of one space that all of its trials share."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.utils.extmath import randomized_svd

from automl.clustering.model import Coordinates
from automl.data.limits import MIN_ROWS
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.encoding.categories import CommonLevels, level_keys
from automl.runtime.encoding.numbers import Scaler
from automl.runtime.encoding.screening import subsample
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

MAX_ROWS = 4000  # hierarchical and density clustering take time with the square of this
MAX_CELLS = 4_000_000
MAX_DIMENSIONS = 50
FOLDS = 4
LEVELS_KEPT = 16
DONORS = 500  # rows from which missing values are imputed
MAX_PILES = 50
MAX_COMPARED = 2000  # two-valued columns, each with every other


@dataclass(frozen=True)
class PointSample:
    features: Features
    coordinates: Coordinates
    points: Array  # what is clustered
    jittered: Array  # the same with noise on its discrete values, for finding density gaps
    common: Array  # `jittered`, cut down to its first principal components if it is wide
    indicators: Array  # which coordinates have only two values
    folds: Array  # the fold of each row

    def __len__(self) -> int:
        return len(self.points)


def draw_sample(features: Features, seed: int) -> PointSample:
    rng = np.random.default_rng(seed)
    width = np.where(features.kinds == Kind.CATEGORY, LEVELS_KEPT, 1).sum()
    max_rows = int(np.clip(MAX_CELLS // width, 200, MAX_ROWS))
    features = _without_copies(features.take(rng.permutation(len(features))[:max_rows]))
    coordinates = _coordinates(features)
    numbers = drawn = coordinates.numbers(features)
    if np.isnan(numbers).any():
        donors = numbers[subsample(len(numbers), DONORS)]
        imputer = KNNImputer(keep_empty_features=True).fit(untied(donors))
        coordinates = replace(coordinates, imputer=imputer)
        # Means of neighbours pile up, and a pile would pass for a cluster. One neighbour's do not.
        drawn = KNNImputer(n_neighbors=1, keep_empty_features=True).fit(donors).transform(numbers)
    filled = np.hstack([drawn, coordinates.indicators(features)])
    smooth = jittered(filled, rng)
    folds = np.arange(len(features)) % FOLDS
    points = coordinates(features)
    return PointSample(
        features, coordinates, points, smooth, _reduced(smooth), is_two_valued(filled), folds
    )


def _without_copies(features: Features) -> Features:
    """Drop copied rows, which show no cluster, unless rows are so coarse that they coincide."""
    frame = pd.DataFrame(features.values)
    first = ~frame.duplicated().to_numpy()
    if first.all() or first.sum() < MIN_ROWS:
        return features
    counts = frame.nunique()
    room = np.log(counts[counts >= MIN_ROWS - 2]).sum()
    return features.take(first) if room >= np.log(10 * first.sum()) else features


def _coordinates(features: Features) -> Coordinates:
    """Standardise the numbers, with far outliers clipped, and long right tails on a log scale."""
    numeric = np.flatnonzero(features.kinds != Kind.CATEGORY)
    values = features.values[:, numeric]
    values = np.where(Bounds.fit(values).is_far(values), np.nan, values)
    smallest, low, lower, median, upper, high, largest = _order_statistics(values)
    stepped = is_two_valued(values)
    with np.errstate(all="ignore"):
        logged = (smallest > 0) & (lower < median) & (upper - median > 3 * (median - lower))
        logged &= (features.kinds[numeric] == Kind.NUMBER) & ~stepped
        reach = np.where(high > low, (high - low) / 2, largest - smallest)
    lowest, highest = np.where(logged, smallest, low - reach), high + reach

    keys = level_keys(np.delete(features.values, numeric, axis=1))
    levels = CommonLevels.fit(keys, list(range(keys.shape[1])), LEVELS_KEPT)
    unscaled = Coordinates(numeric, logged, lowest, highest, np.zeros(1), np.ones(1), levels)
    scaler = Scaler(scaling="standard")
    scaler.fit(unscaled.numbers(features))
    # Standardising would make a rare yes count for more than any other difference.
    spread = np.where(stepped, largest - smallest, scaler.spread_)
    return replace(unscaled, centre=scaler.centre_, spread=spread)


def _order_statistics(values: Array) -> Array:
    """Return the minimum, 1%, 5%, median, 95%, 99% and maximum. The 1% is never the minimum."""
    ordered = np.sort(values, axis=0)  # NaN sorts last
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    lower = np.ceil(np.outer([0, 0.01, 0.05], last)).astype(np.intp)
    places = np.vstack([lower, last // 2, last - lower[::-1]])
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, axis=0)))


def _reduced(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    if points.shape[1] <= 2 * MAX_DIMENSIONS:
        return np.asarray(centred)
    return np.asarray(centred @ randomized_svd(centred, MAX_DIMENSIONS, random_state=0)[2].T)


def jittered(points: Array, rng: np.random.Generator) -> Array:
    """Add noise to discrete values, so that the steps between them do not pass for density gaps.

    Two equal piles with normal noise of half their distance just merge into one hump. So no column
    of categories or ratings has two peaks alone, while several that agree still have.
    """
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
