"""Decides from a column's own cells whether it holds numbers, dates, categories or text."""

import datetime as dt
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl.data.limits import MAX_CELL_LENGTH
from automl.data.notation import Notation
from automl.data.words import Words, are_bands, lack_years, numbers_in_one_unit
from automl.messages import message
from automl.runtime.cells import Cells, is_numeric, is_text, normalise
from automl.runtime.columns import (
    LONG_CODE,
    BooleanColumn,
    CategoryColumn,
    ClockColumn,
    Column,
    DateColumn,
    DurationColumn,
    NumberColumn,
    TextColumn,
)
from automl.runtime.dates import (
    AS_WRITTEN,
    UTC,
    Moments,
    Order,
    orders_shown,
    read_iso,
    read_moments,
    spell_period,
    split_clock,
    split_date,
)
from automl.runtime.durations import HOUR, MINUTE, split_duration
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import NOT_NUMBERS, NumberFormat, read_plain, split_number
from automl.runtime.schema import reading
from automl.runtime.task import Array
from automl.text import words_in

MIN_DISTINCT_SHARE = 0.9  # of long codes that must stay apart as floats, or they are categories
# About one number in eight between 190001 and 209912 is a month, so this many are no accident.
MIN_NUMERIC_DATES = 6

_DATE_WORDS = {"date", "day", "month", "period", "time", "yearmonth", "yyyymm", "yyyymmdd", "ym"}
_PERIOD_WORDS = {
    "w": {"week", "wk", "kw", "yearweek", "yyyyww"},
    "q": {"quarter", "qtr", "yearquarter", "yyyyq"},
}
_FILLER = re.compile(r"-?([019])\1*(\.0)?")
_PADDED_CODE = r"^\s*0[0-9]+\s*$"
_NUMERALS = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]+(\.0+)?")
_ROUND = re.compile(r"(0|[-+]?[0-9]+000)(\.0+)?")
_ONE_LETTER_UNIT = re.compile(r"[0-9.,]+ ?[A-Za-z]")


@dataclass(frozen=True)
class Inferred:
    column: Column
    values: Array
    strays: tuple[str, ...] = ()  # cells that do not fit the column and were read as missing


def infer(
    name: Hashable, cells: Cells, notation: Notation, *, declared: bool, forced: bool = False
) -> Inferred:
    """Choose how to read a column, and read it.

    A `declared` category is never numbers or text, and a `forced` one is not booleans either.
    """
    with reading(name):
        if not declared and (plain := _plain_column(name, cells, notation)):
            return plain
        _check_length(name, cells)
        words = Words.of(cells, notation.missing)
        if words.are_booleans and not forced:
            column: BooleanColumn | CategoryColumn | ClockColumn | TextColumn
            column = BooleanColumn(name, notation.missing)
        elif declared:
            column = _category_column(name, words, notation.missing)
        elif found := (
            _date_column(name, cells, words, notation)  # first, or 2024 Q1 would have a unit
            or _number_column(name, cells, words, notation)
        ):
            return found
        elif words.sample and all(split_clock(text) is not None for text in words.values):
            column = ClockColumn(name, notation.missing)
        elif found := _duration_column(name, cells, words, notation.missing):
            return found
        elif _is_free_text(words):
            column = TextColumn(name, notation.missing)
        else:
            column = _category_column(name, words, notation.missing)
        return Inferred(column, column.read(cells))


def with_exact_codes(found: Inferred, cells: Cells) -> Inferred:
    """Read whole numbers of 16 digits or more as categories, if they are codes.

    They count as codes if rounding merges many, or if they repeat and, unlike times, are not round.
    """
    column = found.column
    if not isinstance(column, NumberColumn) or pa.types.is_floating(cells.type):
        return found
    if not (np.abs(found.values) >= LONG_CODE).any():
        return found
    missing = column.missing | NOT_NUMBERS
    words = Words.of(cells, missing)
    if not all(map(_INTEGER.fullmatch, words.counts)):
        return found
    as_floats = np.unique(found.values[~np.isnan(found.values)])
    are_merged = len(as_floats) < MIN_DISTINCT_SHARE * len(words.counts)
    are_round = all(map(_ROUND.fullmatch, words.counts))
    if not (are_merged or (2 * len(words.counts) <= words.counts.total() and not are_round)):
        return found
    codes = _category_column(column.name, words, missing)
    return replace(found, column=codes, values=codes.read(cells))


def with_numeric_dates(
    found: Inferred, cells: Cells, notation: Notation, *, is_time: bool
) -> Inferred:
    """Read numbers such as 202401, 20240131 and 03.2024 as dates, if nearly all are such."""
    name = found.column.name
    if not isinstance(found.column, NumberColumn | CategoryColumn):  # 01022024 looks like a code
        return found
    screened = Words.of(cells.take(subsample(len(cells), 50)), notation.missing)
    is_period = is_time or any(names & set(words_in(name)) for names in _PERIOD_WORDS.values())
    if (
        is_period
        and any(spell_period(text, "w") != text for text in screened.values)
        and (
            column := _period_column(
                name, Words.of(cells, notation.missing), notation, is_time=is_time
            )
        )
    ):
        return Inferred(column, column.read(cells))
    if screened.values and not any(map(split_date, screened.values)):
        return found
    words = Words.of(cells, notation.missing)
    dates = {text: date for text in words.values if (date := split_date(text))}
    is_named = is_time or not _DATE_WORDS.isdisjoint(words_in(name))
    # A few fillers such as 0 and 99999999 may be among them, but not weeks such as 202413.
    others = set(words.values).difference(dates, found.strays)
    are_fillers = all(map(_FILLER.fullmatch, others))
    are_enough = is_named or (len(dates) >= MIN_NUMERIC_DATES and words.are_most(dates))
    if not (dates and are_fillers and are_enough) or lack_years(dates):
        return found
    return _read_dates(name, cells, dates, (*found.strays, *sorted(others)), notation)


def _period_column(
    name: Hashable, words: Words, notation: Notation, *, is_time: bool
) -> DateColumn | None:
    """Recognise weeks such as 202405 or quarters such as 20241, in a time column or by name."""
    named = [letter for letter, names in _PERIOD_WORDS.items() if names & set(words_in(name))]
    may_be_months = all(map(split_date, words.values))
    for letter in named or ("qw" if is_time and not may_be_months else ""):
        spelled = {spell_period(text, letter) for text in words.values}
        # With a single digit, 20245 is sooner a count than a week.
        is_padded = letter == "q" or all(text[-2].isdigit() for text in spelled if text[1:])
        if is_padded and spelled.isdisjoint(words.values) and all(map(split_date, spelled)):
            return DateColumn(name, notation.missing, period=letter)
    return None


def _category_column(name: Hashable, words: Words, missing: frozenset[str]) -> CategoryColumn:
    levels = tuple(sorted(words.counts))
    # pandas turns NA into a missing value, so later blanks match NA if training had none.
    if "NA" in words.counts and not words.has_blanks and not words.are_codes:
        return CategoryColumn(name, missing, levels, blank=levels.index("NA"))
    return CategoryColumn(name, missing, levels)


def _plain_column(name: Hashable, cells: Cells, notation: Notation) -> Inferred | None:
    """Read the quick cases: typed cells, and text that a program wrote."""
    missing = notation.missing
    if pa.types.is_boolean(cells.type):
        return Inferred(BooleanColumn(name), BooleanColumn(name).read(cells))
    if pa.types.is_timestamp(cells.type):
        return _dates(DateColumn(name, missing), cells, read_moments(cells, None, missing))
    if pa.types.is_duration(cells.type):
        return Inferred(DurationColumn(name, missing), DurationColumn(name, missing).read(cells))
    if is_numeric(cells):
        column = notation.number_column(name, NumberFormat())
        return _with_thousands(column, column.read(cells))
    if not _may_be_numbers(cells):
        moments = None if missing or cells.null_count == len(cells) else read_iso(cells)
        return None if moments is None else _dates(DateColumn(name), cells, moments)
    spelling = notation.plain_spelling(cells)
    values = read_plain(cells, {spelling.decimal: True}, missing) if spelling else None
    if spelling is None or values is None:
        return None
    column = notation.number_column(name, spelling)
    values = column.clean(values)
    if np.isnan(values).all() or (_is_whole(values) and _has_padded_codes(cells)):
        return None
    return _with_thousands(column, values)


def _may_be_numbers(cells: Cells) -> bool:
    first = (cells[0].as_py() or "").strip()
    return _NUMERALS.fullmatch(first) is not None or normalise(first) in NOT_NUMBERS


def _is_whole(values: Array) -> bool:
    return not (np.floor(values) < values).any()


def _has_padded_codes(cells: Cells) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, _PADDED_CODE)).as_py())


def _with_thousands(column: NumberColumn, values: Array) -> Inferred:
    """Among whole numbers that reach the thousands, a later 1,234 can only be 1234."""
    if column.spelling.decimal == "." and _is_whole(values) and (values >= 1000).any():
        column = replace(column, spelling=replace(column.spelling, grouped=True))
    return Inferred(column, values)


def _number_column(
    name: Hashable, cells: Cells, words: Words, notation: Notation
) -> Inferred | None:
    if 2 * sum(split_number(text) is not None for text in words.sample) <= len(words.sample):
        return None
    numbers, unit = numbers_in_one_unit(words)
    strays = words.strays_among(set(numbers))
    if strays is None or (all(map(str.isdigit, numbers)) and _has_padded_codes(cells)):
        return None
    if are_bands(numbers.values()) or (strays and all(map(split_duration, words.values))):
        return None
    column = notation.number_column(name, notation.spelling_of(numbers, unit))
    column = replace(column, missing=column.missing | {normalise(text) for text in strays})
    values = column.read(cells)
    if unit == "%" and len(sizes := np.abs(values[np.abs(values) > 0])):
        # As fractions, these and even twice these would be smaller than most of the percentages.
        max_fraction = min(sizes.max() / 50, np.quantile(sizes, 0.25))
        column = replace(column, max_fraction=float(max_fraction))
    return replace(_with_thousands(column, values), strays=strays)


def _date_column(name: Hashable, cells: Cells, words: Words, notation: Notation) -> Inferred | None:
    sampled = [text for text in words.sample if split_date(text)]
    are_numeric = not any(split_date(text, numeric=False) for text in sampled)
    if are_numeric or 2 * len(sampled) <= len(words.sample):
        return None
    dates = {text: date for text in words.values if (date := split_date(text))}
    strays = words.strays_among(set(dates))
    if strays is None or lack_years(dates):
        return None
    return _read_dates(name, cells, dates, strays, notation)


def _read_dates(
    name: Hashable,
    cells: Cells,
    dates: dict[str, dict[Order, dt.datetime]],
    strays: tuple[str, ...],
    notation: Notation,
) -> Inferred:
    orders = orders_shown(dates.values())
    if not orders and any(len(set(date.values())) > 1 for date in dates.values()):
        orders = notation.date_orders
    order: Order | None = next(iter(orders)) if len(orders) == 1 else None
    column = DateColumn(name, notation.missing | {normalise(text) for text in strays}, order)
    moments = read_moments(cells, order, column.missing)
    return replace(_dates(column, cells, moments), strays=strays)


def _dates(column: DateColumn, cells: Cells, moments: Moments) -> Inferred:
    return Inferred(replace(column, zone=_zone(cells, moments)), moments.days)


def _zone(cells: Cells, moments: Moments) -> str | None:
    """Return the zone of a column's local times, in the form of `DateColumn.zone`."""
    offsets = np.unique(moments.offsets[~np.isnan(moments.offsets)]).tolist()
    if offsets == [0] and getattr(cells.type, "tz", UTC) in (UTC, "+00:00"):
        return UTC
    if named := getattr(cells.type, "tz", None):
        return str(named)
    if 0 in offsets or (not offsets and _is_whole(moments.days)):
        return AS_WRITTEN
    if len(offsets) != 1:
        return None
    hours, minutes = divmod(dt.timedelta(microseconds=abs(offsets[0])).seconds // 60, 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def _duration_column(
    name: Hashable, cells: Cells, words: Words, missing: frozenset[str]
) -> Inferred | None:
    """Read durations, but not 3m and 6m (metres or months?), nor a few like 60:40 (ratios?)."""
    fitting = [text for text in words.sample if split_duration(text)]
    if 2 * len(fitting) <= len(words.sample) or all(map(_ONE_LETTER_UNIT.fullmatch, fitting)):
        return None
    durations = {text: span for text in words.values if (span := split_duration(text))}
    short = [span[MINUTE] for span in durations.values() if span[MINUTE] != span[HOUR]]
    whole = [span[MINUTE] for span in durations.values() if span[MINUTE] == span[HOUR] != 0]
    strays = words.strays_among(set(durations))
    if strays is None or (not whole and len(short) <= 10):
        return None
    first_field = None
    if short and not whole:
        first_field = HOUR  # as a spreadsheet reads it
    elif short and max(short) < HOUR <= min(whole):
        first_field = MINUTE  # 59:30 beside 1:02:11, as a stopwatch shows them
    column = DurationColumn(name, missing | {normalise(text) for text in strays}, first_field)
    return Inferred(column, column.read(cells), strays)


def _is_free_text(words: Words) -> bool:
    """Tell whether the cells are phrases, and too varied to be the levels of a category."""
    if len(words.values) < 10:
        return False
    length = np.mean([_count_words(text) for text in words.sample])
    varied = len(words.counts) / words.counts.total()
    are_many = len(words.counts) > 50 and (length >= 8 or (length >= 4 and varied > 0.1))
    return bool(are_many or (length >= 2 and varied > 0.5))


def _count_words(text: str) -> float:
    """Chinese, Japanese and Thai write no spaces, so three of their letters count as a word."""
    unspaced = sum(
        "\u0e00" <= letter <= "\u0eff" or "\u3040" <= letter <= "\u9fff" for letter in text
    )
    return max(len(text.split()), unspaced / 3)


def _check_length(name: Hashable, cells: Cells) -> None:
    longest = pc.max(pc.utf8_length(cells)).as_py() if is_text(cells) else None
    if longest and longest > MAX_CELL_LENGTH:
        raise AutoMLError(
            f"Column {name!r} has a cell of {longest:,} characters, and the limit is "
            f"{MAX_CELL_LENGTH:,}. " + message("Shorten it, or pass {drop} for the column.")
        )
