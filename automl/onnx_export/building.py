"""Traces a model's prediction from inputs to outputs, or names the part that prevents that."""

import sys
from dataclasses import replace
from traceback import walk_tb
from typing import Any

import numpy as np
import onnx

from automl.onnx_export import operations, primitives  # noqa: F401 (they register themselves)
from automl.onnx_export.graph import Graph, Untraceable
from automl.onnx_export.inputs import input_type, read_inputs
from automl.onnx_export.learners import traceable
from automl.onnx_export.limits import column_objection, name_objection
from automl.runtime.encoding.transformer import Block


def build_model(model: Any) -> onnx.ModelProto:
    """Translate a supervised `Model`, which may belong to a saved copy of the code."""
    schema, package = model.schema, type(model).__module__.partition(".")[0]
    if f"{package}.runtime.tracing" not in sys.modules:
        raise Untraceable("an earlier release saved it")
    task = model.target.task
    if objection := column_objection(schema) or name_objection(schema, task):
        raise Untraceable(objection)
    graph = Graph({str(column.name): input_type(column) for column in schema.columns})
    row = read_inputs(graph, schema.columns)
    if schema.has_exposure:  # a graph cannot refuse a row, so it answers NaN
        row[:, -1] = np.where(row[:, -1] < 0, np.nan, row[:, -1])
    features = replace(schema.stack([np.empty(0)] * len(schema.columns), 0), values=row)
    predictions = model.blend([_predict(member, features) for member in model.members])
    columns = task.columns(predictions, model.blend.threshold)
    return graph.model({name: (cells.tensor, cells.dtype) for name, cells in columns.items()})


def _predict(member: Any, features: Any) -> Any:
    if (column := _spelt_column(member.encoder)) is not None:
        raise Untraceable(
            f"its member {member.family} reads the spelling of the levels of "
            f"{member.schema.names[column]!r}, which ONNX cannot"
        )
    predictors = {name: traceable(getattr(member, name)) for name in ("predictor", "other_seeds")}
    try:
        return replace(member, **predictors).predict(features)
    except Untraceable as error:
        owners = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
        steps = [type(owner).__name__ for owner in owners if hasattr(owner, "fit_transform")]
        part = f"the step {steps[-1]}" if steps else str(error)
        raise Untraceable(f"in its member {member.family}, {part} has no form in ONNX") from error


def _spelt_column(encoder: Any) -> int | None:
    """Return the position of a column whose levels the encoder reads letter by letter, if any."""
    if not any(step.reads == Block.SPELLINGS for step in getattr(encoder, "transformers_", ())):
        return None
    first = encoder.selector_.columns_[Block.SPELLINGS][0]
    return int(encoder.free_[first] if hasattr(encoder, "free_") else first)
