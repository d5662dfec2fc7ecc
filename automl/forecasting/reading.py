"""Reads a table of series: its columns, its frequency, and the panel that its rows form."""

import hashlib
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.columns import ColumnReader, Reading
from automl.data.limits import explaining_memory
from automl.data.nested import flattened
from automl.data.notation import Notation
from automl.data.raw_table import RawTable
from automl.data.sources import Data, as_source
from automl.data.table import FeatureTable
from automl.data.type_inference import Inferred, infer, with_numeric_dates
from automl.forecasting.frequency import (
    DAY,
    LAST_DAY,
    WEEK,
    Clock,
    Frequency,
    Months,
    Steps,
    as_dates,
    months_of,
)
from automl.forecasting.layout import MIN_ON_GRID, Layout, number_series
from automl.forecasting.panel import Panel, common_end
from automl.forecasting.settings import ForecastSettings
from automl.messages import message, parameter
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.schema import Schema, input_names
from automl.runtime.task import Array
from automl.text import count_of

SAMPLED_SERIES = 5
MIN_STEP_SHARE = 0.05  # of the steps between rows, for the shortest one to be the frequency
MIN_WEEKS_FOR_SLOTS = 3  # of history, before a day that never occurs is taken to be closed
_OUTPUTS = re.compile(r"prediction|quantile_[\d.]+|truth|scale|fold")
_MONTHS = {"m": 1, "me": 1, "ms": 1, "month": 1, "q": 3, "qe": 3, "qs": 3, "quarter": 3}
_MONTHS |= dict.fromkeys(("y", "ye", "ys", "a", "year"), 12)
_SECONDS = {"s": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": DAY, "day": DAY, "dai": DAY, "b": DAY, "w": WEEK, "week": WEEK}


@dataclass(frozen=True)
class SeriesTable(FeatureTable):
    """Its `sample` is the rows of a few series, on which a saved copy is checked."""

    frame: pd.DataFrame  # the raw rows, which the champion reads by its own schema
    layout: Layout
    panel: Panel


@explaining_memory("read the table")
def load_series(data: Data, settings: ForecastSettings) -> SeriesTable:
    options, source = settings.reading, as_source(data).with_text_options(settings.reading.text)
    named = [*options.named, *settings.series, *settings.known]
    raw = flattened(source.below_header(source.read(named)), named, options.markers)
    if not len(raw):
        raise AutoMLError("The table has no rows, so there is nothing to forecast from.")
    roles, notation = _roles(raw, settings), Notation.of(raw, options.markers)
    time, target, *keys = (at for at, role in roles.items() if role in ("time", "target", "series"))
    found = [_read_time(raw, time, notation), _read_target(raw, target, notation)]
    found += [
        infer(raw.names[at], raw.cells(at), notation, declared=True, forced=True) for at in keys
    ]
    given = {at: Reading(raw.names[at], role) for at, role in roles.items() if role != "known"}
    categorical = {raw.find(name, "categorical") for name in options.categorical}
    reader = ColumnReader(raw, np.arange(len(raw)), notation, given, categorical)
    readings, covariates = reader.read()
    strays = list(reader.strays(readings, covariates))
    found += [inferred for inferred in covariates if inferred.column.kind is not Kind.TEXT]
    columns = tuple(inferred.column for inferred in found)
    schema = Schema(columns, frozenset(raw.names) - set(input_names(columns)))
    features, frame = (
        schema.stack((inferred.values for inferred in found), len(raw)),
        raw.to_frame(),
    )

    series, names, _ = number_series(frame.iloc[:, keys])
    has_dates = found[0].column.kind is Kind.DATE
    frequency = infer_frequency(found[0].values, series, names, has_dates, settings.freq)
    if settings.holidays and not has_dates:
        raise AutoMLError(message("{holidays} needs dates, and {time} names a column of numbers."))
    known = frozenset(raw.names[at] for at, role in roles.items() if role == "known")
    is_past = ~np.isnan(found[1].values)
    has_blanks = np.isnan(features.values).T @ is_past
    blank = known.intersection(np.array(schema.names, object)[has_blanks])
    layout = Layout(schema, len(keys), known, frequency, settings.gaps == "zero", blank)
    panel = layout.panel(frame, features)
    digest = hashlib.sha256(ascii((schema.names, panel.names, frequency)).encode())
    for array in (panel.first, panel.starts, panel.y, panel.values):
        digest.update(np.ascontiguousarray(array).data)
    return SeriesTable(
        source.name,
        features,
        schema,
        frame[np.isin(series, np.argsort(-np.bincount(series, is_past))[:SAMPLED_SERIES])],
        digest.hexdigest(),
        tuple(_with_use(reading, known) for reading in readings),
        (*raw.notes, *_notes(panel, layout, len(raw))),
        tuple(stray.warning for stray in strays),
        [stray.values for stray in strays],
        frame,
        layout,
        panel,
    )


def infer_frequency(
    times: Array, series: Array, names: list[str], has_dates: bool, stated: str | None
) -> Frequency:
    """Find the grid that the times lie on, or place the `stated` one over them."""
    series, times = series[~np.isnan(times)], times[~np.isnan(times)]
    order = np.lexsort((times, series))
    steps = np.diff(times[order])[np.diff(series[order]) == 0]
    steps, distinct = steps[steps > 0], np.unique(times)
    if not len(steps) and not stated:
        raise AutoMLError(
            "No series has two different times, so there is nothing to forecast from. "
            + message("Check {time} and {series}.")
        )
    count, unit = _parse(stated, has_dates) if stated else (0, "")
    frequency: Frequency
    if not has_dates:
        step = count or _shortest(steps.round(9))
        frequency = Steps(step, round(float(distinct[0] % step), 9))
    elif unit in _MONTHS or (not stated and _are_months(steps)):
        step = count * _MONTHS[unit] if stated else _shortest(np.rint(steps / 30.44))
        return _months(distinct, int(step))
    else:
        step = count * _SECONDS[unit] if stated else _shortest(np.rint(steps * DAY))
        frequency = _clock(times, max(int(step), 1), unit)
    is_off = ~np.isclose(frequency.times(frequency.periods(times)), times, 0, 1e-6)
    if not stated and is_off.mean() > 1 - MIN_ON_GRID:
        row = is_off.argmax()
        raise AutoMLError(
            f"The times are not evenly spaced: {names[series[row]]} has one at "
            f"{frequency.shown_time(times[row])}, between {frequency}. Add the rows up by day or "
            + message("week, or state the frequency, as with {freq}.", freq="W")
        )
    return frequency


def _parse(stated: str, has_dates: bool) -> tuple[int, str]:
    match = re.fullmatch(
        r"([1-9]\d{0,5})? *([a-z]*?)(?:ly|(?<=[a-z]{3})s)?", str(stated).strip().lower()
    )
    if not match or match[2] not in ({**_MONTHS, **_SECONDS} if has_dates else ("",)):
        examples = "15min, h, D, B for weekdays, W, M, Q or Y" if has_dates else "a whole number"
        raise AutoMLError(
            parameter("freq", stated) + f" does not suit these times. Give {examples}."
        )
    return int(match[1] or 1), match[2]


def _shortest(steps: Array) -> float:
    """Return the shortest step that is no rarity, since the longer ones may be gaps."""
    lengths, counts = np.unique(steps, return_counts=True)
    return float(lengths[counts >= min(MIN_STEP_SHARE * len(steps), counts.max())][0])


def _commonest(values: Array) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _are_months(steps: Array) -> bool:
    return bool(np.quantile(steps, MIN_STEP_SHARE) >= 26 and np.mean(steps % 7 == 0) < 0.9)


def _months(times: Array, step: int) -> Months:
    dates = pd.DatetimeIndex(as_dates(times))
    is_late = (dates.days_in_month - dates.day <= 3).all() and dates.is_month_end.mean() > 0.5
    day = LAST_DAY if is_late else _commonest(dates.day.to_numpy())
    return Months(step, _commonest(months_of(times) % step), day)


def _clock(times: Array, step: int, stated_unit: str) -> Clock:
    """Unless the frequency is stated, the parts of a week that hardly ever occur are closed."""
    seconds = np.rint(times * DAY).astype(np.int64)
    clock = Clock(step, _commonest(seconds % step))
    if stated_unit == "b":
        return Clock(DAY, clock.start, (0, 1, 4, 5, 6))  # 1970 began on a Thursday
    if stated_unit or WEEK % step or step == WEEK:
        return clock
    slots, counts = np.unique(np.unique(clock.periods(times)) % (WEEK // step), return_counts=True)
    slots = slots[counts >= MIN_STEP_SHARE * np.median(counts)]
    is_closed = len(slots) < WEEK // step and np.median(counts) >= MIN_WEEKS_FOR_SLOTS
    return Clock(step, clock.start, tuple(slots.tolist())) if is_closed else clock


def _roles(raw: RawTable, settings: ForecastSettings) -> dict[int, str]:
    """Return the role that the options give to columns, by position, in the schema's order."""
    options, roles = settings.reading, dict[int, str]()
    named = {"time": [options.time], "target": [options.target], "series": settings.series}
    for option, names in {**named, "known": settings.known, "drop": options.drop}.items():
        role = "dropped" if option == "drop" else option
        for at in (raw.find(name, option) for name in names):
            if (earlier := roles.setdefault(at, role)) != role:
                raise AutoMLError(
                    f"{raw.names[at]!r} is given to both "
                    + parameter(earlier)
                    + " and "
                    + parameter(option)
                    + ". Give it one role."
                )
    for at, role in roles.items():
        if role in ("time", "series") and _OUTPUTS.fullmatch(str(raw.names[at])):
            raise AutoMLError(
                f"The forecasts have a column {raw.names[at]!r} of their own. Rename yours."
            )
    return roles


def _read_time(raw: RawTable, at: int, notation: Notation) -> Inferred:
    found = infer(raw.names[at], raw.cells(at), notation, declared=False)
    found = with_numeric_dates(found, raw.cells(at), notation, is_time=True)
    return _checked(found, "time", "dates or numbers", (Kind.DATE, Kind.NUMBER))


def _read_target(raw: RawTable, at: int, notation: Notation) -> Inferred:
    found = infer(raw.names[at], raw.cells(at), notation, declared=False)
    return _checked(found, "target", "numbers", (Kind.NUMBER, Kind.BOOLEAN))


def _checked(found: Inferred, role: str, wanted: str, kinds: tuple[Kind, ...]) -> Inferred:
    if found.strays or found.column.kind not in kinds:
        example = f", such as {shorten(repr(found.strays[0]))}" if found.strays else ""
        raise AutoMLError(
            f"The {role} {found.column.name!r} must hold {wanted}, and has other cells{example}. "
            + message("Correct them, or declare those that mean a gap with {missing}.")
        )
    return found


def _with_use(reading: Reading, known: frozenset[Hashable]) -> Reading:
    if reading.role == Kind.TEXT:
        return Reading(reading.name, "dropped", "free text is not forecast from")
    if reading.role not in list(Kind):
        return reading
    use = "known ahead" if reading.name in known else "used up to the origin"
    return Reading(reading.name, reading.role, use)


def _notes(panel: Panel, layout: Layout, rows: int) -> Iterator[str]:
    yield f"The series are in {panel.frequency}. " + message("If not, pass {freq}.")
    if layout.gaps_are_zero and (absent := len(panel.y) - rows) > 0:
        yield f"Took the target as zero for {count_of(absent, 'missing time')}."
    is_past = (panel.periods <= panel.origins[panel.series]) & ~np.isnan(panel.filled)
    if gaps := int((np.isnan(panel.y) & is_past).sum()):
        advice = message(" If a missing row means zero, pass {gaps}.", gaps="zero")
        yield (
            f"Filled {count_of(gaps, 'gap')} with the series' value before, for lags only: no gap "
            "is learned from or scored." + ("" if layout.gaps_are_zero else advice)
        )
    end = common_end(panel.origins)
    if others := int((panel.origins != end).sum()):
        yield (
            f"The backtest ends at {panel.frequency.shown(end)}, and {others:,} of the series end "
            "at another time. Each is forecast from its own end."
        )
