"""Multivariate adaptive regression splines."""

import numpy as np

from automl.families.family import Family, Sample, Trained
from automl.families.mars_estimators import MarsClassifier, MarsRegressor
from automl.families.readable.coefficients import read_mars
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import FromMargins, HingeSum
from automl.spaces import rules
from automl.spaces.space import Params

MAX_ROWS = 50_000  # ample for a few dozen coefficients


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    kind = sample.task.choose(classification=MarsClassifier, regression=MarsRegressor)
    rows = np.random.default_rng(sample.seed).permutation(len(sample.y))[:MAX_ROWS]
    if sample.task.classes:  # no class may be left out
        rows = np.union1d(rows, np.unique(sample.y, return_index=True)[1])
    part = sample.take(rows)
    model = kind(**params).fit(part.matrix, part.y, part.weights)
    return lambda rounds: FromMargins(HingeSum(model.terms_, model.coef_), sample.task)


MARS = Family(
    name="mars",
    kind="linear",
    description="Multivariate adaptive regression splines",
    train=train,
    parameters={"n_knots": rules.COUNT},
    encoding=Encoding(scaling="none", select=200),
    readable=read_mars,
)
