"""Writes a model to one file, and is the module through which MLflow loads it again."""

import pickle
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException

from .errors import AutoMLError
from .pyfunc_input import as_table
from .reason_columns import reason_columns
from .schema import input_names
from .task import Array

BACKGROUND_FILE = "background.npy"  # beside the model: the rows that its reasons compare with

_ORIGINAL = "automl.runtime"  # this package's name when the model was pickled
_CURRENT = __name__.rpartition(".")[0]
_COMPRESSION = "zstd"


def dump(model: object, path: Path, dumps: Callable[[object], bytes] = pickle.dumps) -> None:
    with pa.output_stream(str(path), compression=_COMPRESSION) as stream:
        stream.write(dumps(model))


class _RenamingUnpickler(pickle.Unpickler):
    """Finds the runtime's classes in this copy of it, whether or not automl is installed."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.".startswith(f"{_ORIGINAL}."):
            module = _CURRENT + module.removeprefix(_ORIGINAL)
        elif module.partition(".")[0] in ("automl", "optuna"):
            raise pickle.UnpicklingError(
                f"The model refers to {module}.{name}, which a saved model does not carry."
            )
        return super().find_class(module, name)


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


def _load_pyfunc(path: str) -> _Pyfunc:
    # Models with the same runtime share its first import, whose folder may be a temporary one.
    for module in pkgutil.walk_packages(sys.modules[_CURRENT].__path__, f"{_CURRENT}."):
        import_module(module.name)
    file = Path(path).with_name(BACKGROUND_FILE)
    background = np.load(file) if file.exists() else None
    with pa.input_stream(path, compression=_COMPRESSION) as stream:
        return _Pyfunc(_RenamingUnpickler(stream).load(), background)
