"""Makes a family out of a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.member import Member
from automl.runtime.predictors import InDoublePrecision, Predictor
from automl.spaces.space import Params


@dataclass(frozen=True)
class FitEstimator:
    """A family's `train`, given a function that builds its unfitted estimator."""

    build: Callable[[Params, Sample], BaseEstimator]
    double: bool = True  # trees work in float32, and would only copy the matrix back
    clear: Callable[[Any], None] | None = None  # removes what the fitted one keeps about its rows

    def __call__(self, params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
        estimator = self.build(params, sample)
        matrix = sample.matrix.astype(float) if self.double else sample.matrix
        weights = {} if sample.weights is None else {"sample_weight": sample.weights}
        estimator.fit(matrix, sample.y, **weights)
        if self.clear:
            self.clear(estimator)
        predict = getattr(estimator, sample.task.response_method)
        return lambda rounds: InDoublePrecision(predict) if self.double else predict


def estimator_of(member: Member) -> Any:
    """The fitted estimator whose method a member predicts with."""
    return fitted_estimator(member.predictor)


def fitted_estimator(predictor: Predictor) -> Any:
    method: Any = predictor.predict if isinstance(predictor, InDoublePrecision) else predictor
    return method.__self__
