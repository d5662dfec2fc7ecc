"""A decision tree, and three forests, which differ in how they randomise a split."""

from dataclasses import replace
from functools import partial
from time import perf_counter

from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from automl.families.family import Family, Sample, Trained
from automl.families.readable.rules import read_tree
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.rules import BALANCED, CENTRED
from automl.spaces.space import Params

MAX_BYTES = 100_000_000  # of a saved forest's arrays, before compression
FIRST_TREES = 2  # which are timed, to tell how many more there is time for

_IMPURITIES = rules.one_of("gini", "entropy", "log_loss")
PARAMETERS = {
    "criterion": rules.by_task(
        {
            "binary": _IMPURITIES,
            "multiclass": _IMPURITIES,
            "regression": rules.one_of("squared_error", "absolute_error").because(CENTRED),
        }
    ),
    "class_weight": BALANCED,
    "max_depth": rules.COUNT.or_any_of(None),
    "max_leaf_nodes": rules.whole(2).or_any_of(None),
    "max_features": rules.count_or_share(1).or_any_of("sqrt", "log2", None),
    "min_samples_leaf": rules.count_or_share(1, whole_share=False),
    "min_samples_split": rules.count_or_share(2),
    "min_weight_fraction_leaf": rules.numbers(0, 0.5),
    "min_impurity_decrease": rules.NUMBER,
    "ccp_alpha": rules.NUMBER,
    "impute": rules.SWITCH,
}


def _build(regressor: type, classifier: type, params: Params, sample: Sample) -> BaseEstimator:
    kind = sample.task.choose(classification=classifier, regression=regressor)
    return kind(**params, monotonic_cst=sample.constraints, random_state=sample.seed)


def _clear_weights(tree: BaseDecisionTree) -> None:
    """Erase the weights and impurities, which predicting never reads: a leaf may be one row."""
    tree.tree_.weighted_n_node_samples[:] = 0
    tree.tree_.impurity[:] = 0


def _train_tree(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    tree = _build(DecisionTreeRegressor, DecisionTreeClassifier, params, sample)
    _clear_weights(tree.fit(sample.matrix, sample.y, sample.weights))  # trees work in float32
    return lambda rounds: getattr(tree, sample.task.response_method)


def _train_forest(
    regressor: type, classifier: type, params: Params, sample: Sample, stopping: EarlyStopping
) -> Trained:
    """Grow the forest's trees, or as many of them as there is time for."""
    wanted, leaf_bytes = params.get("n_estimators", 100), 2 * (13 + 8 * sample.task.n_outputs)
    max_leaves = max(MAX_BYTES // (wanted * leaf_bytes), 2)
    bounded = {"max_leaf_nodes": max_leaves} if len(sample.y) > max_leaves else {}
    forest = _build(regressor, classifier, {"max_features": 1.0, **bounded, **params}, sample)

    first, started = min(FIRST_TREES, wanted), perf_counter()
    rows = sample.matrix, sample.y, sample.weights
    forest.set_params(n_estimators=first, warm_start=True).fit(*rows)
    more = min(first * stopping.seconds_left / (perf_counter() - started), wanted - first)
    if more >= 1:
        forest.set_params(n_estimators=first + int(more)).fit(*rows)
    stopping.completeness = forest.set_params(warm_start=False).n_estimators / wanted
    forest._sample_weight = None  # which scikit-learn keeps, to draw the samples again on request
    for tree in forest.estimators_:
        _clear_weights(tree)
    return lambda rounds: getattr(forest, sample.task.response_method)


def _forest_parameters(bootstrap: bool) -> rules.Rules:
    """Return the rules of a forest that has this default for `bootstrap`."""
    rows = rules.count_or_share(1).or_any_of(None)
    return PARAMETERS | {
        "bootstrap": rules.SWITCH,
        "max_samples": rows.only_with("bootstrap", True, default=bootstrap),
    }


TREE = Family(
    name="tree",
    kind="forest",
    description="A single decision tree",
    train=_train_tree,
    parameters=PARAMETERS | {"splitter": rules.one_of("best", "random")},
    encoding=Encoding(scaling="none"),
    monotone=True,
    readable=read_tree,
)
BAGGING = Family(
    name="bagging",
    description="Bagged decision trees, each free to split on any column",
    train=partial(_train_forest, RandomForestRegressor, RandomForestClassifier),
    parameters=_forest_parameters(bootstrap=True),
    kind="forest",
    keeps_time=True,
    monotone=True,
    encoding=Encoding(categories="target", scaling="none"),
)
# This is the same learner. Its search space gives each split only some of the columns.
RANDOM_FOREST = replace(BAGGING, name="random_forest", description="Random forest")
EXTRA_TREES = replace(
    BAGGING,
    name="extra_trees",
    description="Extremely randomised trees",
    train=partial(_train_forest, ExtraTreesRegressor, ExtraTreesClassifier),
    parameters=_forest_parameters(bootstrap=False),
)
