"""The folds of a nested cross-validation, laid out so that studies can share their fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.splits import (
    Fold,
    Rows,
    leave_each_out,
    partition,
    split,
    time_blocks,
    walk_forward,
)
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError

MIN_OF_A_CLASS = 3  # one each for an inner fold's training, its test, and the outer test
TRAINING_SCORE_ROWS = 10_000  # of each fold; more would slow a large table's trials to little use


@dataclass(frozen=True)
class StudySplit:
    """One study's inner folds, and the outer fold on which its winner is tested."""

    name: str
    inner: tuple[Fold, ...]
    outer: Fold | None = None  # None for the final study
    repeat: int = 1
    fold: int = 0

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
            most = min(TRAINING_SCORE_ROWS, max(len(fold.test), TRAINING_SCORE_ROWS // 5))
            scored.append(Rows.of(rows[subsample(len(rows), most)]))
        return tuple(scored)


@dataclass(frozen=True)
class NestedSplits:
    outer: tuple[StudySplit, ...]
    final: StudySplit
    forward: bool = False
    screening_rows: int | None = None  # to which the outer studies' inner folds are cut down

    @property
    def folds(self) -> int:
        return max(study.fold for study in self.outer)

    @property
    def repeats(self) -> int:
        return max(study.repeat for study in self.outer)

    @property
    def label(self) -> str:
        kind = "holdout" if self.folds == 1 else "cross-validation"
        return f"nested {'forward ' * self.forward}{kind}"

    def __str__(self) -> str:
        fewest, most = (f(len(study.inner) for study in self.outer) for f in (min, max))
        inner = f"{fewest} to {most}" if fewest < most else str(most)
        repeats = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        sample = f", trials on {self.screening_rows:,} rows" if self.screening_rows else ""
        return f"{self.label} ({self.folds} outer, {inner} inner{repeats}{sample})"


def build_splits(
    data: Dataset, outer: int, inner: int | None, repeats: int, seed: int
) -> NestedSplits:
    """With `inner` at None or `outer - 1`, one partition serves both loops: a model trained
    without parts i and j is then an inner model of study i and of study j."""
    if data.times is not None and repeats > 1:
        raise AutoMLError(
            message("Splits by {time} have no randomness to repeat. Leave out {repeats}.")
        )
    studies = []
    for repeat in range(1, repeats + 1):
        nested = _nested_folds(data, outer, inner, seed + repeat - 1)
        for number, (fold, inside) in enumerate(nested, start=1):
            name = f"repeat-{repeat}-fold-{number}" if repeats > 1 else f"fold-{number}"
            studies.append(StudySplit(name, tuple(inside), fold, repeat, number))

    if inner in (None, outer - 1):
        final = [study.outer for study in studies if study.outer]
    else:
        final = split(data, np.arange(len(data)), inner or 1, seed)
    return NestedSplits(
        tuple(studies), StudySplit("final", tuple(final)), forward=data.times is not None
    )


def _nested_folds(
    data: Dataset, outer: int, inner: int | None, seed: int
) -> list[tuple[Fold, list[Fold]]]:
    everything = np.arange(len(data))
    if data.times is not None and outer > 1:
        # The first outer fold needs two earlier blocks: one to train on and one to validate.
        walk = walk_forward(data, time_blocks(data, everything, outer + 2))
        return [
            (fold, split(data, fold.train.index, inner or min(i, 3), seed))
            for i, fold in enumerate(walk[1:], start=1)
        ]
    if outer > 2 and inner in (None, outer - 1):
        parts = partition(data, everything, outer, seed)
        # Each study starts from another part, so that their first folds are different fits.
        return [
            (fold, leave_each_out(parts[i + 1 :] + parts[:i]))
            for i, fold in enumerate(leave_each_out(parts))
        ]
    default = 1 if outer == 1 and len(data) > 5000 else 3
    return [
        (fold, split(data, fold.train.index, inner or default, seed) if len(fold.train) else [])
        for fold in split(data, everything, outer, seed)
    ]


def training_sizes(splits: Sequence[StudySplit]) -> list[int]:
    """The size of each distinct training set of these studies' inner folds."""
    return [len(rows) for rows in {fold.train for split in splits for fold in split.inner}]


def screened(splits: NestedSplits, rows: int, seed: int) -> NestedSplits:
    """The outer studies' inner folds train and test on at most `rows` each.
    Their winners are still refitted on all their rows."""

    def sample(whole: Rows, most: int) -> Rows:
        return Rows.of(np.random.default_rng(seed).permutation(whole.index)[:most])

    def inner(study: StudySplit) -> tuple[Fold, ...]:
        return tuple(Fold(sample(f.train, rows), sample(f.test, rows)) for f in study.inner)

    outer = tuple(replace(study, inner=inner(study)) for study in splits.outer)
    final = splits.final
    if final.inner != tuple(study.outer for study in outer):  # then its fits are no outer refits
        final = replace(final, inner=inner(final))
    return replace(splits, outer=outer, final=final, screening_rows=rows)


def find_flaw(splits: NestedSplits, data: Dataset, labels: Sequence[object]) -> str | None:
    """Why these folds cannot be trained on and scored, or None if they can."""
    studies = (*splits.outer, splits.final)
    folds = [fold for study in studies for fold in (*study.inner, study.outer) if fold]
    empty = not splits.outer or not all(study.inner for study in studies)
    if empty or any(len(fold.train) < 2 or not len(fold.test) for fold in folds):
        return f"{_describe_rows(data)} cannot fill the folds"
    if not data.task.required_classes:
        return None

    scored = [_outer_folds(splits), *(study.inner for study in studies)]
    scorable = all(any(_can_be_scored(fold.test, data) for fold in group) for group in scored)
    if scorable and all(_can_be_scored(fold.train, data) for fold in folds):
        return None
    counts = np.bincount(data.y)
    rare = int(counts.argmin())
    groups = len(np.unique(data.groups[data.y == rare]))
    spread = f" in {groups} groups or sets of copies" if groups < counts[rare] else ""
    found = f"class {labels[rare]!r} has {counts[rare]} row{'s' * int(counts[rare] > 1)}{spread}"
    if splits.forward:
        return f"the earliest rows, or all the later ones, hold a single class ({found})"
    return f"{found}, so some folds would hold a single class"


def missing_rows(data: Dataset, labels: Sequence[object]) -> str:
    """What to add to a table that no folds suit."""
    if len(np.unique(data.groups)) < MIN_OF_A_CLASS:
        return f"It takes {MIN_OF_A_CLASS} groups or more. " + message(
            "Add some, or check {group}."
        )
    if data.task.required_classes:
        rare = int(np.bincount(data.y).argmin())
        if len(np.unique(data.groups[data.y == rare])) < MIN_OF_A_CLASS:
            return (
                f"A class needs {MIN_OF_A_CLASS} independent rows or more: one to learn from, "
                f"one to tune on and one to test on. Add rows of {labels[rare]!r}, or check that "
                + message("the label and {target} are right.")
            )
    if data.times is not None:
        mixed = ", with both classes early and late" if data.task.required_classes else ""
        return f"Add rows from more times{mixed}, " + message("or leave out {time}.")
    return message("Add more rows, from more groups if there is a {group}.")


def scores_every_fold(splits: NestedSplits, data: Dataset) -> bool:
    """Tell whether every outer fold has the classes that a score needs."""
    return all(_can_be_scored(fold.test, data) for fold in _outer_folds(splits))


def _outer_folds(splits: NestedSplits) -> tuple[Fold, ...]:
    return tuple(study.outer for study in splits.outer if study.outer)


def _can_be_scored(rows: Rows, data: Dataset) -> bool:
    return all(code in data.y[rows.index] for code in data.task.required_classes)


def _describe_rows(data: Dataset) -> str:
    groups = len(np.unique(data.groups))
    described = f"{len(data)} rows" + (f" in {groups} groups" if groups < len(data) else "")
    if data.times is None:
        return described
    split_up = ", with no group on both sides of a split," if groups < len(data) else ""
    return f"{described} at {len(np.unique(data.times))} distinct times{split_up}"
