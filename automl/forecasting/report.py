"""`report.html`: the report of a forecast, for readers who did not run it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl.forecasting import plots
from automl.forecasting.backtest import Backtest
from automl.forecasting.metrics import METRICS, ForecastMetric, all_scores, coverage
from automl.forecasting.model import Window
from automl.forecasting.panel import ratio
from automl.forecasting.reading import SeriesTable
from automl.forecasting.result import ForecastResult
from automl.report.command import Repeat
from automl.report.page import render
from automl.report.panels import Mark
from automl.runtime.encoding.screening import subsample
from automl.runtime.task import Array

SHOWN_SERIES, PLOTTED_SERIES = 4, 2000


def forecast_report(
    table: SeriesTable,
    backtest: Backtest,
    windows: Sequence[Window],
    baseline: Sequence[Window],
    importance: str | None,
    result: ForecastResult,
    repeat: Repeat,
    is_timed: bool,
) -> str:
    panel, metric = backtest.panel, backtest.metric
    ours, theirs = (metric.of_terms(sum(map(metric.terms, part))) for part in (windows, baseline))  # type: ignore[arg-type]
    scored = np.flatnonzero(~np.isnan(ours))
    sizes = sum(np.nansum(np.abs(window.truth), axis=1) for window in windows)
    largest = scored[np.argsort(-np.asarray(sizes)[scored], kind="stable")][:SHOWN_SERIES]
    others = np.setdiff1d(scored, largest)
    worst = others[np.argsort(-ours[others], kind="stable")][:SHOWN_SERIES]
    fans = {
        heading: [
            (panel.names[at], ours[at], theirs[at], plots.fan_chart(panel, at, windows))
            for at in chosen
        ]
        for heading, chosen in (("The largest series", largest), ("The worst of the others", worst))
    }
    errors = [
        (_by_step(metric, part), Mark.KNOTS if backtest.horizon < 20 else Mark.LINE, colour)
        for part, colour in ((baseline, plots.BASELINE), (windows, plots.FORECAST))
    ]
    aim, plotted = (
        result.quantiles[-1] - result.quantiles[0],
        scored[subsample(len(scored), PLOTTED_SERIES)],
    )
    held = [
        (np.full(backtest.horizon, aim), Mark.GUIDE, ""),
        (ratio(*coverage(windows)), errors[0][1], plots.FORECAST),
    ]
    return render(
        __package__,
        "report.html",
        table=table,
        result=result,
        repeat=repeat,
        is_timed=is_timed,
        metric=metric,
        metrics=METRICS,
        naive_scores=all_scores(baseline),
        naive_folds=list(map(metric.score, baseline)),
        fans=fans,
        importance=importance,
        aim=aim,
        wins=float(np.mean(ours[scored] < theirs[scored])),
        colours={
            "Truth": plots.TRUTH,
            "Forecast": plots.FORECAST,
            "Seasonal naive": plots.BASELINE,
        },
        by_step=plots.by_step("Error by step", metric.title, errors),
        by_series=plots.by_series(ours[plotted], theirs[plotted], metric.title),
        coverage=plots.by_step("Coverage by step", "Share of values inside", held, top=1),
    )


def _by_step(metric: ForecastMetric, windows: Sequence[Window]) -> Array:
    def at(window: Window, step: int) -> Window:
        cells = (window.truth, window.forecasts, window.quantiles)
        truth, forecasts, quantiles = (values[:, step : step + 1] for values in cells)
        return replace(window, truth=truth, forecasts=forecasts, quantiles=quantiles)

    steps = range(windows[0].truth.shape[1])
    return np.array([metric.mean_score([at(window, step) for window in windows]) for step in steps])
