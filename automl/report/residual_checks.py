"""The two classical checks of a regression's residuals, as SVG files and as panels of a report."""

import numpy as np
from scipy.special import ndtri

from automl.report.panels import Axis, Mark, Plot, Series
from automl.report.plots import COLOURS, rows_shown
from automl.runtime.encoding.screening import subsample
from automl.runtime.task import Array

MAX_POINTS = 600
MAX_BANDS = 12
MIN_BAND_ROWS = 15  # for each point of a trend

_TREND = COLOURS[1]


def residuals_against_fitted(predicted: Array, truth: Array) -> Plot:
    """Plot residuals with their local mean, to show bias, and spread, to show unequal variance."""
    fitted, residuals = _finite(predicted, truth)
    order = np.argsort(fitted, kind="stable")
    fitted, residuals = fitted[order], residuals[order]
    count = np.clip(len(fitted) // MIN_BAND_ROWS, 1, MAX_BANDS)
    bands = np.array_split(np.arange(len(fitted)), count)
    centres = np.array([np.median(fitted[band]) for band in bands])
    means = np.array([residuals[band].mean() for band in bands])
    spreads = np.array([residuals[band].std() for band in bands])

    shown = np.union1d(subsample(len(fitted), MAX_POINTS), [residuals.argmin(), residuals.argmax()])
    heights = np.concatenate([[0], residuals, means - spreads, means + spreads])
    return Plot(
        Axis(f"Fitted value{rows_shown(len(shown), len(fitted))}", fitted[0], fitted[-1]),
        Axis("Residual (actual − fitted)", heights.min(), heights.max()),
        [
            Series(fitted[[0, -1]], [0, 0], Mark.GUIDE),
            Series(fitted[shown], residuals[shown], Mark.CLOUD),
            Series(centres, means, Mark.LINE, _TREND),
            Series(centres, means - spreads, Mark.DASHES, _TREND),
            Series(centres, means + spreads, Mark.DASHES, _TREND),
        ],
        "Solid: the local mean, which should stay at 0. Dashed: ± 1 SD, best kept level.",
    )


def normal_quantiles(predicted: Array, truth: Array) -> Plot:
    """Plot sorted residuals against normal quantiles, with the line through their quartiles."""
    residuals = np.sort(_finite(predicted, truth)[1])
    rows = len(residuals)
    quantiles = ndtri((np.arange(rows) + 0.5) / rows)
    # Evenly along the axis and not over the rows, so that every point of the tails is kept.
    spaced = np.searchsorted(quantiles, np.linspace(quantiles[0], quantiles[-1], MAX_POINTS))
    shown = np.arange(rows) if rows <= MAX_POINTS else np.unique(spaced)

    lower, upper = np.quantile(residuals, [0.25, 0.75])
    ends = (lower + upper) / 2 + quantiles[[0, -1]] * (upper - lower) / (2 * ndtri(0.75))
    return Plot(
        Axis(f"Normal quantile{rows_shown(len(shown), rows)}", quantiles[0], quantiles[-1]),
        Axis("Residual (actual − fitted)", min(residuals[0], ends[0]), max(residuals[-1], ends[1])),
        [
            Series(quantiles[shown], residuals[shown], Mark.CLOUD),
            Series(quantiles[[0, -1]], ends, Mark.LINE, _TREND),
        ],
        "Normal residuals follow the line. Ends that are steeper than it are long tails.",
    )


def _finite(predicted: Array, truth: Array) -> tuple[Array, Array]:
    fitted = np.ravel(predicted).astype(float)
    residuals = np.ravel(truth) - fitted
    return fitted[np.isfinite(residuals)], residuals[np.isfinite(residuals)]
