"""One record for each way to read a column. Training chooses it once, and the model keeps it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from .cells import BLANKS, GAPS, Cells, UnreadableCell, distinct, fold, is_numeric, map_distinct
from .dates import Order, parse_clock, read_dates
from .features import UNSEEN, Kind
from .numbers import Spelling, read_numbers
from .task import Array

BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))

_TRUTH = {
    word: float(truth)
    for pair in (*BOOLEAN_PAIRS, ("0", "1"), ("0.0", "1.0"))
    for truth, word in enumerate(pair)
}
_CODE = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_PADDED = re.compile(r"0[0-9]")


@dataclass(frozen=True)
class _Named:
    name: Hashable
    missing: frozenset[str] = frozenset()  # folded cells that are missing besides the usual ones


@dataclass(frozen=True)
class NumberColumn(_Named):
    kind: ClassVar = Kind.NUMBER
    spelling: Spelling = field(default_factory=Spelling)
    sentinels: tuple[float, ...] = ()

    def read(self, cells: Cells, shown: frozenset[str] = frozenset()) -> Array:
        """`shown` holds the decimal marks that the table at hand is seen to use."""
        marks = self.spelling.settled_marks(shown)
        return self.clean(read_numbers(cells, marks, self.spelling.unit, self.missing))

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
class DateColumn(_Named):
    kind: ClassVar = Kind.DATE
    order: Order | None = None

    def read(self, cells: Cells) -> Array:
        return read_dates(cells, self.order, self.missing)


@dataclass(frozen=True)
class BooleanColumn(_Named):
    kind: ClassVar = Kind.BOOLEAN

    def read(self, cells: Cells) -> Array:
        return map_distinct(cells, self._truth)

    def _truth(self, text: str) -> float:
        word = fold(text)
        if word in GAPS or word in self.missing:
            return np.nan
        if word not in _TRUTH:
            raise UnreadableCell(text, "is neither yes nor no. Correct it, or leave the cell empty")
        return _TRUTH[word]


@dataclass(frozen=True)
class CategoryColumn(_Named):
    """A new cell still matches a level that differs only in case, or as 007 does from 7."""

    kind: ClassVar = Kind.CATEGORY
    levels: tuple[str, ...] = ()
    blank: float = np.nan  # the position of the level that training wrote in place of a blank

    def read(self, cells: Cells) -> Array:
        return map_distinct(cells, self._match_number if is_numeric(cells) else self._match_text)

    def _match_text(self, text: str) -> float:
        if text in self._positions:
            return self._positions[text]
        if self._is_missing(text):
            return self.blank
        alike = self._by_case.get(fold(text), [])
        if not alike and not _PADDED.match(text):
            return self._match_number(text)
        return alike[0] if len(alike) == 1 else UNSEEN

    def _match_number(self, text: str) -> float:
        if self._is_missing(text):
            return self.blank
        number = _number_in(text)
        if number is None:
            return self._positions.get(text, UNSEEN)
        equal = self._by_number.get(number, [])
        if len(equal) > 1:
            choices = " or ".join(repr(self.levels[position]) for position in equal)
            raise UnreadableCell(text, f"could be the code {choices}. Pass the code as text")
        return equal[0] if equal else UNSEEN

    def _is_missing(self, text: str) -> bool:
        folded = fold(text)
        return folded in BLANKS or folded in self.missing

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _by_case(self) -> dict[Hashable, list[int]]:
        return self._positions_by(fold)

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
        """The texts themselves, with None where one is missing."""
        texts, positions = distinct(cells)
        gaps = BLANKS | self.missing | {"na"}
        return np.array([None if fold(text) in gaps else text for text in texts], object)[positions]


Column: TypeAlias = (
    NumberColumn | ClockColumn | DateColumn | BooleanColumn | CategoryColumn | TextColumn
)


def _number_in(text: str) -> Decimal | None:
    return Decimal(text) if _CODE.fullmatch(text) else None
