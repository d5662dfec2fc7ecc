"""Turning a column of lists into features: one for each element of a vector, or for each tag."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
import pyarrow.compute as pc

from automl.data.column_readings import Reading
from automl.data.limits import check_size
from automl.data.type_inference import Inferred, Words
from automl.runtime.cells import GAPS, Cells, fold, is_text
from automl.runtime.columns import ElementColumn, TagColumn
from automl.runtime.encoding.screening import subsample
from automl.runtime.lists import Lists, are_numbers, split_list, tags_in
from automl.runtime.numbers import split_number
from automl.runtime.schema import reading
from automl.text import count_of

# Each tag is a dense column. These keep a long tail of rare tags to about 400 MB.
MOST_TAGS, MOST_TAG_CELLS = 1_000, 50_000_000
_SAMPLE_CELLS = 2_000
_TOP_CELLS = 20  # enough to rule out nearly every column without reading all of it


def holds_lists(name: Hashable, cells: Cells, missing: frozenset[str]) -> bool:
    """Whether nearly all cells are lists, and not just words in brackets such as [deleted]."""
    if not is_text(cells):
        return False
    top = (text.lstrip() for text in cells.drop_null()[:_TOP_CELLS].to_pylist())
    if not any(text.startswith(("[", "(", "{")) or fold(text) in GAPS for text in top):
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
    """A tag of a single row teaches nothing, and its name would be logged."""
    counts: Counter[str] = Counter()
    for items, rows in zip(lists.items, np.bincount(lists.positions).tolist(), strict=True):
        counts.update(dict.fromkeys(tags_in(items or []), rows))
    shared = sorted((tag for tag in counts if counts[tag] > 1), key=lambda tag: (-counts[tag], tag))
    kept = sorted(shared[: min(MOST_TAGS, MOST_TAG_CELLS // len(lists.positions))])
    if not kept:
        return Reading(name, "identifier", "no tag is in more than one row"), []
    columns = (TagColumn(f"{name}[{tag}]", missing, source=name, tag=tag) for tag in kept)
    detail = count_of(len(counts), "tag")
    if len(kept) < len(counts):
        detail = f"the commonest {len(kept):,} of {detail}"
    return Reading(name, "tags", detail), [Inferred(each, each.read(lists)) for each in columns]
