"""Linear, generalised linear, quantile and logistic regression, with or without a penalty.

Quantiles and deviances are fitted by iteratively reweighted least squares. Each step is the
family's own least-squares fit, so every penalty works with every loss, as in glmnet. The time grows
in step with the rows, which that of an exact linear programme does not.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from automl.families.family import Family, Sample, Trained
from automl.families.readable.coefficients import read_linear
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import InDoublePrecision
from automl.spaces import rules
from automl.spaces.space import Params

MAX_REWEIGHTINGS = 50
TOLERANCE = 1e-5  # reweighting ends when the mean loss moves less than this share of a typical one
MIN_DEVIATION = 1e-7  # or a row that is fitted exactly would take all the weight
MAX_STEP = 3.0  # in logarithms; Newton's step for one far target would overflow
MAX_MARGIN = 30.0  # beyond any ratio of a prediction to the mean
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
    """Return a penalty that grows with the root of the rows, as the noise in a correlation does."""
    if "alpha" in params and "sparsity" not in params:
        return float(params["alpha"] * rows)  # as in scikit-learn's Lasso
    return float(params.get("sparsity", 0.5) * np.sqrt(rows))


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    estimator = fit_within_signs(partial(fit_unconstrained, params), sample)
    return lambda rounds: InDoublePrecision(getattr(estimator, sample.task.response_method))


def fit_within_signs(fit: Callable[[Sample], Any], sample: Sample) -> Any:
    """Fit the model, and refit it without any column whose slope breaks a monotone constraint."""
    signs = np.array(sample.layout.monotone)
    estimator = fit(sample)
    while len(signs):
        slopes = estimator.coef_.reshape(-1)[: len(signs)]
        left_out = ~sample.matrix[:, : len(signs)].any(axis=0)
        slopes[left_out] = 0  # in place, and exactly
        if (signs * slopes >= 0).all():
            break
        sample = replace(sample, matrix=sample.matrix.copy())
        sample.matrix[:, np.argmin(signs * slopes)] = 0
        estimator = fit(sample)
    return estimator


def fit_unconstrained(params: Params, sample: Sample) -> Any:
    """Fit the estimator that minimises the sample's loss, under the penalty in `params`."""
    levels = sample.loss.levels
    if sample.task.choose(classification=False, regression=not sample.task.quantiles):
        levels = {"absolute": (0.5,), "squared": ()}.get(params.get("loss", ""), levels)
    if sample.loss.power:
        return _fit_deviance(params, sample)
    return _fit_quantiles(params, sample, levels) if levels else _fit(params, sample)


def _fit(params: Params, sample: Sample) -> Any:
    return build(params, sample).fit(np.asarray(sample.matrix, float), sample.y, sample.weights)


def _fit_quantiles(params: Params, sample: Sample, levels: Sequence[float]) -> Any:
    """Fit one estimator with an output for each level."""
    first, *others = fits = [_fit_quantile(params, sample, level) for level in levels]
    if others:
        first.coef_ = np.array([fit.coef_ for fit in fits])
        first.intercept_ = np.array([fit.intercept_ for fit in fits])
    return first


def _fit_quantile(params: Params, sample: Sample, level: float) -> Any:
    """Fit a quantile, by weighing each row by its last pinball loss over its squared error."""
    reweighted, previous = sample, np.inf
    for _ in range(MAX_REWEIGHTINGS):
        estimator = _fit(params, reweighted)
        errors = sample.y - estimator.predict(sample.matrix.astype(float))
        deviations, sides = np.abs(errors), 2 * np.where(errors > 0, level, 1 - level)
        loss = np.average(sides * deviations, weights=sample.weights_or_ones)
        if abs(previous - loss) <= TOLERANCE * max(np.median(deviations), MIN_DEVIATION):
            break
        weights = sample.weights_or_ones * sides / np.maximum(deviations, MIN_DEVIATION)
        reweighted, previous = replace(sample, weights=weights), loss
    return estimator


def _fit_deviance(params: Params, sample: Sample) -> Any:
    """Fit a generalised linear model with a log link by Newton's method. It predicts logarithms."""
    y, power = sample.y, sample.loss.power
    margins, previous = np.zeros(len(y)), np.inf
    for _ in range(MAX_REWEIGHTINGS):
        observed, expected = y * np.exp((1 - power) * margins), np.exp((2 - power) * margins)
        slope = observed - expected
        # A higher curvature shortens the step, and leaves the solution where it is.
        curvature = np.maximum(
            (power - 1) * observed + (2 - power) * expected, np.abs(slope) / MAX_STEP
        )
        working, weights = margins + slope / curvature, sample.weights_or_ones * curvature
        estimator = _fit(params, replace(sample, y=working, weights=weights))
        margins = estimator.predict(sample.matrix.astype(float)).clip(-MAX_MARGIN, MAX_MARGIN)
        losses = sample.loss.per_row(y, np.exp(margins)[:, None])
        loss = np.average(losses, weights=sample.weights_or_ones)
        if abs(previous - loss) <= TOLERANCE * loss:
            break
        previous = loss
    return estimator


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
