"""Reads each column of a raw table, picks out the features, and describes how each was read."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from automl.data.limits import check_size
from automl.data.notation import Notation
from automl.data.raw_table import RawTable
from automl.data.shapes import check_fills, read_cell_column
from automl.data.strays import Strays, check_is_not_numeric, counted_as_missing
from automl.data.type_inference import Inferred, infer, with_exact_codes, with_numeric_dates
from automl.data.words import Words
from automl.messages import message
from automl.runtime.cells import GAPS, Cells, is_text, normalise
from automl.runtime.columns import (
    CategoryColumn,
    ClockColumn,
    Column,
    DateColumn,
    DurationColumn,
    ElementColumn,
    NumberColumn,
    TagColumn,
)
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind, Shape
from automl.runtime.lists import Lists, are_numbers, split_list, tags_in
from automl.runtime.names import listing
from automl.runtime.numbers import split_number
from automl.runtime.schema import reading
from automl.runtime.task import Array
from automl.text import count_of, words_in

_IDENTIFIER_WORDS = {"id", "key", "index", "idx", "row", "unnamed", "no", "nr", "#", "number"}
# Names that mean an identifier only if the column also counts the rows without a gap.
_COUNTED = re.compile(r"id$|^(row|record|obs|case|sample|serial|customer|patient|subject)")
_PADDED = re.compile(r"0[0-9]+")

# Each tag is a dense column. These keep a long tail of rare tags to about 400 MB.
MAX_TAGS, MAX_TAG_CELLS = 1_000, 50_000_000
_SAMPLE_CELLS = 2_000
_TOP_CELLS = 20  # enough to rule out nearly every column without reading all of it


@dataclass(frozen=True)
class Reading:
    """How one column was read. It is logged, so it holds no cell's value."""

    name: Hashable
    role: str
    detail: str = ""


def _reason_to_drop(found: Inferred, *, declared: bool) -> Reading | None:
    """Return the reading of a constant or an identifier, or None for a column to keep."""
    name, present = found.column.name, found.values[pd.notna(found.values)]
    if not len(present):
        return Reading(name, "constant", "no values")
    if len(present) == len(found.values) and (present == present[0]).all():
        return Reading(name, "constant", "one value in every row")
    if not declared and _is_identifier(found.column, present):
        return Reading(name, "identifier", "a different value in nearly every row")
    return None


def _describe(found: Inferred) -> Reading:
    column = found.column
    facts = _spelling_facts(column)
    if share := np.count_nonzero(pd.isna(found.values)) / len(found.values):
        facts.append("under 1% missing" if share < 0.01 else f"{min(share, 0.99):.0%} missing")
    return Reading(column.name, column.kind.value, ", ".join(facts))


def _spelling_facts(column: Column) -> list[str]:
    match column:
        case CategoryColumn(levels=levels) if levels and _PADDED.fullmatch(levels[0]):
            return [count_of(len(levels), "level"), "codes with leading zeros"]
        case CategoryColumn(levels=levels):
            return [count_of(len(levels), "level")]
        case NumberColumn(spelling=spelling) if spelling.decimal == ",":
            return ["decimal comma"]
        case DateColumn(order=order) if order:
            return [order.value]
        case ClockColumn():
            return ["time of day"]
        case DurationColumn():
            return ["duration in hours"]
    return []


def _is_identifier(column: Column, present: Array) -> bool:
    if isinstance(column, CategoryColumn):
        return len(present) >= 10 and len(column.levels) >= 0.95 * len(present)
    if not isinstance(column, NumberColumn) or present[0] % 1 or len(present) < 10:
        return False
    words = words_in(column.name)
    is_named = bool(words) and words[-1] in _IDENTIFIER_WORDS
    if not (is_named or _COUNTED.search("".join(words))) or (present % 1).any():
        return False
    count = len(pd.unique(present))
    return (
        count >= 0.95 * len(present) if is_named else count == len(present) == np.ptp(present) + 1
    )


@dataclass(frozen=True)
class ColumnReader:
    """Reads the columns of a raw table, in the rows that a search uses."""

    raw: RawTable
    rows: Array
    notation: Notation
    given: Mapping[int, Reading]  # for each column that an option keeps out of the features
    categorical: Collection[int]
    time: int | None = None

    def read(self, *, keep_identifiers: bool = False) -> tuple[list[Reading], list[Inferred]]:
        """Return how every column was read, and the features that the columns give."""
        readings, features = [], []
        for position in range(len(self.raw.names)):
            if position in self.given:
                readings.append(self.given[position])
                continue
            reading, found = self._read_column(position, keep_identifiers)
            readings.append(reading)
            features += found
        return readings, features

    def read_shaped(self, shape: Shape) -> tuple[list[Reading], list[Inferred]]:
        """Read every column that has no other role as a cell of the shape, even a constant one."""
        raw, readings = self.raw, dict(self.given)
        if self.time is not None:
            readings.setdefault(self.time, Reading(raw.names[self.time], "time"))
        cells = {at: raw.cells(at, self.rows) for at in range(len(raw.names)) if at not in readings}
        lists = {
            at: self._read_lists(raw.names[at], cells[at])
            for at in cells
            if holds_lists(raw.names[at], cells[at], self.notation.missing)
        }
        filling = [raw.names[at] for at in cells if at not in lists]
        filling += [part.column.name for _, parts in lists.values() for part in parts]
        check_fills(shape, filling)
        if forced := sorted(cells.keys() & set(self.categorical)):
            raise AutoMLError(
                message("With {shape} every feature column holds numbers, so ")
                + repr(raw.names[forced[0]])
                + message(" cannot go to {categorical}. Leave out one of the two options.")
            )
        features = []
        for at in list(cells):
            if at in lists:
                readings[at], found = lists[at]
            else:
                found = [read_cell_column(raw.names[at], cells.pop(at), self.notation)]
                readings[at] = _describe(found[0])
            features += found
        return [readings[at] for at in sorted(readings)], features

    def strays(self, readings: Sequence[Reading], features: Sequence[Inferred]) -> Iterator[Strays]:
        """Yield the cells that do not fit, for each column that mostly holds numbers or dates."""
        raw, rows, missing = self.raw, self.rows, self.notation.missing
        with_strays = {found.column.name: found for found in features if found.strays}
        for at, (name, read) in enumerate(zip(raw.names, readings, strict=True)):
            is_declared = at in self.categorical or name in raw.categorical
            if found := with_strays.get(name):
                kind = found.column.kind.value
                yield counted_as_missing(name, kind, raw.cells(at, rows), found.strays, rows)
            elif read.role in (Kind.CATEGORY, Kind.TEXT, "identifier") and not is_declared:
                cells = raw.cells(at, rows)
                if is_text(cells) and (strays := check_is_not_numeric(name, cells, missing, rows)):
                    yield strays

    def _read_column(self, position: int, keep_identifiers: bool) -> tuple[Reading, list[Inferred]]:
        name, cells = self.raw.names[position], self.raw.cells(position, self.rows)
        is_time, forced = position == self.time, position in self.categorical
        declared = forced or name in self.raw.categorical
        if not declared and holds_lists(name, cells, self.notation.missing):
            reading, parts = self._read_lists(name, cells)
            varying = [part for part in parts if not _reason_to_drop(part, declared=True)]
            if parts and not varying:
                reading = Reading(name, "constant", "one value in every row")
            return reading, varying
        found = infer(name, cells, self.notation, declared=declared and not is_time, forced=forced)
        found = with_exact_codes(found, cells)
        if is_time or not declared:
            found = with_numeric_dates(found, cells, self.notation, is_time=is_time)
        found = _as_declared(found, self.raw, cells)
        reason = _reason_to_drop(found, declared=forced or keep_identifiers or is_time)
        if not is_time:
            return (reason, []) if reason else (_describe(found), [found])
        if reason or found.column.kind not in (Kind.DATE, Kind.NUMBER):
            return Reading(name, "time"), []
        return Reading(name, "time", f"also a {found.column.kind} feature"), [found]

    def _read_lists(self, name: Hashable, cells: Cells) -> tuple[Reading, list[Inferred]]:
        reading, parts = _vector_or_tags(name, cells, self.notation.missing)
        if taken := sorted({part.column.name for part in parts} & set(self.raw.names), key=str):
            raise AutoMLError(
                f"The lists in {name!r} give a feature {listing(taken)}, and a column has that "
                "name too. Rename the column."
            )
        return reading, parts


def _as_declared(found: Inferred, raw: RawTable, cells: Cells) -> Inferred:
    """Keep what the format says of a column: the order of its levels, or that 0.1 is 10%."""
    column = found.column
    if isinstance(column, CategoryColumn) and (order := raw.orders.get(column.name)):
        ranks = {level: rank for rank, level in enumerate(order)}
        levels = tuple(sorted(column.levels, key=lambda level: ranks.get(level, len(ranks))))
        blank = column.blank if np.isnan(column.blank) else levels.index("NA")
        column = replace(column, levels=levels, blank=blank)
        return replace(found, column=column, values=column.read(cells))
    if isinstance(column, NumberColumn):
        return replace(found, column=raw.as_formatted(column))
    return found


def holds_lists(name: Hashable, cells: Cells, missing: frozenset[str]) -> bool:
    """Tell whether nearly all cells are lists, and not words in brackets such as [deleted]."""
    if not is_text(cells):
        return False
    top = (text.lstrip() for text in cells.drop_null()[:_TOP_CELLS].to_pylist())
    if not any(text.startswith(("[", "(", "{")) or normalise(text) in GAPS for text in top):
        return False
    cells = cells.filter(pc.greater(pc.binary_length(cells), len("[]")))
    words = Words.of(cells.take(subsample(len(cells), _SAMPLE_CELLS)), missing)
    bracketed = [text for text in words.sample if not split_number(text)]  # (1,200) is a number
    with reading(name):
        lists = {text: items for text in bracketed if (items := split_list(text)) is not None}
    return len(lists) > 0.9 * len(words.sample) and any(
        len(items) > 1 or (items and (are_numbers(items) or text[1] in "'\""))
        for text, items in lists.items()
    )


def _vector_or_tags(
    name: Hashable, cells: Cells, missing: frozenset[str]
) -> tuple[Reading, list[Inferred]]:
    """Return how a column of lists was read, and the features that it gives."""
    with reading(name):
        lists = Lists(cells, missing)
        filled = [items for items in lists.items if items]
        lengths = Counter(map(len, filled))
        if all(map(are_numbers, filled)):
            has_fractions = any(item % 1 > 0 for items in filled for item in items if item)
            length, count = lengths.most_common(1)[0]
            # Among lists of measurements, an odd length is a slip, and reading names the cell.
            if len(lengths) == 1 or (has_fractions and count >= 0.9 * len(filled)):
                check_size(len(cells), length)
                found = list(_elements(name, lists, length, missing))
                return Reading(name, "vector", count_of(length, "number")), found
            if has_fractions:
                return Reading(name, "dropped", "lists of numbers that differ in length"), []
    return _tags(name, lists, missing)


def _elements(
    name: Hashable, lists: Lists, length: int, missing: frozenset[str]
) -> Iterator[Inferred]:
    for index in range(length):
        column = ElementColumn(f"{name}[{index}]", missing, source=name, index=index, length=length)
        yield Inferred(column, column.read(lists))


def _tags(name: Hashable, lists: Lists, missing: frozenset[str]) -> tuple[Reading, list[Inferred]]:
    """Make a feature of each tag in two rows or more. A rarer one is useless, maybe private."""
    counts: Counter[str] = Counter()
    for items, rows in zip(lists.items, np.bincount(lists.positions).tolist(), strict=True):
        counts.update(dict.fromkeys(tags_in(items or []), rows))
    shared = sorted((tag for tag in counts if counts[tag] > 1), key=lambda tag: (-counts[tag], tag))
    kept = sorted(shared[: min(MAX_TAGS, MAX_TAG_CELLS // len(lists.positions))])
    if not kept:
        return Reading(name, "identifier", "no tag is in more than one row"), []
    columns = (TagColumn(f"{name}[{tag}]", missing, source=name, tag=tag) for tag in kept)
    detail = count_of(len(counts), "tag")
    if len(kept) < len(counts):
        detail = f"the commonest {len(kept):,} of {detail}"
    return Reading(name, "tags", detail), [Inferred(tag, tag.read(lists)) for tag in columns]
