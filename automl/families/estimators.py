"""Makes a family out of a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.member import Member
from automl.runtime.predictors import FromMargins, InDoublePrecision
from automl.spaces.space import Params


@dataclass(frozen=True)
class FitEstimator:
    """Serves as a family's `train`: fits the estimator that `build(params, sample)` returns."""

    build: Callable[[Params, Sample], BaseEstimator]

    def __call__(self, params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
        estimator = self.build(params, sample)
        keyword = weight_keyword(estimator) or "sample_weight"
        weights = {} if sample.weights is None else {keyword: sample.weights}
        estimator.fit(sample.matrix.astype(float), sample.y, **weights)
        predict = getattr(estimator, sample.task.response_method, None)
        predict = predict or FromMargins(estimator.decision_function, sample.task)
        return lambda rounds: InDoublePrecision(predict)


def weight_keyword(estimator: BaseEstimator) -> str | None:
    """Return the argument by which an estimator's `fit` takes the rows' weights, if it has one."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (keyword := weight_keyword(last)) and f"{step}__{keyword}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # A grid search and its like hand their arguments on.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return weight_keyword(estimator.estimator) if is_search else None


def estimator_of(member: Member) -> Any:
    """Return the fitted estimator whose method a member predicts with."""
    predictor = member.predictor
    method: Any = predictor.predict if isinstance(predictor, InDoublePrecision) else predictor
    return method.__self__
