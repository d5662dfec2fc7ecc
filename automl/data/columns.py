"""Reads each column of a raw table, picks out the features, and describes how each was read."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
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


def reason_to_drop(found: Inferred, *, declared: bool) -> Reading | None:
    """The reason to leave a column out (constant or identifier), or None to keep it."""
    name, present = found.column.name, found.values[pd.notna(found.values)]
    if not len(present):
        return Reading(name, "constant", "no values")
    if len(present) == len(found.values) and (present == present[0]).all():
        return Reading(name, "constant", "one value in every row")
    if not declared and _is_identifier(found.column, present):
        return Reading(name, "identifier", "a different value in nearly every row")
    return None


def describe(found: Inferred) -> Reading:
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


def read_columns(
    raw: RawTable,
    rows: Array,
    notation: Notation,
    given: Sequence[Reading | None],
    categorical: Collection[int],
    time: int | None = None,
    keep_identifiers: bool = False,
) -> tuple[list[Reading], list[Inferred]]:
    """How every column was read, and the features that they give.

    `given` has the reading of each column that an option keeps out of the features.
    """
    readings, features = [], []
    for position, name in enumerate(raw.names):
        if reading := given[position]:
            readings.append(reading)
            continue
        is_time = position == time
        forced = position in categorical
        declared = forced or name in raw.categorical
        cells = raw.cells(position, rows)
        if not declared and holds_lists(name, cells, notation.missing):
            reading, parts = _read_lists(raw, position, cells, notation)
            varying = [part for part in parts if not reason_to_drop(part, declared=True)]
            is_constant = parts and not varying
            readings.append(
                Reading(name, "constant", "one value in every row") if is_constant else reading
            )
            features += varying
            continue
        found = infer(name, cells, notation, declared=declared and not is_time, forced=forced)
        found = with_exact_codes(found, cells)
        if is_time or not declared:
            found = with_numeric_dates(found, cells, notation, is_time=is_time)
        found = _as_declared(found, raw, cells)
        reason = reason_to_drop(found, declared=forced or keep_identifiers or is_time)
        if is_time:
            is_feature = not reason and found.column.kind in (Kind.DATE, Kind.NUMBER)
            readings.append(
                Reading(name, "time", f"also a {found.column.kind} feature" if is_feature else "")
            )
        else:
            is_feature = not reason
            readings.append(reason or describe(found))
        if is_feature:
            features.append(found)
    return readings, features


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


def find_strays(
    raw: RawTable,
    rows: Array,
    notation: Notation,
    readings: Sequence[Reading],
    features: Sequence[Inferred],
    categorical: Collection[int],
) -> Iterator[Strays]:
    """The cells that do not fit, in each column that mostly holds numbers or dates."""
    with_strays = {found.column.name: found for found in features if found.strays}
    for at, (name, read) in enumerate(zip(raw.names, readings, strict=True)):
        is_declared = at in categorical or name in raw.categorical
        if found := with_strays.get(name):
            kind = found.column.kind.value
            yield counted_as_missing(name, kind, raw.cells(at, rows), found.strays, rows)
        elif read.role in (Kind.CATEGORY, Kind.TEXT, "identifier") and not is_declared:
            cells = raw.cells(at, rows)
            if is_text(cells) and (
                strays := check_is_not_numeric(name, cells, notation.missing, rows)
            ):
                yield strays


def read_shaped(
    raw: RawTable,
    rows: Array,
    notation: Notation,
    given: Sequence[Reading | None],
    categorical: Collection[int],
    time: int | None,
    shape: Shape,
) -> tuple[list[Reading], list[Inferred]]:
    """Every column without another role is a cell of the shape, even a constant one."""
    given = list(given)
    if time is not None and not given[time]:
        given[time] = Reading(raw.names[time], "time")
    names = {at: name for at, name in enumerate(raw.names) if not given[at]}
    cells = {at: raw.cells(at, rows) for at in names}
    lists = {
        at: _read_lists(raw, at, cells[at], notation)
        for at, name in names.items()
        if holds_lists(name, cells[at], notation.missing)
    }
    filling = [name for at, name in names.items() if at not in lists]
    check_fills(shape, filling + [part.column.name for _, each in lists.values() for part in each])
    if forced := sorted(names.keys() & set(categorical)):
        raise AutoMLError(
            message("With {shape} every feature column holds numbers, so ")
            + repr(names[forced[0]])
            + message(" cannot go to {categorical}. Leave out one of the two options.")
        )
    features = []
    for at, name in names.items():
        if at in lists:
            given[at], found = lists[at]
        else:
            found = [read_cell_column(name, cells.pop(at), notation)]
            given[at] = describe(found[0])
        features += found
    return [reading for reading in given if reading], features


def _read_lists(
    raw: RawTable, position: int, cells: Cells, notation: Notation
) -> tuple[Reading, list[Inferred]]:
    name = raw.names[position]
    reading, parts = read_lists(name, cells, notation.missing)
    if taken := sorted({part.column.name for part in parts} & set(raw.names), key=str):
        raise AutoMLError(
            f"The lists in {name!r} give a feature {listing(taken)}, and a column has that name "
            "too. Rename the column."
        )
    return reading, parts


def holds_lists(name: Hashable, cells: Cells, missing: frozenset[str]) -> bool:
    """Whether nearly all cells are lists, and not just words in brackets such as [deleted]."""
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


def read_lists(
    name: Hashable, cells: Cells, missing: frozenset[str]
) -> tuple[Reading, list[Inferred]]:
    """How the column was read, and its features."""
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
    """One feature for each tag in two rows or more. A rarer tag is useless, and may be private."""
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
    return Reading(name, "tags", detail), [Inferred(each, each.read(lists)) for each in columns]
