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
from automl.runtime.encoding.screening import rank_columns, subsample
from automl.runtime.features import Kind
from automl.runtime.losses import pinball
from automl.runtime.regression import ErrorScale, Regression, Residuals
from automl.runtime.task import Array
from automl.tuning.nested import OuterFoldResult

LEVEL = 0.9  # the coverage for which a scale is chosen, as the one most asked for
OFFSET_SHARE = 0.1  # of the median prediction's size, or of the mean error if that is more
EXPONENTS = np.linspace(0, 1.25, 26)  # 0 for even noise, 0.5 for counts, 1 for amounts
MAX_GROWTH = 3  # of errors in one period; a larger step is a break, and is not expected again
ZERO = 1e-3  # of the mean error, which an error of zero counts as
MAX_ROWS = 10_000  # to learn a scale from, which keeps that to a fraction of a second
# A leaf's mean error is known to about a seventh from 30 rows, and the forests need a few leaves.
LEAF_ROWS, MIN_ROWS = 30, 300
PARTS, TREES, MAX_LEAVES, MAX_COLUMNS = 3, 16, 100, 20


def fit_residuals(
    data: Dataset, folds: Sequence[OuterFoldResult], drifts: bool, seed: int
) -> Residuals:
    """Learn the errors' distribution. If the scores drift, each fold's errors have their own size.

    All periods then teach the scale and the tail of the errors, which one alone would leave to
    chance, and their errors are brought to the size that the next period's may have.
    """
    assert isinstance(data.task, Regression)
    outer = LabelledPredictions.pooled([fold.labelled for fold in folds])
    rows = np.concatenate([fold.rows.index for fold in folds])
    periods = np.repeat(np.arange(len(folds)) * drifts, [len(fold.rows) for fold in folds])
    scale, ratios, count = ErrorScale(), _errors(outer), len(np.unique(rows))
    if ratios.any():
        sample = subsample(len(rows), MAX_ROWS)
        scale = _fit_power(outer.take(sample), periods[sample], count)
        ratios, means = _by_period(ratios / scale.of_size(outer.predictions), outer, periods)
        if count >= MIN_ROWS:
            scale, ratios = _with_forests(scale, ratios, data, rows, outer.predictions, seed)
        ratios = ratios * _next_means(means)[periods]
    checked = len(folds[-1].rows) if drifts else count  # the errors' size rests on these
    residuals = Residuals.fit(ratios, outer.weights, checked, data.task.bounds(data.y))
    return replace(residuals, scale=scale)


def _by_period(ratios: Array, outer: LabelledPredictions, periods: Array) -> tuple[Array, Array]:
    """Divide each ratio by its period's mean, and return the means too. Zeros stay zeros."""
    totals = np.bincount(periods, outer.weights)
    means = np.bincount(periods, outer.weights * ratios) / np.where(totals > 0, totals, 1)
    return ratios / np.where(means > 0, means, 1)[periods], means


def _next_means(means: Array) -> Array:
    """Return, for each period, the next mean error if the latest grows as that period's did.

    The first is given the usual growth. Errors that fell are not counted on to fall again.
    """
    logs = np.log(np.where(means > 0, means, np.nan))
    steps = np.nan_to_num(np.diff(logs))
    usual = steps.mean() if len(steps) else 0.0
    return np.asarray(means[-1] * np.exp([usual, *steps]).clip(1, MAX_GROWTH))


def _errors(labelled: LabelledPredictions) -> Array:
    return np.asarray(np.abs(labelled.predictions[:, 0] - labelled.y))


def _misfits(ratios: Array) -> Array:
    """Return each row's pinball loss about the ratios' quantile, in logs so all count alike."""
    logs = np.log(ratios + ZERO * ratios.mean())
    return pinball(LEVEL).per_row(logs, np.full((len(logs), 1), np.quantile(logs, LEVEL)))


def _fit_power(outer: LabelledPredictions, periods: Array, count: int) -> ErrorScale:
    """Fit the best exponent, or none unless it gains more than one parameter would by chance."""
    errors = _errors(outer)
    if not errors.any():
        return ErrorScale()
    offset = OFFSET_SHARE * float(max(np.median(np.abs(outer.predictions[:, 0])), errors.mean()))
    scales = [ErrorScale(offset, float(exponent)) for exponent in EXPONENTS]
    ratios = (errors / scale.of_size(outer.predictions) for scale in scales)
    losses = np.array([_misfits(_by_period(ratio, outer, periods)[0]).mean() for ratio in ratios])
    return scales[losses.argmin() if losses.min() < losses[0] * (1 - 1 / count) else 0]


def _with_forests(
    scale: ErrorScale, ratios: Array, data: Dataset, rows: Array, predictions: Array, seed: int
) -> tuple[ErrorScale, Array]:
    """Add forests if they help by a standard error. Each ratio then comes from one that never saw
    its row, nor its group or its period."""
    parts = data.splitter.partition(data, rows, PARTS, seed)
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
        learn = learn[subsample(len(learn), MAX_ROWS)]
        leaf = round(max(LEAF_ROWS * repeats, len(learn) / MAX_LEAVES))
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=leaf, random_state=seed % 2**31 + part)
        forests.append(forest.fit(inputs[learn], sizes[learn]))
        factors[parts == part] = forest.predict(inputs[parts == part])
    gains = _misfits(ratios) - _misfits(ratios / factors)
    if gains.mean() <= gains.std() * np.sqrt(repeats / len(rows)):
        return scale, ratios
    return replace(wider, forests=tuple(forests)), ratios / factors


def _columns(data: Dataset, rows: Array, sizes: Array) -> tuple[int, ...]:
    """Rank the columns by what they say of the errors. Time is out: new rows lie beyond it."""
    sample = subsample(len(rows))
    ranked = rank_columns(data.features.take(rows[sample]), sizes[sample, None])
    usable = (data.features.kinds[ranked] != Kind.TEXT) & (ranked != data.time_column)
    return tuple(ranked[usable][:MAX_COLUMNS].tolist())
