"""Nearest neighbours."""

from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample, Size
from automl.runtime.task import Task
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    kind = KNeighborsRegressor if sample.task is Task.REGRESSION else KNeighborsClassifier
    neighbours = min(params.get("n_neighbors", 5), len(sample.y))
    return kind(**{**params, "n_neighbors": neighbours})


def seconds(params: Params, size: Size) -> float:
    per_pair = 2e-9 + size.columns * (1e-10 if params.get("p", 2) == 2 else 1e-9)
    return 0.02 + size.rows * (size.rows + 2000) * per_pair


KNN = Family(
    name="knn",
    description="Nearest neighbours",
    train=FitEstimator(build),
    seconds=seconds,
    passes_to="sklearn.neighbors.KNeighborsRegressor",
    most_rows=20_000,
    keeps_rows=True,
)
