"""Counts the new rows with values far outside the training range, or with unknown categories."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from automl.data.far_cells import far_mask
from automl.runtime.cells import shorten
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import UNSEEN, Features, Kind
from automl.runtime.task import Array
from automl.text import count_of

COLUMNS_NAMED = 8  # as in any other list of columns


class NoveltyCounter:
    """Counts novel rows over the chunks of a table. Without `bounds`, no value is far."""

    def __init__(self, names: Sequence[Hashable], bounds: Bounds | None) -> None:
        self._bounds = bounds
        self._far = _Count(names, "a value far outside the training range")
        self._unknown = _Count(names, "a category that training did not have")

    def add(self, features: Features) -> None:
        if self._bounds is not None:
            is_number = np.isin(features.kinds, [Kind.NUMBER, Kind.DATE])
            self._far.add(far_mask(features, self._bounds) & is_number)
        self._unknown.add((features.values <= UNSEEN) & (features.kinds == Kind.CATEGORY))

    def notes(self) -> Iterator[str]:
        return (str(count) for count in (self._far, self._unknown) if count.rows)


class _Count:
    def __init__(self, names: Sequence[Hashable], what: str) -> None:
        self._names, self._what = names, what
        self._by_column = np.zeros(len(names), dtype=int)
        self.rows = 0

    def add(self, cells: Array) -> None:
        self._by_column += cells.sum(axis=0)
        self.rows += int(cells.any(axis=1).sum())

    def __str__(self) -> str:
        order = np.argsort(-self._by_column, kind="stable")[: np.count_nonzero(self._by_column)]
        columns = ", ".join(
            f"{shorten(repr(self._names[at]))} ({self._by_column[at]:,})"
            for at in order[:COLUMNS_NAMED]
        )
        rest = len(order) - COLUMNS_NAMED
        more = f" and {count_of(rest, 'more column')}" if rest > 0 else ""
        verb = "holds" if self.rows == 1 else "hold"
        return f"{count_of(self.rows, 'row')} {verb} {self._what}, in {columns}{more}."
