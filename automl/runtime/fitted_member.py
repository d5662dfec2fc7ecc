"""A member of the finished model, with what a user needs to inspect it."""

from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Any

import pandas as pd

from .frames import Frame, as_pandas
from .member import Member
from .predictors import FromMargins, InDoublePrecision, SideBySide, WithIntegerCodes
from .schema import Schema
from .storage.trees import Forest
from .task import Array


@dataclass(frozen=True, kw_only=True, repr=False)
class FittedMember(Member):
    """One of the learners whose predictions a model blends.

    Attributes
    ----------
    family : str
        Such as "lightgbm".
    weight : float
        Its share of the average. The members' weights add up to 1.
    exponent : float or None
        With more than two classes, a model may multiply its members' probabilities, each raised to
        this power, which may be negative. `weight` is then its share of the absolute exponents.
    params : dict
        The trial's parameters, those of its preprocessing too.
    feature_names : tuple of str
        The columns that `transform` gives.
    """

    family: str
    weight: float
    exponent: float | None
    params: dict[str, Any]
    feature_names: tuple[str, ...]
    schema: Schema = field(compare=False)

    def __repr__(self) -> str:
        is_mean = self.exponent is None
        part = f"weight={self.weight:.4g}" if is_mean else f"exponent={self.exponent:.4g}"
        return f"FittedMember(family={self.family!r}, {part}, params={self.params})"

    @property
    def estimator(self) -> Any:
        """The fitted learner, as its own library made it. It learned from `transform`'s columns.

        Where each quantile has a learner of its own, this is a list of them. Of a member that
        averages several seeds, it is the first.
        """
        return _learner(self.predictor)

    @property
    def predict_params(self) -> dict[str, Any]:
        """The keywords with which the estimator predicts, such as a booster's number of rounds."""
        inner = _layers(self.predictor)[-1]
        predictor = inner.parts[0] if isinstance(inner, SideBySide) else self.predictor
        calls = (layer for layer in _layers(predictor) if isinstance(layer, partial))
        return {key: value for call in calls for key, value in call.keywords.items()}

    def transform(self, frame: Frame) -> pd.DataFrame | Array:
        """Return raw rows as the estimator sees them: imputed, encoded and scaled.

        Images and sequences come as an array of (rows, height, width, channels).
        """
        rows = as_pandas(frame)
        matrix = self.encoder.transform(self.schema.read(rows))
        if matrix.ndim > 2:
            return matrix
        columns = pd.DataFrame(matrix, rows.index)
        codes = columns.columns[matrix.shape[1] - self.encoder.layout_.coded :]
        columns = columns.astype(dict.fromkeys(codes, int))
        return columns.set_axis(list(self.feature_names), axis=1)


def _layers(predictor: Any) -> list[Any]:
    """List the predictor, then what it wraps, and so on."""
    match predictor:
        case (
            FromMargins(margins=inner)
            | InDoublePrecision(predict=inner)
            | WithIntegerCodes(predict=inner)
            | partial(func=inner)
        ):
            return [predictor, *_layers(inner)]
    return [predictor]


def _learner(predictor: Any) -> Any:
    inner = _layers(predictor)[-1]
    if isinstance(inner, SideBySide):
        learners = [_learner(part) for part in inner.parts]
        return learners if len(learners) > 1 else learners[0]
    learner = inner.__self__ if isinstance(inner, MethodType) else inner
    return learner.estimator if isinstance(learner, Forest) else learner
