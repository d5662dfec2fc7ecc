"""Reads the target: which rows have one, what the task is, and which class is positive."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from automl.data.columns import holds_lists
from automl.data.limits import MAX_CLASSES
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.strays import MAX_LEVELS, check_is_not_numeric
from automl.data.task_inference import guess_task
from automl.data.type_inference import Inferred, infer, with_exact_codes
from automl.data.words import Words
from automl.messages import message, parameter, sentences
from automl.runtime.cells import Cells, distinct, is_text, normalise, shorten, text_of, tidy
from automl.runtime.classification import Binary, Multiclass
from automl.runtime.columns import (
    BOOLEAN_PAIRS,
    BooleanColumn,
    ClockColumn,
    DateColumn,
    DurationColumn,
    NumberColumn,
)
from automl.runtime.durations import HOUR
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.numbers import split_number
from automl.runtime.regression import Regression
from automl.runtime.task import Array, Target

_TASKS = ("classification", "regression")
_POSITIVE_OF = {frozenset(pair): pair[1] for pair in (*BOOLEAN_PAIRS, ("0", "1"), ("-1", "1"))}
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W\d_])")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
# What programs write for "unknown": 999, 9998, 8888, or the largest integer of some width.
_PLACEHOLDER = re.compile(r"9{2,}[0-9]?(\.9+)?|([1-8])\2{2,}|255|32767|65535|2147483647|4294967295")
_HUGE = 1e15  # and the fill values of scientific formats, such as 1e20
_FEW_ROWS = 2  # A class of so few rows cannot be in each of three folds.


@dataclass(frozen=True)
class TargetValues:
    """The target in every row, as numbers or as tidied texts. A missing one is NaN or None."""

    name: Hashable
    values: Array
    notes: tuple[str, ...] = ()
    column: NumberColumn | None = None  # how a target of numbers was written


def read_target(
    name: Hashable,
    cells: Cells,
    notation: Notation,
    options: ReadOptions,
    *,
    declared: bool,
    forced: bool = False,
) -> TargetValues:
    """Read the target in every row.

    A `declared` target is not numbers, and a `forced` one also keeps each spelling apart.
    """
    if options.task not in (None, *_TASKS):
        raise AutoMLError(f"There is no task {options.task!r}. Use one of: {', '.join(_TASKS)}.")
    as_labels = declared and options.task != "regression"
    if not as_labels and holds_lists(name, cells, notation.missing):
        raise AutoMLError(
            f"The target {name!r} holds lists, and a search predicts one value a row. Make a "
            "column for each item, "
            + message("or pass it to {categorical} if each whole list is a class.")
        )
    as_labels = as_labels or (options.task != "regression" and _holds_bands(cells))
    found = infer(name, cells, notation, declared=as_labels)
    if options.task != "regression":
        found = with_exact_codes(found, cells)
    are_durations = _holds_durations(found, options.task)
    if found.strays and (are_durations or isinstance(found.column, NumberColumn)):
        raise _stray_error(name, found.strays[0])
    if are_durations:
        note = f"The target {name!r} holds durations, which are predicted in seconds."
        return TargetValues(name, (found.values * HOUR).round(6), (note,))
    if isinstance(found.column, NumberColumn):
        return TargetValues(name, found.values, column=found.column)
    if options.task == "regression":
        return TargetValues(name, _forced_numbers(name, cells, notation))
    if isinstance(found.column, DateColumn) and options.task is None:
        raise AutoMLError(
            f"The target {name!r} holds dates. Turn them into numbers, such as days since an "
            + message("event, or pass {task} to treat each date as a class.", task="classification")
        )
    are_booleans = isinstance(found.column, BooleanColumn)
    labels = _labels(name, cells, options, are_booleans=are_booleans, forced=forced)
    if as_labels or options.task or not is_text(cells):
        return labels
    strays = check_is_not_numeric(name, cells, notation.missing, np.arange(len(cells)))
    return (
        replace(labels, notes=(*labels.notes, strays.warning, strays.values)) if strays else labels
    )


def encode_target(
    outcomes: TargetValues,
    cells: Cells,
    rows: Array,
    options: ReadOptions,
    metric_task: str | None,
    *,
    is_typed: bool,
    order: Sequence[str] = (),
) -> tuple[Target, Array, list[str]]:
    """Return the target, its values or class codes in `rows`, and notes for the user.

    `order` has the levels of an ordered category, from the lowest.
    """
    name, values = outcomes.name, outcomes.values[rows]
    codes, found = pd.factorize(values)
    if len(found) == 1:
        advice = (
            sentences(outcomes.notes) or "Choose another target, or add rows with other outcomes."
        )
        raise AutoMLError(
            f"The target {name!r} is {shorten(text_of(found[0]))!r} in every row, so there is "
            "nothing to learn. " + advice
        )
    counts, notes = np.bincount(codes), []
    if values.dtype != object and options.task != "classification":
        if not options.trusts_target:
            refuse_sentinel(name, found, counts)
        guess = guess_task(name, found, counts, options.task or metric_task)
        notes += [guess.doubt] if guess.doubt else []
        if not guess.are_classes:
            _refuse_positive(options, "is a quantity")
            return Target(name, Regression()), values, notes
    _check_class_count(name, counts)
    firsts = rows[np.unique(codes, return_index=True)[1]]
    classes = _own_labels(cells.take(firsts), found, is_typed=is_typed)
    if rare := [label for label, count in zip(classes, counts, strict=True) if count <= _FEW_ROWS]:
        notes.append(
            f"Only one or two rows have the class {listing(rare)}, which is too few to learn from. "
            + message("If that is a typing slip, correct it, or pass it to {missing}.")
        )
    if len(classes) > 2:
        _refuse_positive(options, f"has {len(classes)} classes")
        if order:
            ranks = {level: rank for rank, level in enumerate(order)}
            ranking = np.argsort([ranks.get(tidy(text_of(label)), len(ranks)) for label in classes])
            classes, codes = tuple(classes[at] for at in ranking), ranking.argsort()[codes]
        return Target(name, Multiclass(classes, is_ordered=bool(order))), codes, notes
    if _positive(classes, counts, options.positive) == 0:
        classes, codes = classes[::-1], 1 - codes
    return Target(name, Binary(classes)), codes, notes


def spelling_key(label: object) -> str:
    """Return what is left of a label without letter case, spacing, hyphens and a final point."""
    key = normalise(_BETWEEN_WORDS.sub(" ", text_of(label).translate(_INVISIBLE)))
    return (key.removesuffix(".") or key).removesuffix(".0")


def _holds_bands(cells: Cells) -> bool:
    """Tell whether any cell is a band such as 3+, <5 or 4K, so that the target has classes."""
    if not is_text(cells) or len(cells.unique()) > MAX_LEVELS:
        return False
    numbers = filter(None, map(split_number, distinct(cells)[0]))
    return any(written.bound or written.is_abbreviated for written in numbers)


def _holds_durations(found: Inferred, task: str | None) -> bool:
    """Tell whether the target is durations. Short ones look like times, which may be classes."""
    if isinstance(found.column, ClockColumn) and task is None:
        return len(pd.unique(found.values)) > len(found.values) / 2
    return isinstance(found.column, ClockColumn | DurationColumn) and task != "classification"


def _labels(
    name: Hashable, cells: Cells, options: ReadOptions, *, are_booleans: bool, forced: bool
) -> TargetValues:
    words = Words.of(cells, options.markers)
    labels = {text: text for text in (words.values if are_booleans else words.counts)}
    if not (are_booleans or words.are_codes):
        labels.pop("NA", None)
    notes = []
    counts = Counter({text: words.counts[text] for text in labels})
    if (are_booleans or not forced) and (merged := dict(_respellings(counts))):
        labels |= merged
        pairs = [f"{shorten(text)!r} as {shorten(usual)!r}" for text, usual in merged.items()]
        advice = message(" To keep spellings apart, pass the column to {categorical}.")
        notes.append(
            f"In the target, counted {', '.join(pairs[:8])}{', and so on' * (len(pairs) > 8)}."
            + ("" if are_booleans else advice)
        )
    texts, positions = distinct(cells)
    undeclared = (
        text for text in texts if normalise(text) and normalise(text) not in options.markers
    )
    doubtful = {text: text for text in undeclared if text not in labels}
    if options.trusts_target:
        labels |= doubtful
    elif doubtful:
        notes.append(
            f"Counted {listing(list(doubtful))} in the target as missing. "
            + message("To keep such values as classes, pass {missing}.", missing="none")
        )
    values = np.array([labels.get(text) for text in texts], dtype=object)
    return TargetValues(name, values[positions], tuple(notes))


def _respellings(counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Yield each label that is a commoner one typed another way, with the commoner one.

    Case does tell short codes apart, as in the genotypes AA, Aa and aa, unless one is rare.
    """
    spellings = defaultdict(list)
    for text, _ in counts.most_common():
        spellings[spelling_key(text)].append(text)
    for key, (usual, *others) in spellings.items():
        is_code = len(key) <= 2 and key not in ("no", "ok")
        for text in others:
            if not is_code or counts[text] <= counts[usual] / 20:
                yield text, usual


def _forced_numbers(name: Hashable, cells: Cells, notation: Notation) -> Array:
    """Read as numbers a column that would otherwise be read as codes or booleans."""
    words = Words.of(cells, notation.missing)
    if words.are_booleans:
        return BooleanColumn(name, notation.missing).read(cells)
    if stray := next((text for text in words.values if not text.lstrip("-").isdecimal()), None):
        raise _stray_error(name, next(filterfalse(split_number, words.values), stray))
    return notation.number_column(name, notation.spelling_of({}, "")).read(cells)


def _stray_error(name: Hashable, text: str) -> AutoMLError:
    return AutoMLError(
        f"The target {name!r} holds {shorten(text)!r}, which is not a number. Correct it, pass it "
        + message("to {missing}, or pass {categorical} for the column if its values are classes.")
    )


def refuse_sentinel(name: Hashable, values: Array, counts: Array) -> None:
    """Stop at a repeated extreme that lies far from all else, and looks like a code for unknown.

    Any other, such as 100,000 among claims, is a real limit.
    """
    if len(values) < 3:
        return
    for at in (values.argmin(), values.argmax()):
        value, rest = values[at], np.delete(values, at)
        gap, span = np.abs(rest - value).min(), np.ptp(rest)
        is_lone_negative = value <= -9 and rest.min() >= 0 and gap > span / 10
        is_far = gap > max(3, 12 / len(rest)) * span  # A few values say little about their range.
        is_odd = value < 0 <= rest.max() or abs(value) >= _HUGE
        is_code = is_odd or _PLACEHOLDER.fullmatch(text_of(abs(value)))
        if is_code and counts[at] > 1 and (is_far or is_lone_negative):
            raise AutoMLError(
                f"The target {name!r} is {text_of(value)} in {counts[at]:,} rows, and all its "
                f"other values lie between {rest.min():g} and {rest.max():g}. If that stands for "
                + message("a missing value, pass {missing}. ", missing=text_of(value))
                + message("If it is real, pass {missing}.", missing="none")
            )


def _check_class_count(name: Hashable, counts: Array) -> None:
    if len(counts) > MAX_CLASSES or len(counts) > counts.sum() / 2:
        raise AutoMLError(
            f"The target {name!r} has {len(counts):,} different values in {counts.sum():,} rows, "
            f"too many for classes: the limit is {MAX_CLASSES:,}, with two rows each on average. "
            + message(
                "Merge the rare ones, or use a column of numbers with {task}.", task="regression"
            )
        )


def _own_labels(cells: Cells, found: Array, *, is_typed: bool) -> tuple[Any, ...]:
    """Return each class in the type of one of its cells. A text file's types are inferred."""
    if not is_text(cells):
        return tuple(cells.to_pylist())
    texts = found.tolist() if found.dtype == object else list(map(tidy, cells.to_pylist()))
    for parse in () if is_typed else (int, float, {"False": False, "True": True}.__getitem__):
        with suppress(ValueError, KeyError):
            if all(text in (str(parse(text)), text_of(parse(text))) for text in texts):
                labels = tuple(map(parse, texts))
                are_exact = len(set(labels)) == len(labels) and max(map(abs, labels)) < 2**63
                return labels if are_exact else tuple(texts)
    return tuple(texts)


def _positive(classes: tuple[Any, ...], counts: Array, chosen: object | None) -> int:
    """Find the positive class: the chosen one, else 1, true or yes, else the rarer one."""
    texts = [text_of(label) for label in classes]
    if chosen is None:
        words = [normalise(text).removeprefix("+").removesuffix(".0") for text in texts]
        if word := _POSITIVE_OF.get(frozenset(words)):
            return words.index(word)
        return min((0, 1), key=lambda at: (counts[at], texts[1 - at]))
    for key in (str, normalise, spelling_key):
        matches = [at for at in (0, 1) if key(texts[at]) == key(text_of(chosen))]
        if len(matches) == 1:
            return matches[0]
    raise AutoMLError(
        message("{positive!r} is not a class. ", positive=chosen)
        + f"Use one of: {listing(classes)}."
    )


def _refuse_positive(options: ReadOptions, why: str) -> None:
    if options.positive is not None:
        raise AutoMLError(
            parameter("positive") + f" needs two classes, but the target {why}. Leave it out."
        )
