"""The module through which MLflow loads a saved model."""

import pkgutil
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel

from .errors import AutoMLError
from .frames import as_pandas
from .saved_model import SavedModel
from .schema import input_names
from .storage.answers import StoredAnswers
from .storage.unpickling import SavedFolder, refusing
from .task import Array

BACKGROUND_FILE = "background.npy"  # beside the model: the rows that its reasons compare with
REASON_PARAMS = ("explain", "explain_decision")

_COPY = __name__.partition(".")[0]


class InputError(MlflowException, AutoMLError):
    """Bad input to a served model. MLflow's server passes on only its own exceptions' messages."""


@dataclass(frozen=True)
class _Pyfunc:
    """Wraps a saved model in the two methods that MLflow's generic model calls."""

    model: SavedModel
    background: Array | None = None

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Answer for any input of MLflow's. Params that ask for reasons add their columns."""
        options = {name: value for name, value in (params or {}).items() if value is not None}
        explain, for_decision = (options.pop(name, False) for name in REASON_PARAMS)
        try:
            frame = _as_table(data, input_names(self.model.schema.columns))
            answers = self.model.predict(frame, **options)
            if not (explain or for_decision):
                return answers
            reasons = self._reasons(frame, options | {"explain_decision": for_decision})
            return pd.concat([answers, reasons], axis=1)
        except AutoMLError as error:
            raise InputError.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Any:
        return self.model

    def _reasons(self, frame: pd.DataFrame, options: Mapping[str, Any]) -> pd.DataFrame:
        if self.background is None:
            raise AutoMLError("This model has no prediction to explain. Leave out 'explain'.")
        if not find_spec("shap"):
            raise AutoMLError("'explain' needs the package shap. Install it beside the model.")
        reasons = self.model.reasons(frame, self.background, **options)
        texts = reasons.select_dtypes(exclude="number").astype(object)
        return reasons.assign(**texts.where(texts.notna(), None))  # JSON has no NaN


def open_source(data: Path, copy: str, original: str = "automl") -> SavedFolder:
    """Import a model's `copy` of the package `original`. `data` is the model's folder of data."""
    # Models with the same code share its first import, whose folder may be a temporary one.
    for module in pkgutil.walk_packages(import_module(copy).__path__, f"{copy}."):
        import_module(module.name)
    flavor = MlflowModel.load(data.parent).flavors["python_function"]
    return SavedFolder(data, copy, original, flavor["python_version"])


def _load_pyfunc(path: str) -> _Pyfunc:
    data = Path(path).parent
    with refusing(data.parent):
        model = open_source(data, _COPY).load(Path(path).name)
        StoredAnswers.load(data).check(model)
    file = data / BACKGROUND_FILE
    return _Pyfunc(model, np.load(file) if file.exists() else None)


def _as_table(data: Any, names: Sequence[Hashable]) -> Any:
    """Make a table of what MLflow hands to a model that has columns `names` and no input schema.

    MLflow's server turns `instances` and `inputs` into NumPy arrays: one for all rows, one for
    each column, or one for each cell.
    """
    if isinstance(data, pd.DataFrame):
        _check_is_named(data, names)
    if not isinstance(data, dict | list | np.ndarray):
        return as_pandas(data)
    rows = _plain(data)
    if isinstance(rows, dict) and not all(isinstance(cells, list) for cells in rows.values()):
        rows = [rows]
    try:
        return pd.DataFrame(rows, dtype=object) if rows else pd.DataFrame(columns=list(names))
    except (ValueError, TypeError, AttributeError):
        raise AutoMLError(
            "The input is not a table. Give a list of rows, or a list of the same length for "
            "each column."
        ) from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "mM":  # tolist could give integers
        return pd.Series(value.ravel()).tolist() if value.ndim else pd.Series([value[()]])[0]
    if isinstance(value, np.ndarray | pd.Series):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(field) for key, field in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _check_is_named(frame: pd.DataFrame, names: Sequence[Hashable]) -> None:
    """Refuse the numbered columns of Spark's `udf(a, b)`, since their order could be wrong."""
    numbers = [str(number) for number in range(frame.shape[1])]
    if numbers and frame.columns.tolist() == numbers and set(numbers).isdisjoint(map(str, names)):
        raise AutoMLError(
            "The columns came without their names. In Spark, pass them as one struct: "
            "udf(struct(*table.columns))."
        )
