"""Loads a registered model, and predicts with it."""

import io
import sys
import tempfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from mlflow.models import Model as MlflowModel
from mlflow.pyfunc import PyFuncModel, load_model

from automl.arguments import check_arguments
from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.explain.background import draw_background
from automl.runtime.classification import classification
from automl.runtime.clusters import ClusterModel
from automl.runtime.decision_rule import checked_threshold
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.entry import BACKGROUND_FILE
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.fitted_member import FittedMember
from automl.runtime.frames import Frame, as_pandas
from automl.runtime.reason_columns import reason_columns
from automl.runtime.regression import Regression
from automl.runtime.schema import as_in_training, input_names
from automl.runtime.storage.refusal import changed_libraries
from automl.runtime.task import Array, Task
from automl.serving.first_format import migrated
from automl.serving.novelty import bounds_from_quantiles
from automl.tracking.registry import downloaded
from automl.tracking.store import Store, open_store

MODEL_FORMAT = 2


class TargetInfo(NamedTuple):
    name: Hashable
    task: str  # "binary", "multiclass", "regression", or "clustering", which has no name
    classes: tuple[Any, ...]  # of two, the positive one comes last


@dataclass(frozen=True)
class LoadedModel:
    """A registered model, as `automl.load` returns it.

    It runs the code that was saved with it, which may be older than the installed automl. Its
    pickle holds that code too, so it loads in any process that has automl, without the store.

    Attributes
    ----------
    uri : str
        The `models:/` URI of this very version, even if it was loaded by name or alias.
    columns : tuple
        The columns that new rows must have.
    target : TargetInfo
        What is predicted: its `name`, `task` and `classes`.
    members : tuple of FittedMember
        The fitted learners, each with its family, weight, parameters, estimator and columns.
    threshold : float
        Of two classes, the probability from which the second is predicted.

    Examples
    --------
    >>> model = automl.load("churn")
    >>> model.predict(new_rows)["prediction"]
    """

    uri: str
    _model: Any = field(repr=False)
    _files: Mapping[str, bytes] = field(repr=False)  # all of its folder, by relative path

    def __reduce__(self) -> tuple[Any, ...]:
        """As its saved files, since another process could not import the classes of its code."""
        threshold = self.threshold if len(self.target.classes) == 2 else None
        return _from_files, (dict(self._files), self.uri, threshold)

    @property
    def members(self) -> tuple[FittedMember, ...]:
        """The fitted learners whose predictions are blended."""
        if self.is_clustering:
            raise AutoMLError(f"{self.uri} is a clustering, which has no members.")
        if not all(hasattr(member, "family") for member in self._model.members):
            raise AutoMLError(
                f"{self.uri} was saved by automl 0.1, without its members' families and column "
                "names. `automl report` lists its members, and a new search saves them."
            )
        return tuple(self._model.members)

    @property
    def schema(self) -> Any:
        """The features. `schema.names` lists them."""
        return self._model.schema

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that new rows must have. One of lists gives several features."""
        return input_names(self.schema.columns)

    @property
    def is_clustering(self) -> bool:
        return type(self._model).__name__ == ClusterModel.__name__  # the copy's class is not ours

    @property
    def target(self) -> TargetInfo:
        """What is predicted: its `name`, `task` and `classes`."""
        if self.is_clustering:
            return TargetInfo(None, "clustering", ())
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
        self,
        frame: Frame,
        interval: float | None = None,
        explain: bool = False,
        threshold: float | None = None,
    ) -> pd.DataFrame:
        """Predict each row.

        Parameters
        ----------
        frame : pandas or polars DataFrame, or Arrow table
            Raw rows with the model's `columns`, in any order. Other columns are ignored.
        interval : float, optional
            For regression, the share of rows that the prediction interval should cover, such as
            0.9. Adds the columns `lower` and `upper`.
        explain : bool, default=False
            Add each row's main reasons: `reason_1` names a column, with `reason_1_value` and
            `reason_1_effect`, and so on.
        threshold : float, optional
            Of two classes, the probability from which the positive one is predicted, in place of
            the model's own. The probabilities stay as they are.

        Returns
        -------
        DataFrame
            The column `prediction`, and in classification `probability_<label>` for each class.

        Raises
        ------
        AutoMLError
            If a column is absent, or a cell cannot be read as it was in training.
        """
        check_arguments(LoadedModel.predict, locals())
        frame = as_pandas(frame)  # the saved code may know only pandas
        if threshold is not None:
            return self.with_threshold(threshold).predict(frame, interval, explain)
        frame = self._as_in_training(frame)
        with _our_errors():
            predictions = self._model.predict(frame, interval=interval)
        return self._with_reasons(predictions, frame) if explain else predictions

    def read_and_predict(
        self, frame: pd.DataFrame, interval: float | None, explain: bool
    ) -> tuple[Features, pd.DataFrame]:
        """What `read` and `predict` give, from one parse of the cells."""
        frame = self._as_in_training(frame)
        features = self.read(frame)
        if not hasattr(self._model, "answers"):  # saved by 0.1, whose code takes only raw rows
            return features, self.predict(frame, interval, explain)
        with _our_errors():
            predictions = self._model.answers(features, interval).set_axis(frame.index)
        return features, self._with_reasons(predictions, frame) if explain else predictions

    def _as_in_training(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The saved code may be too old to do this itself."""
        is_frame = isinstance(frame, pd.DataFrame)  # or else that code refuses it
        return as_in_training(frame, self.schema.columns) if is_frame else frame

    def _with_reasons(self, predictions: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        if self.is_clustering:
            raise AutoMLError(
                f"{self.uri} is a clustering, which has no prediction to explain. Its report says "
                "what sets each cluster apart."
            )
        reasons = reason_columns(self._model, self.task, self.background, frame)
        return pd.concat([predictions, reasons], axis=1)

    def with_threshold(self, threshold: float | None) -> "LoadedModel":
        """The same model, predicting the positive class from another probability."""
        if threshold is None:
            return self
        threshold = checked_threshold(threshold, len(self.target.classes))
        blend = replace(self._model.blend, threshold=threshold)
        return replace(self, _model=replace(self._model, blend=blend))

    def read(self, frame: pd.DataFrame) -> Features:
        """The rows as the model reads them."""
        with _our_errors():
            return cast(Features, self.schema.read(self._as_in_training(frame)))

    def outputs(self, features: Features) -> Array:
        """Probabilities in the order of `target.classes`, or one column of values."""
        return cast(Array, self._model.outputs(features))

    @property
    def threshold(self) -> float:
        """The probability from which the second of two classes is predicted."""
        if self.is_clustering:
            raise AutoMLError(f"{self.uri} is a clustering, which has no threshold.")
        return float(self._model.blend.threshold)

    @cached_property
    def profile(self) -> TrainingProfile:
        return TrainingProfile.from_bytes(self.file(PROFILE_FILE))

    @cached_property
    def background(self) -> Array:
        """The synthetic rows that a row's reasons compare it with."""
        if content := self._files.get(f"data/{BACKGROUND_FILE}"):
            return cast(Array, np.load(io.BytesIO(content)))
        return draw_background(self.profile, self.schema.columns)  # release 0.1.0 saved none

    @cached_property
    def bounds(self) -> Bounds | None:
        """The limits beyond which a value is an outlier: a member's, or else the profile's."""
        for member in getattr(self._model, "members", ()):
            if bounds := getattr(getattr(member, "encoder", None), "bounds_", None):
                return cast(Bounds, bounds)
        has_profile = PROFILE_FILE in self._files
        return bounds_from_quantiles(self.profile.quantiles) if has_profile else None

    @property
    def signs(self) -> dict[int, int]:
        """The monotone features by position, each with its direction as 1 or -1."""
        encoder = self._model.members[0].encoder  # all members have the same constraints
        signs = getattr(encoder, "signs", ())
        return dict(zip(encoder.columns, signs, strict=True)) if signs else {}

    def file(self, name: str) -> bytes:
        """One of the files that describe the training rows."""
        if name not in self._files:
            raise AutoMLError(f"{self.uri} has no {name} in its folder. Search again to make one.")
        return self._files[name]


@contextmanager
def _our_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if type(error).__name__ == AutoMLError.__name__:  # the copy's class is not ours
            raise AutoMLError(f"{prefix}{error}") from None
        raise


def load_registered(model: str, tracking_uri: str | None = None) -> LoadedModel:
    """Load the champion of a name, or the model at a `models:/` URI."""
    return load_from(open_store(tracking_uri, create=False), model)


def load_from(store: Store, model: str) -> LoadedModel:
    """As `load_registered`, from a store that is open."""
    with downloaded(store, model) as (folder, uri), store.explaining(f"load {uri} from"):
        return load_saved(folder, uri)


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
    paths = filter(Path.is_file, folder.rglob("*"))
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    is_first = saved_format == 1  # which holds no answers to check, so MLflow warns of versions
    readable = migrated(folder) if is_first else nullcontext(folder)
    with readable as copy, _our_errors(f"Cannot load {uri}. "):
        loaded = load_pyfunc(copy, check_versions=is_first and bool(changed_libraries(folder)))
    return LoadedModel(uri, loaded.get_raw_model(), files)


def _from_files(files: Mapping[str, bytes], uri: str, threshold: float | None) -> LoadedModel:
    """Pickles refer to this function by its module and name, so both must stay."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        model = load_saved(Path(scratch), uri)
    return (
        model
        if threshold is None or threshold == model.threshold
        else model.with_threshold(threshold)
    )


def load_pyfunc(folder: Path, *, check_versions: bool) -> PyFuncModel:
    path, write_bytecode = sys.path, sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # or __pycache__ would be uploaded with the model
    try:
        return load_model(str(folder), suppress_warnings=not check_versions)
    finally:
        sys.path, sys.dont_write_bytecode = path, write_bytecode  # MLflow extends a copy of path
