"""Dates and times of day as people write them.

A date is read in local time: 12:00-08:00 is noon, as 12:00 is. A time in UTC has often been
converted on the way, so it is moved to the zone of the training rows, where they had one.
"""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, UnreadableCell, distinct, is_gap, is_text, normalise, text_of, try_cast
from .durations import HOUR, split_duration
from .task import Array


class Order(StrEnum):
    """The order of the day and the month in a date such as 01/02/2024."""

    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"


class Moments(NamedTuple):
    """A column of dates in microseconds, with NaN for what a cell does not say."""

    local: Array  # since 1970, on the clock that the cell shows
    offsets: Array  # how far that clock is ahead of UTC

    @property
    def days(self) -> Array:
        return self.local / _MICROSECONDS_A_DAY


UTC = "UTC"
AS_WRITTEN = ""  # in place of a zone: take the hour as written, even from a time in UTC

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_MICROSECONDS_A_DAY = 86_400e6
_MONTH_NAMES = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # juin or juillet
}
_MONTHS_IN = {"q": 3, "qtr": 3, "quarter": 3, "h": 6}  # h is half a year

_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?P<utc>z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[^\W\d_]+)"
_FULL_YEAR = r"(?P<year>(?:19|20)\d\d)"
_FISCAL_YEAR = r"[fc]y[- ]?'?(?P<year>(?:19|20)?\d\d)"
_PART = r"(?P<span>q|h|qtr|quarter)\.? ?(?P<part>[1-4])"
_WEEK = r"(?:w|wk|cw|kw|week)\.? ?(?P<week>\d\d?)"
_LAYOUTS = [
    re.compile(f"{_WEEKDAY}{date}(?:(?:[t:_]|,? (?:at )?){_CLOCK}{_ZONE})?")
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
        r"(?P<first>\d\d?)\. ?(?P<next>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)\.(?P<next>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}\.?(?:[- /]| de )?{_NAME}[.,]?(?:[- /]| de )?{_YEAR}",
        rf"{_NAME}\.?[- ]{_DAY},?[- ]{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일])?",
        # A week, a month or a quarter is read as its first day.
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",
        rf"{_FULL_YEAR},?[-/_ ]?{_WEEK}(?:-(?P<weekday>[1-7]))?",
        rf"{_WEEK},?[-/_ ]{_FULL_YEAR}",
        rf"{_FULL_YEAR}(?:[-/_]|[- ]m(?=\d\d)|m)(?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_NAME}[.,]?[-/ ]?(?P<year>\d{{4}})",
        rf"{_NAME}(?:-| ?')(?P<year>\d\d)",
        rf"{_FULL_YEAR},?[-/_ .:]?{_PART}",
        rf"{_PART},?[-/_ ]?{_FULL_YEAR}",
        rf"(?:[fc]y ?)?{_FULL_YEAR}[-/](?:19|20)?(?P<next_year>\d\d)",  # a season, as 2023/24
        # A fiscal year is read as the calendar year, which keeps its order and its seasons.
        rf"{_FISCAL_YEAR}(?:,?[-/_ ]?{_PART})?",
        rf"{_PART},?[-/_ ]?{_FISCAL_YEAR}",
        r"(?P<year>\d\d)[- ]?(?P<span>q)(?P<part>[1-4])",
        r"(?P<span>q)(?P<part>[1-4])(?:[-/ ]| ?')(?P<year>\d\d)",
        rf"(?P<part>[1-4])(?P<span>q) ?{_YEAR}",
    )
]
_LAYOUTS.append(re.compile(rf"{_WEEKDAY}{_NAME} {_DAY} {_CLOCK}{_ZONE} {_FULL_YEAR}"))  # as in C
# These are numbers too, so it takes a whole column of them to make dates.
_NUMERIC_LAYOUTS = [
    re.compile(
        rf"{_FULL_YEAR}(?P<month>\d\d)(?:(?P<day>\d\d)"
        r"(?:[t ]?(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?"
        r"(?P<utc>z)?)?)?(?:\.0)?"
    ),
    re.compile(rf"(?P<first>\d\d?)(?P<next>\d\d){_FULL_YEAR}(?:\.0)?"),
    re.compile(rf"(?P<month>\d\d?)\.{_FULL_YEAR}"),
]
_YEAR_AND_COUNT = re.compile(r"((?:19|20)\d\d)[-/_]?(0?[1-9]|[1-5]\d)(?:\.0)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_OF_DAY = re.compile(_CLOCK)


def split_date(text: str, *, numeric: bool = True) -> dict[Order, dt.datetime]:
    """Return the cell's date under each order that it allows, or nothing if it is no date.

    `numeric` says whether a number such as 202401 or 20240131 may be a date.
    """
    if _ISO.match(text) and "/" not in text:
        try:
            return dict.fromkeys(Order, dt.datetime.fromisoformat(text))
        except ValueError:
            pass
    normalised = normalise(text)
    for layout in _NUMERIC_LAYOUTS + _LAYOUTS if numeric else _LAYOUTS:
        if match := layout.fullmatch(normalised):
            parts = defaultdict(str, match.groupdict(""))
            if dates := {order: moment for order in Order if (moment := _moment(parts, order))}:
                return dates
    return {}


def spell_period(text: str, letter: str) -> str:
    """Write 202405 as 2024w05 or 20241 as 2024q1, by the `letter`. Other text stays as it is."""
    match = _YEAR_AND_COUNT.fullmatch(text) if letter else None
    return f"{match[1]}{letter}{match[2]}" if match else text


def orders_shown(dates: Iterable[dict[Order, dt.datetime]]) -> frozenset[Order]:
    """Return the orders that some cell proves to be in use, as 31/01/2024 does."""
    return frozenset(next(iter(date)) for date in dates if len(date) == 1)


def read_moments(
    cells: Cells, order: Order | None, missing: frozenset[str], period: str = ""
) -> Moments:
    """Read dates, given any `order` that training used. `period` is as in `spell_period`."""
    if not missing and (moments := read_iso(cells)) is not None:
        return moments
    texts, positions = distinct(cells)
    dates = {
        text: split_date(spell_period(text, period)) for text in texts if not is_gap(text, missing)
    }
    orders = orders_shown(dates.values()) | ({order} if order else set())
    chosen = {text: _microseconds(_choose(text, date, orders)) for text, date in dates.items()}
    pairs = np.array([chosen.get(text, (np.nan, np.nan)) for text in texts]).reshape(-1, 2)
    return Moments(*pairs[positions].T)


def read_iso(cells: Cells) -> Moments | None:
    """Read timestamps or dates in the plainest ISO form, and return None for any other cells."""
    if not (is_text(cells) or pa.types.is_timestamp(cells.type)):
        return None
    zone = getattr(cells.type, "tz", None)
    timestamps = try_cast(cells, pa.timestamp("us", zone))
    if timestamps is None:
        return None
    if zone is None:
        return Moments(_floats(timestamps), np.full(len(cells), np.nan))
    local = _wall_clock(timestamps)
    return Moments(local, local - _floats(timestamps))


def local_days(cells: Cells, moments: Moments, zone: str | None) -> Array:
    """Return local days since 1970. `zone` is that of training, or None if it is unknown."""
    to_convert = ~np.isnan(moments.offsets) if zone == UTC else moments.offsets == 0
    if zone == AS_WRITTEN or not to_convert.any():
        return moments.days
    if zone is None:
        raise UnreadableCell(
            text_of(cells[int(to_convert.argmax())].as_py()),
            "is in UTC, while the model learned local times and cannot tell their zone. Write the "
            "local time, with its offset or without",
        )
    instants = (moments.local - moments.offsets)[to_convert].astype(np.int64)
    local = moments.local.copy()
    local[to_convert] = _wall_clock(pa.array(instants, pa.timestamp("us", zone)))
    return moments._replace(local=local).days


def _wall_clock(timestamps: Cells) -> Array:
    """Return microseconds since 1970 by the clock of the timestamps' zone."""
    if (zone := timestamps.type.tz).startswith(("+", "-")):  # PyArrow 17 knows only named zones
        offset = dt.datetime.strptime(zone, "%z").utcoffset() or dt.timedelta()
        return _floats(timestamps) + offset / _MICROSECOND
    return _floats(pc.local_timestamp(timestamps))


def parse_clock(text: str, missing: frozenset[str] = frozenset()) -> float:
    """Read hours since midnight. Short durations look the same, so 61:16:11 is read too."""
    if is_gap(text, missing):
        return np.nan
    hours = split_clock(text)
    if hours is not None:
        return hours
    if len(seconds := set(split_duration(text).values())) != 1:
        raise UnreadableCell(text, "is not a time of day. Write it as 18:30, or leave it empty")
    return seconds.pop() / HOUR


def split_clock(text: str) -> float | None:
    match = _TIME_OF_DAY.fullmatch(normalise(text))
    elapsed = match and _since_midnight(match.groupdict(""))
    return None if elapsed is None else elapsed / dt.timedelta(hours=1)


def _choose(text: str, date: dict[Order, dt.datetime], orders: frozenset[Order]) -> dt.datetime:
    if not date:
        raise UnreadableCell(text, "is not a date. Write it as 2024-01-31, or leave the cell empty")
    if len(set(date.values())) == 1:
        return next(iter(date.values()))
    if len(orders) == 1:
        return date[next(iter(orders))]
    if not orders and "." in text[:3]:  # Nobody writes the month first between points.
        return date[Order.DAY_FIRST]
    raise UnreadableCell(
        text, "could have the day or the month first. Write the column's dates as 2024-01-31"
    )


def _moment(parts: dict[str, str], order: Order) -> dt.datetime | None:
    elapsed = _since_midnight(parts)
    if elapsed is None:
        return None
    offset = dt.timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    try:
        zone = dt.timezone(-offset if parts["east"] == "-" else offset)
        moment = _midnight(parts, order) + elapsed
        return moment.replace(tzinfo=zone) if parts["utc"] or parts["east"] else moment
    except (ValueError, OverflowError):
        return None


def _midnight(parts: dict[str, str], order: Order) -> dt.datetime:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as strptime does
    if parts["next_year"] and int(parts["next_year"]) != (year + 1) % 100:
        raise ValueError("A season ends in the year after its start.")
    if parts["week"]:  # Counting on, since some calendars give every year a week 53.
        first = dt.datetime.fromisocalendar(year, 1, int(parts["weekday"] or 1))
        if int(parts["week"]) > 53:
            raise ValueError("A year has at most 53 weeks.")
        return first + dt.timedelta(weeks=int(parts["week"]) - 1)
    if parts["span"]:
        return dt.datetime(year, _MONTHS_IN[parts["span"]] * (int(parts["part"]) - 1) + 1, 1)
    day, month = parts["day"] or "1", parts["month"] or "1"
    if parts["first"]:
        day, month = parts["first"], parts["next"]
        if order is Order.MONTH_FIRST:
            day, month = month, day
    return dt.datetime(year, _MONTHS.get(month) or int(month), int(day))


def _since_midnight(parts: dict[str, str]) -> dt.timedelta | None:
    hour, minute = int(parts["hour"] or 0), int(parts["minute"] or 0)
    second = float(parts["second"].replace(",", ".") or 0)
    if hour > (12 if parts["half"] else 24) or minute > 59 or second >= 61:
        return None
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return dt.timedelta(hours=hour, minutes=minute, seconds=second)


def _microseconds(moment: dt.datetime) -> tuple[float, float]:
    """Return the local time since 1970, and the offset from UTC."""
    offset = moment.utcoffset()
    local = (moment.replace(tzinfo=None) - _EPOCH) / _MICROSECOND
    return local, np.nan if offset is None else offset / _MICROSECOND


def _floats(timestamps: Cells) -> Array:
    return np.asarray(timestamps.cast(pa.int64()).to_numpy(zero_copy_only=False), np.float64)
