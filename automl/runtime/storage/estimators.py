"""scikit-learn's estimators as their parameters and arrays, set again through its public API."""

import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from importlib import import_module
from inspect import signature
from typing import Any, Self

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
