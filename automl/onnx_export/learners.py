"""Replaces the parts of a predictor that belong to other libraries with ones that can be traced.

Classes are told by name, since those of a loaded model come from its own copy of the code.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import pairwise
from types import MethodType
from typing import Any

import numpy as np

from automl.onnx_export.boosters import lightgbm_margins, xgboost_margins
from automl.onnx_export.catboost import catboost_margins
from automl.onnx_export.graph import Untraceable
from automl.onnx_export.trees import Tree, sum_of_trees
from automl.runtime.storage.estimators import MODULES
from automl.runtime.storage.trees import LEAF, Forest
from automl.runtime.tracing import softmax

_BOOSTERS: dict[str, Callable[..., Any]] = {
    "lightgbm": lightgbm_margins,
    "xgboost": xgboost_margins,
    "catboost": catboost_margins,
}


def traceable(part: Any) -> Any:
    """Return a predictor, or any of its fields, in a form that takes a traced matrix."""
    name = type(part).__name__
    if isinstance(part, list | tuple) and type(part) in (list, tuple):
        return type(part)(map(traceable, part))
    if isinstance(part, partial) and isinstance(part.func, MethodType):
        booster = part.func.__self__
        if margins := _BOOSTERS.get(_library_of(booster)):
            return partial(margins, booster, **part.keywords)
    if isinstance(part, MethodType):
        return _estimator(part.__self__, part.__name__)
    if not callable(part) or isinstance(part, type):
        return part
    if not _library_of(part).startswith("automl") or name == "NeighbourVote":
        return partial(_refuse, "its learner")
    if name == "WithIntegerCodes":
        return traceable(part.predict)
    if name == "KernelExpansion":
        return partial(_kernel_expansion, part)
    if is_dataclass(type(part)):
        return replace(part, **{f.name: traceable(getattr(part, f.name)) for f in fields(part)})
    return part


def _library_of(part: Any) -> str:
    owner = part if hasattr(part, "__qualname__") else type(part)
    return str(getattr(owner, "__module__", "")).partition(".")[0]


def _refuse(what: str, matrix: Any) -> None:
    raise Untraceable(what)


def _estimator(estimator: Any, method: str) -> Callable[[Any], Any]:
    name = type(estimator).__name__
    if name == "Forest" and _library_of(estimator).startswith("automl"):
        return partial(_forest, estimator)
    module = MODULES.get(name) if _library_of(estimator) == "sklearn" else None
    if module in ("tree", "ensemble"):
        return partial(_forest, Forest.of(estimator))
    if name in _SCORES and module:
        scores = partial(_SCORES[name], estimator)
    elif module == "linear_model":
        scores = partial(_linear, estimator)
    else:
        return partial(_refuse, f"the estimator {name}")
    return partial(_probabilities, scores) if method == "predict_proba" else scores


def _probabilities(scores: Callable[[Any], Any], matrix: Any) -> Any:
    logits = scores(matrix)
    return softmax(np.hstack([np.zeros((1, 1)), logits]) if logits.shape[1] == 1 else logits)


def _linear(estimator: Any, matrix: Any) -> Any:
    return matrix @ estimator.coef_.T + estimator.intercept_


def _quadratic(estimator: Any, matrix: Any) -> Any:
    scores = []
    classes = zip(estimator.means_, estimator.rotations_, estimator.scalings_, strict=True)
    for centre, rotation, variances in classes:
        distances = np.square((matrix - centre) @ (rotation / np.sqrt(variances))).sum(axis=1)
        scores.append(-0.5 * (distances + np.log(variances).sum()))
    return np.column_stack(scores) + np.log(estimator.priors_)


def _naive_bayes(estimator: Any, matrix: Any) -> Any:
    distances = (np.square(matrix[:, None] - estimator.theta_) / estimator.var_).sum(axis=2)
    return np.log(estimator.class_prior_) - 0.5 * (distances + np.log(estimator.var_).sum(axis=1))


_SCORES = {
    "LinearDiscriminantAnalysis": _linear,
    "QuadraticDiscriminantAnalysis": _quadratic,
    "GaussianNB": _naive_bayes,
}


def _forest(forest: Forest, matrix: Any) -> Any:
    trees = []
    for start, end in pairwise([0, *forest.ends]):
        span = slice(start, end)
        steps = forest.children[:, span]
        left, right = np.where(steps > 0, steps + np.arange(end - start), LEAF)
        splits = forest.features[span].astype(int), forest.thresholds[span], left, right
        trees.append(Tree(*splits, forest.missing_go_left[span], forest.values[span]))
    return sum_of_trees(trees, matrix, forest.values.shape[1]) / len(trees)


def _kernel_expansion(expansion: Any, matrix: Any) -> Any:
    matrix, support, kernel = matrix.astype(float), expansion.support, expansion.kernel
    values, gamma = matrix @ support.T, kernel["gamma"]
    match kernel["metric"]:
        case "rbf":
            norms = np.square(matrix).sum(axis=1, keepdims=True) + np.square(support).sum(axis=1)
            values = np.exp(gamma * np.minimum(2 * values - norms, 0))
        case "poly":
            values = (gamma * values + kernel["coef0"]) ** kernel["degree"]
        case "sigmoid":
            values = np.tanh(gamma * values + kernel["coef0"])
    return values @ expansion.coefficients + expansion.intercepts
