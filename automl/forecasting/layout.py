"""Arranges the rows of a table as series, and writes forecasts as rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..runtime.cells import Cells, cells_of, distinct, shorten
from ..runtime.columns import DateColumn
from ..runtime.dates import read_moments
from ..runtime.errors import AutoMLError
from ..runtime.features import Features, Kind
from ..runtime.names import locate
from ..runtime.schema import Schema
from ..runtime.task import Array
from .frequency import Frequency, as_dates
from .panel import Covariate, Panel, common_end, ratio

TIME, TARGET, COVARIATES = 0, 1, 2  # their positions in the schema
MIN_ON_GRID = 0.9  # of the times; a few may be off it, as a week's figure is after a holiday
MIN_STEPS = 3  # between rows, to tell a lower frequency from gaps
MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class Layout:
    """The schema's columns are the time, the target, the series' columns and the covariates."""

    schema: Schema
    n_keys: int
    known: frozenset[Hashable]
    frequency: Frequency
    gaps_are_zero: bool = False
    may_be_blank: frozenset[Hashable] = frozenset()  # the known columns that training had blanks in
    negative: frozenset[str] = frozenset()  # the series that were ever below zero in training

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        return tuple(
            Covariate(str(column.name), column.kind is Kind.CATEGORY, column.name in self.known)
            for column in self.schema.columns[COVARIATES:]
        )

    def panel(self, frame: pd.DataFrame, features: Features | None = None) -> Panel:
        """Each series' origin is its last row with a target. Later rows are its future."""
        values = (self.schema.read(frame) if features is None else features).values
        if not len(values):
            raise AutoMLError("The history has no rows. Give each series' earlier values.")
        keys = self.columns(frame, range(COVARIATES, COVARIATES + self.n_keys))
        series, names, examples = number_series(keys)
        if (undated := np.isnan(values[:, TIME])).any():
            raise AutoMLError(
                f"Row {undated.argmax() + 1:,} has no time in {self.schema.names[TIME]!r}. "
                "Give it one, or remove it."
            )
        periods = self.frequency.periods(values[:, TIME])
        self._check_grid(frame, names, series, periods, values[:, TIME])

        spans = pd.DataFrame(
            {"all": periods, "seen": np.where(np.isnan(values[:, TARGET]), np.nan, periods)}
        )
        by_series = spans.groupby(series)
        first, last = by_series["all"].min().to_numpy(), by_series["all"].max().to_numpy()
        seen = by_series["seen"].max().to_numpy()
        if np.isnan(seen).all():
            raise AutoMLError(
                f"No row has a value of {self.schema.names[TARGET]!r} to forecast from."
            )
        origins = np.where(np.isnan(seen), first - 1, seen).astype(np.int64)
        if self.gaps_are_zero:  # so a series has not ended just because its latest rows are absent
            later = pd.Series(np.where(periods > origins[series], periods, np.inf)).groupby(series)
            ends = np.minimum(later.min().to_numpy() - 1, common_end(origins))
            origins = np.maximum(origins, ends).astype(np.int64)
        starts = np.concatenate([[0], np.cumsum(np.maximum(last, origins) - first + 1)])
        if starts[-1] > MAX_CELLS:
            widest = int(np.diff(starts).argmax())
            raise AutoMLError(
                f"The series span more than {MAX_CELLS:,} {self.frequency} in all. Check the times "
                f"of {names[widest]}, which start at {self.frequency.shown(first[widest])}."
            )
        places = starts[series] + periods - first[series]
        counts = np.bincount(places, minlength=starts[-1])
        y = ratio(np.bincount(places, values[:, TARGET], starts[-1]), counts)
        cells = np.full((starts[-1], values.shape[1] - COVARIATES), np.nan, np.float32)
        cells[places] = values[:, COVARIATES:]
        keys, covariates = keys.iloc[examples].reset_index(drop=True), self.covariates
        was_negative = np.array([name in self.negative for name in names])
        series_cells = (first, starts, y, covariates, cells)
        panel = Panel(keys, names, self.frequency, *series_cells, origins, was_negative)
        # Were a known column blank in just the absent rows, it would give their targets away.
        latest = np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), 0))
        for position in (at for at, covariate in enumerate(covariates) if covariate.is_known):
            cells[:, position] = cells[latest, position]
        if self.gaps_are_zero:
            y[(counts == 0) & (panel.periods <= origins[panel.series])] = 0
        return panel

    def check_future(self, panel: Panel, horizon: int) -> None:
        """Refuse a panel in which a known column lacks a value that a forecast needs."""
        columns = zip(self.schema.names[COVARIATES:], panel.covariates, panel.values.T, strict=True)
        for name, covariate, cells in columns:
            if not covariate.is_known:
                continue
            needed = np.nan_to_num(cells) if name in self.may_be_blank else cells
            future = panel.around_origins(needed, np.arange(1, horizon + 1))
            if len(lacking := np.argwhere(np.isnan(future))):
                series, step = lacking[0]
                raise AutoMLError(
                    f"{covariate.name!r} is known ahead, but {panel.names[series]} has no value of "
                    f"it for {self.frequency.shown(panel.origins[series] + step + 1)}. After each "
                    f"series' last target, add {horizon} rows that have it and no target."
                )

    def rows(
        self, frame: pd.DataFrame, panel: Panel, origins: Array, forecasts: Mapping[str, Array]
    ) -> pd.DataFrame:
        """Return a row for each series and step, with its time in the zone that `frame` has."""
        horizon = next(iter(forecasts.values())).shape[1]
        times = self.written((origins[:, None] + np.arange(1, horizon + 1)).ravel())
        rows = panel.keys.loc[panel.keys.index.repeat(horizon)].reset_index(drop=True)
        rows[time := self.schema.names[TIME]] = times
        rows = rows.assign(**{name: values.ravel() for name, values in forecasts.items()})
        if zone := getattr(self._time_cells(frame).type, "tz", None):
            is_summer = np.ones(len(rows), bool)
            rows[time] = rows[time].dt.tz_localize(zone, ambiguous=is_summer, nonexistent="NaT")
        return rows.dropna(subset=[time], ignore_index=True)

    def written(self, periods: Array) -> Array:
        """Return the periods' times as a table holds them."""
        times = self.frequency.times(periods)
        if self.frequency.has_dates:
            return as_dates(times).astype("datetime64[us]")
        return times if (times % 1).any() else times.astype(np.int64)

    def columns(self, frame: pd.DataFrame, positions: range) -> pd.DataFrame:
        names = [self.schema.names[position] for position in positions]
        found = locate(names, frame.columns.tolist(), self.schema.unused)
        return frame.iloc[:, found].set_axis(names, axis=1)

    def _time_cells(self, frame: pd.DataFrame) -> Cells:
        return cells_of(self.columns(frame, range(TIME + 1)).iloc[:, 0])

    def _check_grid(
        self, frame: pd.DataFrame, names: list[str], series: Array, periods: Array, times: Array
    ) -> None:
        """Refuse two rows in one period, and times of another frequency."""
        frequency, order = self.frequency, np.lexsort((periods, series))
        if (is_closed := frequency.is_closed(times)).any():
            row = is_closed.argmax()
            raise AutoMLError(
                f"Row {row + 1:,} is for {names[series[row]]} at "
                f"{frequency.shown_time(times[row])}, but the series are in {frequency}, and that "
                "is none of them. Remove the row, or search with a stated frequency."
            )
        is_same = series[order[1:]] == series[order[:-1]]
        steps = np.diff(periods[order])
        twins = np.flatnonzero(is_same & (steps == 0))
        one, other = order[twins], order[twins + 1]
        if len(twins) and isinstance(column := self.schema.columns[TIME], DateColumn):
            cells = self._time_cells(frame)
            offsets = read_moments(cells, column.order, column.missing, column.period).offsets
            # The hour that the clock repeats in autumn is no mistake. Its two values are averaged.
            is_mistake = ~(np.abs(offsets[one] - offsets[other]) > 0) | (times[one] != times[other])
            one, other = one[is_mistake], other[is_mistake]
        if len(one):
            at, also = (frequency.shown_time(times[row[0]]) for row in (one, other))
            rows = f"Rows {one[0] + 1:,} and {other[0] + 1:,} are both for {names[series[one[0]]]}"
            if at == also:
                raise AutoMLError(
                    f"{rows} at {at}. Add them up, remove one, or name the column that tells "
                    "their series apart."
                )
            raise AutoMLError(
                f"{rows}, at {at} and {also}, but the series are in {frequency}. "
                "Give one row for each."
            )
        steps, starts = steps[is_same], order[:-1][is_same]
        short, long = np.quantile(steps, [0.1, 0.9]) if len(steps) >= MIN_STEPS else (1, 1)
        if short > 1 and long <= 1.5 * short and not self.gaps_are_zero:  # gaps are less regular
            raise AutoMLError(
                f"The series are in {frequency}, but {names[series[starts[0]]]} goes on "
                f"{steps[0]:,} of those after {frequency.shown_time(times[starts[0]])}, and "
                "the other rows lie far apart too. Give history of that frequency."
            )


def number_series(keys: pd.DataFrame) -> tuple[Array, list[str], Array]:
    """Return each row's series, the series' names in order, and the first row of each."""
    codes, texts = np.zeros(len(keys), np.int64), []
    for name, column in keys.items():
        found, positions = distinct(cells_of(column))
        levels, ranks = np.unique(np.array(found, object), return_inverse=True)
        if levels[0] == "":
            row = int((ranks[positions] == 0).argmax())
            raise AutoMLError(f"Row {row + 1:,} has no {name!r}, so it belongs to no series.")
        codes = pd.factorize(codes * len(levels) + ranks[positions], sort=True)[0]
        texts.append((found, positions))
    examples = np.zeros(codes.max() + 1, np.intp)
    examples[codes[::-1]] = np.arange(len(codes))[::-1]
    names = [
        " / ".join(repr(shorten(found[positions[row]], 200)) for found, positions in texts)
        for row in examples
    ]
    return codes, [name or "the series" for name in names], examples
