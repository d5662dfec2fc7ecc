"""Nearest neighbours."""

from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample, Size
from automl.runtime.task import Task
from automl.spaces.space import Params


def build(params: Params, sample: Sample) -> BaseEstimator:
    kind = KNeighborsRegressor if sample.task is Task.REGRESSION else KNeighborsClassifier
    model = kind(**{**params, "n_neighbors": min(params.get("n_neighbors", 5), len(sample.y))})
    if params.get("metric") != "pearson":
        return model
    # Between standardised rows, the squared distance is in proportion to 1 - Pearson's r.
    standardise_rows = FunctionTransformer(scale, kw_args={"axis": 1})
    return make_pipeline(standardise_rows, model.set_params(metric="sqeuclidean"))


def seconds(params: Params, size: Size) -> float:
    per_pair = 2e-9 + size.columns * (1e-9 if params.get("metric") == "manhattan" else 1e-10)
    return 0.02 + size.rows * (size.rows + 2000) * per_pair


KNN = Family(
    name="knn",
    description="Nearest neighbours, by Euclidean, Manhattan or Pearson distance",
    train=FitEstimator(build),
    seconds=seconds,
    passes_to="sklearn.neighbors.KNeighborsRegressor",
    most_rows=20_000,
    keeps_rows=True,
)
