"""Screening: how much of the target's variance a column explains, alone or beyond the others."""

from functools import partial

import numpy as np

from ..features import Features, Kind
from ..task import Array
from .bounds import Bounds
from .transformer import Training

SAMPLE_ROWS = 20_000
BINS = 12  # enough to follow a curve, with dozens of rows in each on a small table
CODE_CANDIDATES = 200
ROWS_PER_DATE = 3  # with fewer, a cross-fitting fold leaves most dates no other row to learn from
MAX_CODES = 24  # each becomes dozens of columns, and hundreds of them are pixels or counts
SCREENED_ROWS = 4000  # screening generated columns then takes a fraction of a booster's fit
# The additive model has only to remove the main effects, so these are round, untuned numbers.
ADDITIVE_COLUMNS, PASSES, STEP, PRIOR_ROWS = 40, 2, 0.5, 10


def subsample(rows: int, max_rows: int = SAMPLE_ROWS) -> Array:
    """Return at most `max_rows` positions, spread evenly over `rows`."""
    return np.linspace(0, rows - 1, min(rows, max_rows)).astype(np.intp)


def column_quantiles(values: Array, levels: Array) -> Array:
    """Do as `np.nanquantile` on a sample of rows, but as fast for 20,000 columns as for 20."""
    ordered = np.sort(values[subsample(len(values))], axis=0)  # NaN sorts last
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    places = np.round(levels[:, None] * last).astype(np.intp)
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, axis=0)))


def level_sums(levels: Array, values: Array, min_levels: int = 0) -> Array:
    """Return the sum of each column of `values` within each level, as (levels, columns)."""
    return np.column_stack([np.bincount(levels, column, min_levels) for column in values.T])


def rank_columns(features: Features, targets: Array) -> Array:
    """Order the columns by the share of the target's variance that they explain, text first."""
    rows = subsample(len(features))
    sample, centred = features.take(rows), targets[rows] - targets[rows].mean(axis=0)
    values = Bounds.of(sample).transform(sample.values)
    shares = _linear_shares(values, centred)
    for column in features.columns_of(Kind.CATEGORY):
        _, levels = np.unique(values[:, column], return_inverse=True)
        shares[column] = level_share(levels, centred)
    shares[features.columns_of(Kind.TEXT)] = np.inf
    return np.argsort(-shares, kind="stable")


def level_share(levels: Array, centred: Array) -> float:
    """Return the share of variance that the levels' means explain, beyond what chance would."""
    counts, sums = _totals(levels, centred)
    between = (sums**2 / counts[:, None]).sum() / max((centred**2).sum(), 1e-12)
    return float(between - (1 - between) * (len(counts) - 1) / max(len(levels) - len(counts), 1))


def quantile_bins(values: Array) -> Array:
    """Return each cell's quantile bin in its column. Missing values join the first."""
    edges = column_quantiles(values, np.linspace(0, 1, BINS + 1)[1:-1])
    return np.asarray((values[:, None, :] > edges).sum(axis=1))


def binned_shares(values: Array, centred: Array) -> Array:
    """Return the `level_share` of each column's quantile bins."""
    return np.array([level_share(column, centred) for column in quantile_bins(values).T])


def find_codes(features: Features, targets: Array, candidates: Array) -> Array:
    """Find the integer columns whose order says little about the target, as with categories."""
    if features.shape:  # the cells of an image or a sequence are quantities
        return candidates[:0]
    rows = subsample(len(features), 3 * SAMPLE_ROWS)
    candidates = candidates[:CODE_CANDIDATES]
    values = np.nan_to_num(features.values[np.ix_(rows, candidates)])
    centred = targets[rows] - targets[rows].mean(axis=0)
    whole = np.flatnonzero((values == np.round(values)).all(axis=0))
    levels = {j: np.unique(values[:, j], return_inverse=True)[1] for j in whole}
    repeating = [j for j in whole if 4 <= levels[j].max() + 1 <= len(rows) / 1.5]
    rough = [j for j in repeating if _is_rough(levels[j], centred)]
    # Where many such columns are shown to be codes, the others are codes with too few rows to show.
    codes = repeating if len(rough) >= max(3, len(repeating) / 2) else rough
    return candidates[codes[:MAX_CODES]]


def find_shared_dates(features: Features) -> Array:
    """Find the date columns whose values are each shared by several rows, as codes are."""
    dates, rows = features.columns_of(Kind.DATE), subsample(len(features))
    distinct = np.array([len(np.unique(features.values[rows, j])) for j in dates])
    return dates[distinct * ROWS_PER_DATE <= len(rows)]


def _is_rough(levels: Array, centred: Array) -> bool:
    """Tell whether neighbouring values differ beyond chance, and nearly as much as any two."""
    counts, sums = _totals(levels, centred)
    means, variance = sums / counts[:, None], max(centred.var(axis=0).sum(), 1e-12)

    def excess(order: Array) -> float:
        left, right = order[:-1], order[1:]
        gaps = ((means[left] - means[right]) ** 2).sum(axis=1)
        return float(np.mean(gaps / (variance * (1 / counts[left] + 1 / counts[right]))) - 1)

    neighbours = excess(np.arange(len(counts)))
    random_pairs = excess(np.random.default_rng(0).permutation(len(counts)))
    return bool(neighbours > 4 * np.sqrt(3 / len(counts)) and neighbours > random_pairs / 2.5)


def _totals(levels: Array, centred: Array) -> tuple[Array, Array]:
    counts, sums = np.bincount(levels), level_sums(levels, centred)
    return counts[counts > 0], sums[counts > 0]


def _linear_shares(values: Array, centred: Array) -> Array:
    known = ~np.isnan(values)
    filled = np.where(known, values, 0.0)
    filled /= np.maximum(np.abs(filled).max(axis=0), np.finfo(float).tiny)
    filled = (filled - filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
    explained = ((filled.T @ centred) ** 2).sum(axis=1)
    return np.asarray(explained / np.maximum((filled**2).sum(axis=0) * (centred**2).sum(), 1e-300))


def screened_rows(training: Training) -> Array:
    return subsample(len(training.targets), SCREENED_ROWS)


def most_telling(candidates: Array, training: Training, count: int) -> Array:
    """Return the positions of the candidates that best explain an additive model's residuals.

    `candidates` has a row for each of the `screened_rows`. Screened against the target itself,
    the best would be near copies of its strongest columns.
    """
    residuals = training.cached("additive residuals", partial(_additive_residuals, training))
    return np.argsort(-binned_shares(candidates, residuals), kind="stable")[:count]


def _additive_residuals(training: Training) -> Array:
    """Return what is left of the target after backfitting each column's levels or bins."""
    rows = screened_rows(training)
    features, targets = training.features.take(rows), training.targets[rows]
    ranked = rank_columns(features, targets)
    ranked = ranked[features.kinds[ranked] != Kind.TEXT][:ADDITIVE_COLUMNS]
    values = features.values[:, ranked]
    columns = [
        np.unique(column, return_inverse=True)[1] if kind == Kind.CATEGORY else bins
        for column, bins, kind in zip(
            values.T, quantile_bins(values).T, features.kinds[ranked], strict=True
        )
    ]
    residuals = targets - targets.mean(axis=0)
    for levels in columns * PASSES:
        sums = level_sums(levels, residuals)
        residuals -= STEP * (sums / (np.bincount(levels) + PRIOR_ROWS)[:, None])[levels]
    return np.asarray(residuals - residuals.mean(axis=0))
