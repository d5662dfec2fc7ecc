"""Many series on one grid of periods, and what was known of them at an origin."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..runtime.task import Array
from .frequency import Frequency

STRAY_SHARE = 0.02


class Covariate(NamedTuple):
    name: str
    is_category: bool
    is_known: bool  # ahead of time; any other is used only up to the origin


@dataclass(frozen=True)
class Panel:
    """Each series has a cell for every period from its first on, so no gap shifts a lag.

    The cells of all series lie in one array, one series after another. Forecasters are given the
    panel `until` an origin, which holds nothing that came later but the known covariates.
    """

    keys: pd.DataFrame  # a row for each series, with its values of the series' columns
    names: list[str]  # the same as text, by which the series are sorted
    frequency: Frequency
    first: Array  # each series' first period
    starts: Array  # the position of each series' first cell, and then the number of cells
    y: Array  # NaN in gaps and in the future
    covariates: tuple[Covariate, ...]
    values: Array  # (cells, covariates)
    origins: Array  # the period of each series from which it is forecast
    was_negative: Array | bool = False  # for each series, in earlier history than the panel has
    outlook: Array | None = None  # what a pretrained model expects after the origins

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def series(self) -> Array:
        """The series of each cell."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def periods(self) -> Array:
        """The period of each cell."""
        return np.asarray(np.arange(len(self.y)) - (self.starts[:-1] - self.first)[self.series])

    def until(self, origin: int, outlook: Array | None = None) -> Self:
        is_later = self.periods > origin
        is_hidden = is_later[:, None] & np.array([not c.is_known for c in self.covariates], bool)
        y, values = np.where(is_later, np.nan, self.y), np.where(is_hidden, np.nan, self.values)
        origins = np.full(len(self), origin)
        past = replace(self, y=y, values=values, origins=origins, outlook=outlook)
        vars(past).update(series=self.series, periods=self.periods)
        return past

    def at(self, cells: Array, series: Array, periods: Array) -> Array:
        """Look up an array of cells. Outside a series the answer is NaN."""
        start = self.starts[series]
        places = start + periods - self.first[series]
        is_inside = (places >= start) & (places < self.starts[series + 1])
        return np.where(is_inside, cells[np.where(is_inside, places, 0)], np.nan)

    def around_origins(self, cells: Array, steps: Array) -> Array:
        """Return a row for each series, with its cells so many steps after its origin."""
        return self.at(cells, np.arange(len(self))[:, None], self.origins[:, None] + steps)

    def carried_forward(self, cells: Array) -> Array:
        """Fill each gap up to the origin with the series' latest earlier value."""
        latest = np.maximum.accumulate(np.where(np.isnan(cells), -1, np.arange(len(cells))))
        is_usable = (latest >= self.starts[self.series]) & (
            self.periods <= self.origins[self.series]
        )
        return np.where(is_usable, cells[latest], np.nan)

    @cached_property
    def filled(self) -> Array:
        return self.carried_forward(self.y)

    @cached_property
    def has_history(self) -> Array:
        """Whether each series has a value at its origin, or a gap that it later came back from."""
        return np.asarray(~np.isnan(self.around_origins(self.filled, np.array([0]))[:, 0]))

    @cached_property
    def floors(self) -> Array:
        """Zero for each series that has never been negative, and otherwise no floor."""
        is_negative = np.bincount(self.series, self.y < 0, len(self)) > 0
        return np.where(is_negative | self.was_negative, -np.inf, 0.0)

    def recent(self, length: int) -> Array:
        """Return each series' last values, with NaN before the start of a shorter one."""
        length = int(min(length, (self.origins - self.first).max() + 1))
        return self.around_origins(self.filled, np.arange(1 - length, 1))

    def changes(self, cells: Array, lag: int) -> Array:
        """Return each cell less the one `lag` periods before it."""
        before = np.concatenate([np.full(lag, np.nan), cells])[: len(cells)]
        return np.where(self.periods - self.first[self.series] >= lag, cells - before, np.nan)

    def means(self, cells: Array) -> Array:
        """Average each series' cells that are not NaN."""
        is_there = ~np.isnan(cells)
        totals = np.bincount(self.series, np.where(is_there, cells, 0), len(self))
        return ratio(totals, np.bincount(self.series, is_there, len(self)))

    def naive_errors(self, power: int) -> Array:
        """Return the scale of MASE, or for a `power` of 2 that of RMSSE: the seasonal naive
        forecast's error on the history. A series shorter than a season is compared with its last
        value."""
        seasonal, plain = (
            self.means(np.abs(self.changes(self.y, lag)) ** power) ** (1 / power)
            for lag in (self.frequency.season, 1)
        )
        return np.where(np.isnan(seasonal), plain, seasonal)


def common_end(origins: Array) -> int:
    """Return the latest period that more than a stray few of the series reach."""
    return int(np.quantile(origins, 1 - STRAY_SHARE, method="higher"))


def ratio(above: Array, below: Array) -> Array:
    """Divide, with NaN where the divisor is zero."""
    return np.asarray(above / np.where(below == 0, np.nan, below))


def row_means(matrix: Array, weights: Array | float = 1.0, axis: int = 1) -> Array:
    """Average the values that are not NaN, with NaN where there are none."""
    weights = np.where(np.isnan(matrix), 0.0, weights)
    return ratio((np.nan_to_num(matrix) * weights).sum(axis), weights.sum(axis))
