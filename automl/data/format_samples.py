"""Lets each chunk of a table be read as it would be within the whole.

What 1,234 or 01/02/2024 means depends on the cells around it, and the one that settles it, such as
12,5 or 31/01/2024, may be a million rows away. So a few such cells go along with every chunk.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from automl.data.raw_table import RawTable
from automl.runtime.cells import TEXT, Cells, distinct, is_text, normalise
from automl.runtime.columns import source_of
from automl.runtime.dates import read_iso, split_date
from automl.runtime.features import Kind
from automl.runtime.names import locate
from automl.runtime.numbers import one_of_each_shape, split_number
from automl.runtime.schema import input_names


@dataclass(frozen=True)
class FormatSamples:
    cells: dict[int, list[str]]  # by the position of their column

    @classmethod
    def of(cls, chunks: Iterable[RawTable], schema: Any) -> "FormatSamples":
        """Collect one cell for each decimal mark or date order that a column of `schema` shows."""
        found: dict[int, dict[Hashable, str]] = defaultdict(dict)
        columns = [column for column in schema.columns if source_of(column) == column.name]
        others = schema.unused | set(input_names(schema.columns))
        for chunk in chunks:
            positions = locate([column.name for column in columns], chunk.names, others)
            for column, at in zip(columns, positions, strict=True):
                sampler = _SAMPLERS.get(column.kind)
                if at is not None and sampler and is_text(cells := chunk.cells(at)):
                    found[at].update(sampler(cells, column.missing))
            if not found:  # The types are the same in every chunk, and none is text.
                break
        return cls({at: [*shown.values()] for at, shown in found.items()})

    def below(self, chunk: RawTable) -> RawTable:
        """Append a few rows that hold the samples, and otherwise the first row's cells."""
        rows = max(map(len, self.cells.values()), default=0)
        if not rows or not len(chunk):
            return chunk
        columns = []
        for at, column in enumerate(chunk.columns):
            if texts := self.cells.get(at):
                column = chunk.cells(at)
                extra = pa.array(texts + texts[:1] * (rows - len(texts)), TEXT)
            else:
                extra = column.take([0] * rows)
            columns.append(pa.chunked_array([column, extra]))
        return replace(chunk, columns=tuple(columns))


def _decimal_marks(cells: Cells, missing: frozenset[str]) -> Iterator[tuple[Hashable, str]]:
    for text in one_of_each_shape(cells):
        written = split_number(text.strip())
        yield (tuple(written.values) if written else (), "," in text), text


def _date_orders(cells: Cells, missing: frozenset[str]) -> Iterator[tuple[Hashable, str]]:
    if read_iso(cells) is None:
        for text in distinct(cells)[0]:
            if len(orders := split_date(text)) == 1 and normalise(text) not in missing:
                yield tuple(orders), text


_SAMPLERS = {Kind.NUMBER: _decimal_marks, Kind.DATE: _date_orders}
