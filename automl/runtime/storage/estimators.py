"""Rebuilds arrays, boosters and scikit-learn's estimators through their libraries' public APIs."""

import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from importlib import import_module
from inspect import signature
from io import BytesIO
from typing import Any, Self

import numpy as np

from ..task import Array

# By their module in scikit-learn, the estimators that a recipe can describe.
MODULES = {
    name: module
    for module, names in {
        "cluster": "KMeans",
        "discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
        "ensemble": "ExtraTreesClassifier ExtraTreesRegressor "
        "RandomForestClassifier RandomForestRegressor",
        "feature_extraction.text": "CountVectorizer TfidfTransformer TfidfVectorizer",
        "impute": "KNNImputer",
        "linear_model": "ElasticNet LinearRegression LogisticRegression Ridge",
        "mixture": "GaussianMixture",
        "naive_bayes": "GaussianNB",
        "neighbors": "KNeighborsClassifier NearestNeighbors",
        "tree": "DecisionTreeClassifier DecisionTreeRegressor",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Recipe:
    """A description from which any version of scikit-learn can make an estimator again."""

    name: str  # of its class, one of `MODULES`
    params: dict[str, Any]  # those that differ from their defaults
    attributes: dict[str, Any] = field(default_factory=dict)  # public ones, such as `coef_`
    rows: tuple[Array, ...] = ()  # the arguments of `fit`, for one that keeps private state

    @classmethod
    def of(cls, estimator: Any, without: Container[str] = ()) -> Self:
        defaults = signature(type(estimator)).parameters
        params = {
            name: value
            for name, value in estimator.get_params(deep=False).items()
            if repr(value) != repr(defaults[name].default)
        }
        attributes = {
            name: value
            for name, value in vars(estimator).items()
            if name.endswith("_") and not name.startswith("_") and name not in without
        }
        return cls(type(estimator).__name__, params, attributes)

    def build(self) -> Any:
        """Make the estimator, leaving out any parameter that the installed version has dropped."""
        kind = getattr(import_module(f"sklearn.{MODULES[self.name]}"), self.name)
        known = signature(kind).parameters
        estimator = kind(**{name: value for name, value in self.params.items() if name in known})
        if self.rows:
            with warnings.catch_warnings(action="ignore"):  # such as of centres that coincide
                estimator.fit(*self.rows)
        for name, value in self.attributes.items():
            setattr(estimator, name, value)
        return estimator


def same(value: Any) -> Any:
    """Return the value. The records call this where one object was saved as another."""
    return value


def array(npy: bytes) -> Any:
    return np.load(BytesIO(npy), allow_pickle=False)


def objects(items: list[Any], shape: tuple[int, ...]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def scalar(value: Any, dtype: str) -> Any:
    return np.array(value, dtype)[()]


def lightgbm_booster(native: bytes) -> Any:
    return import_module("lightgbm").Booster(model_str=native.decode())


def xgboost_booster(native: bytes) -> Any:
    return import_module("xgboost").Booster(model_file=bytearray(native))


def catboost_model(native: bytes) -> Any:
    return import_module("catboost").CatBoost().load_model(blob=native)
