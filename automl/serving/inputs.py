"""Lists the columns that a model needs, each with its type and a made-up value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from automl.runtime.columns import ClockColumn, Column, DurationColumn, TagColumn, source_of
from automl.runtime.features import Kind

# For each type, MLflow's nearest one and an example. No example comes from the training rows.
_TYPES: dict[str, tuple[str, Any]] = {
    Kind.NUMBER: ("double", 1.0),
    Kind.BOOLEAN: ("boolean", True),
    Kind.CATEGORY: ("string", "example"),
    Kind.DATE: ("datetime", "2024-01-31"),
    Kind.TEXT: ("string", "Some text."),
    "time of day": ("string", "09:30:00"),
    "duration": ("string", "1:30:00"),
    "list of tags": ("any", ["example"]),
    "list of numbers": ("any", [1.0]),
}
_SPECIAL = {ClockColumn: "time of day", DurationColumn: "duration", TagColumn: "list of tags"}


@dataclass(frozen=True)
class Input:
    name: str
    type: str  # in the manual's words
    mlflow_type: str
    example: Any


def inputs_of(columns: Iterable[Column]) -> list[Input]:
    """Return one input for each column of the table, even if it gives several features."""
    by_source = {source_of(column): column for column in columns}
    return [_input(str(name), column) for name, column in by_source.items()]


def _input(name: str, column: Column) -> Input:
    length = getattr(column, "length", 0)
    kind = "list of numbers" if length else _SPECIAL.get(type(column), column.kind.value)
    mlflow_type, example = _TYPES[kind]
    return Input(name, kind, mlflow_type, example * length if length else example)
