"""Finds outliers: the cells that lie far from the rest of their column."""

from collections.abc import Hashable, Sequence

import numpy as np

from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import count_of

MAX_NAMED_COLUMNS, MAX_NAMED_ROWS = 5, 5  # a longer warning goes unread


def find_far_cells(
    features: Features,
    names: Sequence[Hashable],
    positions: Array,
    target: tuple[Hashable, Array] | None = None,
) -> tuple[list[str], list[str]]:
    """Return warnings that name columns and rows, and lines of values that are never logged.

    `positions` are the rows' positions in the input. `target` is a numeric target with its name.
    """
    warnings: list[str] = []
    value_lines: list[str] = []

    def add(name: Hashable, values: Array, is_far: Array, is_date: bool, advice: str) -> None:
        count = np.count_nonzero(is_far)
        rows = [f"row {at + 1:,}" for at in positions[is_far][:MAX_NAMED_ROWS].tolist()]
        more = f" and {count - MAX_NAMED_ROWS:,} more" if count > MAX_NAMED_ROWS else ""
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
    advice = "The fits limit the effect of such a value."
    for at in columns[:MAX_NAMED_COLUMNS]:
        is_date = features.kinds[at] == Kind.DATE
        add(names[at], features.values[:, at], is_far[:, at], is_date, advice)
    if others := [names[at] for at in columns[MAX_NAMED_COLUMNS:]]:
        warnings.append(f"There are far values in {listing(others)} too.")
    return warnings, value_lines


def _written(value: float, is_date: bool) -> str:
    return str(np.datetime64(int(value // 1), "D")) if is_date else f"{value:.15g}"


def far_mask(features: Features, bounds: Bounds) -> Array:
    """Mark the far cells. In an image or a sequence, they lie beyond the limits of all columns."""
    if not features.shape:
        return bounds.is_far(features.values)
    low, high = np.fmin.reduce(bounds.low), np.fmax.reduce(bounds.high)
    return np.asarray((features.values < low) | (features.values > high))
