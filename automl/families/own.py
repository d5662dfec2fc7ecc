"""A user's own family, made from a scikit-learn estimator."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from automl import pickling
from automl.arguments import check_arguments
from automl.families.catalog import rules_for
from automl.families.estimators import FitEstimator, weight_keyword
from automl.families.family import PREPARATION_PARAMETERS, Family, Sample
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.spaces import rules
from automl.spaces.loading import load_space, parse_space
from automl.spaces.space import Params, Space

_PLAIN = rules.Rule(
    "numbers, text, tuples or None",
    lambda value: value is None or isinstance(value, int | float | str | tuple),
)
_CLASH = rules.refused("a preprocessing option has the same name. Put the estimator in a pipeline")


def make_family(
    name: str,
    estimator: BaseEstimator,
    space: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    monotone: str | None = None,
    keeps_rows: bool = False,
) -> Family:
    """Make a model family of your own, for the `families` of a search.

    It is tuned, blended and registered as a bundled family is. The estimator is given a matrix of
    scaled numbers without gaps, and classes numbered from 0 or a standardised target.

    Parameters
    ----------
    name : str
        In lower-case letters, digits and underscores. It names the family in results and runs.
    estimator : scikit-learn classifier or regressor
        It may be a pipeline, or a class of your own from a notebook, a script or a module. A
        classifier needs `predict_proba` or `decision_function`.
    space : dict, str or path, optional
        The parameters to tune, written as in a search space file, or the path of such a file. A
        list is a choice. Preprocessing options, such as `scaling`, may be among them.
    monotone : str, optional
        The estimator's parameter that takes 1, -1 or 0 for each column, such as "monotonic_cst".
        Without one, the family sits out of a search with monotone effects.
    keeps_rows : bool, default=False
        Whether the fitted estimator holds training rows, which the saved model then says.

    Returns
    -------
    Family

    Raises
    ------
    AutoMLError
        If the estimator cannot be used or pickled, or the space does not fit it.

    Examples
    --------
    >>> from sklearn.linear_model import HuberRegressor
    >>> space = {"epsilon": {"type": "float", "low": 1.1, "high": 3}}
    >>> huber = automl.make_family("huber", HuberRegressor(), space)
    >>> automl.search("houses.csv", "price", families=["all", huber])
    """
    check_arguments(make_family, {"name": name, "keeps_rows": keeps_rows})
    if not re.fullmatch(r"[a-z][a-z0-9_]*", str(name)):
        raise AutoMLError(f"Name the family in lower-case letters, digits and _, not {name!r}.")
    kind = kind_of(estimator, f"The family {name!r}")
    if kind == "classification" and not any(
        hasattr(estimator, method) for method in ("predict_proba", "decision_function")
    ):
        raise AutoMLError(f"The family {name!r} needs predict_proba or decision_function.")
    known = estimator.get_params()
    if monotone is not None and str(monotone) not in known:
        raise AutoMLError(f"{type(estimator).__name__} has no parameter {monotone!r}.")
    try:
        libraries = pickling.libraries_of(estimator)
    except Exception as error:  # whatever the user's object raises
        raise AutoMLError(
            f"The family {name!r} cannot be pickled for workers and the saved model: {error}."
        ) from error
    family = Family(
        name,
        f"Your own {type(estimator).__name__}",
        train=FitEstimator(partial(_build, clone(estimator), monotone)),
        own_space=parse_space({}),
        parameters={key: _CLASH if key in PREPARATION_PARAMETERS else _PLAIN for key in known},
        tasks=(kind,),
        libraries=tuple(library for library in libraries if library != "sklearn"),
        keeps_rows=keeps_rows,
        monotone=monotone is not None,
        takes_weights=weight_keyword(estimator) is not None,
    )
    return replace(family, own_space=_space(family, {} if space is None else space))


def _space(family: Family, given: Mapping[str, Any] | str | os.PathLike[str]) -> Space:
    if isinstance(given, str | os.PathLike):
        return rules.checked(load_space(Path(given)), family.name, str(given), rules_for(family))
    if not isinstance(given, Mapping):
        raise AutoMLError(f"The space of {family.name!r} must be a dict, or a YAML file's path.")
    listed = {
        key: np.asarray(values).tolist() if isinstance(values, np.ndarray | range) else values
        for key, values in given.items()
    }
    return rules.checked(parse_space(listed), family.name, "The space", rules_for(family))


def check_take_weights(families: Iterable[Family]) -> None:
    for family in families:
        if not family.takes_weights:
            raise AutoMLError(
                f"The family {family.name!r} takes no sample_weight in its fit, which "
                + message("{weight}, {exposure} and a metric of relative errors all need.")
            )


def kind_of(estimator: object, subject: str) -> str:
    """Return the `Task.kind` of a user's estimator. `subject` starts the error if it has none."""
    try:
        if is_classifier(estimator) or is_regressor(estimator):
            clone(estimator)
            return "classification" if is_classifier(estimator) else "regression"
    except (AttributeError, TypeError, RuntimeError):  # it is no estimator, or clone refuses it
        pass
    found = "a class" if isinstance(estimator, type) else f"a {type(estimator).__name__}"
    raise AutoMLError(
        f"{subject} is {found}. Give a scikit-learn classifier or regressor that `clone` can "
        "copy, such as Ridge() or a pipeline that ends in one."
    )


def seeded_clone(estimator: BaseEstimator, seed: int) -> Any:
    """Return a copy in which each `random_state` that the user left unset is `seed`."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))  # as NumPy allows


def _build(estimator: BaseEstimator, monotone: str | None, params: Params, sample: Sample) -> Any:
    constraints = {monotone: sample.constraints} if monotone and sample.constraints else {}
    return seeded_clone(estimator, sample.seed).set_params(**params).set_params(**constraints)
