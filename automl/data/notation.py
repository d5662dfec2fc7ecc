"""How a table writes numbers, dates and missing values, for columns too ambiguous to tell."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from automl.data.raw_table import RawTable
from automl.runtime.cells import TEXT, Cells, is_text
from automl.runtime.columns import NumberColumn
from automl.runtime.dates import Order, orders_shown, split_date
from automl.runtime.encoding.screening import subsample
from automl.runtime.numbers import (
    OTHER_MARK,
    NumberFormat,
    Written,
    ambiguous_number,
    contains,
    decimal_marks_shown,
    split_number,
)

_SAMPLED_CELLS = 200_000
_HUNDREDS = re.compile(r"\D*[1-9]\d\d\D*")


@dataclass(frozen=True)
class Notation:
    missing: frozenset[str]  # folded cells that the user declared missing
    delimiter: str | None
    samples: tuple[Cells, ...]  # the top of every text column

    @classmethod
    def of(cls, raw: RawTable, missing: frozenset[str]) -> "Notation":
        rows = max(_SAMPLED_CELLS // len(raw.names), 10)
        tops = (raw.head(position, rows) for position in range(len(raw.names)))
        return cls(missing, raw.delimiter, tuple(filter(is_text, tops)))

    @cached_property
    def decimal(self) -> str | None:
        """The table's decimal mark, if it has exactly one."""
        shown = decimal_marks_shown(self.samples)
        if len(shown) == 1:
            return next(iter(shown))
        return "." if self.delimiter == "," else None

    @cached_property
    def date_orders(self) -> frozenset[Order]:
        cells = pa.chunked_array(self.samples, TEXT).drop_null().unique()
        texts = cells.take(subsample(len(cells), 20_000)).to_pylist()
        return orders_shown(map(split_date, texts))

    def number_column(self, name: Hashable, spelling: NumberFormat) -> NumberColumn:
        declared = filter(None, map(split_number, sorted(self.missing)))
        sentinels = tuple(
            number.values.get(spelling.decimal, min(number.values.values()))
            for number in declared
            if not number.bound
        )
        return NumberColumn(name, self.missing, spelling, sentinels)

    def plain_spelling(self, cells: Cells) -> NumberFormat | None:
        """Return the table's spelling of numbers, or None if the column may have its own."""
        if self.decimal == ".":
            return NumberFormat()
        return None if contains(cells, ".") else NumberFormat(self.decimal or ".")

    def spelling_of(self, numbers: Mapping[str, Written], unit: str) -> NumberFormat:
        """Work out how a column spells its numbers, from its different cells."""
        shown = {mark for cell in numbers.values() if len(cell.values) == 1 for mark in cell.values}
        ambiguous = next((text for text, cell in numbers.items() if cell.is_ambiguous), None)
        if len(shown) == 1:
            (decimal,) = shown
        elif ambiguous is None:
            decimal = self.decimal or "."
        elif shown:
            raise ambiguous_number(ambiguous, numbers[ambiguous])
        else:
            decimal = self._decide_decimal(ambiguous, numbers)
        grouped = any(OTHER_MARK[decimal] in text for text in numbers)
        abbreviated = any(cell.is_abbreviated for cell in numbers.values())
        return NumberFormat(decimal, grouped, unit, abbreviated)

    def _decide_decimal(self, ambiguous: str, numbers: Mapping[str, Written]) -> str:
        """Decide the decimal mark of a column in which three digits follow every mark."""
        mark = "," if "," in ambiguous else "."
        if self.decimal:
            return self.decimal
        if any(map(_HUNDREDS.fullmatch, numbers)):  # 650 beside 1,169
            return OTHER_MARK[mark]
        if mark == ".":
            return mark
        raise ambiguous_number(ambiguous, numbers[ambiguous])
