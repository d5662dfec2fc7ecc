"""The plots of a forecast: totals against the truth, fan charts, and figures by step."""

from collections.abc import Sequence

import numpy as np

from automl.forecasting.model import Window
from automl.forecasting.panel import Panel
from automl.report import svg
from automl.report.panels import Axis, Mark, Series, draw, panel
from automl.report.plots import COLOURS
from automl.report.svg import FAINT, GRID, INK, Scale
from automl.runtime.task import Array

FORECAST, BASELINE, TRUTH = COLOURS[0], COLOURS[1], INK
HEIGHT = 360
SHOWN_HORIZONS = 3  # of history, before the windows of a fan chart


def totals_svg(series: Panel, windows: Sequence[Window], title: str) -> str:
    """Plot the forecasts against the truth, each added up over the series that have both."""
    lines = []
    for window in windows:
        is_scored = ~np.isnan(window.truth + window.forecasts)
        times = _times(series, window)[steps := is_scored.any(axis=0)]
        for values, colour in ((window.truth, TRUTH), (window.forecasts, FORECAST)):
            totals = np.where(is_scored, values, 0).sum(axis=0)[steps]
            lines.append(
                Series(times, totals, Mark.KNOTS if len(times) < 15 else Mark.LINE, colour)
            )
    x_axis, y_axis = _axes(series, lines)
    left, right, top, bottom = 80, svg.WIDTH - 24, 64, HEIGHT - 36
    x, y = (
        Scale.around(x_axis.low, x_axis.high, left, right),
        Scale.around(y_axis.low, y_axis.high, bottom, top),
    )
    parts = [
        svg.y_axis(y, left, right, "Total of the series" if len(series) > 1 else "Value"),
        *(
            svg.line(at, top, at, bottom, GRID) + svg.text(at, bottom + 14, label)
            for at, label in x_axis.ticks(x)
        ),
        svg.line(left, bottom, right, bottom, FAINT),
        *(draw(line, x, y) for line in lines),
    ]
    for at, label, colour in ((left, "Truth", TRUTH), (left + 90, "Forecast", FORECAST)):
        parts += [
            svg.line(at, 48, at + 20, 48, colour, 'stroke-width="2"'),
            svg.text(at + 26, 48, label, anchor="start"),
        ]
    return svg.document(title, HEIGHT, parts)


def fan_chart(series: Panel, number: int, windows: Sequence[Window]) -> str:
    """Plot one series' recent history, with the forecasts and outermost quantiles of `windows`."""
    horizon, lines = windows[0].truth.shape[1], []
    for window in windows:
        times, quantiles = _times(series, window), window.quantiles[number]
        edge = np.concatenate([quantiles[:, 0], quantiles[::-1, -1]])
        lines.append(Series(np.concatenate([times, times[::-1]]), edge, Mark.BAND, FORECAST))
        lines.append(
            Series(
                times, window.forecasts[number], Mark.LINE if horizon > 1 else Mark.DOTS, FORECAST
            )
        )
    periods = (
        np.arange(windows[0].origin - max(SHOWN_HORIZONS * horizon, 12), series.origins.max()) + 1
    )
    truth = series.at(series.y, np.array(number), periods)
    lines.append(Series(series.frequency.times(periods), truth, Mark.THIN, TRUTH))
    return panel(f"The forecasts of {series.names[number]}", *_axes(series, lines), lines)


def by_step(
    description: str, label: str, lines: Sequence[tuple[Array, Mark, str]], top: float = 0
) -> str:
    steps = np.arange(1, len(lines[0][0]) + 1)
    high = np.nanmax([top, *(value for values, *_ in lines for value in values)])
    series = [Series(steps, *line) for line in lines]
    return panel(description, Axis("Step", 0, max(len(steps), 5)), Axis(label, 0, high), series)


def by_series(ours: Array, theirs: Array, label: str) -> str:
    """Plot each series' error against the baseline's. The largest few are left out."""
    high = float(np.nanquantile([ours, theirs], 0.99 if len(ours) > 100 else 1))
    lines = [
        Series([0, high], [0, high], Mark.GUIDE),
        Series(theirs, ours, Mark.CLOUD if len(ours) > 30 else Mark.DOTS),
    ]
    return panel(
        "Error by series", Axis(f"{label} of seasonal naive", 0, high), Axis(label, 0, high), lines
    )


def _times(series: Panel, window: Window) -> Array:
    return series.frequency.times(window.origin + np.arange(1, window.truth.shape[1] + 1))


def _axes(series: Panel, lines: Sequence[Series]) -> tuple[Axis, Axis]:
    xs, ys = (
        np.concatenate([line.xs for line in lines]),
        np.concatenate([line.ys for line in lines]),
    )
    xs, ys = xs[~np.isnan(ys)], ys[~np.isnan(ys)]
    return Axis("", xs.min(), xs.max(), dates=series.frequency.has_dates), Axis(
        "", ys.min(), ys.max()
    )
