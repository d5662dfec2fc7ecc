"""Outer folds that the user gives, as a column or as a scikit-learn splitter."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.messages import message, parameter
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Fold, Nesting, SplitData, Splitter
from automl.runtime.cells import normalise
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import count_of

MAX_FOLDS = 20  # nested fits grow with the square of this, and more folds add nothing
MAX_INNER_FOLDS = 4
ONLY_TRAINING = ("", "-1", "train", "training")  # the second is `PredefinedSplit`'s mark


@runtime_checkable
class CrossValidator(Protocol):
    """A splitter of scikit-learn's, such as `GroupKFold`."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Array, Array]]: ...

    def get_n_splits(self, X: Any, y: Any, groups: Any) -> int: ...


@dataclass(frozen=True)
class GivenFolds(Splitter):
    """Its outer folds are fixed. Splits within a study are left to the `usual` splitter."""

    folds: tuple[Fold, ...]
    usual: Splitter
    source: str  # in words, such as "column 'site'"
    n_copies: int  # of rows that trained no fold which tests a copy of them

    repeatable = False
    name = message("The folds of {folds}")

    def __post_init__(self) -> None:
        vars(self).update(forward=self.usual.forward, n_cross_fits=self.usual.n_cross_fits)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.folds).encode()).hexdigest()

    @property
    def sentences(self) -> Iterator[str]:
        yield f"The outer folds are those of {self.source}."
        if self.n_copies:
            copies = count_of(self.n_copies, "row")
            yield f"Where a fold tests a copy of a training row, that row was left out ({copies})."

    def nest(self, data: SplitData, outer: int, inner: int | None, seed: int) -> Nesting:
        return [(fold, self._inside(data, at, inner, seed)) for at, fold in enumerate(self.folds)]

    def split(self, data: SplitData, rows: Array, n_folds: int, seed: int) -> list[Fold]:
        return self.usual.split(data, rows, n_folds, seed)

    def cross_fits(self, data: SplitData, rows: Array, seed: int) -> list[tuple[Array, Array]]:
        return self.usual.cross_fits(data, rows, seed)

    def partition(self, data: SplitData, rows: Array, n_parts: int, seed: int) -> Array:
        return self.usual.partition(data, rows, n_parts, seed)

    def label(self, n_folds: int) -> str:
        return super().label(n_folds) + " on the given folds"

    def advise(self, data: SplitData) -> str:
        return message("Give each fold more rows, of every class, or leave out {folds}.")

    def _inside(self, data: SplitData, at: int, inner: int | None, seed: int) -> list[Fold]:
        """Tune on the other folds where they allow it, so that a study is judged as it chose."""
        train = self.folds[at].train.index
        others = [
            Fold.of(np.intersect1d(fold.train.index, train), np.intersect1d(fold.test.index, train))
            for fold in (*self.folds[at + 1 :], *self.folds[:at])
        ]
        others = [fold for fold in others if len(fold.train) and len(fold.test)]
        if len(others) >= (inner or 2):
            return others[-(inner or MAX_INNER_FOLDS) :]
        return self.usual.split(data, train, inner or 3, seed)


def with_given_folds(
    data: Dataset, table: Table, validator: CrossValidator | None, frame: pd.DataFrame | None
) -> Dataset:
    """Split by the table's column of folds or by the `validator`, which may read the `frame`."""
    if validator is not None:
        source, pairs = type(validator).__name__, _of_validator(validator, table, frame)
    elif table.folds is not None:
        source, pairs = f"column {table.folds.name!r}", _of_column(table.folds, table.times)
    else:
        return data
    if not 1 <= len(pairs) <= MAX_FOLDS:
        count = "no fold to test" if not pairs else f"more than {MAX_FOLDS} folds"
        raise _refusal(source, f"gives {count}. Give from 1 to {MAX_FOLDS}")
    _check_apart(source, pairs, table)
    folds, copies = [], set[int]()
    for train, test in sorted(pairs.values(), key=lambda pair: _start(pair[1], table.times)):
        is_copy = np.isin(data.groups[train], data.groups[test])
        folds.append(Fold.of(train[~is_copy], test))
        copies.update(train[is_copy].tolist())
    return replace(data, splitter=GivenFolds(tuple(folds), data.splitter, source, len(copies)))


def _start(test: Array, times: Array | None) -> float:
    return 0.0 if times is None else float(times[test].min())


def _of_column(column: pd.Series, times: Array | None) -> dict[Hashable, tuple[Array, Array]]:
    """Test each value's rows. In time, a fold learns from the folds that began before it."""
    parts = column.groupby(column.to_numpy()).indices
    tests = {name: rows for name, rows in parts.items() if normalise(name) not in ONLY_TRAINING}
    order = sorted(tests, key=lambda name: (len(name), name))[: MAX_FOLDS + 2]  # so 2 before 10
    starts = np.zeros(len(column))
    for rows in parts.values():
        starts[rows] = _start(rows, times)
    pairs: dict[Hashable, tuple[Array, Array]] = {}
    for name in order:
        may_train = (column.to_numpy() != name) & (starts <= starts[tests[name][0]])
        # A study needs an earlier time to learn from, and a later one to be tuned on.
        if may_train.any() and (times is None or np.ptp(times[may_train])):
            pairs[name] = np.flatnonzero(may_train), tests[name]
    return pairs


def _of_validator(
    validator: CrossValidator, table: Table, frame: pd.DataFrame | None
) -> dict[Hashable, tuple[Array, Array]]:
    rows, name = table.source_rows, type(validator).__name__
    features = pd.DataFrame(table.features.values, columns=list(table.schema.names))
    features = features if frame is None else frame.iloc[rows]
    try:
        found = validator.split(features, table.target.task.labels(table.y), table.groups)
        pairs = [
            (np.asarray(train, int), np.asarray(test, int))
            for _, (train, test) in zip(range(MAX_FOLDS + 1), found, strict=False)
        ]
    except (ValueError, TypeError, LookupError) as error:
        advice = message(" Pass {group} if it needs groups.") if table.groups is None else ""
        cause = str(error).rstrip(". ")
        raise AutoMLError(f"{name} cannot split these rows: {cause}." + advice) from None
    last = max((part.max(initial=0) for pair in pairs for part in pair), default=0)
    if last >= len(rows):  # it counts the rows that were set aside, as `PredefinedSplit` does
        if rows[-1] < len(rows) and (frame is None or last >= len(frame)):
            raise _refusal(name, f"names row {last + 1:,}, and the table has {len(rows):,}")
        pairs = [(_positions(rows, train), _positions(rows, test)) for train, test in pairs]
    return {number: pair for number, pair in enumerate(pairs, start=1) if len(pair[1])}


def _positions(rows: Array, wanted: Array) -> Array:
    return np.flatnonzero(np.isin(rows, wanted))


def _check_apart(source: str, pairs: dict[Hashable, tuple[Array, Array]], table: Table) -> None:
    def row(positions: Sequence[int] | Array) -> str:
        return f"row {table.source_rows[positions[0]] + 1:,}"

    tested = np.zeros(len(table.y), bool)
    for name, (train, test) in pairs.items():
        fold = f"fold {listing([name])}"
        if len(both := np.intersect1d(train, test)):
            raise _refusal(source, f"both trains and tests {fold} on {row(both)}")
        if len(again := test[tested[test]]):
            raise _refusal(source, f"tests {row(again)} again in {fold}. Test each row once")
        tested[test] = True
        if (groups := table.groups) is not None and len(
            shared := test[np.isin(groups[test], groups[train])]
        ):
            problem = f"has the group of {row(shared)} on both sides of {fold}, which contradicts "
            raise _refusal(source, problem + parameter("group"))
        if (times := table.times) is not None and len(
            later := train[times[train] >= times[test].min()]
        ):
            problem = f"trains {fold} on {row(later)}, which is not before all that it tests. "
            raise _refusal(source, problem + message("That contradicts {time}"))


def _refusal(source: str, problem: str) -> AutoMLError:
    return AutoMLError(parameter("folds") + f" cannot be used: {source} " + problem + ".")
