"""Numbers as people write them: 1234.5, 1.234,5, (1,234.50), $12, €1.5M, 12 kg or <0.5.

Nearly every cell can mean only one number. The exceptions look like 1,234 or 1.234, and are read
only when something else has settled what their mark means.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import (
    GAPS,
    TEXT,
    Cells,
    UnreadableCell,
    as_text,
    distinct,
    is_text,
    map_distinct,
    normalise,
    simplify,
    try_cast,
    unambiguous_text,
)
from .durations import HOUR, split_duration
from .task import Array

OTHER_MARK = {".": ",", ",": "."}
NOT_NUMBERS = GAPS | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}

_SAME_DIGIT = bytes.maketrans(b"23456789", b"11111111")
_MAGNITUDES = {3: "k thousand", 6: "m mm mn mio million", 9: "b bn billion", 12: "t tn trillion"}
EXPONENTS = {word: exponent for exponent, words in _MAGNITUDES.items() for word in words.split()}
_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?"
# Other letters that touch a number make a code of it, as in 12A, 4G and 1st.
_TOUCHING_UNIT = (
    r"°[CF]?|[mglx]|(?i:[kmμ]g|lbs?|oz|[kcm]m|ft|[mc]l|cc|hp|kwh?|mph|km/h|[kmgt]b|yrs?)"
)
# Without a currency, 5m may be metres and 300 K a temperature.
_MAGNITUDE = (
    rf"(?(currency) ?(?i:{'|'.join(EXPONENTS)})"
    rf"|(?:[kKMB]| ?(?i:bn|thousand|[mb]illion|trillion)| ?(?i:[km]|mio)(?= ?(?:{_CURRENCY}))))"
    r"(?![^\W\d_])"
)
_NUMBER = re.compile(
    r"(?:(?P<bound>[<>]=?|[≤≥~≈]) ?)?"
    rf"(?P<sign>[-+]?)(?:(?P<currency>{_CURRENCY}) ?(?P<inner_sign>-?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?\.?)"
    rf"(?:(?P<exponent>[eE][-+]?[0-9]+)|(?P<magnitude>{_MAGNITUDE}))?(?P<or_more>\+)?"
    rf"(?:(?P<last_sign>-)| ?(?P<symbol>[%$€£¥₹₩₽₺]|{_TOUCHING_UNIT})"
    r"| (?P<word>(?:[^\W\d_]|°)[\w/]{0,9}))?"
)
_CASELESS = {"kg", "km", "cm", "lb", "oz", "ft", "ml", "cc", "hp", "gb", "yr"}
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")


class Written(NamedTuple):
    """A cell's value under each decimal mark that it allows, and the unit typed beside it."""

    values: dict[str, float]
    unit: str
    bound: str = ""  # such as the < of <0.5, whose value is then the bound itself
    is_abbreviated: bool = False  # as 500K is

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


@dataclass(frozen=True)
class NumberFormat:
    """The way in which a column wrote its numbers in training."""

    decimal: str = "."
    grouped: bool = False  # whether the other mark is known to separate thousands
    unit: str = ""
    abbreviated: bool = False  # whether some were written as 500K or 1.5M
    has_fractions: bool = False  # whether 10% is 0.1, as in a workbook, rather than 10

    def allows(self, written: Written) -> bool:
        """Tell whether a cell is in the column's unit. Among plain numbers, 6M may be months."""
        if written.unit:
            return unit_key(written.unit) == unit_key(self.unit)
        return self.abbreviated or not written.is_abbreviated

    def resolve_marks(self, shown: frozenset[str]) -> dict[str, bool]:
        """Tell of each mark whether it is a decimal mark, given those that the data has `shown`.

        A mark is left out if nothing settles it, or if the data contradicts training.
        """
        claims = {(self.decimal, True)}
        if self.grouped:
            claims.add((OTHER_MARK[self.decimal], False))
        for mark in shown:
            claims |= {(mark, True), (OTHER_MARK[mark], False)}
        return {mark: claim for mark, claim in claims if (mark, not claim) not in claims}


def split_number(text: str) -> Written | None:
    """Take a cell apart, or return None if it is no number in any spelling."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    parts = match.groupdict("")
    digits, exponent, magnitude = parts["digits"], parts["exponent"], parts["magnitude"].strip()
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    if len(sign) > 1:
        return None
    scale = f"e{EXPONENTS[magnitude.casefold()]}" if magnitude else exponent
    values = {
        mark: float(sign + digits.translate(_TO_PYTHON[mark]) + scale)
        for mark in ".,"
        if _DIGITS[mark].fullmatch(digits) and not (exponent and OTHER_MARK[mark] in digits)
    }
    unit = parts["currency"] + parts["symbol"] + parts["word"]
    bound = parts["bound"] + parts["or_more"]
    return Written(values, unit, bound, bool(magnitude)) if values else None


def unit_key(unit: str) -> str:
    """Return a unit as it is compared: Years is year, but mW is not MW, and ms is not m."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 or unit.lower() in _CASELESS else unit


def decimal_marks_shown(columns: Sequence[Cells]) -> frozenset[str]:
    """Return the decimal marks that some cell proves, as 12,5 and 1.234,5 prove a comma."""
    cells = pa.chunked_array([column for column in columns if is_text(column)], TEXT)
    numbers = filter(None, (split_number(text.strip()) for text in one_of_each_shape(cells)))
    return frozenset(next(iter(number.values)) for number in numbers if len(number.values) == 1)


def one_of_each_shape(cells: Cells) -> list[str]:
    """Pick one cell for each pattern of digits, points and commas: 12,5 also stands for 34,7."""
    texts = simplify(cells.filter(pc.match_substring_regex(cells, "[.,]")))
    if not len(texts):
        return []
    valid, offsets, content = texts.buffers()
    buffers = [valid, offsets, pa.py_buffer(content.to_pybytes().translate(_SAME_DIGIT))]
    shapes = pa.Array.from_buffers(TEXT, len(texts), buffers, offset=texts.offset)
    found: list[str] = texts.take(pc.index_in(shapes.unique(), shapes)).to_pylist()
    return found


def contains(cells: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def read_numbers(
    cells: Cells, marks: dict[str, bool], spelling: NumberFormat, missing: frozenset[str]
) -> Array:
    """Read cells as numbers. `marks` comes from `NumberFormat.resolve_marks`."""

    def parse(text: str) -> float:
        if spelling.has_fractions and text.endswith("%"):
            return parse_number(text, marks, replace(spelling, unit="%"), missing) / 100
        return parse_number(text, marks, spelling, missing)

    if pa.types.is_temporal(cells.type):
        cells = as_text(cells.to_pylist())
    values = read_plain(cells, marks, missing) if is_text(cells) else _to_floats(cells)
    return map_distinct(cells, parse) if values is None else values


def as_percentages(fractions: Cells) -> Cells:
    """Write the cells as a workbook shows them, with 10% for 0.1. Other text stays as it is."""

    def shown(text: str) -> str:
        try:
            return unambiguous_text(float(f"{float(text) * 100:.15g}")) + "%"
        except ValueError:
            return text

    texts, positions = distinct(fractions)
    percentages = (text if normalise(text) in NOT_NUMBERS else shown(text) for text in texts)
    return as_text(percentages).take(positions)


def parse_number(
    text: str, marks: dict[str, bool], spelling: NumberFormat, missing: frozenset[str]
) -> float:
    normalised = normalise(text)
    if normalised in NOT_NUMBERS or normalised in missing:
        return np.nan
    written = split_number(text)
    if written is None or not spelling.allows(written):
        if (amount := _in_time_unit(text, spelling.unit)) is not None:
            return amount
        raise UnreadableCell(text, "is not a plain number. Correct it, or leave the cell empty")
    if not written.is_ambiguous:
        return next(iter(written.values.values()))
    mark = "," if "," in normalised else "."
    if mark not in marks:
        raise ambiguous_number(text, written)
    return written.values[mark if marks[mark] else OTHER_MARK[mark]]


def _in_time_unit(text: str, unit: str) -> float | None:
    """Read a duration in a column that training wrote as "5 days". A bare m may be metres."""
    seconds, size = set(split_duration(text).values()), split_duration(f"1 {unit}")
    is_clear = len(seconds) == 1 and size and normalise(unit) != "m"
    return seconds.pop() / size[HOUR] if is_clear else None


def ambiguous_number(text: str, written: Written) -> UnreadableCell:
    small, large = sorted(written.values.values(), key=abs)
    return UnreadableCell(
        text,
        f"could mean {large:.0f} or {small:g}. Write the column without thousands separators, "
        "and decimals with a point and a fourth digit, as in 1234 and 1.2340",
    )


def read_plain(cells: Cells, marks: dict[str, bool], missing: frozenset[str]) -> Array | None:
    """Do as `parse_number` a hundred times faster, or return None if a cell needs a closer look."""
    if not marks.get(".") and contains(cells, "."):
        return None
    pointed = pc.replace_substring(cells, ",", ".") if marks.get(",") else cells
    if (values := _to_floats(pointed)) is not None:
        return values
    words = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    gaps = pc.is_in(words, pa.array(NOT_NUMBERS | missing, TEXT))
    return _to_floats(pc.if_else(gaps, pa.scalar(None, TEXT), pc.ascii_trim_whitespace(pointed)))


def _to_floats(cells: Cells) -> Array | None:
    floats = try_cast(cells, pa.float64())
    return None if floats is None else floats.to_numpy(zero_copy_only=False)
