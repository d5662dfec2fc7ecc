"""Linear and quadratic discriminant analysis."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample, Trained
from automl.families.readable.discriminants import read_lda
from automl.families.stopping import EarlyStopping
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    totals = np.bincount(sample.y, sample.weights)
    options = {"shrinkage": params.get("shrinkage", 0.01), "priors": totals / totals.sum()}
    # A class's own covariance cannot be estimated from a row or two.
    if params.get("boundary") == "quadratic" and np.bincount(sample.y).min() > 2:
        return QuadraticDiscriminantAnalysis(solver="eigen", tol=0.0, **options)
    return LinearDiscriminantAnalysis(solver="lsqr", **options)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    estimator = build(params, sample)
    rows = sample if sample.weights is None else _with_the_same_moments(sample, sample.weights)
    return FitEstimator(lambda *_: estimator)(params, rows, stopping)


def _with_the_same_moments(sample: Sample, weights: Array) -> Sample:
    """Unweighted rows whose classes have the weighted means and covariances, which with the priors
    are all that the analysis reads. scikit-learn's takes no weights.

    Each row becomes a pair on either side of its class's mean, further out the more it weighs.
    """
    members = [sample.y == label for label in range(sample.y.max() + 1)]
    means = np.array([np.average(sample.matrix[m], 0, weights[m]) for m in members])[sample.y]
    relative = weights / np.array([weights[m].mean() for m in members])[sample.y]
    offsets = np.sqrt(relative)[:, None] * (sample.matrix - means)
    pairs = np.vstack([means + offsets, means - offsets])
    return replace(sample, matrix=pairs, y=np.tile(sample.y, 2), weights=None)


LDA = Family(
    name="lda",
    kind="linear",
    description="Linear and quadratic discriminant analysis, with shrinkage",
    train=train,
    parameters={"shrinkage": rules.SHARE},
    tasks=("classification",),
    readable=read_lda,
)
