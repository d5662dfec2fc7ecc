"""Loads a registered model of any kind, and predicts with it."""

import sys
import tempfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from mlflow.models import Model as MlflowModel
from mlflow.pyfunc import PyFuncModel, load_model

from automl.arguments import check_arguments
from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.problems import kind_of, problem_of, resolve
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.fitted_member import FittedMember
from automl.runtime.frames import Frame, as_pandas
from automl.runtime.saved_model import given_params
from automl.runtime.schema import as_in_training, input_names
from automl.runtime.storage.unpickling import changed_libraries
from automl.serving.first_format import migrated
from automl.serving.top_rows import predict_top
from automl.tracking.registry import downloaded
from automl.tracking.store import Store, open_store
from automl.tracking.writing import write_files

MODEL_FORMAT = 3


class TargetInfo(NamedTuple):
    name: Hashable  # None where the model has no target
    task: str  # such as "binary", "multiclass" or "regression"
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
    kind : str
        The kind of problem that it solves, such as "supervised" or "clustering".
    params : mapping of str to str
        The keywords that its `predict` takes, with their types.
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
    saved: Any = field(repr=False)  # the `SavedModel`, whose class is of its own copy of the code
    _files: Mapping[str, bytes] = field(repr=False)  # all of its folder, by relative path
    metadata: Mapping[str, Any] = field(repr=False)  # what its MLmodel states

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle its saved files, since no other process could import the classes of its code."""
        threshold = self.threshold if len(self.target.classes) == 2 else None
        return _from_files, (dict(self._files), self.uri, threshold)

    @property
    def kind(self) -> str:
        return kind_of(self.metadata)

    @property
    def params(self) -> Mapping[str, str]:
        return getattr(self.saved, "params", {})  # formats before 3 state none

    @property
    def is_rowwise(self) -> bool:
        """Whether the model gives one answer for each row, from that row alone."""
        return bool(self.metadata.get("is_rowwise", True))

    @property
    def schema(self) -> Any:
        """The model's features, which `schema.names` lists."""
        return self.saved.schema

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that new rows must have. A column of lists gives several features."""
        return input_names(self.schema.columns)

    @property
    def target(self) -> TargetInfo:
        """What is predicted: its `name`, `task` and `classes`."""
        return TargetInfo(None, self.kind, ())

    @property
    def members(self) -> tuple[FittedMember, ...]:
        """The fitted learners whose predictions are blended."""
        raise self.lacks("members")

    @property
    def threshold(self) -> float:
        """The probability from which the second of two classes is predicted."""
        raise self.lacks("threshold")

    def with_threshold(self, threshold: float | None) -> Self:
        """Return the same model, predicting the positive class from another probability."""
        if threshold is not None:
            raise self.lacks("threshold")
        return self

    def predict(
        self,
        frame: Frame,
        interval: float | None = None,
        explain: bool = False,
        threshold: float | None = None,
        *,
        top: int | str | None = None,
        explain_decision: bool = False,
        **params: Any,
    ) -> pd.DataFrame:
        """Predict from a table of new rows.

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
        top : int or str, optional
            Of two classes, predict the positive one for exactly so many rows, such as 200 or "5%":
            those of highest probability, and of tied rows the first. A share is rounded down.
        explain_decision : bool, default=False
            As `explain`, but list only the reasons that speak for the predicted class.
        **params
            Any other of the model's `params`.

        Returns
        -------
        DataFrame
            The column `prediction`, and in classification `probability_<label>` for each class.

        Raises
        ------
        AutoMLError
            If a column is absent, or a cell cannot be read as it was in training.
        """
        params |= {"interval": interval, "explain": explain, "threshold": threshold}
        params["explain_decision"] = explain_decision
        check_arguments(LoadedModel.predict, {"frame": frame, **params})
        if top is not None:
            return predict_top(self, as_pandas(frame), top, **params)
        return self._answer(self._as_in_training(as_pandas(frame)), None, **self._given(params))

    def read_and_predict(self, frame: pd.DataFrame, **params: Any) -> tuple[Features, pd.DataFrame]:
        """Return what `read` and `predict` give, from one parse of the cells if it can."""
        features = self.read(frame := self._as_in_training(frame))
        return features, self._answer(frame, features, **self._given(params))

    def read(self, frame: pd.DataFrame) -> Features:
        """Return the rows as the model reads them."""
        with our_errors():
            return cast(Features, self.schema.read(self._as_in_training(frame)))

    @cached_property
    def profile(self) -> TrainingProfile:
        return TrainingProfile.from_bytes(self.file(PROFILE_FILE))

    @property
    def bounds(self) -> Bounds | None:
        """The limits beyond which a value is an outlier."""
        if PROFILE_FILE not in self._files:
            return None
        # These are rougher than bounds from the rows. A column of equal quantiles gets none.
        quantiles = self.profile.quantiles
        return Bounds.fit(np.where(np.ptp(quantiles, axis=0) > 0, quantiles, np.nan))

    def missing_files(self) -> dict[str, bytes]:
        """Return the files that an export needs and that its release did not save, by path."""
        return {}

    def file(self, name: str) -> bytes:
        """Return one of the files that describe the training rows."""
        if name not in self._files:
            raise AutoMLError(f"{self.uri} has no {name} in its folder. Search again to make one.")
        return self._files[name]

    def lacks(self, what: str) -> AutoMLError:
        """Return the error for something that its kind of model does not have."""
        return AutoMLError(f"{self.uri} is a {self.kind} model, which has no " + what + ".")

    def _given(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return given_params(params, self.params, f"{self.uri} is a {self.kind} model, which")

    def _answer(
        self, frame: pd.DataFrame, features: Features | None, **params: Any
    ) -> pd.DataFrame:
        with our_errors():
            if features is not None and self.is_rowwise and hasattr(self.saved, "answers"):
                return self.saved.answers(features, **params).set_axis(frame.index)
            return self.saved.predict(frame, **params)  # all that release 0.1.0 saved

    def _as_in_training(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Convert the columns' types here, since the saved code may be too old to do so."""
        is_frame = isinstance(frame, pd.DataFrame)  # or else that code refuses it
        return as_in_training(frame, self.schema.columns) if is_frame else frame


@contextmanager
def our_errors(prefix: str = "") -> Iterator[None]:
    """Raise a refusal by a model's saved code, which has its own classes, as our `AutoMLError`."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, getattr(sys.modules.get(type(error).__module__), "AutoMLError", ())):
            raise AutoMLError(f"{prefix}{error}") from None
        raise


def load_registered(model: str, tracking_uri: str | None = None) -> LoadedModel:
    """Load the champion of a name, or the model at a `models:/` URI."""
    return load_from(open_store(tracking_uri, create=False), model)


def load_from(store: Store, model: str) -> LoadedModel:
    """Load the champion of a name, or the model at a `models:/` URI, from an open store."""
    with downloaded(store, model) as (folder, uri), store.explaining(f"load {uri} from"):
        return load_saved(folder, uri)


def load_saved(folder: Path, uri: str) -> LoadedModel:
    """Load the model in `folder`, which may be removed afterwards. `uri` names it in errors."""
    metadata = MlflowModel.load(folder).metadata or {}
    if (saved_format := metadata.get("automl_format")) is None:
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
    with readable as copy, our_errors(f"Cannot load {uri}. "):
        loaded = load_pyfunc(copy, check_versions=is_first and bool(changed_libraries(folder)))
    kind: type[LoadedModel] = resolve(problem_of(kind_of(metadata)).model)
    return kind(uri, loaded.get_raw_model(), files, metadata)


def _from_files(files: Mapping[str, bytes], uri: str, threshold: float | None) -> LoadedModel:
    """Unpickle a `LoadedModel`. Pickles refer to this by its module and name, so both must stay."""
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), files)
        return load_saved(Path(scratch), uri).with_threshold(threshold)


def load_pyfunc(folder: Path, *, check_versions: bool) -> PyFuncModel:
    path, write_bytecode = sys.path, sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # or __pycache__ would be uploaded with the model
    try:
        return load_model(str(folder), suppress_warnings=not check_versions)
    finally:
        sys.path, sys.dont_write_bytecode = path, write_bytecode  # MLflow extends a copy of path
