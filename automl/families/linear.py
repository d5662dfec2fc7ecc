"""Least squares, ridge, lasso, elastic net, and logistic regression under the same penalties."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample, Size
from automl.runtime.encoding.options import Encoding
from automl.runtime.task import Task
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    penalty = params.get("penalty", "ridge")
    l1_ratio = {"lasso": 1.0, "elastic_net": params.get("l1_ratio", 0.5)}.get(penalty, 0.0)
    # Ridge is a prior that more rows outweigh. Lasso must stay above the noise in a correlation.
    rows = len(sample.y)
    alpha = params.get("sparsity", 0.5) * np.sqrt(rows) if l1_ratio else params.get("alpha", 1.0)

    if sample.task is Task.REGRESSION:
        if l1_ratio:
            return ElasticNet(alpha / rows, l1_ratio=l1_ratio, tol=1e-3, max_iter=500)
        return LinearRegression() if penalty == "none" else Ridge(alpha)
    if not l1_ratio:
        return LogisticRegression(C=np.inf if penalty == "none" else 1 / alpha, max_iter=300)
    # A class indicator has about half the spread of a standardised target.
    sparse = LogisticRegression(C=2 / alpha, l1_ratio=l1_ratio, tol=1e-3, random_state=sample.seed)
    if sample.task is Task.BINARY and l1_ratio == 1:
        return sparse.set_params(solver="liblinear", intercept_scaling=10)
    return sparse.set_params(solver="saga")


def seconds(params: Params, size: Size) -> float:
    penalty = params.get("penalty", "ridge")
    by_saga = penalty == "elastic_net" or (penalty == "lasso" and size.outputs > 1)
    return 0.01 + size.cells * size.outputs**0.7 * (1.5e-6 if by_saga else 1.2e-7)


LINEAR = Family(
    name="linear",
    description="Least squares, ridge, lasso, elastic net and logistic regression",
    train=FitEstimator(build),
    seconds=seconds,
    passes_to=None,
    encoding=Encoding(select=0),
)
