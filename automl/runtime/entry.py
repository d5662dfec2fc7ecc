"""The module through which MLflow loads a saved model."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel

from .errors import AutoMLError
from .pyfunc_input import as_table
from .reason_columns import reason_columns
from .schema import input_names
from .storage.answers import StoredAnswers
from .storage.refusal import refusing
from .storage.unpickling import Source
from .task import Array

BACKGROUND_FILE = "background.npy"  # beside the model: the rows that its reasons compare with

_RUNTIME = __name__.rpartition(".")[0]


class InputError(MlflowException, AutoMLError):
    """MLflow's server passes on the message of its own exceptions, and of no other."""


@dataclass(frozen=True)
class _Pyfunc:
    """The two methods that MLflow's generic model calls."""

    model: Any
    background: Array | None = None

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each param but `explain` is a keyword of the model's own `predict`."""
        options = {name: value for name, value in (params or {}).items() if value is not None}
        explain = options.pop("explain", False)
        try:
            frame = as_table(data, input_names(self.model.schema.columns))
            answers = self.model.predict(frame, **options)
            if not explain:
                return answers
            return pd.concat([answers, self._reasons(frame, options.get("threshold"))], axis=1)
        except AutoMLError as error:
            raise InputError.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Any:
        return self.model

    def _reasons(self, frame: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
        if self.background is None:
            raise AutoMLError("This model has no prediction to explain. Leave out 'explain'.")
        if not find_spec("shap"):
            raise AutoMLError("'explain' needs the package shap. Install it beside the model.")
        model = self.model
        if threshold is not None:  # the reasons are those for the class that was predicted
            model = replace(model, blend=replace(model.blend, threshold=threshold))
        reasons = reason_columns(model, model.target.task, self.background, frame)
        texts = reasons.select_dtypes(exclude="number").astype(object)
        return reasons.assign(**texts.where(texts.notna(), None))  # JSON has no NaN


def open_source(data: Path, runtime: str) -> Source:
    """Import a model's copy of the runtime. `data` is the model's folder of that name."""
    # Models with the same runtime share its first import, whose folder may be a temporary one.
    for module in pkgutil.walk_packages(import_module(runtime).__path__, f"{runtime}."):
        import_module(module.name)
    flavor = MlflowModel.load(data.parent).flavors["python_function"]
    return Source(data, runtime, flavor["python_version"])


def _load_pyfunc(path: str) -> _Pyfunc:
    data = Path(path).parent
    with refusing(data.parent):
        model = open_source(data, _RUNTIME).load(Path(path).name)
        StoredAnswers.load(data).check(model)
    file = data / BACKGROUND_FILE
    return _Pyfunc(model, np.load(file) if file.exists() else None)
