"""The table of families, and their search spaces."""

import inspect
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from automl.families.catboost import CATBOOST
from automl.families.cnn import CNN
from automl.families.family import Family
from automl.families.forests import BAGGING, EXTRA_TREES, RANDOM_FOREST
from automl.families.knn import KNN
from automl.families.lda import LDA
from automl.families.lightgbm import LIGHTGBM
from automl.families.linear import LINEAR
from automl.families.lstm import LSTM
from automl.families.mars import MARS
from automl.families.mlp import MLP
from automl.families.naive_bayes import NAIVE_BAYES
from automl.families.svm import SVM
from automl.families.tree import TREE
from automl.families.xgboost import XGBOOST
from automl.runtime.encoding.options import Encoding
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Shape
from automl.runtime.task import Task
from automl.spaces import rules
from automl.spaces.loading import bundled_folder, load_space, space_files
from automl.spaces.space import Space

FAMILIES = {
    family.name: family
    for family in (
        LINEAR,
        MARS,
        KNN,
        NAIVE_BAYES,
        LDA,
        SVM,
        TREE,
        BAGGING,
        RANDOM_FOREST,
        EXTRA_TREES,
        XGBOOST,
        LIGHTGBM,
        CATBOOST,
        MLP,
        CNN,
        LSTM,
    )
}
PLAIN = LINEAR  # at its bundled defaults, the model that every search is compared with
# For the parameters whose bundled values do not show what they can be.
SPECIAL_RULES = {
    "max_depth": rules.WHOLE.or_any_of(-1, None),
    "max_leaf_nodes": rules.COUNT.or_any_of(None),
    "max_features": rules.POSITIVE.or_any_of("sqrt", "log2", None),
    "max_samples": rules.POSITIVE.or_any_of(None),
    "min_samples_leaf": rules.POSITIVE,
    "min_samples_split": rules.POSITIVE,
    "learning_rate": rules.POSITIVE,
    "max_correlation": rules.SHARE,
    "shrinkage": rules.SHARE,
    "dropout": rules.SHARE,
}


def choose_families(names: Sequence[str] | None, task: Task, shape: Shape = ()) -> list[Family]:
    """The named families in the table's order, or all that suit the task and the shape."""
    suited = [name for name, family in FAMILIES.items() if not _objection(family, task, shape)]
    for name in names or ():
        if name not in suited:
            known = name in FAMILIES
            problem = _objection(FAMILIES[name], task, shape) if known else "is not a model family"
            raise AutoMLError(f"{name!r} {problem}. Use any of: {', '.join(suited)}.")
    return [FAMILIES[name] for name in suited if not names or name in names]


def _objection(family: Family, task: Task, shape: Shape) -> str | None:
    if task not in family.tasks:
        return f"cannot do {task}"
    if family.axes and not shape:
        return "needs --shape, such as 28x28 for images or 50x4 for 50 steps of 4 features"
    if family.axes and len(shape) not in family.axes:
        return f"cannot read a --shape of {len(shape)} numbers"
    return None


@cache
def bundled_space(family: Family) -> Space:
    return load_space(bundled_folder() / f"{family.name}.yaml")


def load_spaces(families: Sequence[Family], custom: Path | None) -> dict[str, Space]:
    """Each family's space: the user's file where `custom` holds one, else the bundled file."""
    files = space_files(custom, FAMILIES) if custom else {}
    own = {name: rules.load_checked(file, _rules(FAMILIES[name])) for name, file in files.items()}
    return {family.name: own.get(family.name) or bundled_space(family) for family in families}


def _rules(family: Family) -> dict[str, rules.Rule]:
    own = {each.name: rules.rule_like(each) for each in bundled_space(family).parameters}
    if family.passes_to:
        # A library refuses a word that it does not know. Numbers enter our guesses of cost first.
        arguments = inspect.signature(resolve_name(family.passes_to)).parameters
        numbers = {name: rule for name, rule in own.items() if rule in (rules.COUNT, rules.NUMBER)}
        own = dict.fromkeys({*own, *arguments} - {"random_state", "kwargs"}, rules.ANYTHING)
        own |= numbers
    encoding = {} if family.arrange else rules.rules_of(Encoding)  # a grid's cells stay as they are
    known = own | encoding | {"log_target": rules.SWITCH}
    return {name: SPECIAL_RULES.get(name, rule) for name, rule in known.items()}
