"""What a table must be like for its model to be exported. This module needs no ONNX library."""

from collections import Counter

from automl.runtime.columns import Column, source_of
from automl.runtime.features import Kind
from automl.runtime.schema import Schema
from automl.runtime.task import Task


def unreadable_content(column: Column) -> str | None:
    """Say what the column holds, if ONNX has no input for that."""
    if column.kind == Kind.TEXT:
        return "free text"
    return "lists" if hasattr(column, "source") else None


def column_objection(schema: Schema) -> str | None:
    """Say why some column cannot be an input, or return None if all can."""
    for column in schema.columns:
        if content := unreadable_content(column):
            return f"the column {source_of(column)!r} holds {content}, which ONNX cannot read"
    return None


def name_objection(schema: Schema, task: Task) -> str | None:
    """Say why the columns' names cannot be those of the inputs, or return None if they can."""
    outputs = {"prediction", *task.output_names, *(f"quantile_{q}" for q in task.quantiles)}
    for name, count in Counter([*map(str, schema.names), *outputs]).items():
        if count > 1 or not name:
            return f"the column {name!r} needs another name, since ONNX cannot tell it apart"
    return None
