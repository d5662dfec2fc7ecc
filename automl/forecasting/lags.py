"""Turns series into rows from which one learner forecasts every series and every step.

A row is a series, an origin and a step. All that it holds was known at that origin, and is scaled
there, so that series of any size share what is learned.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd

from ..runtime.features import Features, Kind
from ..runtime.member import Member
from ..runtime.task import Array
from .frequency import as_dates
from .panel import Panel, ratio, row_means

MAX_SCALED = 8.0  # of a scaled feature, so that no outlier decides a linear model or a network
LOG_SHIFT = 0.1  # of a series' mean size, added before taking logarithms
CYCLES = 4  # of each season, whose values at the target's place in the cycle are features
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Lags:
    """How rows are made. All but `holidays` are parameters of a search space."""

    lags: int = 8
    log: bool = False
    scale: str = "level"  # or "change": the usual change from one season to the next
    base: str = "mean"  # what the target is measured from; or "last", or "seasonal"
    identify: bool = True  # whether categories, among them the series' own, are features
    holidays: str | None = None


@dataclass(frozen=True)
class LaggedRows:
    features: Features
    groups: dict[str, list[int]]  # the features' positions, by what they are made of
    base: Array
    unit: Array


class History:
    """A panel's values in each series' own units, with running sums for any rolling mean."""

    def __init__(self, panel: Panel, lags: Lags) -> None:
        self.panel, self.lags = panel, lags
        size = panel.means(np.abs(panel.filled))
        self.size = np.where(size > 0, size, 1.0)
        self.is_logged = lags.log & (panel.floors == 0)
        self.values = self.encode(panel.filled, panel.series)
        self.seasons = panel.frequency.seasons or (1,)
        self.window = max(self.seasons[0], 4)

    def encode(self, y: Array, series: Array) -> Array:
        scaled = y / self.size[series]
        return np.log(scaled + LOG_SHIFT, out=scaled, where=self.is_logged[series])

    def decode(self, values: Array, series: Array) -> Array:
        unlogged = np.exp(np.minimum(values, 20)) - LOG_SHIFT
        return np.asarray(np.where(self.is_logged[series], unlogged, values) * self.size[series])

    @cached_property
    def _sums(self) -> dict[str, "_Rolling"]:
        panel, values = self.panel, self.values
        cells = {
            "value": values,
            "size": np.abs(panel.filled) / self.size[panel.series],
            "change": np.abs(panel.changes(values, 1)),
            "seasonal change": np.abs(panel.changes(values, panel.frequency.season)),
            "zero": np.where(np.isnan(values), np.nan, panel.filled == 0),
        }
        return {name: _Rolling(panel, part) for name, part in cells.items()}

    @cached_property
    def _covariates(self) -> list[tuple[Array, "_Rolling"]]:
        latest = [self.panel.carried_forward(column) for column in self.panel.values.T]
        return [(column, _Rolling(self.panel, column)) for column in latest]

    def rows(self, series: Array, origins: Array, steps: Array) -> LaggedRows:
        base, unit = self._scaling(series, origins, steps)
        columns = [
            *(
                (group, ((values - base) / unit).clip(-MAX_SCALED, MAX_SCALED), False)
                for group, values in self._levels(series, origins, steps)
            ),
            *((*pair, False) for pair in self._shapes(series, origins, steps, unit)),
            *self._calendar(origins + steps, steps),
            *self._covariate_columns(series, origins, steps),
        ]
        groups = defaultdict(list)
        for position, (group, _, _) in enumerate(columns):
            groups[group].append(position)
        kinds = np.array([Kind.CATEGORY if coded else Kind.NUMBER for *_, coded in columns], str)
        values = np.array([values for _, values, _ in columns], float).T
        return LaggedRows(Features(values, kinds), dict(groups), base, unit)

    def _scaling(self, series: Array, origins: Array, steps: Array) -> tuple[Array, Array]:
        sums, window, season = self._sums, self.window, self.seasons[0]
        last, mean = (
            self.panel.at(self.values, series, origins),
            sums["value"](series, origins, window),
        )
        seasonal = mean + np.nan_to_num(
            row_means(self._profile(series, origins, steps, season), axis=0)
        )
        size = np.where(self.is_logged[series], 1.0, sums["size"](series, origins, 2 * window))
        unit = size + 0.05  # a series may have been at zero for a while
        if self.lags.scale == "change":
            change = sums["seasonal change"](series, origins, 8 * window)
            unit = np.where(np.isnan(change), 0.2 * unit, change + 0.02 * unit)
        return {"last": last, "seasonal": seasonal}.get(self.lags.base, mean), unit

    def _same_place(self, origins: Array, steps: Array, season: int) -> Array:
        """Return the latest periods up to the origin that share the target's place in a cycle."""
        latest = origins + steps - season * -(-steps // season)
        return np.asarray(latest - season * np.arange(CYCLES)[:, None])

    def _profile(self, series: Array, origins: Array, steps: Array, season: int) -> Array:
        """Return how far those periods lay above the mean of a cycle around each."""
        periods = self._same_place(origins, steps, season)
        around = self._sums["value"](series, np.minimum(periods + season // 2, origins), season)
        return np.asarray(self.panel.at(self.values, series, periods) - around)

    def _levels(self, series: Array, origins: Array, steps: Array) -> Iterator[tuple[str, Array]]:
        """Yield the features that are in the target's units."""
        at, mean, window = self.panel.at, self._sums["value"], self.window
        latest = mean(series, origins, window)

        def or_latest(values: Array) -> Array:
            return np.where(np.isnan(values), latest, values)

        for lag in range(self.lags.lags):
            yield "recent values", or_latest(at(self.values, series, origins - lag))
        for length in sorted({2, 3, window // 2, window, 2 * window, 4 * window, 12 * window}):
            yield "rolling means", mean(series, origins, length)
        for season in (length for length in self.seasons if length > 1):
            group, periods = f"earlier cycles of {season}", self._same_place(origins, steps, season)
            earlier = at(self.values, series, periods)
            yield from (
                (group, or_latest(values)) for values in (*earlier[:2], row_means(earlier, axis=0))
            )
            yield group, or_latest(mean(series, np.minimum(periods[0] + 1, origins), 3))
            profile, level = (
                self._profile(series, origins, steps, season),
                mean(series, origins, season),
            )
            yield group, level + np.nan_to_num(row_means(profile, axis=0))
            # The latest values, moved as they moved from this place in the cycle to the target's.
            for length in (1, 3):
                then = mean(series, self._same_place(origins, steps, season) - steps, length)
                moves = row_means(earlier - then, 0.6 ** np.arange(CYCLES)[:, None], axis=0)
                yield group, mean(series, origins, length) + np.nan_to_num(moves)

    def _shapes(
        self, series: Array, origins: Array, steps: Array, unit: Array
    ) -> Iterator[tuple[str, Array]]:
        """Yield the features that describe a series' recent course."""
        sums, window = self._sums, self.window
        latest = sums["value"](series, origins, window)
        for back in (1, 3):
            slope = (latest - sums["value"](series, origins - back * window, window)) / (
                back * window
            )
            drift = np.nan_to_num(slope * (steps + window / 2) / unit)
            yield "trend", drift.clip(-MAX_SCALED, MAX_SCALED)
        for name in ("change", "seasonal change"):
            yield "variability", np.log(sums[name](series, origins, 2 * window) / unit + 0.01)
        yield "variability", np.log(unit)
        yield "zeros", sums["zero"](series, origins, 2 * window)
        yield "size", np.log(self.size[series] * (sums["size"](series, origins, window) + 0.01))
        yield "age", np.log(np.minimum(origins - self.panel.first[series] + 1, CYCLES * window))

    def _calendar(self, periods: Array, steps: Array) -> Iterator[tuple[str, Array, bool]]:
        yield "step", np.log(steps), False
        frequency = self.panel.frequency
        if not frequency.has_dates:
            return
        distinct, places = np.unique(periods, return_inverse=True)
        days, following = frequency.times(distinct), frequency.times(distinct + 1)
        dates, pace = pd.DatetimeIndex(as_dates(days)), np.diff(frequency.times(np.arange(9))).min()
        fields = [
            (dates.month, True, 300.0),
            (dates.day_of_year, False, 20),
            (dates.day, False, 20),
        ]
        fields += [(dates.day_of_week, True, 2), (dates.hour, True, 0.9)]
        for values, is_category, max_pace in fields:
            if pace < max_pace:
                yield "calendar", values.to_numpy()[places], is_category
        if self.lags.holidays:
            years = range(dates.year.min() - 2, dates.year.max() + 2)
            found = import_module("holidays").country_holidays(
                *self.lags.holidays.split("-", 1), years=years
            )
            holidays = np.sort(np.array(list(found), "datetime64[D]").astype(float))
            ends = np.floor(days) + (np.rint(following - days) if pace > 1 else 1)
            for shift in (0, -1, 1, -7) if pace <= 1 else (0, -pace, pace):
                counts = np.searchsorted(holidays, ends + shift) - np.searchsorted(
                    holidays, np.floor(days) + shift
                )
                yield "holidays", counts[places], False

    def _covariate_columns(
        self, series: Array, origins: Array, steps: Array
    ) -> Iterator[tuple[str, Array, bool]]:
        panel = self.panel
        columns = zip(panel.covariates, panel.values.T, self._covariates, strict=True)
        for (name, is_category, is_known), cells, (carried, mean) in columns:
            latest, group = panel.at(carried, series, origins), repr(name)
            value = panel.at(cells, series, origins + steps) if is_known else latest
            if is_category:
                if is_known or self.lags.identify:
                    yield group, value, True
                continue
            usual = mean(series, origins, 2 * self.window)
            yield group, value, False
            yield group, np.nan_to_num(ratio(value - usual, np.abs(value) + np.abs(usual))), False
            if is_known:
                earlier = self._same_place(origins, steps, self.seasons[0])[0]
                yield group, value - usual, False
                yield group, value - latest, False
                yield group, value - panel.at(cells, series, earlier), False
                yield group, value - panel.at(cells, series, origins + steps - 1), False


def feature_groups(panel: Panel, holidays: str | None) -> list[str]:
    """List what the features of this panel's rows are made of, from a row of its first cell."""
    cell = slice(1)
    tiny = replace(panel, starts=np.arange(2), y=np.ones(1), values=panel.values[cell])
    tiny = replace(tiny, first=panel.first[cell], origins=panel.first[cell], was_negative=False)
    series, history = np.zeros(1, np.intp), History(tiny, Lags(holidays=holidays))
    return list(history.rows(series, tiny.origins, series + 1).groups)


class _Rolling:
    """Gives the mean of some cells over any window, in constant time."""

    def __init__(self, panel: Panel, cells: Array) -> None:
        self._panel = panel
        self._totals = np.concatenate([[0], np.nancumsum(cells, dtype=float)])
        self._counts = np.concatenate([[0], np.cumsum(~np.isnan(cells), dtype=np.int32)])

    def __call__(self, series: Array, ends: Array, length: int) -> Array:
        low, high = self._panel.starts[series], self._panel.starts[series + 1]
        after = low + ends - self._panel.first[series] + 1
        start, stop = np.clip(after - length, low, high), np.clip(after, low, high)
        return ratio(
            self._totals[stop] - self._totals[start], self._counts[stop] - self._counts[start]
        )


@dataclass(frozen=True)
class GlobalForecaster:
    """A learner that was fitted to the lagged rows of all series."""

    lags: Lags
    member: Member
    limits: tuple[float, float]  # of its scaled targets, beyond which no forecast runs away

    def __call__(self, panel: Panel, horizon: int) -> Array:
        history, forecasts = History(panel, self.lags), np.full((len(panel), horizon), np.nan)
        cells = np.argwhere(np.repeat(panel.has_history[:, None], horizon, axis=1))
        for start in range(0, len(cells), ROWS_AT_ONCE):
            series, steps = cells[start : start + ROWS_AT_ONCE].T
            rows = history.rows(series, panel.origins[series], steps + 1)
            forecasts[series, steps] = self.of_rows(history, series, rows, rows.features)
        return forecasts

    def of_rows(
        self, history: History, series: Array, rows: LaggedRows, features: Features
    ) -> Array:
        scaled = self.member.predict(features)[:, 0].clip(*self.limits)
        return history.decode(rows.base + rows.unit * scaled, series)
