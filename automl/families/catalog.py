"""The table of families, and their search spaces."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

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
from automl.families.parameters import REFUSED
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


def load_spaces(
    families: Sequence[Family], custom: Path | None, task: Task | None = None
) -> dict[str, Space]:
    """Each family's space: the user's file where `custom` holds one, else the bundled file."""
    own = {}
    for name, file in (space_files(custom, FAMILIES) if custom else {}).items():
        family = FAMILIES[name]
        own[name] = rules.load_checked(file, _rules(family), task if family in families else None)
    return {family.name: own.get(family.name) or bundled_space(family) for family in families}


def _rules(family: Family) -> rules.Rules:
    bundled = {each.name: rules.rule_like(each) for each in bundled_space(family).parameters}
    encoding = {} if family.arrange else _encoding_rules(family.encoding)  # grids are not encoded
    target = {
        "log_target": rules.SWITCH.only_for("regression"),
        "trend": rules.SWITCH.only_for("regression", "time_feature"),
        "half_life": rules.POSITIVE.only_for("time"),
    }
    return {**REFUSED, **bundled, **encoding, **target, **family.parameters}


def _encoding_rules(default: Encoding) -> rules.Rules:
    """Those of a learner that needs a full matrix of numbers. Others widen them."""
    typed = rules.rules_of(Encoding)
    return typed | {
        "categories": rules.one_of("one_hot", "target").because("native is for the boosters"),
        "impute": rules.one_of(True).because("this learner cannot take missing values"),
        "imputation": typed["imputation"].only_with("impute", True, default=default.impute),
        "max_correlation": rules.SHARE,
    }
