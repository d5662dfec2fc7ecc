"""Reading the target: which rows have one, what the task is, and which class is positive."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl.data.conventions import Conventions
from automl.data.inference import Words, infer
from automl.data.limits import MAX_CLASSES
from automl.data.options import ReadOptions
from automl.runtime.cells import Cells, distinct, fold, is_text, shorten, text_of, tidy
from automl.runtime.columns import BOOLEAN_PAIRS, BooleanColumn, DateColumn, NumberColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.numbers import split_number
from automl.runtime.target import Target
from automl.runtime.task import Array, Task

_TASKS = ("classification", "regression")
_POSITIVE_OF = {frozenset(pair): pair[1] for pair in (*BOOLEAN_PAIRS, ("0", "1"), ("-1", "1"))}


@dataclass(frozen=True)
class Outcomes:
    """The target in every row, as numbers or as tidied texts. A missing one is NaN or None."""

    name: Hashable
    values: Array
    note: str | None = None


def read_outcomes(
    name: Hashable, cells: Cells, conventions: Conventions, options: ReadOptions, *, declared: bool
) -> Outcomes:
    if options.task not in (None, *_TASKS):
        raise AutoMLError(f"There is no task {options.task!r}. Use one of: {', '.join(_TASKS)}.")
    as_labels = declared and options.task != "regression"
    found = infer(name, cells, conventions, declared=as_labels)
    if isinstance(found.column, NumberColumn):
        if found.strays:
            raise _stray_error(name, found.strays[0])
        return Outcomes(name, found.values)
    if options.task == "regression":
        return Outcomes(name, _forced_numbers(name, cells, conventions))
    if isinstance(found.column, DateColumn) and options.task is None:
        raise AutoMLError(
            f"The target {name!r} holds dates. Turn them into numbers, such as days since an "
            "event, or pass --task classification to treat each date as a class."
        )
    return _labels(name, cells, options, are_booleans=isinstance(found.column, BooleanColumn))


def encode_target(
    outcomes: Outcomes, cells: Cells, rows: Array, options: ReadOptions, *, is_typed: bool
) -> tuple[Target, Array]:
    name, values = outcomes.name, outcomes.values[rows]
    codes, found = pd.factorize(values)
    if len(found) == 1:
        advice = outcomes.note or "Choose another target, or add rows with other outcomes."
        raise AutoMLError(
            f"The target {name!r} is {shorten(text_of(found[0]))!r} in every row, so there is "
            f"nothing to learn. {advice}"
        )
    counts = np.bincount(codes)
    if values.dtype != object and options.task != "classification":
        if not options.trusts_target:
            _refuse_sentinel(name, found, counts)
        if options.task == "regression" or not _are_classes(found, counts):
            _refuse_positive(options, "is a quantity")
            return Target(name, Task.REGRESSION), values
    _check_class_count(name, counts)
    firsts = rows[np.unique(codes, return_index=True)[1]]
    classes = _own_labels(cells.take(firsts), found, is_typed=is_typed)
    if len(classes) > 2:
        _refuse_positive(options, f"has {len(classes)} classes")
        return Target(name, Task.MULTICLASS, classes), codes
    if _positive(classes, counts, options.positive) == 0:
        classes, codes = classes[::-1], 1 - codes
    return Target(name, Task.BINARY, classes), codes


def _labels(name: Hashable, cells: Cells, options: ReadOptions, *, are_booleans: bool) -> Outcomes:
    words = Words.of(cells, options.markers)
    labels = {text: text for text in words.counts}
    if are_booleans:
        spellings = {fold(text): text for text, _ in reversed(words.counts.most_common())}
        labels = {text: spellings[fold(text)] for text in words.values}
    elif not words.are_codes:
        labels.pop("NA", None)
    texts, positions = distinct(cells)
    undeclared = (text for text in texts if fold(text) and fold(text) not in options.markers)
    doubtful = {text: text for text in undeclared if text not in labels}
    note = None
    if options.trusts_target:
        labels |= doubtful
    elif doubtful:
        note = (
            f"Counted {listing(list(doubtful))} in the target as missing. "
            "To keep such values as classes, pass --missing none."
        )
    values = np.array([labels.get(text) for text in texts], dtype=object)
    return Outcomes(name, values[positions], note=note)


def _forced_numbers(name: Hashable, cells: Cells, conventions: Conventions) -> Array:
    """Numbers from a column that would otherwise be read as codes or booleans."""
    words = Words.of(cells, conventions.missing)
    if words.are_booleans:
        return BooleanColumn(name, conventions.missing).read(cells)
    if stray := next((text for text in words.values if not text.isdecimal()), None):
        raise _stray_error(name, next((t for t in words.values if not split_number(t)), stray))
    return conventions.number_column(name, conventions.spelling_of({}, "")).read(cells)


def _stray_error(name: Hashable, text: str) -> AutoMLError:
    return AutoMLError(
        f"The target {name!r} holds {shorten(text)!r}, which is not a number. Correct it, pass "
        "it to --missing, or pass --categorical for the column if its values are classes."
    )


def _are_classes(values: Array, counts: Array) -> bool:
    """Whether numbers are labels: very few, or whole and counting up from 0 or 1."""
    if len(values) == 2:
        return True
    if (values % 1).any() or counts.mean() < 3:
        return False
    if len(values) <= 3 or (values.min() in (0, 1) and values.max() <= 10):
        return True
    is_run = values.min() in (0, 1) and np.ptp(values) + 1 == len(values)
    return bool(is_run and len(values) <= 50 and counts.min() >= max(counts.max() / 1.5, 10))


def _refuse_sentinel(name: Hashable, values: Array, counts: Array) -> None:
    """Stop at a repeated extreme that lies far from all else. A cap adjoins the other values."""
    if len(values) < 3:
        return
    for at in (values.argmin(), values.argmax()):
        value, rest = values[at], np.delete(values, at)
        gap, span = np.abs(rest - value).min(), np.ptp(rest)
        is_lone_negative = value <= -9 and rest.min() >= 0 and gap > span / 10
        is_far = gap > max(3, 12 / len(rest)) * span  # A few values say little about their range.
        if value != 0 and counts[at] > 1 and (is_far or is_lone_negative):
            raise AutoMLError(
                f"The target {name!r} is {text_of(value)} in {counts[at]:,} rows, and all its "
                f"other values lie between {rest.min():g} and {rest.max():g}. If that stands for "
                f"a missing value, pass --missing {text_of(value)}. If it is real, pass "
                "--missing none."
            )


def _check_class_count(name: Hashable, counts: Array) -> None:
    if len(counts) > MAX_CLASSES or len(counts) > counts.sum() / 2:
        raise AutoMLError(
            f"The target {name!r} has {len(counts):,} different values in {counts.sum():,} rows, "
            f"too many for classes: the limit is {MAX_CLASSES:,}, with two rows each on average. "
            "Merge the rare ones, or use a column of numbers with --task regression."
        )


def _own_labels(cells: Cells, found: Array, *, is_typed: bool) -> tuple[Any, ...]:
    """Each class as the user gave it, from one of its cells. Only a text file has no types."""
    if not is_text(cells):
        return tuple(cells.to_pylist())
    texts = found.tolist() if found.dtype == object else list(map(tidy, cells.to_pylist()))
    for parse in () if is_typed else (int, float, {"False": False, "True": True}.__getitem__):
        with suppress(ValueError, KeyError):
            if all(text in (str(parse(text)), text_of(parse(text))) for text in texts):
                labels = tuple(map(parse, texts))
                return labels if len(set(labels)) == len(labels) else tuple(texts)
    return tuple(texts)


def _positive(classes: tuple[Any, ...], counts: Array, chosen: object | None) -> int:
    """The position of the positive class: as chosen, else 1, true or yes, else the rarer one."""
    texts = [text_of(label) for label in classes]
    if chosen is None:
        words = [fold(text).removeprefix("+").removesuffix(".0") for text in texts]
        if word := _POSITIVE_OF.get(frozenset(words)):
            return words.index(word)
        return min((0, 1), key=lambda at: (counts[at], texts[1 - at]))
    for key in (str, fold, lambda text: fold(text).removesuffix(".0")):
        matches = [at for at in (0, 1) if key(texts[at]) == key(text_of(chosen))]
        if len(matches) == 1:
            return matches[0]
    raise AutoMLError(f"--positive {chosen!r} is not a class. Use one of: {listing(classes)}.")


def _refuse_positive(options: ReadOptions, why: str) -> None:
    if options.positive is not None:
        raise AutoMLError(f"--positive needs two classes, but the target {why}. Leave it out.")
