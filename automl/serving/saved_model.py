"""The folder that a model is saved as: a pyfunc model that carries its own copy of `runtime`."""

import hashlib
import sys
import tempfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pandas as pd
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.pyfunc import PyFuncModel, load_model, save_model
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.explain.reason_columns import reason_columns
from automl.families.libraries import installed_builds, running_build
from automl.monitoring.fingerprints import FINGERPRINTS_FILE, RowFingerprints
from automl.runtime import entry
from automl.runtime.classification import classification
from automl.runtime.clusters import CLUSTERS
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.encoding.transformer import FEWEST_ROWS
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.regression import Regression
from automl.runtime.schema import input_names
from automl.runtime.task import Array, Task
from automl.serving.novelty import bounds_from_quantiles
from automl.tracking.environment import environment, errors_only

if TYPE_CHECKING:
    from automl.runtime.clusters import ClusterModel
    from automl.runtime.model import Model

MODEL_FORMAT = 1

_ALWAYS_REQUIRED = ("numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


class TargetInfo(NamedTuple):
    name: Hashable
    task: str  # "binary", "multiclass" or "regression"
    classes: tuple[Any, ...]  # of two, the positive one comes last


@dataclass(frozen=True)
class LoadedModel:
    """A registered model. Its code is the model's own copy, which may be older than ours."""

    uri: str
    _model: Any = field(repr=False)
    _files: Mapping[str, bytes] = field(repr=False)

    @property
    def schema(self) -> Any:
        """The features. `schema.names` lists them."""
        return self._model.schema

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that new rows must have. One of lists gives several features."""
        return input_names(self.schema.columns)

    @property
    def target(self) -> TargetInfo:
        """What is predicted: its `name`, `task` and `classes`."""
        target = self._model.target
        return TargetInfo(target.name, str(target.task), target.classes)

    @property
    def task(self) -> Task:
        """The task as an object. Models of the first release store only its name."""
        task, classes = self._model.target.task, self._model.target.classes
        if isinstance(task, str):
            return classification(classes) if classes else Regression()
        return cast(Task, task)

    def predict(
        self, frame: pd.DataFrame, interval: float | None = None, explain: bool = False
    ) -> pd.DataFrame:
        """A column `prediction`, and for classes a column `probability_<label>` each.

        `interval=0.9` adds `lower` and `upper` in regression. `explain=True` adds each row's main
        reasons: `reason_1` names a column, with `reason_1_value` and `reason_1_effect`, and so on.
        """
        if explain and self.target.name == CLUSTERS:
            raise AutoMLError(
                f"{self.uri} is a clustering, which has no prediction to explain. Its report says "
                "what sets each cluster apart."
            )
        with _our_errors():
            answers = self._model.predict(frame, interval=interval)
        if not explain:
            return answers
        return pd.concat(
            [answers, reason_columns(self._model, self.task, self.profile, frame)], axis=1
        )

    def read(self, frame: pd.DataFrame) -> Features:
        """The rows as the model reads them."""
        with _our_errors():
            return cast(Features, self.schema.read(frame))

    def outputs(self, features: Features) -> Array:
        """Probabilities in the order of `target.classes`, or one column of values."""
        return cast(Array, self._model.outputs(features))

    @property
    def threshold(self) -> float:
        """The probability from which the second of two classes is predicted."""
        return float(self._model.blend.threshold)

    @cached_property
    def profile(self) -> TrainingProfile:
        return TrainingProfile.from_bytes(self._file(PROFILE_FILE))

    @cached_property
    def bounds(self) -> Bounds | None:
        """Beyond these a value is far. Where no member has any, they come from the profile."""
        for member in getattr(self._model, "members", ()):
            if bounds := getattr(getattr(member, "encoder", None), "bounds_", None):
                return cast(Bounds, bounds)
        has_profile = PROFILE_FILE in self._files
        return bounds_from_quantiles(self.profile.quantiles) if has_profile else None

    @cached_property
    def fingerprints(self) -> RowFingerprints:
        return RowFingerprints.from_bytes(self._file(FINGERPRINTS_FILE))

    def _file(self, name: str) -> bytes:
        if name not in self._files:
            raise AutoMLError(f"{self.uri} has no {name} in its folder. Search again to make one.")
        return self._files[name]


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if type(error).__name__ == AutoMLError.__name__:  # the copy's class is not ours
            raise AutoMLError(str(error)) from None
        raise


@dataclass(frozen=True)
class Package:
    """A model, and all that is saved with it."""

    model: "Model | ClusterModel"
    sample: pd.DataFrame  # raw rows on which the saved copy is checked; never saved
    libraries: Sequence[str] = ()  # the import names of what it needs beside scikit-learn
    rows_kept_by: Sequence[str] = ()  # the families in it that hold training rows
    files: Mapping[str, bytes] = field(default_factory=dict)  # its profile and its ledger


def save_checked(package: Package, folder: Path, run_id: str) -> None:
    """Save the model, load it as a stranger would, and compare the two on the sample."""
    model, sample = package.model, package.sample
    expected = model.predict(sample)
    with tempfile.TemporaryDirectory() as scratch:
        runtime = _copy_runtime(Path(scratch))
        pickled = Path(scratch, "model.pkl.zst")
        entry.dump(model, pickled)
        # MLflow would copy the uv project of the current folder, which is not the model's, and
        # warn that an environment made by uv has no pip.
        with environment(MLFLOW_UV_AUTO_DETECT="false"), errors_only("mlflow.utils.environment"):
            save_model(
                str(folder),
                loader_module=f"{runtime.name}.entry",
                data_path=str(pickled),
                code_paths=[str(runtime)],
                mlflow_model=MlflowModel(run_id=run_id, signature=_signature(expected)),
                pip_requirements=_requirements(package.libraries),
                metadata={
                    "automl_format": MODEL_FORMAT,
                    "target": str(model.target.name),
                    "task": str(model.target.task),
                    "columns": [str(name) for name in input_names(model.schema.columns)],
                    "rows_kept_by": list(package.rows_kept_by),
                    "fewest_rows_per_level": FEWEST_ROWS,
                },
            )
    for name, content in package.files.items():
        (folder / name).write_bytes(content)
    reloaded = _load_pyfunc(folder, check_versions=False).predict(sample)
    pd.testing.assert_frame_equal(reloaded, expected, rtol=1e-9, obj="Reloaded model's predictions")


def load_saved(folder: Path, uri: str) -> LoadedModel:
    """Load the model in `folder`, which may be removed afterwards. `uri` names it in errors."""
    saved_format = (MlflowModel.load(folder).metadata or {}).get("automl_format")
    if saved_format is None:
        raise AutoMLError(f"{uri} was not made by automl. Load it with mlflow.pyfunc.load_model.")
    if saved_format > MODEL_FORMAT:
        raise AutoMLError(
            f"{uri} is saved in format {saved_format}, and this version of automl reads formats "
            f"up to {MODEL_FORMAT}. Upgrade it, or load the model with mlflow.pyfunc.load_model."
        )
    files = {file.name: file.read_bytes() for file in folder.glob("*.npz")}
    pins = (folder / "requirements.txt").read_text().split()
    try:
        loaded = _load_pyfunc(folder, check_versions=not all(map(_is_installed, pins)))
    except ImportError as error:
        saved_with = " ".join(pins)
        raise AutoMLError(f"Cannot load {uri}: {error}. It was saved with {saved_with}.") from None
    return LoadedModel(uri, loaded.get_raw_model(), files)


def _load_pyfunc(folder: Path, *, check_versions: bool) -> PyFuncModel:
    path, write_bytecode = sys.path, sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # or __pycache__ would be uploaded with the model
    try:
        return load_model(str(folder), suppress_warnings=not check_versions)
    finally:
        sys.path, sys.dont_write_bytecode = path, write_bytecode  # MLflow extends a copy of path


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
        ColSpec("double" if column.dtype.kind == "f" else AnyType(), str(name))
        for name, column in predictions.items()
    ]
    params = ParamSchema([ParamSpec("interval", "double", None)])
    return ModelSignature(outputs=Schema(outputs), params=params)


def _requirements(libraries: Sequence[str]) -> list[str]:
    pins = {name: metadata.version(name) for name in _ALWAYS_REQUIRED}
    pins.update(map(running_build, libraries))
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def _is_installed(pin: str) -> bool:
    """In either build, where MLflow would warn that xgboost is not xgboost-cpu."""
    name, _, version = pin.partition("==")
    return set(installed_builds(name).values()) == {version}
