"""The grid of times that series lie on, whose points are numbered as consecutive periods."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..runtime.task import Array

DAY = 86_400  # seconds
WEEK = 7 * DAY
LAST_DAY = 31  # stands for the end of any month


class Frequency(ABC):
    """Times are days since 1970 on the local clock, or plain numbers."""

    has_dates = True

    @abstractmethod
    def periods(self, times: Array) -> Array:
        """Return the number of the period that each time belongs to."""

    @abstractmethod
    def times(self, periods: Array) -> Array:
        """Return the time that stands for each period."""

    @property
    def seasons(self) -> tuple[int, ...]:
        """The lengths of the cycles that such series may have, the shortest first."""
        return ()

    @property
    def season(self) -> int:
        """The lag of the seasonal naive forecast, by which errors are scaled."""
        return self.seasons[0] if self.seasons else 1

    def is_closed(self, times: Array) -> Array:
        """Tell which times lie where the grid has no period, as a weekend does for trading days."""
        return np.zeros(len(times), bool)

    def shown(self, period: int) -> str:
        [time] = self.times(np.array([period]))
        return self.shown_time(time)

    def shown_time(self, time: float) -> str:
        if not self.has_dates:
            return f"{time:.15g}"
        return str(as_dates(np.array(time))).replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Steps(Frequency):
    """Times that are plain numbers, such as years."""

    step: float
    start: float

    has_dates = False

    def periods(self, times: Array) -> Array:
        return np.asarray(np.rint((times - self.start) / self.step), np.int64)

    def times(self, periods: Array) -> Array:
        return np.asarray(self.start + self.step * periods, float)

    def __str__(self) -> str:
        return f"steps of {self.step:g}"


@dataclass(frozen=True)
class Months(Frequency):
    step: int
    month: int  # within a step, the month that stands for it
    day: int

    def periods(self, times: Array) -> Array:
        return months_of(times) // self.step

    def times(self, periods: Array) -> Array:
        months = (periods * self.step + self.month).astype("datetime64[M]")
        first, following = ((months + n).astype("datetime64[D]").astype(float) for n in (0, 1))
        return np.asarray(np.minimum(first + self.day - 1, following - 1))

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 // self.step,) if self.step in (1, 2, 3, 4, 6) else ()

    def __str__(self) -> str:
        name = {1: "months", 3: "quarters", 12: "years"}.get(self.step, f"{self.step} months")
        return name + ", by their last day" * (self.day == LAST_DAY)


@dataclass(frozen=True)
class Clock(Frequency):
    """Equal steps of the local clock, so that a daily pattern survives daylight saving.

    With `slots`, only those steps of each week exist, as with trading days or opening hours.
    """

    step: int  # in seconds
    start: int
    slots: tuple[int, ...] = ()

    def periods(self, times: Array) -> Array:
        steps = self._steps(times)
        if not self.slots:
            return steps
        weeks, slots = np.divmod(steps, WEEK // self.step)
        return np.asarray(weeks * len(self.slots) + np.searchsorted(self.slots, slots))

    def times(self, periods: Array) -> Array:
        if self.slots:
            weeks, places = np.divmod(periods, len(self.slots))
            periods = weeks * (WEEK // self.step) + np.take(self.slots, places)
        return np.asarray((self.start + self.step * periods) / DAY)

    def is_closed(self, times: Array) -> Array:
        if not self.slots:
            return super().is_closed(times)
        return ~np.isin(self._steps(times) % (WEEK // self.step), self.slots)

    def _steps(self, times: Array) -> Array:
        return np.asarray(np.rint((times * DAY - self.start) / self.step), np.int64)

    @property
    def seasons(self) -> tuple[int, ...]:
        week = len(self.slots) or WEEK // self.step
        if self.step in (DAY, WEEK):
            return tuple(length for length in (week, 52 * week) if length > 1)
        if DAY % self.step:
            return ()
        day = DAY // self.step
        return tuple(dict.fromkeys((len({slot % day for slot in self.slots}) or day, week)))

    @property
    def season(self) -> int:
        """Weeks are compared with the week before, since few series have years to spare."""
        return 1 if self.step == WEEK else super().season

    def __str__(self) -> str:
        units = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
        unit = next(name for name, seconds in units.items() if not self.step % seconds)
        count = self.step // units[unit]
        return (
            f"{count} " * (count > 1) + unit + "s" + f", {len(self.slots)} a week" * any(self.slots)
        )


def as_dates(days: Array) -> Array:
    return np.rint(days * DAY).astype(np.int64).astype("datetime64[s]")


def months_of(days: Array) -> Array:
    return as_dates(days).astype("datetime64[M]").astype(np.int64)
