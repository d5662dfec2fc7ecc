"""A single decision tree."""

from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from automl.families.estimators import FitEstimator
from automl.families.family import Family, Sample
from automl.families.parameters import BALANCED, CENTRED
from automl.families.readable.rules import read_tree
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.space import Params

_IMPURITIES = rules.one_of("gini", "entropy", "log_loss")
PARAMETERS = {  # of any of scikit-learn's trees, alone or in a forest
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


def build(params: Params, sample: Sample) -> BaseEstimator:
    kind = sample.task.choose(
        classification=DecisionTreeClassifier, regression=DecisionTreeRegressor
    )
    return kind(**params, monotonic_cst=sample.constraints, random_state=sample.seed)


def clear_weights(estimator: BaseDecisionTree) -> None:
    """A leaf of one row holds that row's weight, and predicting needs neither it nor impurities."""
    estimator.tree_.weighted_n_node_samples[:] = 0
    estimator.tree_.impurity[:] = 0


TREE = Family(
    name="tree",
    kind="forest",
    description="A single decision tree",
    train=FitEstimator(build, double=False, clear=clear_weights),
    parameters=PARAMETERS | {"splitter": rules.one_of("best", "random")},
    encoding=Encoding(scaling="none"),
    monotone=True,
    readable=read_tree,
)
