"""Names the cells that lie far from the rest of their column."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import count_of

COLUMNS_NAMED, ROWS_NAMED = 5, 5  # a longer warning goes unread


@dataclass(frozen=True)
class FarCells:
    """Warnings are logged and reported, so they name columns and rows, and hold no value."""

    warnings: tuple[str, ...]
    values: tuple[str, ...]  # lines for the terminal alone

    @classmethod
    def find(
        cls,
        features: Features,
        names: Sequence[Hashable],
        positions: Array,
        target: tuple[Hashable, Array] | None = None,
    ) -> "FarCells":
        """`positions` are the rows' in the input. `target` is a numeric one's name and values."""
        is_far = far_mask(features, Bounds.of(features))
        columns = np.flatnonzero(is_far.any(axis=0)).tolist()
        found = [
            _Column(
                names[at],
                positions[is_far[:, at]],
                features.values[is_far[:, at], at],
                "The fits limit the effect of such a value. If it is a slip, correct it.",
                features.kinds[at] == Kind.DATE,
            )
            for at in columns[:COLUMNS_NAMED]
        ]
        if target is not None:
            name, y = target
            if (rows := Bounds.fit(y).is_far(y)).any():
                advice = "One such target can decide the score. If it is a slip, correct it."
                found.insert(0, _Column(name, positions[rows], y[rows], advice))
        warnings = [column.warning for column in found]
        if others := [names[at] for at in columns[COLUMNS_NAMED:]]:
            warnings.append(f"There are far values in {listing(others)} too.")
        return cls(tuple(warnings), tuple(column.values_line for column in found))


def far_mask(features: Features, bounds: Bounds) -> Array:
    """In an image or a sequence, a cell is far only beyond the limits of every column."""
    if not features.shape:
        return bounds.is_far(features.values)
    low, high = np.fmin.reduce(bounds.low), np.fmax.reduce(bounds.high)
    return np.asarray((features.values < low) | (features.values > high))


@dataclass(frozen=True)
class _Column:
    name: Hashable
    positions: Array
    values: Array
    advice: str
    is_date: bool = False

    @property
    def warning(self) -> str:
        count, rows = len(self.positions), ", ".join(self._rows())
        more = f" and {count - ROWS_NAMED:,} more" if count > ROWS_NAMED else ""
        return (
            f"{self.name!r} has {count_of(count, 'value')} far from all its others, in "
            f"{rows}{more}. {self.advice}"
        )

    @property
    def values_line(self) -> str:
        cells = zip(self.values.tolist(), self._rows(), strict=False)
        shown = ", ".join(f"{self._written(value)} in {row}" for value, row in cells)
        return f"Far in {self.name!r}: {shown}."

    def _rows(self) -> Iterator[str]:
        return (f"row {position + 1:,}" for position in self.positions[:ROWS_NAMED].tolist())

    def _written(self, value: float) -> str:
        return str(np.datetime64(int(value // 1), "D")) if self.is_date else f"{value:.15g}"
