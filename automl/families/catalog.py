"""The table of families, and their search spaces."""

import inspect
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, get_args, get_origin, get_type_hints

from automl.families.catboost import CATBOOST
from automl.families.cnn import CNN
from automl.families.family import PREPARATION_PARAMETERS, Family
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
from automl.spaces.loading import bundled_folder, load_space, space_files
from automl.spaces.space import Choice, Parameter, Space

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


def load_spaces(families: Sequence[Family], custom: Path | None) -> dict[str, Space]:
    """Each family's space: the user's file where `custom` holds one, else the bundled file."""
    files = space_files(custom, FAMILIES) if custom else {}
    own = {name: _users_space(FAMILIES[name], file) for name, file in files.items()}
    return {family.name: own.get(family.name) or bundled_space(family) for family in families}


def _users_space(family: Family, file: Path) -> Space:
    space = load_space(file)
    known = PREPARATION_PARAMETERS | {p.name for p in bundled_space(family).parameters}
    if family.passes_to:
        known |= set(inspect.signature(resolve_name(family.passes_to)).parameters)
    for parameter in space.parameters:
        if parameter.name not in known:
            raise AutoMLError(
                f"{file}: {family.name} has no parameter {parameter.name!r}. "
                f"Use any of: {', '.join(sorted(known))}."
            )
        _check_values(family, file, parameter)
    return space


def _check_values(family: Family, file: Path, parameter: Parameter) -> None:
    """A library's learner refuses a value it does not know. Our own parameters are checked here."""
    hint, domain = get_type_hints(Encoding).get(parameter.name), parameter.domain
    words = _words(family, parameter.name)
    for value in domain.values if isinstance(domain, Choice) else [domain.low, domain.high]:
        complaint = f"{file}: {parameter.name!r} cannot be {value!r}."
        if words and value not in words:
            raise AutoMLError(f"{complaint} Use any of: {', '.join(words)}.")
        if hint is bool and not isinstance(value, bool):
            raise AutoMLError(f"{complaint} Use true or false.")
        if hint in (int, float) and (type(value) not in (int, hint) or value < 0):
            raise AutoMLError(f"{complaint} Use a {'whole ' * (hint is int)}number, 0 or more.")


def _words(family: Family, name: str) -> tuple[str, ...]:
    """The values of one of our parameters that is a choice between words."""
    hint = get_type_hints(Encoding).get(name)
    if get_origin(hint) is Literal:
        return get_args(hint)
    domain = next((p.domain for p in bundled_space(family).parameters if p.name == name), None)
    if family.passes_to or not isinstance(domain, Choice):
        return ()
    return tuple(value for value in domain.values if isinstance(value, str))
