"""Cells that hold a list or an object, as JSON or Python prints them."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import GAPS, Cells, UnreadableCell, cells_of, distinct, normalise, text_of
from .task import Array

_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")
_TOKEN = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|([^\s,\[\](){}][^,\[\](){}]*)""")
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)|nan|none|null|true|false", re.IGNORECASE
)
_NUMBER_TYPES = {int, float, bool, type(None)}
_WORDS = {"none": None, "null": None, "true": True, "false": False}
MAX_DEPTH = 10  # An object below this stays one cell.


def split_list(text: str) -> list[Any] | None:
    """Return a cell's texts, numbers and Nones in one flat list, or None if it is no list."""
    if text == "set()":
        return []
    if len(text) < 2 or _BRACKETS.get(text[0]) != text[-1]:
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if isinstance(items, list) and {list, dict}.isdisjoint(map(type, items)):
            return items
    items = []
    for quoted, bare in _TOKEN.findall(_NUMPY_SCALAR.sub(r"\1", text)):
        words = bare.split()
        if bare.startswith(":"):  # The cell is a dictionary.
            return None
        if "..." in words:
            raise UnreadableCell(text, "is a list cut short by printing. Save the table as Parquet")
        if quoted:
            items.append(_unquoted(quoted))
        elif all(map(_NUMBER.fullmatch, words)):  # NumPy prints no commas.
            items += map(_number, words)
        else:
            items.append(bare)
    return items


def are_numbers(items: list[Any]) -> bool:
    return set(map(type, items)) <= _NUMBER_TYPES


def tags_in(items: list[Any]) -> frozenset[str]:
    """Return the items as tags, whose order, letter case and repeats mean nothing."""
    return frozenset(normalise(text_of(item)) for item in items) - {""}


class Lists:
    """A column of lists, parsed once for all the features that are taken from it."""

    def __init__(self, cells: Cells, missing: frozenset[str]) -> None:
        self.texts, self.positions = distinct(cells)
        self.items = [_parse(text, missing) for text in self.texts]  # None where it is missing
        self._matrices: dict[int, Array] = {}

    def have(self, tag: str) -> Array:
        """Return 1 where a row has the tag, 0 where it does not, and NaN where it has no list."""
        flags = self._without_tags.copy()
        flags[self._holders.get(tag, [])] = 1
        return np.asarray(flags[self.positions])

    def element(self, index: int, length: int) -> Array:
        """Return one element of each row's list, which must hold `length` numbers or nothing."""
        if length not in self._matrices:
            self._matrices[length] = self._matrix(length)
        return np.asarray(self._matrices[length][self.positions, index])

    @cached_property
    def _without_tags(self) -> Array:
        return np.array([np.nan if items is None else 0.0 for items in self.items])

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        holders: dict[str, list[int]] = {}
        for position, items in enumerate(self.items):
            for tag in tags_in(items or []):
                holders.setdefault(tag, []).append(position)
        return holders

    def _matrix(self, length: int) -> Array:
        matrix = np.full((len(self.items), length), np.nan)
        for row, text, items in zip(matrix, self.texts, self.items, strict=True):
            if not items:
                continue
            if len(items) != length or not are_numbers(items):
                raise UnreadableCell(
                    text, f"is not a list of {length:,} numbers. Correct it, or leave it empty"
                )
            with suppress(OverflowError):  # An integer beyond floats is missing, as infinity is.
                row[:] = np.array(items, dtype=np.float64)
        return np.where(np.isfinite(matrix), matrix, np.nan)


def _parse(text: str, missing: frozenset[str]) -> list[Any] | None:
    if missing and normalise(text) in missing:
        return None
    items = split_list(text)
    if items is None and normalise(text) not in GAPS:
        raise UnreadableCell(
            text, 'is not a list. Write it as ["a", "b"] or [1, 2], or leave it empty'
        )
    return items


def _unquoted(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(quoted))
    return quoted[1:-1]


def _number(word: str) -> int | float | None:
    """Read an item of a list. Whole numbers stay exact, since they may be codes."""
    with suppress(ValueError):
        return int(word)
    return _WORDS[word.lower()] if word.lower() in _WORDS else float(word)


def split_object(text: str) -> dict[str, Any] | None:
    """Return a cell's values under names such as `address.city`, or None if it is no object."""
    if text.startswith("{"):
        for parse in (json.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed := parse(text), dict):
                    return dict(_fields(parsed))
    return None


class Objects:
    """A column of objects, parsed once for all the fields that are taken from it."""

    def __init__(self, cells: Cells, missing: frozenset[str] = frozenset()) -> None:
        texts, self._positions = distinct(cells)
        self._records = [_parse_object(text, missing) for text in texts]

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for record in self._records for key in record))

    def field(self, key: str) -> Cells:
        """Return one field of every row. It is missing where an object lacks it."""
        values = pd.Series([record.get(key) for record in self._records], dtype=object)
        return cells_of(values).take(self._positions)


def _parse_object(text: str, missing: frozenset[str]) -> dict[str, Any]:
    record = split_object(text)
    if record is None and normalise(text) not in GAPS and normalise(text) not in missing:
        raise UnreadableCell(text, 'is not an object. Write it as {"a": 1}, or leave it empty')
    return record or {}


def _fields(record: dict[Any, Any], depth: int = 1) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from ((f"{key}.{name}", field) for name, field in _fields(value, depth + 1))
        elif value is not None:
            yield str(key), value


class _NanAsNone(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(None) if node.id in ("nan", "inf") else node


def _python_literal(text: str) -> Any:
    return ast.literal_eval(_NanAsNone().visit(ast.parse(text, mode="eval")))
