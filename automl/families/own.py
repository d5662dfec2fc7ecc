"""A user's own family, made from a scikit-learn estimator."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from automl import pickling
from automl.arguments import check_arguments
from automl.families.catalog import rules_for
from automl.families.family import PREPARATION_PARAMETERS, Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.predictors import FromMargins, InDoublePrecision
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
        train=_FitClone(clone(estimator), monotone),
        own_space=parse_space({}),
        parameters={key: _CLASH if key in PREPARATION_PARAMETERS else _PLAIN for key in known},
        tasks=(kind,),
        libraries=tuple(each for each in libraries if each != "sklearn"),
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
        key: np.asarray(each).tolist() if isinstance(each, np.ndarray | range) else each
        for key, each in given.items()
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
    """The `Task.kind` that a user's estimator does. `subject` starts the error if it does none."""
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


def weight_keyword(estimator: BaseEstimator) -> str | None:
    """The argument by which its `fit` takes the rows' weights, if it has one."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (keyword := weight_keyword(last)) and f"{step}__{keyword}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # A grid search and its like hand their arguments on.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return weight_keyword(estimator.estimator) if is_search else None


def seeded_clone(estimator: BaseEstimator, seed: int) -> Any:
    """A copy in which each `random_state` that the user left unset is `seed`."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))  # as NumPy allows


@dataclass(frozen=True)
class _FitClone:
    estimator: BaseEstimator
    monotone: str | None

    def __call__(self, params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
        estimator = seeded_clone(self.estimator, sample.seed).set_params(**params)
        if self.monotone and sample.constraints:
            estimator.set_params(**{self.monotone: sample.constraints})
        keyword = weight_keyword(estimator) or "sample_weight"
        weights = {} if sample.weights is None else {keyword: sample.weights}
        estimator.fit(sample.matrix.astype(float), sample.y, **weights)
        predict = getattr(estimator, sample.task.response_method, None) or FromMargins(
            estimator.decision_function, sample.task
        )
        return lambda rounds: InDoublePrecision(predict)
