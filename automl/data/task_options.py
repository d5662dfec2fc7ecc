"""Reads the options that shape the task: a decision rule, costs, quantiles and an exposure."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from automl.data.capacity import Capacity, percent_text
from automl.data.options import ReadOptions
from automl.data.target import spelling_key
from automl.messages import message, parameter
from automl.runtime.cells import shorten, text_of
from automl.runtime.classification import Classification
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.quantiles import Quantiles
from automl.runtime.regression import Rate
from automl.runtime.task import CostMatrix, DecisionRule, Target

RULE_OPTIONS = ("cost", "min_precision", "min_recall", "threshold", "top")

_OUTCOMES = (("tn", "fp"), ("fn", "tp"))  # laid out as a cost matrix is
_NAMES = ("fn", "fp", "tp", "tn")
MAX_QUANTILES = 25  # each costs LightGBM and the linear models a fit of its own
# CatBoost reads a level from text, where Python would write a smaller one with an exponent.
MIN_LEVEL = 0.0001


def cost_text(cost: object) -> str:
    """Return costs of any form that a search takes as they are typed on the command line.

    That is `fn=20,fp=1`, or else a matrix in JSON.
    """
    given = _decoded(cost) if isinstance(cost, str) else cost
    if isinstance(given, pd.DataFrame):
        given = given.to_dict("index") if given.index.is_unique else given
    elif isinstance(given, np.ndarray):
        given = given.tolist()

    if isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values()):
        rows = {
            text_of(truth): {text_of(label): _amount(value) for label, value in row.items()}
            for truth, row in given.items()
        }
        return json.dumps(rows, ensure_ascii=False)
    if isinstance(given, Mapping):
        named = {str(key).strip().lower(): value for key, value in given.items()}
        if {"fn", "fp"} <= named.keys() <= set(_NAMES):
            return ",".join(f"{key}={_amount(named[key])}" for key in _NAMES if key in named)
    elif isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        return json.dumps([[_amount(value) for value in row] for row in given])
    raise AutoMLError(
        parameter("cost")
        + f" is {shorten(repr(cost))}. Give the costs of a false negative and a false positive, "
        + message("as in {cost}, or a matrix with a row for each true class.", cost="fn=20,fp=1")
    )


def is_matrix(cost: str) -> bool:
    return cost.lstrip().startswith(("{", "["))


def check_rule_options(options: ReadOptions) -> None:
    """Refuse the decision options that are wrong whatever the table holds."""
    given = _given(options)
    if len(given) > 1:
        first, second = map(parameter, list(given)[:2])
        raise AutoMLError("Give " + first + " or " + second + ", not both: each sets the decision.")
    for name, value in given.items():
        is_share = isinstance(value, Real) and 0 < float(value) < 1
        if name not in ("cost", "top") and not is_share:
            raise AutoMLError(
                parameter(name) + f" is {value!r}. Give a number between 0 and 1, such as 0.8."
            )


def with_decision_rule(target: Target, options: ReadOptions, rows: int) -> Target:
    """Return the target with the decision rule that the options give it, in a table of `rows`."""
    if not (given := _given(options)):
        return target
    [(name, value)], task = given.items(), target.task
    if not isinstance(task, Classification):
        raise AutoMLError(
            parameter(name) + f" is for classes, and the target {target.name!r} is a quantity."
        )
    if not task.has_threshold and not (name == "cost" and is_matrix(value)):
        instead = "leave it out." if name == "top" else message("give {cost} a matrix instead.")
        raise AutoMLError(
            parameter(name, value)
            + f" is for two classes, and the target {target.name!r} has {task.n_classes}: "
            + instead
        )
    if name == "top":
        return replace(target, task=replace(task, rule=_top_rule(Capacity.parse(value), rows)))
    given[name] = cost_matrix(value, task.classes) if name == "cost" else float(value)
    return replace(target, task=replace(task, rule=DecisionRule(**given)))


def _top_rule(capacity: Capacity, rows: int) -> DecisionRule:
    """Turn a count into a share of the table, so that folds of any size are scored alike."""
    if (share := capacity.share_of(rows)) >= 1:
        raise AutoMLError(
            parameter("top", capacity.count)
            + f" would flag all of the {rows:,} rows that are searched. Give fewer, or the share "
            + message("of new rows that you can act on, as in {top}.", top="5%")
        )
    return DecisionRule(top=share, top_count=capacity.count)


def cost_matrix(cost: str, classes: Sequence[Any]) -> CostMatrix:
    """Parse a `cost_text` in the order of `classes`. A right answer is free unless priced."""
    given = _decoded(cost)
    if not is_matrix(cost):
        matrix = np.array([[float(given.get(key, 0)) for key in row] for row in _OUTCOMES])
    elif isinstance(given, list):
        matrix = _from_lists(given, classes)
    else:
        matrix = np.array([[_entry(given, truth, label) for label in classes] for truth in classes])

    regrets = matrix - matrix.diagonal()[:, None]
    # A class whose mistakes are all free would never be predicted.
    for label, row in zip(classes, regrets, strict=True):
        if row.min() < 0 or not row.any():
            raise AutoMLError(
                parameter("cost") + f" must make a mistake on a row of class {label!r} cost more "
                "than the right answer. Write a gain as a negative cost."
            )
    return tuple(map(tuple, matrix.astype(float).tolist()))


def describe_rule(rule: DecisionRule, classes: Sequence[Any]) -> str:
    """Return the option that gives this rule, as a user would write it."""
    if rule.cost is not None and len(classes) == 2:
        (tn, fp), (fn, tp) = rule.cost
        if_right = {name: amount for name, amount in {"tp": tp, "tn": tn}.items() if amount}
        return parameter("cost", cost_text({"fn": fn, "fp": fp} | if_right))
    if rule.cost is not None:
        return "a cost matrix"
    if rule.top is not None:
        return parameter("top", rule.top_count or percent_text(rule.top, digits=11))
    given = (parameter(name, value) for name, value in vars(rule).items() if value is not None)
    return next(given, "no decision rule")


def _given(options: ReadOptions) -> dict[str, Any]:
    return {name: value for name in RULE_OPTIONS if (value := getattr(options, name)) is not None}


def _decoded(text: str) -> Any:
    """Parse a JSON matrix or pairs such as fn=20,fp=1. Return None for any other text."""
    try:
        if is_matrix(text):
            return json.loads(text)
        pairs = [part.split("=") for part in text.split(",")]
        named = {key.strip().lower(): value for key, value in pairs}
    except ValueError:
        return None
    return named if len(named) == len(pairs) else None


def _amount(given: Any) -> float:
    try:
        amount = float(given)
    except (TypeError, ValueError):
        amount = math.nan
    if not math.isfinite(amount):
        raise AutoMLError(parameter("cost") + f" holds {shorten(repr(given))}. Give a number.")
    return int(amount) if amount.is_integer() else amount


def _from_lists(rows: list[list[float]], classes: Sequence[Any]) -> Any:
    """Reorder a matrix that follows the sorted labels, as scikit-learn's confusion matrix does."""
    are_numbers = all(isinstance(label, Real) for label in classes)
    ordered = sorted(classes, key=None if are_numbers else str)
    if {len(rows), *map(len, rows)} != {len(classes)}:
        raise AutoMLError(
            parameter("cost") + f" needs {len(classes)} rows of {len(classes)} numbers, for the "
            f"classes {listing(ordered)} in that order."
        )
    positions = [ordered.index(label) for label in classes]
    return np.array(rows)[np.ix_(positions, positions)]


def _entry(rows: dict[str, dict[str, float]], truth: object, predicted: object) -> float:
    amount = _under(_under(rows, truth) or {}, predicted)
    if amount is None and truth != predicted:
        raise AutoMLError(
            parameter("cost") + f" does not say what it costs to predict {predicted!r} for a row "
            f"of class {truth!r}. Give a cost for each mistake."
        )
    return amount or 0


def _under(entries: dict[str, Any], label: object) -> Any:
    """Return the entry for a class, whose label may be spelled in any way that a cell may."""
    alike = [entry for key, entry in entries.items() if spelling_key(key) == spelling_key(label)]
    return entries.get(text_of(label), alike[0] if len(alike) == 1 else None)


def quantiles_text(quantiles: object) -> str | None:
    """Return the levels, given as text or as numbers, in rising order as the command takes them."""
    listed = quantiles.replace(",", " ").split() if isinstance(quantiles, str) else quantiles
    levels = sorted(set(map(_level, listed if isinstance(listed, Iterable) else [listed])))
    if len(levels) > MAX_QUANTILES:
        raise AutoMLError(parameter("quantiles") + f" takes at most {MAX_QUANTILES} levels.")
    return ",".join(map(str, levels)) or None


def _level(written: object) -> float:
    try:
        level = round(float(str(written)), 6)  # so that 3 * 0.1 names the column quantile_0.3
    except ValueError:
        level = 0
    if not MIN_LEVEL <= level <= 1 - MIN_LEVEL:
        raise AutoMLError(
            parameter("quantiles") + f" holds {str(written)!r}. Give levels between 0 and 1, "
            "such as 0.1,0.5,0.9."
        )
    return level


def check_regression_options(options: ReadOptions, metric: object) -> None:
    has_exposure = options.exposure is not None
    if options.quantiles and has_exposure:
        raise AutoMLError(
            message(
                "Give {quantiles} or {exposure}, not both: a count's quantiles are not in "
                "proportion to its exposure."
            )
        )
    if options.quantiles and metric not in (None, "pinball"):
        raise AutoMLError(
            message("Give {quantiles} or {metric}, not both: quantiles are scored by pinball loss.")
        )
    if has_exposure and options.shape is not None:
        raise AutoMLError(
            message("Give {exposure} or {shape}, not both: every column is a cell of the shape.")
        )
    if has_exposure and metric == "rmsle":
        raise AutoMLError(
            message(
                "Give {exposure} or {metric}, not both: the best prediction by it is not in "
                "proportion to the exposure.",
                metric="rmsle",
            )
        )


def with_regression_task(target: Target, options: ReadOptions) -> Target:
    if not options.quantiles and options.exposure is None:
        return target
    if target.classes:
        raise AutoMLError(
            parameter("quantiles" if options.quantiles else "exposure")
            + f" is for a numeric target, and {target.name!r} has classes."
        )
    if options.quantiles:
        return replace(target, task=Quantiles(tuple(map(float, options.quantiles.split(",")))))
    return replace(target, task=Rate())
