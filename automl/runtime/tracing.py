"""Lets an export follow a prediction, so that each step's arithmetic is written only once.

The export passes a stand-in for one row through the very code that predicts, and records what
NumPy is asked to do with it. Code that predicts must therefore let the stand-in through: it calls
`astype` in place of `np.asarray`, makes new arrays `like=` its input, and does not branch on a
cell's value. What NumPy cannot hand over goes in a function that is marked `primitive`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy import special

from .task import Array

Function = TypeVar("Function", bound=Callable[..., Any])
# Far coarser than a float64's last bit, and finer than float32's, in which learners get it.
GRID = 2.0**-28


def on_grid(values: Array, portable: bool) -> Array:
    """If `portable`, round off the last bits of a sine or a logarithm, on which runtimes differ.

    They would decide the side of a row that ties with a split at the median, or with a quantile.
    """
    return np.floor(values / GRID + 0.5) * GRID if portable else values


def primitive(function: Function) -> Function:
    """Mark a function that the export implements itself, under the same name."""

    @wraps(function)
    def dispatch(*arguments: Any) -> Any:
        for argument in arguments:
            if not isinstance(argument, np.ndarray) and hasattr(argument, "__array_function__"):
                return argument.__array_function__(function, (type(argument),), arguments, {})
        return function(*arguments)

    return cast(Function, dispatch)


@primitive
def entries_at(table: Array, positions: Array) -> Array:
    return table[positions]


@primitive
def softmax(logits: Array) -> Array:
    return special.softmax(logits, axis=1)


@primitive
def interpolate_columns(values: Array, knots: Array, heights: Array) -> Array:
    """Do as `np.interp` for each column of `values`, with the same column of `knots`."""
    result = np.empty(values.shape, order="F")
    for j, column in enumerate(knots.T):
        result[:, j] = np.interp(values[:, j], column, heights)
    return result
