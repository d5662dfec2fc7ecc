"""Saves a model as an MLflow pyfunc folder that carries its own copy of the code that it needs."""

import hashlib
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import Model as MlflowModel, ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

from automl.data.training_profile import PROFILE_FILE, TrainingProfile, draw_background
from automl.execution.versions import running_build
from automl.runtime import embedder, entry
from automl.runtime.columns import ClockColumn, Column, DurationColumn, TagColumn, source_of
from automl.runtime.encoding.transformer import MIN_ROWS
from automl.runtime.features import Kind
from automl.runtime.saved_model import RowwiseModel, SavedModel
from automl.runtime.storage.answers import StoredAnswers
from automl.runtime.task import Array
from automl.serving.loading import MODEL_FORMAT, load_pyfunc
from automl.serving.module_copies import is_portable, sources_of
from automl.serving.records import RECORDS_FILE, write_model
from automl.tracking.environment import environment, errors_only
from automl.tracking.writing import write_files

_ALWAYS_REQUIRED = ("numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
# MLflow's types for what pandas infers. Any other column of answers is declared as text.
_OUTPUT_TYPES = {
    "floating": "double",
    "integer": "long",
    "boolean": "boolean",
    "datetime64": "datetime",
}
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
class Package:
    """A model, and all that is saved with it."""

    model: SavedModel
    sample: pd.DataFrame  # raw rows on which the saved copy is checked; never saved
    task: str
    target: str  # as the registry names it; all versions of a name have the same
    purpose: str  # a sentence for the registry, such as "It assigns each row to a cluster."
    tags: Mapping[str, str]  # of its version
    files: Mapping[str, bytes] = field(default_factory=dict)  # such as the training profile
    libraries: Sequence[str] = ()  # the import names of what it needs beside scikit-learn
    rows_kept_by: Sequence[str] = ()  # the parts of it that hold training rows
    own_estimators: Sequence[object] = ()  # the user's, which are pickled as they are


def save_checked(package: Package, folder: Path, run_id: str | None = None) -> None:
    """Save the model, load it back, and check that both predict alike on the sample."""
    model, sample = package.model, package.sample
    expected, inputs = model.predict(sample), inputs_of(model.schema.columns)
    embedding = embedder.LIBRARIES if model.schema.embedder else ()
    with tempfile.TemporaryDirectory() as scratch:
        (data := Path(scratch, "data")).mkdir()
        code = _copy_modules(_write_data(package, data), Path(scratch))
        # MLflow would copy the uv project of the current folder, which is not the model's, and
        # warn that an environment made by uv has no pip. It saves the example in a deprecated way.
        with (
            environment(MLFLOW_UV_AUTO_DETECT="false"),
            errors_only("mlflow.utils.environment"),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            save_model(
                str(folder),
                loader_module=f"{code.name}.runtime.entry",
                data_path=str(data / RECORDS_FILE),
                code_paths=[str(code)],
                mlflow_model=MlflowModel(run_id=run_id, signature=_signature(model, expected)),
                input_example=pd.DataFrame([{column.name: column.example for column in inputs}]),
                pip_requirements=_requirements([*package.libraries, *embedding]),
                metadata={
                    "automl_format": MODEL_FORMAT,
                    "kind": model.kind,
                    "is_rowwise": isinstance(model, RowwiseModel),
                    "target": package.target,
                    "task": package.task,
                    "columns": [column.name for column in inputs],
                    "column_types": [column.type for column in inputs],
                    "rows_kept_by": list(package.rows_kept_by),
                    "fewest_rows_per_level": MIN_ROWS,
                },
            )
        shutil.copytree(data, folder / "data", dirs_exist_ok=True)
    write_files(folder, package.files)
    _describe_data(folder)
    reloaded = load_pyfunc(folder, check_versions=False).predict(sample)
    pd.testing.assert_frame_equal(reloaded, expected, rtol=1e-9, obj="Reloaded model's predictions")


def _write_data(package: Package, data: Path) -> set[str]:
    """Write the model and its stored answers, and return the modules that it refers to."""
    model, background = package.model, _background(package)
    if "explain" in model.params and len(background):
        np.save(data / entry.BACKGROUND_FILE, background)
    example = [column.example for column in inputs_of(model.schema.columns)]
    has_ties = model.has_ties or bool(package.rows_kept_by)
    StoredAnswers.of(model, example, background, has_ties).save(data)
    return write_model(model, data, package.own_estimators)


def _background(package: Package) -> Array:
    columns = package.model.schema.columns
    if PROFILE_FILE not in package.files:
        return np.empty((0, len(columns)))
    return draw_background(TrainingProfile.from_bytes(package.files[PROFILE_FILE]), columns)


def _describe_data(folder: Path) -> None:
    """Correct the size in MLmodel, and the data's path, which has a backslash on Windows."""
    saved = MlflowModel.load(folder)
    saved.flavors["python_function"]["data"] = f"data/{RECORDS_FILE}"
    saved.model_size_bytes = sum(file.stat().st_size for file in folder.rglob("*.*"))
    saved.save(str(folder / "MLmodel"))


def _copy_modules(modules: Iterable[str], parent: Path) -> Path:
    """Copy the modules to a package named by its content, so that models load side by side."""
    sources = sources_of([entry.__name__, *filter(is_portable, modules)]) | {"__init__.py": ""}
    digest = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
    copy = parent / f"automl_runtime_{digest[:12]}"
    write_files(copy, sources)
    return copy


def _signature(model: SavedModel, predictions: pd.DataFrame) -> ModelSignature:
    """Declare no inputs, since MLflow would reject ordinary tables or convert their columns."""
    outputs: list[ColSpec | TensorSpec] = [
        ColSpec(_OUTPUT_TYPES.get(pd.api.types.infer_dtype(column), "string"), str(name))
        for name, column in predictions.items()
    ]
    params = [
        ParamSpec(name, kind, False if kind == "boolean" else None)
        for name, kind in model.params.items()
    ]
    signature = ModelSignature(outputs=Schema(outputs))
    signature.params = ParamSchema(params) if params else signature.params
    return signature


def _requirements(libraries: Sequence[str]) -> list[str]:
    pins = {name: metadata.version(name) for name in _ALWAYS_REQUIRED}
    pins.update(map(running_build, libraries))
    # No index has a local build, such as PyTorch's "+cpu", and the plain version admits it.
    return [f"{name}=={version.partition('+')[0]}" for name, version in sorted(pins.items())]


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
