"""Lays out the rolling origins, and presents their windows to the studies as rows and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import GammaRegressor

from automl.forecasting.chronos import Chronos
from automl.forecasting.local import LocalForecaster, seasonal_naive
from automl.forecasting.metrics import ForecastMetric
from automl.forecasting.model import Window, floored
from automl.forecasting.panel import Panel, common_end
from automl.forecasting.pretrained import affordable_series
from automl.forecasting.spread import USUAL_GROWTH, Spread, describe_cells
from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import NestedSplits, StudySplit
from automl.model_selection.splitters import Fold, SplitData, Splitter
from automl.runtime.blend import Calibration
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features, Kind
from automl.runtime.losses import Loss
from automl.runtime.regression import Regression
from automl.runtime.task import Array, Calibrator

# Outer and inner windows, by the number of series from which they apply. Few series need many
# windows to tell luck from skill, and for many series each window is dear.
WINDOWS = {1000: (2, 1), 100: (2, 2), 20: (3, 3), 1: (3, 5)}
MIN_HISTORY = 3  # periods before the first origin
NAIVE_WINDOWS, MAX_NAIVE_CELLS = 12, 20_000_000  # that show how scores vary between windows
SPREAD_CELLS = 50_000
SPREAD_PRIOR = 10  # cells' worth of belief that the first guess of an error is right
MIRRORED = 0.3  # the weight of each error's opposite, since a window's bias may turn
SEASONAL_NAIVE = LocalForecaster(seasonal_naive, {})


class Forecasting(Regression):
    """A few windows' bias says little of the next one's, so forecasts are not recentred."""

    importance_metric = "mae"

    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        return Calibration()


class RollingOrigins(Splitter):
    """A row's time is the origin that it is forecast from, and its group is its series."""

    forward, repeatable = True, False

    def split(self, data: SplitData, rows: Array, n_folds: int, seed: int) -> list[Fold]:
        assert data.times is not None
        times = data.times[rows]
        origins = np.unique(times)[1:][-n_folds:]
        return [Fold.of(rows[times < origin], rows[times == origin]) for origin in origins[::-1]]

    def cross_fits(self, data: SplitData, rows: Array, seed: int) -> list[tuple[Array, Array]]:
        """Leave out one window at a time, or some series where there is a single window."""
        assert data.times is not None
        parts = np.unique(data.times[rows], return_inverse=True)[1]
        if not parts.any():
            parts = self.partition(data, rows, self.n_cross_fits, seed)
        pairs = [(parts != part, parts == part) for part in np.unique(parts)]
        return [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in pairs if a.any()]

    def resampling_units(self, data: SplitData) -> Array:
        """The series of one window share its shocks, so they are one observation of a method."""
        assert data.times is not None
        return data.times

    def label(self, n_folds: int) -> str:
        return "nested backtest"


@dataclass(frozen=True)
class Backtest:
    """The rows of `data` are the windows' scored cells, each in its series' unit of error.

    A first row stands for all the history before them, so that every fold has training rows.
    """

    panel: Panel
    horizon: int
    metric: ForecastMetric
    windows: dict[int, Window]  # by origin, the earliest first
    data: Dataset
    steps: Array  # of each row, from 0
    units: Array
    n_current: int  # the series that reach into the windows
    n_sampled: int  # fewer than those where a pretrained model lacks the time

    @classmethod
    def of(
        cls,
        panel: Panel,
        horizon: int,
        metric: ForecastMetric,
        pretrained: Chronos | None = None,
        budget: float | None = None,
    ) -> Self:
        origins = _usable_origins(panel, horizon)
        is_sampled = is_current = (panel.origins > origins[-1]) & (panel.first <= origins[0])
        if pretrained:
            is_sampled = affordable_series(
                pretrained, panel, horizon, len(origins), is_current, budget
            )
        windows = {}
        for past in map(panel.until, origins[::-1]):
            window = Window.of(panel, past, horizon)
            window.truth[~is_sampled] = np.nan
            if np.isfinite(window.truth + metric.units(window)[:, None]).any():
                outlook = pretrained(past, horizon, is_sampled) if pretrained else None
                windows[window.origin] = replace(window, outlook=outlook)
        if len(windows) < 2:
            raise _unscorable(panel, origins[-1])
        parts = [np.array([[0], [0], [min(windows) - 1], [0], [1], [1]], float)]
        for origin, window in windows.items():
            units = metric.units(window)
            is_scored = ~np.isnan(window.truth + units[:, None])
            series, steps = np.nonzero(is_scored)
            weights = 1 / is_scored.sum(axis=1)[series] ** metric.is_scaled
            scaled = window.truth[is_scored] / units[series]
            parts.append(
                np.array([series, steps, 0 * steps + origin, scaled, weights, units[series]])
            )
        series, steps, origins, y, weights, units = np.concatenate(parts, axis=1)
        features = Features(steps[:, None], np.array([Kind.NUMBER.value]))
        loss, groups = metric.for_studies.loss, series.astype(np.intp)
        data = Dataset(
            features,
            y,
            Forecasting(),
            groups,
            weights,
            origins,
            loss=loss,
            splitter=RollingOrigins(),
        )
        counts = int(is_current.sum()), int(is_sampled.sum())
        return cls(panel, horizon, metric, windows, data, steps.astype(np.intp), units, *counts)

    def splits(self) -> NestedSplits:
        """Each outer window is tuned for on those before it. The final study has the latest."""
        data, splitter, (outer, inner) = self.data, self.data.splitter, _counts(self.panel)
        outer = min(outer, max(len(self.windows) - inner, len(self.windows) // 2))
        folds = splitter.split(data, np.arange(len(data)), outer, 0)[::-1]
        studies = tuple(
            StudySplit(
                f"fold-{n}", tuple(splitter.split(data, fold.train.index, inner, 0)), fold, 1, n
            )
            for n, fold in enumerate(folds, start=1)
        )
        final = tuple(splitter.split(data, np.arange(len(data)), max(inner, outer), 0))
        return NestedSplits(studies, StudySplit("final", final), splitter.label(outer), True)

    def origin_of(self, rows: Array) -> int:
        assert self.data.times is not None
        return int(self.data.times[rows[0]])

    def history_of(self, rows: Array) -> Panel:
        """Return what was known at the origin of these rows."""
        origin = self.origin_of(rows)
        return self.panel.until(origin, self.windows[origin].outlook)

    def as_rows(self, rows: Array, forecasts: Array) -> Array:
        """Return the predictions for these rows of one window, from its forecasts."""
        return np.asarray(forecasts[self.data.groups[rows], self.steps[rows]] / self.units[rows])[
            :, None
        ]

    def as_window(self, rows: Array, predictions: Array, spread: Spread | None = None) -> Window:
        """Return the window of these rows, with the forecasts that the predictions stand for."""
        window = self.windows[self.origin_of(rows)]
        forecasts = np.full_like(window.truth, np.nan)
        forecasts[self.data.groups[rows], self.steps[rows]] = predictions[:, 0] * self.units[rows]
        return window.with_forecasts(forecasts, spread)

    def inner_windows(self, split: StudySplit, predictions: Sequence[Array]) -> list[Window]:
        folds = zip(split.inner, predictions, strict=False)  # a pruned trial has only the first
        return [self.as_window(fold.test.index, part) for fold, part in folds]

    def naive_windows(self) -> dict[int, Window]:
        """Forecast by the seasonal naive method, from these origins and from earlier ones."""
        count = int(np.clip(MAX_NAIVE_CELLS // len(self.panel.y), 0, NAIVE_WINDOWS))
        origins = sorted({*_origins(self.panel, self.horizon, count), *self.windows})
        return {origin: naive_window(self.panel, origin, self.horizon) for origin in origins}


def naive_window(panel: Panel, origin: int, horizon: int) -> Window:
    past = panel.until(origin)
    return Window.of(panel, past, horizon).with_forecasts(floored(SEASONAL_NAIVE, past, horizon))


def fit_spread(windows: Sequence[Window], levels: tuple[float, ...], is_median: bool) -> Spread:
    """Learn how large an error to expect, and the quantiles of the errors over that.

    Where the forecast `is_median`, it is its own quantile 0.5.
    """
    guesses, facts = map(
        np.concatenate,
        zip(*(describe_cells(w.unsteady, w.forecasts) for w in windows), strict=True),
    )
    errors = np.concatenate(
        [np.where(w.unsteady[:, :1] > 0, w.truth - w.forecasts, np.nan) for w in windows]
    )
    cells = np.flatnonzero(~np.isnan(errors))
    cells = cells[subsample(len(cells), SPREAD_CELLS)]
    errors, facts = (errors / guesses).ravel()[cells], facts.reshape(-1, facts.shape[2])[cells]
    slopes = np.zeros(facts.shape[1])
    if not errors.any():
        return Spread(levels, np.zeros(len(levels)), slopes)
    sizes = np.abs(errors)
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99)) + 0.05 * sizes.mean()
    penalty = SPREAD_PRIOR / len(errors) * windows[0].truth.shape[1] ** 0.5  # steps are alike
    slopes = GammaRegressor(alpha=penalty, solver="newton-cholesky").fit(facts, sizes).coef_
    slopes[-1] = max(slopes[-1], 0.02 - USUAL_GROWTH)
    errors = errors / np.exp(facts @ slopes)
    series_windows = sum(np.isfinite(w.truth - w.forecasts).any(axis=1).sum() for w in windows)
    mirrored = MIRRORED + (1 - MIRRORED) * min(10 / series_windows, 1)
    weights = np.repeat([1, mirrored], len(errors))
    multiples = np.quantile([*errors, *-errors], levels, weights=weights, method="inverted_cdf")
    if is_median:
        sides = np.sign(np.array(levels) - 0.5)
        multiples = sides * np.maximum(sides * multiples, 0)
    # The winner's own windows flatter it, and the more so the fewer they are.
    return Spread(levels, multiples * (1 + 0.3 / np.sqrt(series_windows)), slopes)


def _counts(panel: Panel) -> tuple[int, int]:
    return next(counts for series, counts in WINDOWS.items() if len(panel) >= series)


def _origins(panel: Panel, horizon: int, count: int) -> list[int]:
    """Return up to `count` origins, the latest first. Beyond two, they leave half the history."""
    end = common_end(panel.origins)
    span = end - int(panel.first.min()) + 1
    possible = (span - MIN_HISTORY) // horizon
    count = min(count, possible, max(span // 2 // horizon, 2))
    return [end - horizon * number for number in range(1, count + 1)]


def _usable_origins(panel: Panel, horizon: int) -> list[int]:
    origins = _origins(panel, horizon, sum(_counts(panel)))
    if len(origins) < 2:
        longest = int((panel.origins - panel.first).argmax())
        length = int(panel.origins[longest] - panel.first[longest]) + 1
        start, possible = panel.frequency.shown(panel.first[longest]), (length - MIN_HISTORY) // 2
        advice = (
            message("{horizon}", horizon=possible) + " or less" if possible > 0 else "more of it"
        )
        raise AutoMLError(
            f"A horizon of {horizon} needs {2 * horizon + MIN_HISTORY} periods of history, to "
            f"learn from, to tune on and to test on. The longest is {length}, that of "
            f"{panel.names[longest]} from {start}. Use " + advice + "."
        )
    return origins


def _unscorable(panel: Panel, origin: int) -> AutoMLError:
    return AutoMLError(
        f"The periods after {panel.frequency.shown(origin)} cannot be scored: no series has values "
        "both there and before, or none has changed by then. Give more history, or "
        + message("use {metric}.", metric="mae")
    )
