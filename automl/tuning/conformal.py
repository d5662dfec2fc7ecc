"""Prediction intervals from the outer folds' errors, by normalised conformal prediction.

Each error is divided by a scale for its row, and an interval is a quantile of those ratios times
the new row's scale. A poor scale leaves the overall coverage as it is, and a good one makes it
hold for each kind of row too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from automl.model_selection.dataset import Dataset
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splits import time_blocks
from automl.runtime.encoding.screening import rank_columns, subsample
from automl.runtime.error_scale import ErrorScale
from automl.runtime.features import Kind
from automl.runtime.losses import pinball
from automl.runtime.regression import Residuals, sign_bounds
from automl.runtime.task import Array
from automl.tuning.nested import OuterFoldResult

LEVEL = 0.9  # the coverage for which a scale is chosen, as the one most asked for
OFFSET_SHARE = 0.1  # of the median prediction's size, or of the mean error if that is more
EXPONENTS = np.linspace(0, 1.25, 26)  # 0 for even noise, 0.5 for counts, 1 for amounts
ZERO = 1e-3  # of the mean error, which an error of zero counts as
MOST_ROWS = 10_000  # to learn a scale from, which keeps that to a fraction of a second
# A leaf's mean error is known to about a seventh from 30 rows, and the forests need a few leaves.
LEAF_ROWS, FEWEST_ROWS = 30, 300
PARTS, TREES, MOST_LEAVES, MOST_COLUMNS = 3, 16, 100, 20


def fit_residuals(
    data: Dataset, counted: Sequence[OuterFoldResult], folds: Sequence[OuterFoldResult], seed: int
) -> Residuals:
    """From the `counted` folds. Under drift that is the latest of `folds` alone, and its errors
    are scaled up by one more period's growth."""
    outer = LabelledPredictions.pooled([fold.labelled for fold in counted])
    rows = np.concatenate([fold.rows.index for fold in counted])
    scale, ratios, count = ErrorScale(), _errors(outer), len(np.unique(rows))
    if ratios.any():
        scale = _fit_power(outer.take(subsample(len(rows), MOST_ROWS)), count)
        ratios = ratios / scale.of_size(outer.predictions)
        if count >= FEWEST_ROWS:
            scale, ratios = _with_forests(scale, ratios, data, rows, outer.predictions, seed)
    growth = _growth(scale, folds) if len(counted) < len(folds) else 1.0
    residuals = Residuals.fit(growth * ratios, outer.weights, count, sign_bounds(data.y))
    return replace(residuals, scale=scale)


def _errors(labelled: LabelledPredictions) -> Array:
    return np.asarray(np.abs(labelled.predictions[:, 0] - labelled.y))


def _misfits(ratios: Array) -> Array:
    """Each row's pinball loss about the ratios' quantile, in logarithms so that all count alike."""
    logs = np.log(ratios + ZERO * ratios.mean())
    return pinball(LEVEL).per_row(logs, np.full((len(logs), 1), np.quantile(logs, LEVEL)))


def _fit_power(outer: LabelledPredictions, count: int) -> ErrorScale:
    """The best exponent, or none unless it gains more than one parameter would by chance."""
    errors = _errors(outer)
    if not errors.any():
        return ErrorScale()
    offset = OFFSET_SHARE * float(max(np.median(np.abs(outer.predictions[:, 0])), errors.mean()))
    scales = [ErrorScale(offset, float(exponent)) for exponent in EXPONENTS]
    losses = np.array(
        [_misfits(errors / each.of_size(outer.predictions)).mean() for each in scales]
    )
    return scales[losses.argmin() if losses.min() < losses[0] * (1 - 1 / count) else 0]


def _with_forests(
    scale: ErrorScale, ratios: Array, data: Dataset, rows: Array, predictions: Array, seed: int
) -> tuple[ErrorScale, Array]:
    """Add forests if they help by a standard error. Each ratio then comes from one that never saw
    its row, nor its group or its period."""
    parts = _parts(data, rows, seed)
    if len(np.unique(parts)) < PARTS:
        return scale, ratios
    sizes = ratios.clip(ZERO * ratios.mean(), max(np.quantile(ratios, 0.99), ratios.mean()))
    sizes = sizes / sizes.mean()
    wider = replace(scale, columns=_columns(data, rows, sizes))
    inputs = wider.inputs(data.features.values[:, list(wider.columns)][rows], predictions)
    forests, factors = [], np.empty(len(rows))
    repeats = len(rows) / len(np.unique(rows))
    for part in range(PARTS):
        learn = np.flatnonzero(parts != part)
        learn = learn[subsample(len(learn), MOST_ROWS)]
        leaf = round(max(LEAF_ROWS * repeats, len(learn) / MOST_LEAVES))
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=leaf, random_state=seed % 2**31 + part)
        forests.append(forest.fit(inputs[learn], sizes[learn]))
        factors[parts == part] = forest.predict(inputs[parts == part])
    gains = _misfits(ratios) - _misfits(ratios / factors)
    if gains.mean() <= gains.std() * np.sqrt(repeats / len(rows)):
        return scale, ratios
    return replace(wider, forests=tuple(forests)), ratios / factors


def _parts(data: Dataset, rows: Array, seed: int) -> Array:
    if data.times is not None:
        blocks = time_blocks(data, rows, PARTS)
        return np.select([np.isin(rows, block) for block in blocks], range(len(blocks)))
    _, groups = np.unique(data.groups[rows], return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % PARTS)


def _columns(data: Dataset, rows: Array, sizes: Array) -> tuple[int, ...]:
    """Those that say most about the errors. New rows lie beyond every time that was seen."""
    sample = subsample(len(rows))
    ranked = rank_columns(data.features.take(rows[sample]), sizes[sample, None])
    usable = (data.features.kinds[ranked] != Kind.TEXT) & (ranked != data.time_column)
    return tuple(ranked[usable][:MOST_COLUMNS].tolist())


def _growth(scale: ErrorScale, folds: Sequence[OuterFoldResult]) -> float:
    """The usual factor between one period's errors and the next one's, if above 1. What follows
    from larger predictions is left out, since the scale adds that."""
    periods = (fold.labelled for fold in folds)
    errors = np.array(
        [each.mean(_errors(each) / scale.of_size(each.predictions)) for each in periods]
    )
    logs = np.log(errors[errors > 0])
    return float(np.exp(max(np.diff(logs).mean(), 0))) if len(logs) > 1 else 1.0
