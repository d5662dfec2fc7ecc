"""Screening for interactions: how much a generated column explains of what no single one does."""

from functools import partial

import numpy as np

from ..features import Kind
from ..task import Array
from .screening import binned_shares, quantile_bins, rank_columns, subsample
from .transformer import Training

SCREENED_ROWS = 4000  # as for `Ratios`; screening then takes a fraction of a booster's fit
# The additive model has only to remove the main effects, so these are round, untuned numbers.
ADDITIVE_COLUMNS, PASSES, STEP, PRIOR_ROWS = 40, 2, 0.5, 10


def screened_rows(training: Training) -> Array:
    return subsample(len(training.targets), SCREENED_ROWS)


def most_telling(candidates: Array, training: Training, count: int) -> Array:
    """The positions of the candidates that best explain the residuals of an additive model.

    `candidates` has a row for each of the `screened_rows`. Screened against the target itself,
    the best would be near copies of its strongest columns.
    """
    residuals = training.cached("additive residuals", partial(_additive_residuals, training))
    return np.argsort(-binned_shares(candidates, residuals), kind="stable")[:count]


def _additive_residuals(training: Training) -> Array:
    """What is left of the target after backfitting each column's levels or quantile bins."""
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
        sums = np.column_stack([np.bincount(levels, output) for output in residuals.T])
        residuals -= STEP * (sums / (np.bincount(levels) + PRIOR_ROWS)[:, None])[levels]
    return np.asarray(residuals - residuals.mean(axis=0))
