"""Finds outliers: the cells that lie far from the rest of their column."""

from collections.abc import Hashable, Sequence

import numpy as np

from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import count_of

COLUMNS_NAMED, ROWS_NAMED = 5, 5  # a longer warning goes unread


def find_far_cells(
    features: Features,
    names: Sequence[Hashable],
    positions: Array,
    target: tuple[Hashable, Array] | None = None,
) -> tuple[list[str], list[str]]:
    """Warnings that name columns and rows, and lines with the values, which are never logged.

    `positions` are the rows' in the input. `target` is a numeric target's name and values.
    """
    warnings: list[str] = []
    value_lines: list[str] = []

    def add(name: Hashable, values: Array, is_far: Array, is_date: bool, advice: str) -> None:
        count = np.count_nonzero(is_far)
        rows = [f"row {position + 1:,}" for position in positions[is_far][:ROWS_NAMED].tolist()]
        more = f" and {count - ROWS_NAMED:,} more" if count > ROWS_NAMED else ""
        warnings.append(
            f"{name!r} has {count_of(int(count), 'value')} far from all its others, in "
            f"{', '.join(rows)}{more}. {advice} If it is a slip, correct it."
        )
        cells = zip(values[is_far].tolist(), rows, strict=False)
        shown = ", ".join(f"{_written(value, is_date)} in {row}" for value, row in cells)
        value_lines.append(f"Far in {name!r}: {shown}.")

    if target is not None:
        name, y = target
        if (is_far := Bounds.fit(y).is_far(y)).any():
            add(name, y, is_far, False, "One such target can decide the score.")
    is_far = far_mask(features, Bounds.of(features))
    columns = np.flatnonzero(is_far.any(axis=0)).tolist()
    for at in columns[:COLUMNS_NAMED]:
        is_date, advice = (
            features.kinds[at] == Kind.DATE,
            "The fits limit the effect of such a value.",
        )
        add(names[at], features.values[:, at], is_far[:, at], is_date, advice)
    if others := [names[at] for at in columns[COLUMNS_NAMED:]]:
        warnings.append(f"There are far values in {listing(others)} too.")
    return warnings, value_lines


def _written(value: float, is_date: bool) -> str:
    return str(np.datetime64(int(value // 1), "D")) if is_date else f"{value:.15g}"


def far_mask(features: Features, bounds: Bounds) -> Array:
    """In an image or a sequence, a cell is far only beyond the limits of every column."""
    if not features.shape:
        return bounds.is_far(features.values)
    low, high = np.fmin.reduce(bounds.low), np.fmax.reduce(bounds.high)
    return np.asarray((features.values < low) | (features.values > high))
