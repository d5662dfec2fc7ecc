"""Bagged trees, random forests and extra trees, which differ in how they randomise a split."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from automl.families import tree
from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.space import Params

MOST_BYTES = 40_000_000
ENCODING = Encoding(categories="target", scaling="none")


def _build(regressor: type, classifier: type, params: Params, sample: Sample) -> BaseEstimator:
    trees = params.get("n_estimators", 100)
    leaf_bytes = 2 * (64 + 8 * (sample.task.n_margins + 1))
    most_leaves = max(MOST_BYTES // (trees * leaf_bytes), 2)
    bounded = {"max_leaf_nodes": most_leaves} if len(sample.y) > most_leaves else {}
    kind = classifier if sample.task.is_classification else regressor
    options = {"max_features": 1.0, **bounded, **params}
    return kind(**options, monotonic_cst=sample.constraints, random_state=sample.seed)


def _relative_cost(params: Params) -> float:
    share = params.get("max_features", 1.0)
    considered = share if isinstance(share, float) else 0.25  # such as "sqrt"
    return float(params.get("n_estimators", 100) * considered**0.7)


def _parameters(bootstrap: bool) -> rules.Rules:
    """`bootstrap` is the forest's own default."""
    rows = rules.count_or_share(1).or_any_of(None)
    return tree.PARAMETERS | {
        "bootstrap": rules.SWITCH,
        "max_samples": rows.only_with("bootstrap", True, default=bootstrap),
    }


def _clear_weights(forest: Any) -> None:
    """scikit-learn keeps every row's weight, to draw the trees' samples again on request."""
    forest._sample_weight = None
    for each in forest.estimators_:
        tree.clear_weights(each)


_fit_forest = partial(FitEstimator, double=False, clear=_clear_weights)

BAGGING = Family(
    name="bagging",
    description="Bagged decision trees, each free to split on any column",
    train=_fit_forest(partial(_build, RandomForestRegressor, RandomForestClassifier)),
    relative_cost=_relative_cost,
    parameters=_parameters(bootstrap=True),
    monotone=True,
    encoding=ENCODING,
)
# The same learner. Its search space gives each split only some of the columns.
RANDOM_FOREST = replace(BAGGING, name="random_forest", description="Random forest")
EXTRA_TREES = Family(
    name="extra_trees",
    description="Extremely randomised trees",
    train=_fit_forest(partial(_build, ExtraTreesRegressor, ExtraTreesClassifier)),
    relative_cost=_relative_cost,
    parameters=_parameters(bootstrap=False),
    monotone=True,
    encoding=ENCODING,
)
