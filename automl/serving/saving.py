"""Saves a model as an MLflow pyfunc folder that carries its own copy of `runtime`."""

import hashlib
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.execution.versions import running_build
from automl.explain.background import draw_background
from automl.families.catalog import FAMILIES
from automl.runtime import embedder, entry
from automl.runtime.clusters import ClusterModel
from automl.runtime.encoding.transformer import FEWEST_ROWS
from automl.runtime.fitted_member import FittedMember
from automl.runtime.model import Model
from automl.runtime.storage.answers import StoredAnswers
from automl.runtime.task import Array
from automl.serving.inputs import inputs_of
from automl.serving.loading import MODEL_FORMAT, load_pyfunc
from automl.serving.records import RECORDS_FILE, write_model
from automl.tracking.environment import environment, errors_only
from automl.tracking.registry import NO_TARGET

_ALWAYS_REQUIRED = ("numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
# MLflow's types for what pandas infers. Any other column of answers is declared as text.
_OUTPUT_TYPES = {"floating": "double", "integer": "long", "boolean": "boolean"}


@dataclass(frozen=True)
class Package:
    """A model, and all that is saved with it."""

    model: Model | ClusterModel
    sample: pd.DataFrame  # raw rows on which the saved copy is checked; never saved
    libraries: Sequence[str] = ()  # the import names of what it needs beside scikit-learn
    rows_kept_by: Sequence[str] = ()  # the families in it that hold training rows
    files: Mapping[str, bytes] = field(default_factory=dict)  # training profile and fingerprints

    @property
    def target(self) -> str:
        """As the registry and the model's metadata name it."""
        return str(self.model.target.name) if isinstance(self.model, Model) else NO_TARGET

    @property
    def task(self) -> str:
        return str(self.model.target.task) if isinstance(self.model, Model) else "clustering"


def save_checked(package: Package, folder: Path, run_id: str) -> None:
    """Save the model, load it back, and check that both predict alike on the sample."""
    model, sample = package.model, package.sample
    expected, inputs = model.predict(sample), inputs_of(model.schema.columns)
    embedding = embedder.LIBRARIES if model.schema.embedder else ()
    with tempfile.TemporaryDirectory() as scratch:
        runtime = _copy_runtime(Path(scratch))
        (records := Path(scratch, RECORDS_FILE)).touch()  # written below, beside its other files
        # MLflow would copy the uv project of the current folder, which is not the model's, and
        # warn that an environment made by uv has no pip. It saves the example in a deprecated way.
        with (
            environment(MLFLOW_UV_AUTO_DETECT="false"),
            errors_only("mlflow.utils.environment"),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            save_model(
                str(folder),
                loader_module=f"{runtime.name}.entry",
                data_path=str(records),
                code_paths=[str(runtime)],
                mlflow_model=MlflowModel(run_id=run_id, signature=_signature(expected)),
                input_example=pd.DataFrame([{each.name: each.example for each in inputs}]),
                pip_requirements=_requirements([*package.libraries, *embedding]),
                metadata={
                    "automl_format": MODEL_FORMAT,
                    "target": package.target,
                    "task": package.task,
                    "columns": [each.name for each in inputs],
                    "column_types": [each.type for each in inputs],
                    "rows_kept_by": list(package.rows_kept_by),
                    "fewest_rows_per_level": FEWEST_ROWS,
                },
            )
    for name, content in package.files.items():
        (folder / name).write_bytes(content)
    _write_data(package, folder / "data")
    _describe_data(folder)
    reloaded = load_pyfunc(folder, check_versions=False).predict(sample)
    pd.testing.assert_frame_equal(reloaded, expected, rtol=1e-9, obj="Reloaded model's predictions")


def _write_data(package: Package, data: Path) -> None:
    model, background = package.model, _background(package)
    own = [
        member.estimator
        for member in getattr(model, "members", ())
        if isinstance(member, FittedMember) and member.family not in FAMILIES
    ]
    write_model(model, data, own)
    if isinstance(model, Model) and len(background):
        np.save(data / entry.BACKGROUND_FILE, background)
    example = [column.example for column in inputs_of(model.schema.columns)]
    has_ties = isinstance(model, ClusterModel) or bool(package.rows_kept_by)
    StoredAnswers.of(model, example, background, has_ties).save(data)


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


def _copy_runtime(parent: Path) -> Path:
    """Name the copy after its content, so that models of different ages load side by side."""
    root = Path(entry.__file__).parent
    modules = {file.relative_to(root).as_posix(): file.read_bytes() for file in root.rglob("*.py")}
    digest = hashlib.sha256(repr(sorted(modules.items())).encode()).hexdigest()
    copy = parent / f"automl_runtime_{digest[:12]}"
    for name, source in modules.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(source)
    return copy


def _signature(predictions: pd.DataFrame) -> ModelSignature:
    """No input schema: MLflow would reject ordinary tables by it, or convert their columns."""
    outputs: list[ColSpec | TensorSpec] = [
        ColSpec(_OUTPUT_TYPES.get(pd.api.types.infer_dtype(column), "string"), str(name))
        for name, column in predictions.items()
    ]
    params = ParamSchema(
        [
            ParamSpec("interval", "double", None),
            ParamSpec("threshold", "double", None),
            ParamSpec("explain", "boolean", False),
        ]
    )
    return ModelSignature(outputs=Schema(outputs), params=params)


def _requirements(libraries: Sequence[str]) -> list[str]:
    pins = {name: metadata.version(name) for name in _ALWAYS_REQUIRED}
    pins.update(map(running_build, libraries))
    return [f"{name}=={version}" for name, version in sorted(pins.items())]
