"""Makes a table of what MLflow's tools hand to a model that declares no input schema."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .errors import AutoMLError
from .frames import as_pandas


def as_table(data: Any, names: Sequence[Hashable]) -> Any:
    """`names` are the model's columns.

    MLflow's server turns `instances` and `inputs` into NumPy arrays: one for all rows, one for
    each column, or one for each cell.
    """
    if isinstance(data, pd.DataFrame):
        _check_is_named(data, names)
    if not isinstance(data, dict | list | np.ndarray):
        return as_pandas(data)
    rows = _plain(data)
    if isinstance(rows, dict) and not all(isinstance(each, list) for each in rows.values()):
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
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _check_is_named(frame: pd.DataFrame, names: Sequence[Hashable]) -> None:
    """Spark numbers the arguments of `udf(a, b)`. Matching them by order could mix them up."""
    numbers = [str(number) for number in range(frame.shape[1])]
    if numbers and frame.columns.tolist() == numbers and set(numbers).isdisjoint(map(str, names)):
        raise AutoMLError(
            "The columns came without their names. In Spark, pass them as one struct: "
            "udf(struct(*table.columns))."
        )
