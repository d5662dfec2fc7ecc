"""The two classical checks of a regression's residuals, each as the text of an SVG file."""

import numpy as np
from scipy.special import ndtri

from automl.report import svg
from automl.report.svg import INK, WIDTH, Scale
from automl.runtime.task import Array

MAX_POINTS = 600
MOST_BANDS = 12
BAND_ROWS = 15  # at least, for each point of a trend

_TOP, _BOTTOM, _LEFT, _RIGHT = 66, 416, 104, WIDTH - 36
_DOTS, _TREND = "#0072b2", "#d55e00"
_DASHED = f'stroke-width="2" {svg.DASHED}'


def residuals_against_fitted_svg(predicted: Array, truth: Array, title: str) -> str:
    """With the residuals' local mean, to show bias, and their spread, to show unequal variance."""
    fitted, residuals = _finite(predicted, truth)
    order = np.argsort(fitted, kind="stable")
    fitted, residuals = fitted[order], residuals[order]
    bands = np.array_split(np.arange(len(fitted)), np.clip(len(fitted) // BAND_ROWS, 1, MOST_BANDS))
    centres = np.array([np.median(fitted[band]) for band in bands])
    means = np.array([residuals[band].mean() for band in bands])
    spreads = np.array([residuals[band].std() for band in bands])

    shown = np.union1d(_evenly(len(fitted)), [residuals.argmin(), residuals.argmax()])
    heights = np.concatenate([[0], residuals, means - spreads, means + spreads])
    x = Scale.around(fitted[0], fitted[-1], _LEFT, _RIGHT)
    y = Scale.around(heights.min(), heights.max(), _BOTTOM, _TOP)
    parts = [
        _caption("Solid: the local mean, which should stay at 0. Dashed: ± 1 SD, best kept level."),
        svg.x_axis(x, _TOP, _BOTTOM, f"Fitted value{_share_shown(len(shown), len(fitted))}"),
        svg.y_axis(y, _LEFT, _RIGHT, "Residual (true − fitted)"),
        svg.line(_LEFT, y(0), _RIGHT, y(0), INK),
        svg.dots(x(fitted[shown]), y(residuals[shown]), _DOTS, size=5, opacity=0.6),
        svg.polyline(x(centres), y(means), _TREND),
        svg.polyline(x(centres), y(means - spreads), _TREND, _DASHED),
        svg.polyline(x(centres), y(means + spreads), _TREND, _DASHED),
    ]
    return svg.document(title, _BOTTOM + 56, parts)


def normal_quantile_svg(predicted: Array, truth: Array, title: str) -> str:
    """Sorted residuals against normal quantiles, and the line through their quartiles."""
    residuals = np.sort(_finite(predicted, truth)[1])
    rows = len(residuals)
    quantiles = ndtri((np.arange(rows) + 0.5) / rows)
    # Evenly along the axis and not over the rows, so that every point of the tails is kept.
    spaced = np.searchsorted(quantiles, np.linspace(quantiles[0], quantiles[-1], MAX_POINTS))
    shown = np.arange(rows) if rows <= MAX_POINTS else np.unique(spaced)

    lower, upper = np.quantile(residuals, [0.25, 0.75])
    ends = (lower + upper) / 2 + quantiles[[0, -1]] * (upper - lower) / (2 * ndtri(0.75))
    x = Scale.around(quantiles[0], quantiles[-1], _LEFT, _RIGHT)
    y = Scale.around(min(residuals[0], ends[0]), max(residuals[-1], ends[1]), _BOTTOM, _TOP)
    parts = [
        _caption("Normal residuals follow the line. Ends that are steeper than it are long tails."),
        svg.x_axis(x, _TOP, _BOTTOM, f"Normal quantile{_share_shown(len(shown), rows)}"),
        svg.y_axis(y, _LEFT, _RIGHT, "Residual (true − fitted)"),
        svg.dots(x(quantiles[shown]), y(residuals[shown]), _DOTS, size=5, opacity=0.6),
        svg.polyline(x(quantiles[[0, -1]]), y(ends), _TREND),
    ]
    return svg.document(title, _BOTTOM + 56, parts)


def _finite(predicted: Array, truth: Array) -> tuple[Array, Array]:
    fitted = np.ravel(predicted).astype(float)
    residuals = np.ravel(truth) - fitted
    return fitted[np.isfinite(residuals)], residuals[np.isfinite(residuals)]


def _evenly(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, MAX_POINTS)).astype(np.intp)


def _share_shown(shown: int, rows: int) -> str:
    return "" if shown == rows else f" ({shown:,} of {rows:,} rows shown)"


def _caption(content: str) -> str:
    return svg.text(WIDTH / 2, 46, content, fill=svg.FAINT)
