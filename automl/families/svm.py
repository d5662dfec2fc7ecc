"""Support vector machines, one-versus-rest.

Margins become probabilities by the calibration that every trial gets from its inner folds, which
respects groups and time and costs no further fit.
"""

import numpy as np
from sklearn.svm import SVC, SVR

from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import FromMargins, KernelExpansion
from automl.spaces import rules
from automl.spaces.rules import BALANCED
from automl.spaces.space import Params

PARAMETERS = {
    "kernel": rules.one_of("rbf", "poly", "linear", "sigmoid"),
    "gamma": rules.POSITIVE.only_with("kernel", "rbf", "poly", "sigmoid", default="rbf"),
    "coef0": rules.REAL.only_with("kernel", "poly", "sigmoid", default="rbf"),
    "degree": rules.COUNT.only_with("kernel", "poly", default="rbf"),
    "epsilon": rules.NUMBER.only_for("regression"),
    "class_weight": BALANCED,
    **dict.fromkeys(("C", "tol", "cache_size"), rules.POSITIVE),
    "shrinking": rules.SWITCH,
    "max_iter": rules.COUNT.or_any_of(-1),
}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    matrix = sample.matrix.astype(float)
    # `gamma` is relative to the columns' total variance, so that one range suits any table.
    gamma = params.get("gamma", 1.0) / (matrix.var(axis=0).sum() or 1.0)
    options = {"coef0": 1.0, "max_iter": 100 * len(matrix), **params, "gamma": gamma}
    kind = sample.task.choose(classification=SVC, regression=SVR)
    options = {name: value for name, value in options.items() if name in kind().get_params()}
    targets = [sample.y == code for code in sample.task.scored_classes] or [sample.y]
    models = [kind(**options).fit(matrix, y, sample.weights) for y in targets]

    coefficients = np.zeros((len(matrix), len(models)))
    for column, model in enumerate(models):
        coefficients[model.support_, column] = model.dual_coef_[0]
    # Always keep a row: a target within epsilon of its mean leaves no support vector.
    used = np.union1d([0], coefficients.nonzero()[0])
    first = models[0]
    expansion = KernelExpansion(
        matrix[used],
        coefficients[used],
        np.array([model.intercept_[0] for model in models]),
        {"metric": first.kernel, "gamma": gamma, "degree": first.degree, "coef0": first.coef0},
    )
    return lambda rounds: FromMargins(expansion, sample.task)


SVM = Family(
    name="svm",
    kind="kernel",
    description="Support vector machines with linear, RBF and polynomial kernels",
    train=train,
    time_growth=2.0,
    parameters=PARAMETERS,
    encoding=Encoding(scaling="robust", screen_rare=True),
    max_rows=10_000,
    keeps_rows=True,
)
