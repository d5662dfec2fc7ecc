"""Cross-validation splits: no group is on both sides, and training precedes testing in time."""

import hashlib
import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from automl.model_selection.dataset import Dataset
from automl.runtime.task import Array

FEW_GROUPS = 300  # up to this many, groups are balanced by StratifiedGroupKFold
CROSS_FITS = 5  # as in scikit-learn's TargetEncoder


@dataclass(frozen=True)
class Rows:
    """A set of rows that compares and hashes by content, so that equal sets share their fits."""

    key: str
    index: Array = field(compare=False, repr=False)

    @classmethod
    def of(cls, index: Array) -> "Rows":
        ordered = np.sort(index).astype("<i4")
        return cls(hashlib.sha256(ordered.tobytes()).hexdigest()[:24], ordered)

    def __len__(self) -> int:
        return len(self.index)


@dataclass(frozen=True)
class Fold:
    train: Rows
    test: Rows


def split(data: Dataset, rows: Array, folds: int, seed: int) -> list[Fold]:
    """Cross-validation folds over `rows`. One fold holds out a fifth of them."""
    count = folds if folds > 1 else 5
    if data.times is None:
        return leave_each_out(partition(data, rows, count, seed))[-folds:]
    blocks = time_blocks(data, rows, count + (folds > 1))
    return walk_forward(data, blocks)[-folds:]


def leave_each_out(parts: list[Array]) -> list[Fold]:
    return [
        Fold(Rows.of(np.concatenate([np.empty(0), *parts[:i], *parts[i + 1 :]])), Rows.of(part))
        for i, part in enumerate(parts)
    ]


def partition(data: Dataset, rows: Array, parts: int, seed: int) -> list[Array]:
    """`rows` in parts of about equal size and class mix, with every group whole."""
    _, first, groups, sizes = np.unique(
        data.groups[rows], return_index=True, return_inverse=True, return_counts=True
    )
    strata = data.task.strata(data.y[rows])
    if sizes.max() > 1 and parts <= len(sizes) <= FEW_GROUPS and np.bincount(strata).max() >= parts:
        splitter = StratifiedGroupKFold(parts, shuffle=True, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore"):  # a class may have fewer rows than parts
            balanced = [rows[test] for _, test in splitter.split(rows, strata, groups)]
        if all(len(part) for part in balanced):
            return balanced
    # Many small groups are balanced well enough by round robin, sorted by class and size.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, strata[first]))
    part_of = (np.argsort(order) % parts)[groups]
    return [rows[part_of == part] for part in range(parts)]


def time_blocks(data: Dataset, rows: Array, blocks: int) -> list[Array]:
    """`rows` in consecutive blocks of about equal size. Ties in time stay in one block, so there
    are fewer blocks than asked for only where there are fewer distinct times."""
    assert data.times is not None
    _, moments, counts = np.unique(data.times[rows], return_inverse=True, return_counts=True)
    blocks = min(blocks, len(counts))
    steps = np.arange(1, blocks)
    starts = np.searchsorted(np.cumsum(counts) - counts / 2, steps * len(rows) / blocks)
    # Leave each block at least one distinct time, even beside a time with many rows.
    starts = np.maximum.accumulate(np.clip(starts - steps, 0, len(counts) - blocks)) + steps
    block_of = np.searchsorted(starts, moments, side="right")
    return [rows[block_of == block] for block in range(blocks)]


def walk_forward(data: Dataset, blocks: list[Array]) -> list[Fold]:
    """Each block but the first, tested by the earlier rows that share no group with it."""
    folds = []
    for i in range(1, len(blocks)):
        past = np.concatenate(blocks[:i])
        train = past[~np.isin(data.groups[past], data.groups[blocks[i]])]
        folds.append(Fold(Rows.of(train), Rows.of(blocks[i])))
    return folds


def cross_fits(data: Dataset, rows: Array, seed: int) -> list[tuple[Array, Array]]:
    """Positions in `rows` to learn from and to apply to, for target encodings and blend weights.

    Under a time column, nothing applies to the earliest rows. `rows` may hold a row twice.
    """
    if data.times is None:
        _, groups = np.unique(data.groups[rows], return_inverse=True)
        parts = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % CROSS_FITS
        masks = [(parts != part, parts == part) for part in range(CROSS_FITS)]
    else:
        folds = walk_forward(data, time_blocks(data, rows, 2 * CROSS_FITS))
        masks = [(np.isin(rows, f.train.index), np.isin(rows, f.test.index)) for f in folds]
    return [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in masks if a.any() and b.any()]
