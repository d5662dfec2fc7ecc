"""A column's raw cells, in one form whether they come from a file or a frame.

Cells are an Arrow array of text, numbers, booleans, timestamps or durations. Any other type becomes
text, so a list is the same cell as its printed form in a CSV file.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .task import Array

Cells: TypeAlias = pa.Array

TEXT = pa.large_string()

# Missing in a column of any kind.
BLANKS = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Missing among numbers, dates and booleans. Among categories, NA is a country and None an answer.
GAPS = BLANKS | {"na", "n.a.", "nat", "none", "nil", "missing", "-", "--", "\u2013", "\u2014", "."}

# What pandas calls the object columns that Arrow converts without changing a value.
_UNIFORM = {"string", "integer", "floating", "mixed-integer-float", "boolean", "timedelta", "empty"}
_PLAIN = {str, int, float}
_MAX_LIST_DEPTH = 3  # as an image in colour is
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


class UnreadableCell(ValueError):
    """A cell does not fit its column. `schema.reading` adds the column's name to the message."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"{shorten(text)!r}, which {problem}")
        self.text = text


def cells_of(series: pd.Series) -> Cells:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        levels = pd.Series(series.cat.categories, dtype=series.cat.categories.dtype)
        return cells_of(levels).take(pa.array(codes, mask=codes < 0))
    is_mixed = series.dtype == object and pd.api.types.infer_dtype(series) not in _UNIFORM
    if is_mixed and not all(
        isinstance(cell, np.ndarray) and cell.dtype.kind == "f" for cell in series
    ):
        return as_text(series)
    # Arrow would make a new Series of the `array` that pandas wraps around NumPy's.
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
    try:
        array = pa.array(series.to_numpy() if is_plain else series.array, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeEncodeError):
        return as_text(series)
    if isinstance(array.type, pa.ExtensionType) and not isinstance(series.dtype, pd.ArrowDtype):
        return as_text(series)
    return simplify(array)


def simplify(array: pa.Array | pa.ChunkedArray) -> Cells:
    """Turn any Arrow column into one of the five types that the readers know."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, types = array.type, pa.types
    if types.is_float16(kind):
        return array.cast(pa.float64())
    if kind == TEXT or is_numeric(array) or types.is_boolean(kind):
        return array
    if types.is_timestamp(kind) or types.is_duration(kind):
        return array
    if types.is_dictionary(kind):
        return simplify(array.dictionary).take(array.indices)
    if types.is_run_end_encoded(kind):
        numbered = pa.RunEndEncodedArray.from_arrays(array.run_ends, np.arange(len(array.values)))
        runs = pc.run_end_decode(numbered.slice(array.offset, len(array)))
        return simplify(array.values).take(runs)
    if types.is_decimal(kind) and kind.scale == 3:  # as `unambiguous_text` writes a float
        return pc.replace_substring_regex(array.cast(TEXT), f"^{_LIKE_THOUSANDS.pattern}$", r"\00")
    if kind in (pa.string(), pa.string_view(), pa.null()) or types.is_decimal(kind):
        with suppress(pa.ArrowNotImplementedError):  # PyArrow 17 cannot cast a string view
            return array.cast(TEXT)
    if getattr(kind, "extension_name", None) == "pandas.period":
        return as_text(kind.to_pandas_dtype().__from_arrow__(array))
    if types.is_date(kind):
        return array.cast(pa.timestamp("us"))
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list and types.is_floating(kind.value_type):
        return _printed_vectors(array)
    return as_text(array.to_pylist())


def _printed_vectors(lists: pa.Array) -> Cells:
    """Write lists of floats as text, several times faster than Python prints them."""
    items = pc.list_flatten(lists).cast(pa.float64()).cast(TEXT).fill_null("null")
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    texts = pa.LargeListArray.from_arrays(
        np.append(0, lengths.cumsum()), items, mask=lists.is_null()
    )
    left, comma, right, nothing = pa.array(["[", ", ", "]", ""], TEXT)
    return pc.binary_join_element_wise(left, pc.binary_join(texts, comma), right, nothing)


def is_text(cells: Cells) -> bool:
    return bool(cells.type == TEXT)


def is_numeric(cells: Cells) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def try_cast(cells: Cells, kind: pa.DataType) -> Cells | None:
    """Cast the cells with Arrow, or return None if it cannot read them all."""
    try:
        if len(cells) > 1_000:  # Arrow goes on after a failure, and slowly, so try a few first.
            cells[:100].cast(kind, safe=False)
        return cells.cast(kind, safe=False)
    except pa.ArrowInvalid:
        return None


def text_of(value: Any) -> str:
    """Write a value as a file would hold it. A missing value is the empty string."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") if np.isfinite(value) else ""
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, dt.timedelta):
        return _hours_minutes_seconds(value)
    if isinstance(value, np.timedelta64):
        return _hours_minutes_seconds(pd.Timedelta(value))
    return str(_as_list(value))


def _hours_minutes_seconds(duration: dt.timedelta) -> str:
    """Write a duration as 61:16:11."""
    hours, rest = divmod(abs(duration), dt.timedelta(hours=1))
    clock = (dt.datetime.min + dt.timedelta(0, rest.seconds, rest.microseconds)).time()
    return f"{'-' * (duration.days < 0)}{hours}{clock.isoformat()[2:]}"


def _as_list(value: Any, depth: int = 0) -> Any:
    """Turn tuples, sets and arrays into lists, since NumPy's printing rounds and omits items."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.tolist()
    if isinstance(value, dict):
        return _as_object(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray) and depth < _MAX_LIST_DEPTH:
        return [item if type(item) in _PLAIN else _as_list(item, depth + 1) for item in value]
    if depth and isinstance(value, bytes):
        return text_of(value)
    if depth and isinstance(value, Decimal):
        return float(value)
    return value.item() if depth and isinstance(value, np.generic) else value


def _as_object(value: Any) -> Any:
    """Turn a dictionary's values into literals, so that its printed form can be parsed again."""
    if isinstance(value, dict):
        return {text_of(key): _as_object(field) for key, field in value.items()}
    value = _as_list(value, 1)
    if isinstance(value, list | int | str) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return text_of(value) or None


def tidy(text: str) -> str:
    """Strip outer whitespace, and normalise accents and no-break spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip(" \t\r\n\0")


def normalise(value: object) -> str:
    """Return the form in which headers, booleans and missing markers are compared."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def is_gap(text: str, missing: frozenset[str]) -> bool:
    """Tell whether a cell is missing, in a column of dates, durations or booleans."""
    normalised = normalise(text)
    return normalised in GAPS or normalised in missing


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def distinct(cells: Cells) -> tuple[list[str], Array]:
    """Return the tidied text of each different cell, and each row's position in that list."""
    if len(cells) == 1:
        return [tidy(text_of(cells[0].as_py()))], np.zeros(1, dtype=np.intp)
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    texts = [tidy(text_of(value)) for value in encoded.dictionary.to_pylist()]
    return texts, encoded.indices.to_numpy()


def map_distinct(cells: Cells, parse: Callable[[str], float]) -> Array:
    """Parse each different cell once."""
    texts, positions = distinct(cells)
    return np.array([parse(text) for text in texts], dtype=np.float64)[positions]


def as_text(values: Iterable[Any]) -> Cells:
    """Write the values as text cells, escaping lone surrogates, which UTF-8 cannot encode."""
    encoded = (unambiguous_text(value).encode(errors="backslashreplace") for value in values)
    return pa.array([text or None for text in encoded], TEXT)


def unambiguous_text(value: Any) -> str:
    """Write a value as text, and 1.234 as 1.2340, which decimal commas cannot turn into 1234."""
    text = text_of(value)
    return text + "0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
