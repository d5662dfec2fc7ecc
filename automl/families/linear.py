"""Linear, generalised linear, quantile and logistic regression, with or without a penalty."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from automl.families.estimators import FitEstimator, fitted_estimator
from automl.families.family import Family, Sample, Trained
from automl.families.readable.coefficients import read_linear
from automl.families.reweighting import fit_deviance, fit_quantiles
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import InDoublePrecision
from automl.spaces import rules
from automl.spaces.space import Params

PARAMETERS = {
    "alpha": rules.NUMBER.only_with("penalty", "ridge", "lasso", "elastic_net", default="ridge"),
    "sparsity": rules.NUMBER.only_with("penalty", "lasso", "elastic_net", default="ridge"),
    "l1_ratio": rules.SHARE.only_with("penalty", "elastic_net", default="ridge"),
    "loss": rules.one_of("absolute", "squared").only_for("regression"),
}


def build(params: Params, sample: Sample) -> BaseEstimator:
    penalty = params.get("penalty", "ridge")
    l1_ratio = {"lasso": 1.0, "elastic_net": params.get("l1_ratio", 0.5)}.get(penalty, 0.0)
    alpha = _l1_strength(params, len(sample.y)) if l1_ratio else params.get("alpha", 1.0)
    make = sample.task.choose(classification=_classifier, regression=_regressor)
    return make(0.0 if penalty == "none" else alpha, l1_ratio, sample)


def _regressor(alpha: float, l1_ratio: float, sample: Sample) -> BaseEstimator:
    if not alpha:
        return LinearRegression()
    if not l1_ratio:
        return Ridge(alpha)
    total = len(sample.y) if sample.weights is None else sample.weights.sum()
    return ElasticNet(alpha / total, l1_ratio=l1_ratio, tol=1e-3, max_iter=500)


def _classifier(alpha: float, l1_ratio: float, sample: Sample) -> BaseEstimator:
    if not (alpha and l1_ratio):
        return LogisticRegression(C=1 / alpha if alpha else np.inf, max_iter=300)
    # A class indicator has about half the spread of a standardised target.
    sparse = LogisticRegression(C=2 / alpha, l1_ratio=l1_ratio, tol=1e-3, random_state=sample.seed)
    if sample.task.n_margins == 1 and l1_ratio == 1:  # which is all that liblinear solves
        return sparse.set_params(solver="liblinear", intercept_scaling=10)
    return sparse.set_params(solver="saga")


def _l1_strength(params: Params, rows: int) -> float:
    """The penalty grows with the root of the rows, as the noise in a column's correlation does."""
    if "alpha" in params and "sparsity" not in params:
        return float(params["alpha"] * rows)  # as in scikit-learn's Lasso
    return float(params.get("sparsity", 0.5) * np.sqrt(rows))


_by_squares = FitEstimator(build)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    """A column whose slope breaks its monotone constraint is left out, and the rest fitted anew."""
    signs = np.array(sample.layout.monotone)
    while True:
        trained = _unconstrained(params, sample, stopping)
        if not len(signs):
            return trained
        slopes = fitted_estimator(trained(0)).coef_.reshape(-1)[: len(signs)]
        left_out = ~sample.matrix[:, : len(signs)].any(axis=0)
        slopes[left_out] = 0  # in place, and exactly
        if (signs * slopes >= 0).all():
            return trained
        sample = replace(sample, matrix=sample.matrix.copy())
        sample.matrix[:, np.argmin(signs * slopes)] = 0


def _unconstrained(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    levels = sample.loss.levels
    if sample.task.choose(classification=False, regression=not sample.task.quantiles):
        levels = {"absolute": (0.5,), "squared": ()}.get(params.get("loss", ""), levels)
    if sample.loss.power:
        estimator = fit_deviance(partial(_least_squares, params), sample)
    elif levels:
        estimator = fit_quantiles(partial(_least_squares, params), sample, levels)
    else:
        return _by_squares(params, sample, stopping)
    return lambda rounds: InDoublePrecision(estimator.predict)


def _least_squares(params: Params, sample: Sample) -> Any:
    return build(params, sample).fit(sample.matrix.astype(float), sample.y, sample.weights)


LINEAR = Family(
    name="linear",
    kind="linear",
    description="Least squares or absolute deviations, ridge, lasso, elastic net, logistic",
    train=train,
    takes_loss=True,
    parameters=PARAMETERS,
    encoding=Encoding(select=0),
    monotone=True,
    readable=read_linear,
)
