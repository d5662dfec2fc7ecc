"""Linear and quadratic discriminant analysis."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample, Size
from automl.families.readable.discriminants import read_lda
from automl.runtime.task import Task
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    shrinkage = params.get("shrinkage", 0.01)
    # A class's own covariance cannot be estimated from a row or two.
    if params.get("boundary") == "quadratic" and np.bincount(sample.y).min() > 2:
        return QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage, tol=0.0)
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)


def seconds(params: Params, size: Size) -> float:
    return 0.015 + 3e-8 * size.cells + 3e-10 * size.columns**2 * (size.rows + 10 * size.columns)


LDA = Family(
    name="lda",
    description="Linear and quadratic discriminant analysis, with shrinkage",
    train=FitEstimator(build),
    seconds=seconds,
    passes_to=None,
    tasks=frozenset({Task.BINARY, Task.MULTICLASS}),
    readable=read_lda,
)
