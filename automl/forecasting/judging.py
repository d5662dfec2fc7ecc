"""Judges a registered forecaster on periods after those that it learned from."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from automl.data.raw_table import RawTable
from automl.forecasting.metrics import METRICS, ForecastMetric, estimate
from automl.forecasting.model import Window
from automl.forecasting.pretrained import affordable_series
from automl.forecasting.reading import SeriesTable
from automl.model_selection.metrics.own import OwnFunction
from automl.monitoring.evaluation import Monitor, Score, Scoring
from automl.promotion.version_tags import Gate
from automl.runtime.errors import AutoMLError
from automl.serving.loading import LoadedModel, our_errors
from automl.text import count_of

MAX_WINDOWS = 6  # that `evaluate` scores: the latest ones
MIN_SERIES = 5  # to resample, for the interval of a score or of a gain
MIN_CYCLES = 3
TIE = 1e-9  # of the score


def judge(
    champion: LoadedModel,
    table: SeriesTable,
    metric: ForecastMetric,
    windows: Sequence[Window],
    baseline: Sequence[Window],
    budget: float | None,
) -> Gate:
    """Pass a new version that scores at least as well as seasonal naive on its outer windows, and
    as the champion on those that begin after the champion's history ended."""
    saved, frequency = champion.saved, table.panel.frequency
    if changed := _changed_outputs(saved, table, windows[0]):
        return Gate(False, f"It has {changed} than the champion, so its rows mean something else.")
    if metric.mean_score(windows) > (1 + TIE) * metric.mean_score(baseline):
        return Gate(False, "It scores worse than the seasonal naive forecast.")
    if not (ours := [window for window in windows if window.origin >= saved.trained_until]):
        return Gate(
            False,
            f"The champion learned from history up to {frequency.shown(saved.trained_until)}, so "
            "the two can be compared once the history reaches "
            f"{frequency.shown(saved.trained_until + saved.horizon)}.",
        )
    with our_errors():
        panel = saved.layout.panel(table.frame)
        is_scored = np.isfinite([window.truth + window.forecasts for window in ours]).any((0, 2))
        wanted = pd.Index(panel.names).isin(pd.Index(table.panel.names)[is_scored])
        if saved.pretrained:
            wanted = affordable_series(
                saved.pretrained, panel, saved.horizon, len(ours), wanted, budget
            )
        theirs = saved.backtest(panel, [window.origin for window in ours], wanted)
    rows = pd.Index(panel.names).get_indexer(table.panel.names)
    if (rows < 0).any():
        return Gate(False, "The champion divides these rows into other series.")
    is_wanted = wanted[rows, None]
    ours = [replace(mine, truth=np.where(is_wanted, mine.truth, np.nan)) for mine in ours]
    theirs = [
        replace(
            mine,
            forecasts=other.forecasts[rows] + 0 * mine.forecasts,
            quantiles=other.quantiles[rows] + 0 * mine.quantiles,
        )
        for mine, other in zip(ours, theirs, strict=True)
    ]
    gain = metric.mean_score(theirs) - (score := metric.mean_score(ours))
    gains = (metric.resampled(theirs) - metric.resampled(ours)).mean(axis=1)
    low, high = (
        np.nanquantile(gains, [0.025, 0.975]).tolist() if len(rows) >= MIN_SERIES else (None, None)
    )
    outcome = (
        "the same as" if abs(gain) <= TIE * score else "better than" if gain > 0 else "worse than"
    )
    unseen = f"{count_of(len(ours), 'window')} that neither had seen"
    reason = f"It scores {outcome} the champion on {unseen}."
    cells = sum(int(np.isfinite(window.truth + window.forecasts).sum()) for window in ours)
    return Gate(gain >= -TIE * score, reason, None, cells, metric.name, gain, low, high)


def _changed_outputs(saved: Any, table: SeriesTable, window: Window) -> str | None:
    """The champion's classes are those of its own code, so they are compared by their fields."""
    theirs, ours = saved.layout, table.layout
    keys = [layout.schema.names[2 : 2 + layout.n_keys] for layout in (theirs, ours)]
    differences = {
        "another frequency": vars(theirs.frequency) != vars(ours.frequency),
        "another horizon": saved.horizon != window.truth.shape[1],
        "other quantiles": saved.spread.levels != window.levels,
        "other series columns": keys[0] != keys[1],
        "another reading of gaps": theirs.gaps_are_zero != ours.gaps_are_zero,
    }
    return next((words for words, differs in differences.items() if differs), None)


class ForecastMonitor(Monitor):
    """Scores forecasts from the end of the training history, and from each horizon after it."""

    measures_drift = False  # series are expected to move, and the score shows if that matters

    def score(
        self, table: RawTable, slices: Sequence[Hashable], function: OwnFunction | None
    ) -> Scoring:
        super().score(table, slices, function)  # which refuses both options
        saved, promise = self.model.saved, self.model.profile.reference
        assert promise is not None
        with our_errors():
            panel = saved.layout.panel(table.to_frame())
            origins = range(saved.trained_until, panel.origins.max(), saved.horizon)
            usable = [origin for origin in origins if origin >= panel.first.min()]
            windows = saved.backtest(panel, usable[-MAX_WINDOWS:])
        metric, end = METRICS[promise.metric], panel.frequency.shown(saved.trained_until)
        if not (windows := [window for window in windows if not np.isnan(metric.score(window))]):
            raise AutoMLError(
                f"The model learned from history up to {end}. To evaluate it, give history that "
                "starts before then and goes on after it."
            )
        # The promise is for whole windows, and for scales that rest on some length of history.
        whole = [
            window for window in windows if window.origin + saved.horizon <= panel.origins.max()
        ]
        windows, history = whole or windows, windows[0].origin - panel.first.min()
        is_scale_known = (
            history >= MIN_CYCLES * max(panel.frequency.season, 3) or not metric.is_scaled
        )
        conclusive, found = bool(whole and is_scale_known), estimate(metric, windows, [])
        cells = sum(int(np.isfinite(window.truth + window.forecasts).sum()) for window in windows)
        # The promise is an interval for one window's score, so a score beyond it is no chance.
        is_worse = conclusive and found.value > promise.high
        score = Score(metric.name, found.value, found.low, found.high, cells, conclusive, is_worse)
        note = f"Scored forecasts from {count_of(len(windows), 'origin')}, none before {end}."
        return Scoring(score, int(np.isfinite(panel.y).sum()), notes=[note], promise=promise)
