"""Lengths of time as they are written: 61:16:11, 2 days 13:16:11, P2DT13H16M11S or 1h 30m."""

import re

import numpy as np
import pyarrow as pa

from .cells import Cells, UnreadableCell, is_gap, map_distinct, normalise
from .task import Array

MINUTE, HOUR, DAY = 60.0, 3_600.0, 86_400.0

_AMOUNT = r"\d{1,15}(?:[.,]\d+)?"
_STOPWATCH = re.compile(
    r"(?:(?P<days>-?\d{1,9})(?: ?days?,? \+?|d |\.))?(?P<minus>-)?"
    r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
)
_TWO_FIELDS = re.compile(r"(-?)(\d{1,9}):([0-5]\d)([.,]\d+)?")
# ISO 8601 and words. Months and years are left out, since they have no fixed length.
_ISO = re.compile(
    rf"(-?)p(?:({_AMOUNT})w)?(?:(-?{_AMOUNT})d)?"
    rf"(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?"
)
_WORDS = re.compile(
    "(-?)"
    + "".join(
        rf"(?:({_AMOUNT}) ?(?:{unit}),? ?)?"
        for unit in ("w|weeks?", "d|days?", "h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
    )
)
_UNITS = (7 * DAY, DAY, HOUR, MINUTE, 1.0)


def split_duration(text: str) -> dict[float, float]:
    """Return a cell's seconds if the 5 of 5:30 counts an HOUR, and if it counts a MINUTE.

    Only cells of that form have two different values. A cell that is no duration has none.
    """
    normalised = normalise(text)
    if match := _TWO_FIELDS.fullmatch(normalised):
        minus, first, second, fraction = match.groups("")
        seconds = (-1 if minus else 1) * (MINUTE * int(first) + _number(second + fraction))
        return {MINUTE: seconds, HOUR: seconds if fraction else 60 * seconds}
    if match := _STOPWATCH.fullmatch(normalised):
        days, minus, *amounts = match.groups("0")
        seconds = _number(days) * DAY + _total(minus, amounts)
    elif (match := _ISO.fullmatch(normalised) or _WORDS.fullmatch(normalised)) and any(
        match.groups()[1:]
    ):
        minus, *amounts = match.groups("0")
        seconds = _total(minus, amounts)
    else:
        return {}
    return dict.fromkeys((MINUTE, HOUR), seconds)


def read_seconds(cells: Cells, first_field: float | None, missing: frozenset[str]) -> Array:
    """Read durations in seconds.

    `first_field` is what the 5 of 5:30 counted in training, if training had such cells.
    """
    if pa.types.is_duration(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return map_distinct(cells, lambda text: parse_duration(text, first_field, missing))


def parse_duration(text: str, first_field: float | None, missing: frozenset[str]) -> float:
    if is_gap(text, missing):
        return np.nan
    readings = split_duration(text)
    if not readings:
        raise UnreadableCell(
            text, "is not a duration with a known unit. Write it as 61:16:11, or leave it empty"
        )
    if first_field is None and readings[HOUR] != readings[MINUTE]:
        raise UnreadableCell(
            text, "could count hours or minutes. Write hours, minutes and seconds, as in 0:05:30"
        )
    return readings[first_field or HOUR]


def _total(minus: str, amounts: list[str]) -> float:
    """Add up amounts of which the last is in seconds, the one before it in minutes, and so on."""
    units = _UNITS[-len(amounts) :]
    seconds = sum(_number(amount) * unit for amount, unit in zip(amounts, units, strict=True))
    return -seconds if minus == "-" else seconds


def _number(text: str) -> float:
    return float(text.replace(",", "."))
