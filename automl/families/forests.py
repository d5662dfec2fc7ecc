"""Bagged trees, random forests and extra trees, which differ in how they randomise a split."""

from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from automl.families import tree
from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.space import Params

MAX_BYTES = 100_000_000  # of a saved forest's arrays, before compression
FIRST_TREES = 2  # which are timed, to tell how many more there is time for
ENCODING = Encoding(categories="target", scaling="none")


def _build(regressor: type, classifier: type, params: Params, sample: Sample) -> Any:
    trees = params.get("n_estimators", 100)
    leaf_bytes = 2 * (13 + 8 * sample.task.n_outputs)
    max_leaves = max(MAX_BYTES // (trees * leaf_bytes), 2)
    bounded = {"max_leaf_nodes": max_leaves} if len(sample.y) > max_leaves else {}
    kind = sample.task.choose(classification=classifier, regression=regressor)
    options = {"max_features": 1.0, **bounded, **params}
    return kind(**options, monotonic_cst=sample.constraints, random_state=sample.seed)


def _parameters(bootstrap: bool) -> rules.Rules:
    """`bootstrap` is the forest's own default."""
    rows = rules.count_or_share(1).or_any_of(None)
    return tree.PARAMETERS | {
        "bootstrap": rules.SWITCH,
        "max_samples": rows.only_with("bootstrap", True, default=bootstrap),
    }


def _train(
    regressor: type, classifier: type, params: Params, sample: Sample, stopping: EarlyStopping
) -> Trained:
    """Grow the forest's trees, or as many of them as there is time for."""
    forest, started = _build(regressor, classifier, params, sample), perf_counter()
    wanted, first = forest.n_estimators, min(FIRST_TREES, forest.n_estimators)
    forest.set_params(n_estimators=first, warm_start=True).fit(
        sample.matrix, sample.y, sample.weights
    )
    more = min(first * stopping.seconds_left / (perf_counter() - started), wanted - first)
    if more >= 1:
        forest.set_params(n_estimators=first + int(more)).fit(
            sample.matrix, sample.y, sample.weights
        )
    stopping.completeness = forest.set_params(warm_start=False).n_estimators / wanted
    forest._sample_weight = None  # which scikit-learn keeps, to draw the samples again on request
    for estimator in forest.estimators_:
        tree.clear_weights(estimator)
    predict = getattr(forest, sample.task.response_method)
    return lambda rounds: predict


BAGGING = Family(
    name="bagging",
    description="Bagged decision trees, each free to split on any column",
    train=partial(_train, RandomForestRegressor, RandomForestClassifier),
    parameters=_parameters(bootstrap=True),
    kind="forest",
    keeps_time=True,
    monotone=True,
    encoding=ENCODING,
)
# The same learner. Its search space gives each split only some of the columns.
RANDOM_FOREST = replace(BAGGING, name="random_forest", description="Random forest")
EXTRA_TREES = Family(
    name="extra_trees",
    description="Extremely randomised trees",
    train=partial(_train, ExtraTreesRegressor, ExtraTreesClassifier),
    parameters=_parameters(bootstrap=False),
    kind="forest",
    keeps_time=True,
    monotone=True,
    encoding=ENCODING,
)
