"""Linear and quadratic discriminant analysis."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from automl.families.family import Family, Sample, Trained
from automl.families.readable.discriminants import read_lda
from automl.families.stopping import EarlyStopping
from automl.runtime.predictors import InDoublePrecision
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
    estimator.fit(rows.matrix.astype(float), rows.y)
    return lambda rounds: InDoublePrecision(estimator.predict_proba)


def _with_the_same_moments(sample: Sample, weights: Array) -> Sample:
    """Return unweighted rows whose classes have the weighted means and covariances.

    scikit-learn's analysis takes no weights, and reads only those moments and the priors.
    Each row becomes a pair on either side of its class's mean, further out the more it weighs.
    """
    members = [sample.y == label for label in range(sample.y.max() + 1)]
    class_means = [np.average(sample.matrix[rows], 0, weights[rows]) for rows in members]
    means = np.array(class_means)[sample.y]
    relative = weights / np.array([weights[rows].mean() for rows in members])[sample.y]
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
