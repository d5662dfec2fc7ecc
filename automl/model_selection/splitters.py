"""Splitters, which divide a table's rows into the folds of a nested cross-validation."""

import hashlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from automl.messages import message
from automl.runtime.task import Array, Task

FEW_GROUPS = 300  # up to this many, groups are balanced by StratifiedGroupKFold
HOLDOUT_PARTS = 5  # a holdout tests on one of this many parts
LARGE_HOLDOUT_ROWS = 5000  # above this, a holdout's study is tuned on a holdout too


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

    @classmethod
    def of(cls, train: Array, test: Array) -> "Fold":
        return cls(Rows.of(train), Rows.of(test))


class SplitData(Protocol):
    """The parts of a `Dataset` that a splitter reads. Each array has an entry for every row."""

    @property
    def y(self) -> Array: ...
    @property
    def task(self) -> Task: ...
    @property
    def groups(self) -> Array: ...
    @property
    def times(self) -> Array | None: ...


Nesting: TypeAlias = list[tuple[Fold, list[Fold]]]  # each outer fold, with its inner folds


class Splitter(ABC):
    """The base class of the objects that decide which rows a model learns from and is tested on.

    A subclass must define `split`, and the other methods have defaults. A search uses its splitter,
    which is a field of its `Dataset`, in this order:

    1. It calls `nest` for each number of folds that it considers, and once for each repeat. If the
       table fills none, `describe_rows`, `explain_single_class` and `advise` word the error.
    2. The final study is tuned on the outer folds. Only if the user asks for a number of inner
       folds other than one fewer than the outer ones does it get its own from `split`.
    3. Each fit calls `cross_fits` for its target encodings, and each study for its ensemble.
    4. The interval of the estimate resamples the `resampling_units`, and the prediction intervals
       of a numeric target learn their scale on the parts of `partition`.

    Workers receive the splitter, so it must be picklable. The same arguments must always give the
    same folds. Rows are positions in the dataset, and the rows of one group (a user's group, or the
    copies of a row) must never lie on both sides of a fold. To change only which earlier rows may
    train a forward fold, subclass `ForwardSplitter` and override its `training_rows`.

    Attributes
    ----------
    forward : bool
        Whether the folds are consecutive periods, each tested after the rows that train it. The
        interval is then for the next period, and scores that drift are reported as such.
    repeatable : bool
        Whether another seed gives other folds. If not, a search never repeats its folds.
    name : str
        The words for these folds at the start of a sentence, in the plural.
    n_cross_fits : int
        The number of folds that `cross_fits` makes.

    Examples
    --------
    >>> from automl.data.table import ReadOptions, load_table
    >>> from automl.model_selection.dataset import Dataset
    >>> from automl.model_selection.nesting import build_splits
    >>> from automl import Fold, Splitter
    >>> class RoundRobin(Splitter):
    ...     repeatable = False
    ...
    ...     def split(self, data, rows, n_folds, seed):
    ...         parts = data.groups[rows] % max(n_folds, 2)
    ...         return [Fold.of(rows[parts != at], rows[parts == at]) for at in range(n_folds)]
    >>> table = load_table("churn.csv", ReadOptions(target="churned"))
    >>> data = Dataset.of(table, splitter=RoundRobin())
    >>> print(build_splits(data, outer=4, inner=3, repeats=1, seed=0))
    nested cross-validation (4 outer, 3 inner)
    """

    forward: bool = False
    repeatable: bool = True
    name: str = "These folds"
    n_cross_fits: int = 5  # as in scikit-learn's TargetEncoder

    @abstractmethod
    def split(self, data: SplitData, rows: Array, n_folds: int, seed: int) -> list[Fold]:
        """Divide `rows` into at most `n_folds` folds. A single fold is a holdout.

        Where the rows are too few, return fewer folds or empty ones, and the search will try other
        numbers. When `cross_fits` calls this, `rows` may hold a row twice.
        """

    def nest(self, data: SplitData, outer: int, inner: int | None, seed: int) -> Nesting:
        """Return `outer` folds of all rows, each with `inner` folds of its training rows.

        The splitter chooses the number of inner folds if `inner` is None.
        """
        inner = inner or (1 if outer == 1 and len(data.y) > LARGE_HOLDOUT_ROWS else 3)
        return [
            (fold, self.split(data, fold.train.index, inner, seed) if len(fold.train) else [])
            for fold in self.split(data, np.arange(len(data.y)), outer, seed)
        ]

    def cross_fits(self, data: SplitData, rows: Array, seed: int) -> list[tuple[Array, Array]]:
        """Return pairs of positions in `rows`: those to learn from, and those to apply that to.

        No side is empty. Nothing applies to rows that no fold tests, such as the earliest.
        """
        return _positions(
            (np.isin(rows, fold.train.index), np.isin(rows, fold.test.index))
            for fold in self.split(data, rows, self.n_cross_fits, seed)
        )

    def partition(self, data: SplitData, rows: Array, n_parts: int, seed: int) -> Array:
        """Number each of `rows` with one of `n_parts` parts that are as independent as can be."""
        _, groups = np.unique(data.groups[rows], return_inverse=True)
        shuffled = np.random.default_rng(seed).permutation(groups.max() + 1)
        return np.asarray(shuffled[groups] % n_parts)

    def resampling_units(self, data: SplitData) -> Array:
        """Return a code for each row. Rows of one code count as one observation in an interval."""
        return data.groups

    def label(self, n_folds: int) -> str:
        """Name the validation that has this many outer folds, for the summary and for MLflow."""
        kind = "holdout" if n_folds == 1 else "cross-validation"
        return f"nested {'forward ' * self.forward}{kind}"

    def describe_rows(self, data: SplitData) -> str:
        """Return the subject of the sentence "... cannot fill the folds"."""
        rows, groups = len(data.y), len(np.unique(data.groups))
        return f"{rows} rows" + (f" in {groups} groups" if groups < rows else "")

    def explain_single_class(self, rarest: str) -> str:
        """Say why some folds lack a class. `rarest` is like "class 'yes' has 2 rows"."""
        return f"{rarest}, so some folds would hold a single class"

    def advise(self, data: SplitData) -> str:
        """Say what to do about a table that fills no folds, though it has groups enough."""
        return message("Add more rows, from more groups if there is a {group}.")


class RandomSplitter(Splitter):
    """Deals whole groups at random into folds of about equal size and mix of targets."""

    def split(self, data: SplitData, rows: Array, n_folds: int, seed: int) -> list[Fold]:
        parts = _stratified_parts(data, rows, n_folds if n_folds > 1 else HOLDOUT_PARTS, seed)
        return _leave_each_out(parts)[-n_folds:]

    def nest(self, data: SplitData, outer: int, inner: int | None, seed: int) -> Nesting:
        """Use one partition for both loops if `inner` is None or `outer - 1`. A model trained
        without parts i and j is then an inner model of study i and of study j."""
        if outer <= 2 or inner not in (None, outer - 1):
            return super().nest(data, outer, inner, seed)
        parts = _stratified_parts(data, np.arange(len(data.y)), outer, seed)
        # Each study starts from another part, so that their first folds are different fits.
        return [
            (fold, _leave_each_out(parts[i + 1 :] + parts[:i]))
            for i, fold in enumerate(_leave_each_out(parts))
        ]

    def cross_fits(self, data: SplitData, rows: Array, seed: int) -> list[tuple[Array, Array]]:
        parts = self.partition(data, rows, self.n_cross_fits, seed)
        return _positions((parts != part, parts == part) for part in range(self.n_cross_fits))


class ForwardSplitter(Splitter):
    """Tests consecutive blocks of time, each after training on the rows before it."""

    forward = True
    repeatable = False
    name = message("Splits by {time}")
    n_cross_fits = 9  # so that only the earliest tenth of the rows has nothing to learn from

    def split(self, data: SplitData, rows: Array, n_folds: int, seed: int) -> list[Fold]:
        blocks = _time_blocks(data, rows, n_folds + 1 if n_folds > 1 else HOLDOUT_PARTS)
        return [
            Fold.of(self.training_rows(data, np.concatenate(blocks[:i]), blocks[i]), blocks[i])
            for i in range(1, len(blocks))
        ][-n_folds:]

    def training_rows(self, data: SplitData, past: Array, test: Array) -> Array:
        """Return the `past` rows that may train a model for `test`: those of other groups."""
        return np.asarray(past[~np.isin(data.groups[past], data.groups[test])])

    def nest(self, data: SplitData, outer: int, inner: int | None, seed: int) -> Nesting:
        if outer == 1:
            return super().nest(data, outer, inner, seed)
        # The first outer fold needs two earlier blocks: one to train on and one to validate.
        folds = self.split(data, np.arange(len(data.y)), outer + 1, seed)[1:]
        return [
            (fold, self.split(data, fold.train.index, inner or min(i, 3), seed))
            for i, fold in enumerate(folds, start=1)
        ]

    def partition(self, data: SplitData, rows: Array, n_parts: int, seed: int) -> Array:
        blocks = _time_blocks(data, rows, n_parts)
        return np.select([np.isin(rows, block) for block in blocks], range(len(blocks)))

    def describe_rows(self, data: SplitData) -> str:
        assert data.times is not None
        times, is_grouped = len(np.unique(data.times)), len(np.unique(data.groups)) < len(data.y)
        kept_apart = ", with no group on both sides of a split," if is_grouped else ""
        return f"{super().describe_rows(data)} at {times} distinct times{kept_apart}"

    def explain_single_class(self, rarest: str) -> str:
        return f"the earliest rows, or all the later ones, hold a single class ({rarest})"

    def advise(self, data: SplitData) -> str:
        mixed = ", with both classes early and late" if data.task.required_classes else ""
        return f"Add rows from more times{mixed}, " + message("or leave out {time}.")


def _positions(masks: Iterable[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
    pairs = ((np.flatnonzero(learn), np.flatnonzero(apply)) for learn, apply in masks)
    return [(learn, apply) for learn, apply in pairs if len(learn) and len(apply)]


def _leave_each_out(parts: list[Array]) -> list[Fold]:
    return [
        Fold.of(np.concatenate([np.empty(0), *parts[:i], *parts[i + 1 :]]), part)
        for i, part in enumerate(parts)
    ]


def _stratified_parts(data: SplitData, rows: Array, parts: int, seed: int) -> list[Array]:
    """Divide `rows` into parts of about equal size and class mix, with every group whole."""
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


def _time_blocks(data: SplitData, rows: Array, blocks: int) -> list[Array]:
    """Divide `rows` into consecutive blocks of about equal size. Ties in time stay in one block, so
    there are fewer blocks than asked for only where there are fewer distinct times."""
    assert data.times is not None
    _, moments, counts = np.unique(data.times[rows], return_inverse=True, return_counts=True)
    blocks = min(blocks, len(counts))
    steps = np.arange(1, blocks)
    starts = np.searchsorted(np.cumsum(counts) - counts / 2, steps * len(rows) / blocks)
    # Leave each block at least one distinct time, even beside a time with many rows.
    starts = np.maximum.accumulate(np.clip(starts - steps, 0, len(counts) - blocks)) + steps
    block_of = np.searchsorted(starts, moments, side="right")
    return [rows[block_of == block] for block in range(blocks)]
