"""Guesses whether a target of numbers holds classes or a quantity."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from automl.messages import message
from automl.runtime.task import Array
from automl.text import words_in

_CLASS_WORDS = {"class", "label", "category", "type", "code", "digit", "cluster", "segment"}
_FEW_VALUES = 20  # Ratings and class codes seldom have more, so more is no cause for doubt.
_CHANCE = 2.5  # standard errors by which two frequencies must differ; chance does so in 1% of pairs


class Guess(NamedTuple):
    are_classes: bool
    doubt: str | None = None  # a line for the user, where the other task is plausible too


def guess_task(name: Hashable, values: Array, counts: Array, metric_task: str | None) -> Guess:
    """Guess from the target's distinct `values`, unless a stated metric's task settles it."""
    if metric_task == "regression":
        return Guess(False)
    if len(values) == 2:
        return Guess(True)
    if metric_task == "classification":
        return Guess(bool(counts.mean() >= 2))
    if (values % 1).any() or counts.mean() < 3:
        return Guess(False)
    starts_low = values.min() in (0, 1)
    is_run = starts_low and np.ptp(values) + 1 == len(values)
    is_even = counts.min() >= max(counts.max() / 1.5, 10)
    if is_run and is_even and 10 <= len(values) <= 50:
        return Guess(True)  # as digits are
    if len(values) > _FEW_VALUES:
        return Guess(False)
    may_be_codes = len(values) == 3 or (starts_low and values.max() <= 10)
    if may_be_codes and _CLASS_WORDS.intersection(words_in(name)[-1:]):
        return Guess(True)
    is_count = _is_count(values, counts)
    if may_be_codes and not is_count:
        return Guess(
            True,
            f"Read the numbers in {name!r} as {len(values)} classes. If they are counts, ratings "
            + message("or amounts, pass {task}.", task="regression"),
        )
    return Guess(
        False,
        f"Read {name!r} as {'a count' if is_count else 'a quantity'}. If its {len(values)} values "
        + message("are codes for classes, pass {task}.", task="classification"),
    )


def _is_count(values: Array, counts: Array) -> bool:
    """Tell whether whole numbers start at 0, and their frequencies fall away from one peak."""
    if values.min() != 0 or values.max() > 2 * _FEW_VALUES:
        return False
    frequencies = np.bincount(values.astype(np.intp), counts)
    peak, tail = frequencies.max(), frequencies[-(len(frequencies) // 3) :].mean()
    # Three unequal classes are common, so three values must fall much further to be a count.
    if tail > peak / (4 if len(values) > 3 else 20) or _steps(np.array([peak, tail]))[0] > -_CHANCE:
        return False
    # A longer count may have a second peak at zero, as in a zero-inflated distribution.
    steps = _steps(frequencies[1:] if len(values) > 5 else frequencies)
    has_fallen = np.cumsum(steps < -_CHANCE) > 0
    return not (has_fallen & (steps > _CHANCE)).any()


def _steps(frequencies: Array) -> Array:
    """Return the change from each frequency to the next, in standard errors."""
    sums = frequencies[1:] + frequencies[:-1]
    return np.asarray(np.diff(frequencies) / np.sqrt(np.maximum(sums, 1)))
