"""Names the cells that stand out: outliers, and those that fit no column of numbers or dates.

A few that do not fit count as missing. Many turn the column into a category or text, which is never
done in silence.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from automl.data.words import Words
from automl.messages import message
from automl.runtime.cells import Cells, distinct, shorten
from automl.runtime.dates import split_date
from automl.runtime.durations import split_duration
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.numbers import split_number, unit_key
from automl.runtime.task import Array
from automl.text import count_of

MAX_LEVELS = 20  # So few numbers lose little by being the levels of a category.
MAX_PERIODS = 3
MAX_UNITS = 10  # More words than these after a number are names, as in 12 Broadway.
MAX_NAMED = 3
SCREENED_CELLS = 1_000

_DATE, _DURATION = "<date>", "<duration>"
_NUMERAL = re.compile(r"\d+(?:[.,]\d+)?")
# Spellings that we cannot read, such as 6 maja 2020, 2020-P01, 5'11", 10-20 and ca. 1.5.
_LIKE_DATE = re.compile(r"(?:\D{0,20}\d\d?\D)*\D{0,20}(?:19|20)\d\d(?:\D{1,20}\d\d?)*\D{0,10}")
_LIKE_NUMBER = re.compile(
    r"(?!\d+[A-Z]$)(?:\W{0,3}|\D{1,10} (?=\d+[.,]\d)|FY ?|(?i:kr|rp|rm|zł)\.? ?)"
    r"\d{1,6}(?:[.,]\d+)?(?:[^\d.]{1,5}\d{1,3}(?:[.,]\d+)?){0,2}\D{0,12}"
)
MAX_NAMED_COLUMNS, MAX_NAMED_ROWS = 5, 5  # a longer warning goes unread


@dataclass(frozen=True)
class Strays:
    """A warning that names a column and rows, and a line with the cells, which is never logged."""

    warning: str
    values: str


def counted_as_missing(
    name: Hashable, kind: str, cells: Cells, strays: Collection[str], positions: Array
) -> Strays:
    """Describe the strays that count as missing. `positions` are the input rows of `cells`."""
    places = _first_places(cells, strays, positions)
    return Strays(
        f"{name!r} holds {kind}s, and {count_of(len(strays), 'other value')} that will count as "
        f"missing, as in {_rows(places)}. "
        + message("If its values are codes, pass it to {categorical}."),
        f"Counted as missing in {name!r}: {_cells(places)}.",
    )


def check_is_not_numeric(
    name: Hashable, cells: Cells, missing: frozenset[str], positions: Array
) -> Strays | None:
    """Check a column that was read as words, in case most of its cells are numbers or dates.

    Quantities with many values are refused. What may well be codes or bands gets a warning.
    """
    screened = Words.of(cells.take(subsample(len(cells), SCREENED_CELLS)), missing)
    if not screened.are_most([text for text in screened.values if _looks_numeric(text)]):
        return None
    words = Words.of(cells, missing)
    if all(map(str.isdigit, words.values)):  # codes, and there may be one for each row
        return None
    forms = {text: form for text in words.without_codes if (form := _form(text)) is not None}
    if words.are_most(forms):
        strays = _unlike_most(words, forms)
        are_many = len(forms) > MAX_LEVELS and not all(map(str.isdigit, forms))
        are_quantities = are_many and bool(strays)
        if are_many and len(set(forms.values())) == 1:  # all alike, as days without a year are
            strays = strays or set(forms)
    else:
        strays, are_quantities = _unreadable(words, forms), False
    if not strays:
        return None
    places = _first_places(cells, strays, positions)
    if are_quantities:
        usual = next(text for text in forms if text not in strays)
        raise AutoMLError(
            f"Column {name!r} mostly holds numbers or dates such as {shorten(usual)!r}, but also "
            f"{_cells(places)}, which cannot be read in the same way. Write all its cells alike, "
            + message("in one unit, or pass it to {categorical} if its values are codes.")
        )
    return Strays(
        f"{name!r} seems to hold numbers or dates, but is read as words because of cells such as "
        f"in {_rows(places)}. Write them as 1234.5 or 2024-01-31, "
        + message("or pass the column to {categorical} if its values are codes."),
        f"Not read as numbers or dates in {name!r}: {_cells(places)}.",
    )


def _form(text: str) -> str | None:
    """Return what a cell must share with others to be read with them, such as its unit."""
    if split_date(text, numeric=False):
        return _DATE
    if written := split_number(text):
        return unit_key(written.unit)
    return _DURATION if split_duration(text) else None


def _looks_numeric(text: str) -> bool:
    return bool(_NUMERAL.search(text)) and (_form(text) is not None or _is_like_numeric(text))


def _is_like_numeric(text: str) -> bool:
    is_short = len(text) <= 40
    return is_short and bool(
        _LIKE_DATE.fullmatch(text) or _LIKE_NUMBER.fullmatch(text) or _lacks_year(text)
    )


def _unlike_most(words: Words, forms: dict[str, str]) -> set[str]:
    """Return the cells of another form than the commonest. Bands and addresses have none."""
    rows = Counter[str]()
    for text, form in forms.items():
        rows[form] += words.counts[text]
    are_bands = all((written := split_number(text)) and written.bound for text in forms)
    if are_bands or len(rows) > MAX_UNITS:
        return set()
    ((usual, _),) = rows.most_common(1)
    return {text for text in words.values if forms.get(text) != usual}


def _unreadable(words: Words, forms: dict[str, str]) -> set[str]:
    """Return the cells of an unknown spelling. Unlike names, they differ mainly in digits."""
    texts = {text for text in words.values if text not in forms and _is_like_numeric(text)}
    patterns = {_NUMERAL.sub("0", text) for text in texts}
    # Even a few periods lose much as levels, since new rows come from a later one.
    if len(texts) > MAX_PERIODS and all(map(_lacks_year, texts)):
        return texts
    limit = MAX_PERIODS if all(map(_LIKE_DATE.fullmatch, texts)) else MAX_LEVELS
    return texts if len(texts) > max(limit, 2 * len(patterns)) else set()


def _lacks_year(text: str) -> bool:
    """Tell whether a cell is a month and a day or a short year, as 01/21 and Jan 21 are."""
    return len(text) > 4 and any(split_date(f"{text}{mark}2000", numeric=False) for mark in "/ ")


def _first_places(cells: Cells, strays: Collection[str], positions: Array) -> list[tuple[str, int]]:
    """Return the first few different strays, each with the number of its first row."""
    texts, codes = distinct(cells)
    found, firsts = np.unique(codes, return_index=True)
    wanted, order = set(strays), firsts.argsort()
    places = zip(found[order].tolist(), positions[firsts[order]].tolist(), strict=True)
    return [(texts[code], row + 1) for code, row in places if texts[code] in wanted][:MAX_NAMED]


def _rows(places: Sequence[tuple[str, int]]) -> str:
    return ", ".join(f"row {row:,}" for _, row in places)


def _cells(places: Sequence[tuple[str, int]]) -> str:
    return ", ".join(f"{shorten(text)!r} in row {row:,}" for text, row in places)


def find_far_cells(
    features: Features,
    names: Sequence[Hashable],
    positions: Array,
    target: tuple[Hashable, Array] | None = None,
) -> tuple[list[str], list[str]]:
    """Return warnings that name columns and rows, and lines of values that are never logged.

    `positions` are the rows' positions in the input. `target` is a numeric target with its name.
    """
    warnings: list[str] = []
    value_lines: list[str] = []

    def add(name: Hashable, values: Array, is_far: Array, is_date: bool, advice: str) -> None:
        count = np.count_nonzero(is_far)
        rows = [f"row {at + 1:,}" for at in positions[is_far][:MAX_NAMED_ROWS].tolist()]
        more = f" and {count - MAX_NAMED_ROWS:,} more" if count > MAX_NAMED_ROWS else ""
        warnings.append(
            f"{name!r} has {count_of(int(count), 'value')} far from all its others, in "
            f"{', '.join(rows)}{more}. {advice} If it is a slip, correct it."
        )
        cells = zip(values[is_far].tolist(), rows, strict=False)
        shown = ", ".join(f"{_written(value, is_date)} in {row}" for value, row in cells)
        value_lines.append(f"Far in {name!r}: {shown}.")

    if target is not None:
        name, y = target
        if (is_far := Bounds.fit(y).is_far(y)).any():
            add(name, y, is_far, False, "One such target can decide the score.")
    is_far = far_mask(features, Bounds.of(features))
    columns = np.flatnonzero(is_far.any(axis=0)).tolist()
    advice = "The fits limit the effect of such a value."
    for at in columns[:MAX_NAMED_COLUMNS]:
        is_date = features.kinds[at] == Kind.DATE
        add(names[at], features.values[:, at], is_far[:, at], is_date, advice)
    if others := [names[at] for at in columns[MAX_NAMED_COLUMNS:]]:
        warnings.append(f"There are far values in {listing(others)} too.")
    return warnings, value_lines


def _written(value: float, is_date: bool) -> str:
    return str(np.datetime64(int(value // 1), "D")) if is_date else f"{value:.15g}"


def far_mask(features: Features, bounds: Bounds) -> Array:
    """Mark the far cells. In an image or a sequence, they lie beyond the limits of all columns."""
    if not features.shape:
        return bounds.is_far(features.values)
    low, high = np.fmin.reduce(bounds.low), np.fmax.reduce(bounds.high)
    return np.asarray((features.values < low) | (features.values > high))
