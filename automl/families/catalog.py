"""The bundled families, and where the names that a user gives become `Family` objects."""

import copyreg
import pickle
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from automl import pickling
from automl.families.catboost import CATBOOST
from automl.families.cnn import CNN
from automl.families.family import Family
from automl.families.gaussian_process import GAUSSIAN_PROCESS
from automl.families.glm import GLM
from automl.families.knn import KNN
from automl.families.lda import LDA
from automl.families.lightgbm import LIGHTGBM
from automl.families.linear import LINEAR
from automl.families.lstm import LSTM
from automl.families.mars import MARS
from automl.families.naive_bayes import NAIVE_BAYES
from automl.families.nca import NCA
from automl.families.perceptrons import MLP, REALMLP
from automl.families.svm import SVM
from automl.families.trees import BAGGING, EXTRA_TREES, RANDOM_FOREST, TREE
from automl.families.xgboost import XGBOOST
from automl.messages import message
from automl.runtime.encoding.options import STEPS, Encoding
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Shape
from automl.runtime.task import Task
from automl.spaces import rules
from automl.spaces.loading import space_files
from automl.spaces.rules import REFUSED

BUNDLED = (
    LINEAR,
    GLM,
    MARS,
    KNN,
    NCA,
    NAIVE_BAYES,
    LDA,
    SVM,
    GAUSSIAN_PROCESS,
    TREE,
    BAGGING,
    RANDOM_FOREST,
    EXTRA_TREES,
    XGBOOST,
    LIGHTGBM,
    CATBOOST,
    MLP,
    REALMLP,
    CNN,
    LSTM,
)
FAMILIES = {family.name: family for family in BUNDLED}
ALL = "all"  # among the names of families, stands for each bundled one that suits the table


def choose_families(
    wanted: Sequence[str | Family] | None, task: Task, shape: Shape = ()
) -> list[Family]:
    """Return the bundled families that are wanted, in the order of `BUNDLED`, then the user's own.

    By default, all those are wanted that suit the task and the shape.
    """
    own = [family for family in wanted or () if isinstance(family, Family)]
    names = [name for name in wanted or [ALL] if isinstance(name, str)]
    suited = [name for name, family in FAMILIES.items() if not _objection(family, task, shape)]
    for name in names:
        if name not in (*suited, ALL):
            known = name in FAMILIES
            problem = _objection(FAMILIES[name], task, shape) if known else "is not a model family"
            raise AutoMLError(
                f"{name!r} " + (problem or "") + f". Use any of: {', '.join(suited)}."
            )
    for at, family in enumerate(own):
        if family.name in (*FAMILIES, ALL, "ensemble") or family in own[:at]:
            raise AutoMLError(f"The name {family.name!r} is taken. Give your family another.")
        if problem := _objection(family, task, shape):
            raise AutoMLError(f"The family {family.name!r} " + problem + ".")
    return [FAMILIES[name] for name in suited if ALL in names or name in names] + own


def _objection(family: Family, task: Task, shape: Shape) -> str | None:
    if task.kind not in family.tasks:
        return f"cannot do {task}"
    if family.axes and not shape:
        return message("needs {shape}, such as 28x28 for images or 50x4 for 50 steps of 4 features")
    if family.axes and len(shape) not in family.axes:
        return message("cannot read a {shape} of ") + f"{len(shape)} numbers"
    return None


def with_user_spaces(
    families: Sequence[Family], custom: Path | None, task: Task | None = None
) -> dict[str, Family]:
    """Return the families by name, with the user's space where `custom` holds a file for one."""
    chosen = {family.name: family for family in families}
    known = FAMILIES | chosen
    for name, file in (space_files(custom, known) if custom else {}).items():
        space = rules.load_checked(file, rules_for(known[name]), task if name in chosen else None)
        if name in chosen:
            chosen[name] = replace(chosen[name], own_space=space)
    return chosen


def rules_for(family: Family) -> rules.Rules:
    """Return the rules for all that a user's space may set for this family."""
    bundled = {parameter.name: rules.rule_like(parameter) for parameter in family.space.parameters}
    encoding = {} if family.arrange else _encoding_rules(family.encoding)  # grids are not encoded
    target = {
        "log_target": rules.SWITCH.only_for("regression"),
        "least_squares": rules.SWITCH.only_for("regression"),
        "trend": rules.SWITCH.only_for("regression", "time_feature"),
        "half_life": rules.POSITIVE.only_for("time"),
    }
    return {**REFUSED, **bundled, **encoding, **target, **family.parameters}


def _encoding_rules(default: Encoding) -> rules.Rules:
    """Return the preprocessing rules of a learner that needs numbers without gaps.

    A family that can take more widens them in its `parameters`.
    """
    typed = {name: rule for step in STEPS for name, rule in rules.rules_of(step).items()}
    impute = default.options["impute"]
    return typed | {
        "categories": rules.one_of("one_hot", "target").because("native is for the boosters"),
        "impute": rules.one_of(True).because("this learner cannot take missing values"),
        "imputation": typed["imputation"].only_with("impute", True, default=impute),
        "max_correlation": rules.SHARE,
    }


def _bundled(name: str) -> Family:
    return next(family for family in BUNDLED if family.name == name)


def _by_value(pickled: bytes) -> Family:
    return Family(**pickle.loads(pickled))


def _reduce(family: Family) -> Any:
    """Pickle a bundled family by name, since every job carries one, and any other by value."""
    if any(family is bundled for bundled in BUNDLED):
        return _bundled, (family.name,)
    values = {field.name: getattr(family, field.name) for field in fields(family)}
    return _by_value, (pickling.dumps(values),)


copyreg.pickle(Family, _reduce)
