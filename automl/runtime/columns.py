"""One record for each way to read a column. Training chooses it once, and the model keeps it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np
import pyarrow as pa

from .cells import (
    BLANKS,
    Cells,
    UnreadableCell,
    distinct,
    is_gap,
    is_numeric,
    is_text,
    map_distinct,
    normalise,
)
from .dates import AS_WRITTEN, Order, local_days, parse_clock, read_moments
from .durations import HOUR, read_seconds
from .features import UNSEEN, Kind
from .lists import Lists
from .numbers import NumberFormat, contains, read_numbers
from .task import Array

LONG_CODE = 10**15  # Spreadsheets keep 15 digits of a number, and floats hardly more.
BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))

_TRUTH = {
    word: float(truth)
    for pair in (*BOOLEAN_PAIRS, ("0", "1"), ("0.0", "1.0"))
    for truth, word in enumerate(pair)
}
_CODE = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_PADDED = re.compile(r"0[0-9]")
_SCIENTIFIC = re.compile(r"-?[1-9](\.[0-9]+)?[eE]\+?[0-9]{2}")


@dataclass(frozen=True)
class _Named:
    name: Hashable
    missing: frozenset[str] = frozenset()  # the column's own missing markers, normalised


@dataclass(frozen=True)
class NumberColumn(_Named):
    kind: ClassVar = Kind.NUMBER
    spelling: NumberFormat = field(default_factory=NumberFormat)
    sentinels: tuple[float, ...] = ()
    max_fraction: float = 0.0  # among percentages, bare numbers up to this may be fractions

    def read(self, cells: Cells, shown: frozenset[str] = frozenset()) -> Array:
        """Read the cells, given the decimal marks that the table at hand has `shown`."""
        marks = self.spelling.resolve_marks(shown)
        values = self.clean(read_numbers(cells, marks, self.spelling, self.missing))
        if self.max_fraction and not (is_text(cells) and contains(cells, "%")):
            self._refuse_fractions(values[~np.isnan(values)])
        return values

    def _refuse_fractions(self, values: Array) -> None:
        """Refuse what may be fractions: a workbook's reader gives 0.1 for a cell that shows 10%."""
        if (values % 1).any() and np.abs(values).max() <= self.max_fraction:
            value = values[np.argmax(values % 1 > 0)]
            raise UnreadableCell(
                f"{value:g}",
                f"could mean {value:g}% or {100 * value:g}%, since the model learned percentages. "
                "Write the cells with their % sign",
            )

    def clean(self, values: Array) -> Array:
        """Replace infinities and sentinels with NaN."""
        usable = np.isfinite(values)
        for sentinel in self.sentinels:
            usable &= values != sentinel
        return np.where(usable, values, np.nan)


@dataclass(frozen=True)
class ClockColumn(_Named):
    kind: ClassVar = Kind.NUMBER

    def read(self, cells: Cells) -> Array:
        return map_distinct(cells, lambda text: parse_clock(text, self.missing))


@dataclass(frozen=True)
class DurationColumn(_Named):
    """Reads durations in hours, as `ClockColumn` does, since one under a day looks like a time."""

    kind: ClassVar = Kind.NUMBER
    first_field: float | None = None  # what the 5 of 5:30 counts, in seconds

    def read(self, cells: Cells) -> Array:
        return read_seconds(cells, self.first_field, self.missing) / HOUR


@dataclass(frozen=True)
class DateColumn(_Named):
    kind: ClassVar = Kind.DATE
    order: Order | None = None
    zone: str | None = AS_WRITTEN  # to which times in UTC are converted; None refuses them
    period: str = ""  # w where 202405 is a week, and q where 20241 is a quarter

    def read(self, cells: Cells) -> Array:
        moments = read_moments(cells, self.order, self.missing, self.period)
        return local_days(cells, moments, self.zone)


@dataclass(frozen=True)
class BooleanColumn(_Named):
    kind: ClassVar = Kind.BOOLEAN

    def read(self, cells: Cells) -> Array:
        return map_distinct(cells, self._truth)

    def _truth(self, text: str) -> float:
        if is_gap(text, self.missing):
            return np.nan
        if (word := normalise(text)) not in _TRUTH:
            raise UnreadableCell(text, "is neither yes nor no. Correct it, or leave the cell empty")
        return _TRUTH[word]


@dataclass(frozen=True)
class CategoryColumn(_Named):
    """Reads levels. A cell matches a level that differs only in case, or as 007 does from 7."""

    kind: ClassVar = Kind.CATEGORY
    levels: tuple[str, ...] = ()
    blank: float = np.nan  # the position of the level that training wrote in place of a blank

    def read(self, cells: Cells) -> Array:
        if pa.types.is_floating(cells.type):
            return map_distinct(cells, self._match_float)
        return map_distinct(cells, self._match_number if is_numeric(cells) else self._match_text)

    def _match_text(self, text: str) -> float:
        if text in self._positions:
            return self._positions[text]
        if self._is_missing(text):
            return self.blank
        alike = self._by_case.get(normalise(text), [])
        if not alike and not _PADDED.match(text):
            return self._match_number(text)
        return alike[0] if len(alike) == 1 else UNSEEN

    def _match_float(self, text: str) -> float:
        if text and abs(float(text)) >= 2**53 and self._has_long_codes:  # floats skip integers here
            raise _rounded(text)
        return self._match_number(text)

    def _match_number(self, text: str) -> float:
        if self._is_missing(text):
            return self.blank
        if _SCIENTIFIC.fullmatch(text) and self._has_long_codes:
            raise _rounded(text)
        number = _number_in(text)
        if number is None:
            return self._positions.get(text, UNSEEN)
        equal = self._by_number.get(number, [])
        if len(equal) > 1:
            choices = " or ".join(repr(self.levels[position]) for position in equal)
            raise UnreadableCell(text, f"could be the code {choices}. Pass the code as text")
        return equal[0] if equal else UNSEEN

    def _is_missing(self, text: str) -> bool:
        normalised = normalise(text)
        return normalised in BLANKS or normalised in self.missing

    @cached_property
    def _has_long_codes(self) -> bool:
        return any(
            _CODE.fullmatch(level) and abs(float(level)) >= LONG_CODE for level in self.levels
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _by_case(self) -> dict[Hashable, list[int]]:
        return self._positions_by(normalise)

    @cached_property
    def _by_number(self) -> dict[Hashable, list[int]]:
        return self._positions_by(_number_in)

    def _positions_by(self, key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
        positions = defaultdict(list)
        for position, level in enumerate(self.levels):
            positions[key(level)].append(position)
        return dict(positions)


@dataclass(frozen=True)
class TextColumn(_Named):
    kind: ClassVar = Kind.TEXT

    def read(self, cells: Cells) -> Array:
        """Return the texts themselves, with None where one is missing."""
        texts, positions = distinct(cells)
        gaps = BLANKS | self.missing | {"na"}
        known = [None if normalise(text) in gaps else text for text in texts]
        return np.array(known, object)[positions]


@dataclass(frozen=True, kw_only=True)
class ElementColumn(_Named):
    """Reads one element of the lists of numbers in the table's column `source`."""

    kind: ClassVar = Kind.NUMBER
    source: Hashable
    index: int
    length: int

    def read(self, lists: Lists) -> Array:
        return lists.element(self.index, self.length)


@dataclass(frozen=True, kw_only=True)
class TagColumn(_Named):
    """Reads whether each list in the table's column `source` holds a tag."""

    kind: ClassVar = Kind.BOOLEAN
    source: Hashable
    tag: str

    def read(self, lists: Lists) -> Array:
        return lists.have(self.tag)


Column: TypeAlias = (
    NumberColumn
    | ClockColumn
    | DurationColumn
    | DateColumn
    | BooleanColumn
    | CategoryColumn
    | TextColumn
    | ElementColumn
    | TagColumn
)


def source_of(column: Column) -> Hashable:
    """Return the name of the table's column from which a feature is read."""
    return getattr(column, "source", column.name)


def _rounded(text: str) -> UnreadableCell:
    return UnreadableCell(
        text, "is a long code that has lost its last digits. Load and save the column as text"
    )


def _number_in(text: str) -> Decimal | None:
    return Decimal(text) if _CODE.fullmatch(text) else None
