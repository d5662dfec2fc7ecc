"""The textbook generalised linear model: by maximum likelihood, untuned and uncalibrated.

It is first fitted with a very light penalty, which keeps every coefficient finite. A few of
Newton's steps then take the penalty away, unless they show that the likelihood has no maximum, as
when all rows of a level have the same class.
"""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, TweedieRegressor

from automl.families import linear
from automl.families.family import PREPARATION_PARAMETERS, Family, Sample, Trained
from automl.families.readable.glm import read_glm
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.design import DesignEncoder
from automl.runtime.encoding.options import Encoding
from automl.runtime.errors import AutoMLError
from automl.runtime.predictors import InDoublePrecision
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.space import Params

LIGHT_PENALTY = 0.01  # that of a hundredth of a row
FAINT_PENALTY = 1e-11  # for each row; it only shares an effect between columns that repeat another
MAX_COEFFICIENTS = 300  # for Newton's method, whose time grows with their square
LAST_STEPS = 3  # each doubles the correct digits, and the light penalty leaves two or more
MAX_SHIFT = 0.5  # of a row's score in those steps; one that has no finite best moves 1 in each
NEWTON = {"solver": "newton-cholesky", "tol": 1e-10}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    if not sample.matrix.size:
        raise AutoMLError("glm needs a column of numbers or levels, since it leaves free text out")
    estimator = linear.fit_within_signs(_fit, sample)
    return lambda rounds: InDoublePrecision(getattr(estimator, sample.task.response_method))


def _fit(sample: Sample) -> Any:
    rows, columns = sample.matrix.shape
    if sample.loss.levels or columns >= rows or columns * sample.task.n_margins > MAX_COEFFICIENTS:
        return linear.fit_unconstrained({"alpha": LIGHT_PENALTY}, sample)
    fit = sample.task.choose(classification=_fit_classes, regression=_fit_values)
    with warnings.catch_warnings():
        for category in (ConvergenceWarning, LinAlgWarning):
            warnings.simplefilter("ignore", category)
        return fit(sample)


def _fit_classes(sample: Sample) -> Any:
    penalised = LogisticRegression(C=1 / LIGHT_PENALTY, **NEWTON)
    penalised.fit(sample.matrix, sample.y, sample.weights)
    return _unpenalised(penalised, LogisticRegression(C=1 / FAINT_PENALTY / len(sample.y)), sample)


def _fit_values(sample: Sample) -> Any:
    penalised = linear.fit_unconstrained({"alpha": LIGHT_PENALTY}, sample)
    solver = TweedieRegressor(power=sample.loss.power, alpha=FAINT_PENALTY)
    return _unpenalised(penalised, solver, sample)


def _unpenalised(estimator: Any, solver: Any, sample: Sample) -> Any:
    """Give `estimator` the coefficients that `solver` reaches from its own, if they lie near."""
    solver.set_params(warm_start=True, max_iter=LAST_STEPS, **NEWTON)
    solver.coef_, solver.intercept_ = estimator.coef_.copy(), np.copy(estimator.intercept_)
    solver.fit(sample.matrix, sample.y, sample.weights)
    shifts = _scores(solver, sample.matrix) - _scores(estimator, sample.matrix)
    if np.abs(shifts).max() < MAX_SHIFT:
        estimator.coef_, estimator.intercept_ = solver.coef_, solver.intercept_
        estimator.is_unpenalised_ = True
    return estimator


def _scores(estimator: Any, matrix: Array) -> Array:
    """Return the linear predictors. Those of several classes are centred, which changes nothing."""
    scores = (matrix @ estimator.coef_.T + estimator.intercept_).reshape(len(matrix), -1)
    return np.asarray(scores - scores.mean(axis=1, keepdims=True) * (scores.shape[1] > 1))


GLM = Family(
    name="glm",
    kind="linear",
    description="The textbook generalised linear model, with nothing to tune",
    train=train,
    takes_loss=True,
    parameters=dict.fromkeys(
        PREPARATION_PARAMETERS, rules.refused("glm has nothing to tune. Tune linear instead")
    ),
    encoding=Encoding(plain=True, select=0),
    encoder=DesignEncoder,
    monotone=True,
    textbook=True,
    readable=read_glm,
)
