"""Checks a public function's arguments against its type annotations."""

import inspect
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
import pandas as pd

from automl.messages import parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import ArrowTable

# Each of these takes many forms, and has a parser whose refusals say more than a type could.
_PARSED = (
    "budget",
    "competitors",
    "families",
    "max_latency",
    "metric",
    "monotone",
    "quantiles",
    "shape",
    "top",
)

_WORDS: dict[Any, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    os.PathLike: "a path",
    Hashable: "a column's name",
    Iterable: "a list of them",
    Mapping: "a dict",
    pd.DataFrame: "a pandas DataFrame",
    ArrowTable: "a polars DataFrame, an Arrow table",  # two items of the list
}


def check_arguments(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Raise an `AutoMLError` for the first of `given` whose type `function` does not take.

    None stands for any default, and NumPy's scalars count as Python's.
    """
    for name, declared in inspect.signature(function).parameters.items():
        value, kinds = given.get(name), _alternatives(declared.annotation)
        is_default = value is None and declared.default is not declared.empty
        if name not in given or name in _PARSED or declared.annotation is declared.empty:
            continue
        if not is_default and not any(_is(value, kind) for kind in kinds):
            listed = ", ".join(_in_words(kind) for kind in kinds if kind is not NoneType)
            wanted = " or ".join(listed.rsplit(", ", 1))
            raise AutoMLError(
                parameter(name) + f" cannot be {type_in_words(value)}. Give {wanted}."
            )


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _is(value: Any, kind: Any) -> bool:
    if kind is Any:
        return True
    is_switch = isinstance(value, bool | np.bool_)
    if kind is bool:
        return is_switch
    if kind in (int, float):
        return not is_switch and isinstance(value, Integral if kind is int else Real)
    if kind is ArrowTable and isinstance(value, pd.Series):  # which offers a stream too
        return False
    if get_origin(kind) is Iterable:
        if isinstance(value, Mapping | bytes | pd.DataFrame) or not np.iterable(value):
            return False
        items = value if isinstance(value, Collection) else ()  # a generator is not used up
        kinds = _alternatives(get_args(kind)[0])
        return all(any(_is(item, allowed) for allowed in kinds) for item in items)
    return isinstance(value, get_origin(kind) or kind)


def _in_words(kind: Any) -> str:
    plain = get_origin(kind) or kind
    return _WORDS.get(plain) or f"a {plain.__name__}"


def type_in_words(value: Any) -> str:
    """Describe a value's type and never the value, which may be a table or hold a password."""
    if value is None:
        return "None"
    library = type(value).__module__.partition(".")[0]
    name = type(value).__name__ if library == "builtins" else f"{library} {type(value).__name__}"
    if isinstance(value, list | tuple | set) and value:
        name += " of " + " and ".join(sorted({type(item).__name__ for item in value}))
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
