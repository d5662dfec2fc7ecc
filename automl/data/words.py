"""The different cells of a column, from which its type is inferred."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl.runtime.cells import BLANKS, Cells, distinct, normalise
from automl.runtime.columns import BOOLEAN_PAIRS
from automl.runtime.encoding.screening import subsample
from automl.runtime.numbers import EXPONENTS, NOT_NUMBERS, Written, split_number, unit_key

MAX_STRAY_SHARE = 0.1  # of the rows, or of the different cells if the strays are words

_UPPER_CODE = re.compile(r"[A-Z]{2,5}")
_MONTH_AND_TWO_DIGITS = re.compile(r"[^\W\d]+-\d\d")
_LETTERED = re.compile(r"[0-9]+[A-Za-z]")
_DIGIT = re.compile(r"[0-9]")


@dataclass(frozen=True)
class Words:
    """A column's different cells with their counts, leaving out those that are surely missing."""

    counts: Counter[str]
    has_blanks: bool

    @classmethod
    def of(cls, cells: Cells, missing: frozenset[str]) -> "Words":
        texts, positions = distinct(cells)
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(positions).tolist(), strict=True):
            if (normalised := normalise(text)) not in BLANKS and normalised not in missing:
                counts[text] += count
        return cls(counts, has_blanks=counts.total() < len(cells))

    @cached_property
    def values(self) -> list[str]:
        """The cells other than words such as NA, which are missing unless in a category."""
        return [text for text in self.counts if len(text) > 9 or normalise(text) not in NOT_NUMBERS]

    @cached_property
    def without_codes(self) -> list[str]:
        """The values that may be numbers. Beside 12A, 12B is no billion."""
        if all(map(split_number, filter(_LETTERED.fullmatch, self.values))):
            return self.values
        return [text for text in self.values if not _LETTERED.fullmatch(text)]

    @cached_property
    def sample(self) -> list[str]:
        return [self.values[at] for at in subsample(len(self.values), 200)]

    @property
    def are_codes(self) -> bool:
        """Whether NA is a code here, among others such as US and DE."""
        codes = sum(bool(_UPPER_CODE.fullmatch(text)) for text in self.sample)
        return 2 * codes > len(self.sample)

    @property
    def are_booleans(self) -> bool:
        words = {normalise(text) for text in self.sample}
        return any(words == set(pair) for pair in BOOLEAN_PAIRS)

    def are_most(self, texts: Iterable[str]) -> bool:
        """Tell whether these cells fill over half of the rows that have a value."""
        return 2 * self._rows(texts) > self._rows(self.values)

    def strays_among(self, fitting: set[str]) -> tuple[str, ...] | None:
        """Return the cells that do not fit the type, or None if too many to count as missing.

        Typos are in few rows. Words such as "not measured" may be in many, but few of them differ.
        """
        strays = tuple(text for text in self.values if text not in fitting)
        if not strays:
            return () if fitting else None
        are_typos = self._rows(strays) <= MAX_STRAY_SHARE * self._rows(self.values)
        are_few = len(strays) <= MAX_STRAY_SHARE * len(fitting)
        are_words = are_few and not any(map(_DIGIT.search, strays))
        return strays if (are_typos or are_words) and len(fitting) > 10 else None

    def _rows(self, texts: Iterable[str]) -> int:
        return sum(self.counts[text] for text in texts)


def numbers_in_one_unit(words: Words) -> tuple[dict[str, Written], str]:
    """Return the cells that are bare numbers or in the commonest unit, and that unit."""
    numbers = {text: written for text in words.without_codes if (written := split_number(text))}
    units = Counter(written.unit for written in numbers.values() if written.unit)
    unit = max(units, key=lambda unit: units[unit], default="")
    return {text: cell for text, cell in numbers.items() if _is_in(cell, unit)}, unit


def _is_in(cell: Written, unit: str) -> bool:
    """Tell whether a cell is in `unit`. Beside 500K or 950, the M of 1.5 M may be a million."""
    if cell.unit:
        return unit_key(cell.unit) == unit_key(unit)
    is_measure = unit in ("m", "mm", "t") and not cell.is_abbreviated
    return is_measure or unit.casefold() not in EXPONENTS or not any(cell.values.values())


def are_bands(numbers: Collection[Written]) -> bool:
    """Tell whether cells name ranges, such as <=50K and >50K, that bounds do not tell apart."""
    below, above = (
        {min(cell.values.values()) for cell in numbers if cell.bound[:1] in signs}
        for signs in (("<", "≤"), (">", "≥", "+"))
    )
    is_split = len(numbers) <= 3 and not below.isdisjoint(above)
    return is_split or all(cell.bound for cell in numbers)


def lack_years(texts: Collection[str]) -> bool:
    """Tell whether cells such as May-20 count the days of a month, rather than years."""
    if not all(map(_MONTH_AND_TWO_DIGITS.fullmatch, texts)):
        return False
    numbers = {int(text[-2:]) for text in texts}
    return min(numbers) >= 1 and max(numbers) in (30, 31) and len(numbers) > 20
