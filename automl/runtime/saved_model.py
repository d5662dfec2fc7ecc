"""What every saved model states about itself, whatever kind of problem it solves."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import pandas as pd

from .errors import AutoMLError
from .features import Features
from .frames import Frame, as_pandas
from .schema import Schema
from .task import Array


class SavedModel(ABC):
    """A fitted model that takes raw columns, and that loads where automl is not installed.

    Loading, serving, `predict` and `evaluate` ask it what it is, and assume nothing else. Its
    answer may have any number of rows. `RowwiseModel` is the usual case of one for each input row.

    It is saved with a copy of the modules that define it and its parts. So those modules import
    `runtime` relatively, and import nothing else of automl.

    Attributes
    ----------
    kind : str
        The key of its problem in `automl.problems.PROBLEMS`.
    params : mapping of str to str
        The keywords of `predict` with their MLflow types, such as `{"interval": "double"}`. They
        are also the params of pyfunc and REST. A model that lists `explain` has `reasons`.
    has_ties : bool
        Whether rounding may decide some answers, as it does between equally near neighbours.
    schema : Schema
        Its inputs: the columns that it needs, and how their cells are read.
    """

    kind: ClassVar[str]
    params: ClassVar[Mapping[str, str]] = {}
    has_ties: ClassVar[bool] = False
    schema: Schema

    @abstractmethod
    def predict(self, frame: Frame, *args: Any, **params: Any) -> pd.DataFrame:
        """Answer for a table of raw rows."""

    @abstractmethod
    def probe(self, features: Features) -> Array:
        """Return a matrix of numbers that depends on all its parts, given some made-up rows.

        It is stored with the model, and a loaded copy is refused unless it gives the same.
        """

    def reasons(self, frame: pd.DataFrame, background: Array, **params: Any) -> pd.DataFrame:
        """Return the columns that `explain` adds, which compare rows with the `background`."""
        raise NotImplementedError


class RowwiseModel(SavedModel):
    """A model that answers each row from that row alone, so that a file can come in chunks."""

    def predict(self, frame: Frame, *args: Any, **params: Any) -> pd.DataFrame:
        """Return one row of answers for each row of `frame`, under the same index."""
        rows, given = as_pandas(frame), given_params(params, self.params, f"A {self.kind} model")
        return self.answers(self.schema.read(rows), *args, **given).set_axis(rows.index)

    @abstractmethod
    def answers(self, features: Features) -> pd.DataFrame:
        """Answer for rows that the schema has read. It takes the `params` as keywords."""

    def probe(self, features: Features) -> Array:
        numbers: Array = self.answers(features).select_dtypes("number").to_numpy(float)
        return numbers


def given_params(params: Mapping[str, Any], known: Collection[str], model: str) -> dict[str, Any]:
    """Return the params that are set, and refuse one that the `model`, in words, does not take."""
    given = {name: value for name, value in params.items() if not (value is None or value is False)}
    for name in given.keys() - set(known):
        raise AutoMLError(f"{model} takes no {name!r}. Leave it out.")
    return given
