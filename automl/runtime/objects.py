"""Cells that hold an object, as JSON or Python prints it. Each of its fields is a column."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from .cells import GAPS, Cells, UnreadableCell, cells_of, distinct, normalise

MAX_DEPTH = 10  # An object below this stays one cell.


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
        self._records = [_parse(text, missing) for text in texts]

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for record in self._records for key in record))

    def field(self, key: str) -> Cells:
        """Return one field of every row. It is missing where an object lacks it."""
        values = pd.Series([record.get(key) for record in self._records], dtype=object)
        return cells_of(values).take(self._positions)


def _parse(text: str, missing: frozenset[str]) -> dict[str, Any]:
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
