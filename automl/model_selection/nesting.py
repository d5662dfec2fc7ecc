"""The folds of a nested cross-validation, laid out so that studies can share their fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Fold, Rows
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array

MIN_GROUPS = 3  # one each for an inner fold's training, its test, and the outer test
TRAINING_SCORE_ROWS = 10_000  # of each fold; more would slow a large table's trials to little use


@dataclass(frozen=True)
class StudySplit:
    """One study's inner folds, and the outer fold on which its winner is tested."""

    name: str
    inner: tuple[Fold, ...]
    outer: Fold | None = None  # None for the final study
    repeat: int = 1
    fold: int = 0

    @property
    def outer_fold(self) -> Fold:
        """The outer fold of a study that must have one."""
        assert self.outer is not None
        return self.outer

    @property
    def tested_rows(self) -> Array:
        """The test rows of all the inner folds, one fold after another."""
        return np.concatenate([fold.test.index for fold in self.inner])

    @cached_property
    def scored_training_rows(self) -> tuple[Rows, ...]:
        """For each inner fold, the training rows that its training score is taken on.

        Where it can be, they are the test rows of another fold. The training and selection scores
        then average over the same rows, so a skewed target's few large values count alike in both.
        """
        scored = []
        for number, fold in enumerate(self.inner):
            train = fold.train.index
            tests = (self.inner[number - back].test.index for back in range(1, len(self.inner)))
            rows = next((test for test in tests if np.isin(test, train).all()), train)
            max_rows = min(TRAINING_SCORE_ROWS, max(len(fold.test), TRAINING_SCORE_ROWS // 5))
            scored.append(Rows.of(rows[subsample(len(rows), max_rows)]))
        return tuple(scored)


@dataclass(frozen=True)
class NestedSplits:
    outer: tuple[StudySplit, ...]
    final: StudySplit
    label: str  # this and `forward` are copied from the splitter, which no checkpoint holds
    forward: bool
    screening_rows: int | None = None  # to which the outer studies' inner folds are cut down

    @property
    def folds(self) -> int:
        return max(study.fold for study in self.outer)

    @property
    def repeats(self) -> int:
        return max(study.repeat for study in self.outer)

    @property
    def outer_folds(self) -> tuple[Fold, ...]:
        return tuple(study.outer_fold for study in self.outer)

    @property
    def training_sizes(self) -> list[int]:
        """The size of each distinct training set of the outer studies' inner folds."""
        return [len(rows) for rows in {fold.train for study in self.outer for fold in study.inner}]

    def __str__(self) -> str:
        counts = [len(study.inner) for study in self.outer]
        inner = f"{min(counts)} to {max(counts)}" if min(counts) < max(counts) else counts[0]
        repeats = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        sample = f", trials on {self.screening_rows:,} rows" if self.screening_rows else ""
        return f"{self.label} ({self.folds} outer, {inner} inner{repeats}{sample})"


def build_splits(
    data: Dataset, outer: int, inner: int | None, repeats: int, seed: int
) -> NestedSplits:
    """Ask the dataset's splitter for the folds of every outer study, and of the final one."""
    splitter, studies = data.splitter, []
    if repeats > 1 and not splitter.repeatable:
        raise AutoMLError(
            splitter.name + message(" have no randomness to repeat. Leave out {repeats}.")
        )
    for repeat in range(1, repeats + 1):
        nested = splitter.nest(data, outer, inner, seed + repeat - 1)
        for number, (fold, inside) in enumerate(nested, start=1):
            name = f"repeat-{repeat}-fold-{number}" if repeats > 1 else f"fold-{number}"
            studies.append(StudySplit(name, tuple(inside), fold, repeat, number))

    if inner in (None, outer - 1):
        final = [study.outer_fold for study in studies]
    else:
        final = splitter.split(data, np.arange(len(data)), inner or 1, seed)
    label = splitter.label(max((study.fold for study in studies), default=0))
    return NestedSplits(tuple(studies), StudySplit("final", tuple(final)), label, splitter.forward)


def first_usable_splits(
    data: Dataset, plans: Sequence[tuple[int, int]], inner_folds: int | None, seed: int
) -> NestedSplits:
    """Try each plan's outer folds and repeats, and prefer one in which every fold has a score."""
    first_flaw, usable = None, None
    inner_choices = [inner_folds] if inner_folds else [None, 2]
    for (outer, repeats), inner in product(dict.fromkeys(plans), inner_choices):
        splits = build_splits(data, outer, inner, repeats, seed)
        if flaw := find_flaw(splits, data):
            first_flaw = first_flaw or flaw
        elif all(_can_be_scored(fold.test, data) for fold in splits.outer_folds):
            return splits
        else:
            usable = usable or splits
    if usable:
        return usable
    remedy = _other_folds(data, plans[-1][1], seed) or "No choice of folds helps. " + _advise(data)
    raise AutoMLError(f"Nested cross-validation is not possible: {first_flaw}. " + remedy)


def screened(splits: NestedSplits, rows: int, seed: int) -> NestedSplits:
    """Cut the outer studies' inner folds down to at most `rows` for training and for testing. Their
    winners are still refitted on all their rows."""

    def sample(whole: Rows) -> Array:
        return np.random.default_rng(seed).permutation(whole.index)[:rows]

    def inner(study: StudySplit) -> tuple[Fold, ...]:
        return tuple(Fold.of(sample(fold.train), sample(fold.test)) for fold in study.inner)

    outer = tuple(replace(study, inner=inner(study)) for study in splits.outer)
    final = splits.final
    if final.inner != splits.outer_folds:  # then its fits are no outer refits
        final = replace(final, inner=inner(final))
    return replace(splits, outer=outer, final=final, screening_rows=rows)


def find_flaw(splits: NestedSplits, data: Dataset) -> str | None:
    """Say why these folds cannot be trained on and scored, or return None if they can."""
    studies = (*splits.outer, splits.final)
    folds = [fold for study in studies for fold in (*study.inner, study.outer) if fold]
    empty = not splits.outer or not all(study.inner for study in studies)
    if empty or any(len(fold.train) < 2 or not len(fold.test) for fold in folds):
        return f"{data.splitter.describe_rows(data)} cannot fill the folds"
    if not data.task.required_classes:
        return None

    scored = [splits.outer_folds, *(study.inner for study in studies)]
    scorable = all(any(_can_be_scored(fold.test, data) for fold in group) for group in scored)
    if scorable and all(_can_be_scored(fold.train, data) for fold in folds):
        return None
    counts = np.bincount(data.y)
    rare = int(counts.argmin())
    groups = len(np.unique(data.groups[data.y == rare]))
    spread = f" in {groups} groups or sets of copies" if groups < counts[rare] else ""
    rows = f"{counts[rare]} row{'s' * int(counts[rare] > 1)}{spread}"
    return data.splitter.explain_single_class(f"class {data.task.classes[rare]!r} has {rows}")


def _other_folds(data: Dataset, repeats: int, seed: int) -> str | None:
    """Advise numbers of folds that have been tried on this table, if any of them work."""
    for outer, inner in product((3, 2, 1), (2, 1)):
        if not find_flaw(build_splits(data, outer, inner, repeats, seed), data):
            return message("Use {outer_folds} {inner_folds}.", outer_folds=outer, inner_folds=inner)
    return None


def _advise(data: Dataset) -> str:
    """Say what to add to a table that no folds suit."""
    if len(np.unique(data.groups)) < MIN_GROUPS:
        return f"It takes {MIN_GROUPS} groups or more. " + message("Add some, or check {group}.")
    if data.task.required_classes:
        rare = int(np.bincount(data.y).argmin())
        if len(np.unique(data.groups[data.y == rare])) < MIN_GROUPS:
            return (
                f"A class needs {MIN_GROUPS} independent rows or more: one to learn from, "
                f"one to tune on and one to test on. Add rows of {data.task.classes[rare]!r}, "
                + message("or check that the label and {target} are right.")
            )
    return data.splitter.advise(data)


def _can_be_scored(rows: Rows, data: Dataset) -> bool:
    return all(code in data.y[rows.index] for code in data.task.required_classes)
