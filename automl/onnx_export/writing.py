"""Builds, checks and writes the ONNX file of a model."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from automl.data.drafts import draft_of
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array

LIBRARIES = ("onnx", "onnxruntime")
MAX_BYTES = 2**31 - 1  # of a message in Protocol Buffers


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def check_can_write(file: Path) -> None:
    """Refuse a file that exists, or an installation that lacks the libraries."""
    if absent := [name for name in LIBRARIES if not find_spec(name)]:
        raise AutoMLError(
            f"An export to ONNX needs {' and '.join(absent)}. Install automl's extra `onnx`."
        )
    if file.is_symlink() or file.exists():
        raise AutoMLError(f"{file} already exists. Name a new file for the model.")


def write_onnx(model: Any, quantiles: Array, file: Path, name: str) -> None:
    """Write a supervised `Model` to a new file, if that gives the same answers.

    `quantiles` has some typical values of each feature, and `name` stands for the model.
    """
    from onnx.helper import set_model_props

    from automl.onnx_export.building import build_model
    from automl.onnx_export.checking import check_agreement
    from automl.onnx_export.graph import Untraceable

    try:
        built = build_model(model)
        set_model_props(built, _properties(model, name))
        if built.ByteSize() > MAX_BYTES:
            raise Untraceable("its trees need more than the 2 GB that a file can hold")
        content = built.SerializeToString()
        del built  # which for a forest is several times the size of its file
        check_agreement(content, model, quantiles)
    except Untraceable as error:
        raise AutoMLError(
            f"{name} cannot be exported to ONNX: {error}. "
            + message("Search again with {portable}.", portable=True)
        ) from None
    _publish(content, file)


def _properties(model: Any, name: str) -> dict[str, str]:
    kinds = {str(column.name): column.kind.value for column in model.schema.columns}
    properties = {"model": name, "target": str(model.target.name), "columns": json.dumps(kinds)}
    if model.target.task.has_threshold:
        properties["threshold"] = repr(float(model.blend.threshold))
    return properties


def _publish(content: bytes, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(file) as draft:
        draft.write_bytes(content)
        file.touch(exist_ok=False)  # fails if something has been put there meanwhile
        draft.replace(file)
