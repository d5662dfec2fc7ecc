"""Categories as codes, as indicators, and as cross-fitted target means and counts."""

from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array

from ..task import Array
from .options import FEWEST_ROWS, Training

FEW_LEVELS = 16  # a column with more also gets target means


def level_keys(values: Array) -> Array:
    """A 64-bit key for each cell. Missing is a level like any other."""
    cells = np.where(np.isnan(values), np.inf, values + 0.0)  # one NaN, and one zero
    return np.asarray(hash_array(cells.ravel())).reshape(values.shape)


def _combined(keys: Array, columns: tuple[int, ...]) -> Array:
    combined = keys[:, columns[0]]
    for column in columns[1:]:
        combined = combined * np.uint64(1_000_003) + keys[:, column]
    return combined


def _positions(known: Array, keys: Array) -> Array:
    """Where each key stands in the sorted `known`, or len(known) if it is not there."""
    if not len(known):
        return np.zeros(len(keys), dtype=np.intp)
    found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[found] == keys, found, len(known))


@dataclass(frozen=True)
class CommonLevels:
    """Each column's most common levels. All others, unseen ones too, share one last code."""

    columns: list[int]
    levels: list[Array]

    @classmethod
    def fit(cls, keys: Array, columns: list[int], most: int) -> "CommonLevels":
        levels = []
        for column in columns:
            known, counts = np.unique(keys[:, column], return_counts=True)
            # On a handful of rows, one level stays, or the matrix might have no column.
            common = max(int((counts >= FEWEST_ROWS).sum()), int(len(known) <= FEW_LEVELS))
            levels.append(np.sort(known[np.argsort(-counts, kind="stable")[: min(most, common)]]))
        return cls(columns, levels)

    def codes(self, keys: Array) -> Array:
        codes = np.empty((len(keys), len(self.columns)), dtype=np.int32)
        for place, (column, levels) in enumerate(zip(self.columns, self.levels, strict=True)):
            codes[:, place] = _positions(levels, keys[:, column])
        return codes

    def indicators(self, keys: Array) -> Array:
        sizes = [len(levels) for levels in self.levels]
        columns = np.repeat(np.array(self.columns, dtype=np.intp), sizes)
        return np.asarray(
            keys[:, columns] == np.concatenate([np.empty(0, np.uint64), *self.levels])
        )


@dataclass(frozen=True)
class TargetMeans:
    """For one column or a cross of several: each level's shrunken target mean, and its count.

    A level of fewer than `FEWEST_ROWS` rows is not kept, and counts as unseen.
    """

    columns: tuple[int, ...]
    levels: Array
    table: Array  # one row per level, and a last row of zeros for unseen levels

    @classmethod
    def fit_transform(
        cls, keys: Array, columns: tuple[int, ...], training: Training
    ) -> tuple["TargetMeans", Array]:
        """Training rows get values learned from other folds, so none sees its own target."""
        levels, codes = np.unique(_combined(keys, columns), return_inverse=True)

        def table(rows: Array) -> Array:
            targets, weights = training.targets[rows], training.weights[rows]
            means = _shrunken_means(codes[rows], len(levels) + 1, targets, weights)
            counts = np.bincount(codes[rows], minlength=len(levels) + 1)
            entries = np.column_stack([means, np.log1p(counts * len(codes) / len(rows))])
            entries[counts < FEWEST_ROWS] = 0
            return entries.astype(np.float32)

        whole = table(np.arange(len(codes)))
        crossed = np.zeros((len(codes), whole.shape[1]), dtype=np.float32)
        for learn, apply in training.folds:
            crossed[apply] = table(learn)[codes[apply]]
        common = np.bincount(codes) >= FEWEST_ROWS
        return cls(columns, levels[common], whole[np.append(common, True)]), crossed

    def transform(self, keys: Array) -> Array:
        return np.asarray(self.table[_positions(self.levels, _combined(keys, self.columns))])


def _shrunken_means(codes: Array, size: int, targets: Array, weights: Array) -> Array:
    """Each level's departure from the overall mean, shrunk as if a few average rows were added."""
    prior_rows = 4.0
    centred = (targets - np.average(targets, axis=0, weights=weights)) * weights[:, None]
    sums = np.column_stack([np.bincount(codes, output, minlength=size) for output in centred.T])
    return np.asarray(sums / (np.bincount(codes, weights, minlength=size) + prior_rows)[:, None])
