"""A single decision tree."""

from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample
from automl.families.readable.rules import read_tree
from automl.runtime.encoding.options import Encoding
from automl.runtime.task import Task
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    kind = DecisionTreeRegressor if sample.task is Task.REGRESSION else DecisionTreeClassifier
    return kind(**params, random_state=sample.seed)


TREE = Family(
    name="tree",
    description="A single decision tree",
    train=FitEstimator(build, double=False),
    seconds=lambda params, size: 0.01 + 6e-7 * size.cells,
    passes_to="sklearn.tree.DecisionTreeRegressor",
    encoding=Encoding(scaling="none"),
    readable=read_tree,
)
