"""Multivariate adaptive regression splines."""

from automl.families.family import Family, Sample, Size, Trained
from automl.families.mars_estimators import MarsClassifier, MarsRegressor
from automl.families.readable.equation import read_mars
from automl.families.stopping import Stopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.hinges import HingeSum
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Task
from automl.spaces.space import Params


def train(params: Params, sample: Sample, stopping: Stopping) -> Trained:
    kind = MarsRegressor if sample.task is Task.REGRESSION else MarsClassifier
    model = kind(**params).fit(sample.matrix, sample.y, sample.weights)
    return lambda rounds: FromMargins(HingeSum(model.terms_, model.coef_), sample.task)


def seconds(params: Params, size: Size) -> float:
    terms = params.get("max_terms", 31)
    parents = terms * 0.6 if params.get("max_degree", 2) > 1 else 1
    per_parent = 2e-9 * size.cells + 4e-7 * size.columns * (2 + size.outputs)
    return float(0.01 + terms * (parents * per_parent + 2e-8 * size.rows * (terms + size.columns)))


MARS = Family(
    name="mars",
    description="Multivariate adaptive regression splines",
    train=train,
    seconds=seconds,
    passes_to="automl.families.mars_estimators.MarsRegressor",
    encoding=Encoding(scaling="none", select=200),
    most_rows=50_000,
    readable=read_mars,
)
