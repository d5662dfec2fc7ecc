"""Runs the preprocessing steps in order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..features import Features
from ..task import Array
from .options import Encoding
from .restraint import Restraint
from .selection import ColumnSelector
from .terms import Term
from .transformer import Block, Training, Transformer

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    """The kinds of columns at the start and at the end of the matrix, which a learner must know."""

    continuous: int  # the first columns are scaled numbers
    coded: int  # the last columns are category codes, under `categories="native"`
    monotone: tuple[int, ...] = ()  # 1 or -1 for each of the first columns, if they are constrained


class Encoder:
    """Turns `Features` into a float32 matrix, through the transformers that `encoding` asks for.

    As with scikit-learn's `TargetEncoder`, `fit_transform` differs from `fit` then `transform`:
    whatever is derived from the target is cross-fitted on the training rows. A `Pipeline` would
    give every step the same `y`, and has no place for the folds that respect groups and time.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def fit_transform(self, training: Training) -> Array:
        selector, steps = self.encoding.build(ColumnSelector), self.encoding.transformers()
        self.selector_: ColumnSelector = training.cached(
            repr(selector), partial(selector.fit, training)
        )
        self.bounds_ = self.selector_.bounds_
        self.transformers_: list[Transformer] = []
        self.restraints_: list[Restraint | None] = []  # one for each transformer
        blocks = self._start(steps, partial(self.selector_.transform, training.features))
        keys = self._start(steps, self.selector_.cache_key)
        for step in steps:
            if not _width(blocks[step.reads]):
                continue
            key: Hashable = (repr(step), *keys[step.reads])  # by repr, since 1 == 1.0
            fit = partial(_fit, step, blocks[step.reads], training)
            fitted, restraint, output = training.cached(key, fit)
            if output.shape[1]:
                self.transformers_.append(fitted)
                self.restraints_.append(restraint)
                _write(blocks, step, [output])
                _write(keys, step, [key])

        continuous = _width(blocks[Block.SCALED])
        for step in self.transformers_:
            continuous = step.count_continuous(continuous)
        self.layout_ = Layout(continuous, _width(blocks[Block.CODES]))
        return _matrix(blocks, len(training.features))

    def transform(self, features: Features) -> Array:
        blocks = self._start(self.transformers_, partial(self.selector_.transform, features))
        for step, restraint in zip(self.transformers_, self.restraints_, strict=True):
            output = step.transform(_joined(blocks[step.reads]))
            _write(blocks, step, [restraint.transform(output) if restraint else output])
        return _matrix(blocks, len(features))

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        """Name the matrix's columns, and give each the `sources` that it depends on."""
        inputs = [replace(term, sources=frozenset([j])) for j, term in enumerate(input_features)]
        blocks = defaultdict[Block, list[Term]](list)
        for block in self.selector_.columns_:
            blocks[block] = self.selector_.get_feature_names_out(inputs, block)
        for step, restraint in zip(self.transformers_, self.restraints_, strict=True):
            terms = step.get_feature_names_out(blocks[step.reads], targets)
            _write(blocks, step, [terms[j] for j in restraint.kept] if restraint else terms)
        return blocks[Block.MATRIX] + blocks[Block.CODES]

    def _start(
        self, steps: Iterable[Transformer], select: Callable[[Block], T]
    ) -> dict[Block, list[T]]:
        """Start each block as a list of parts, taking from the table only those that steps read."""
        wanted = self.selector_.columns_.keys() & {step.reads for step in steps}
        return {block: [select(block)] if block in wanted else [] for block in Block}


def _fit(
    step: Transformer, parts: list[Array], training: Training
) -> tuple[Transformer, Restraint | None, Array]:
    output, restraint = step.fit_transform(_joined(parts), training), None
    if Block.NUMBERS in step.writes:
        restraint = Restraint.fit(output)
        output = restraint.transform(output)
    output.flags.writeable = False  # later fits may share it
    return step, restraint, output


def _write(blocks: dict[Block, list[Any]], step: Transformer, output: list[Any]) -> None:
    for block in step.writes:
        blocks[block] = output if step.replaces else blocks[block] + output


def _width(parts: list[Array]) -> int:
    return sum(part.shape[1] for part in parts)


def _joined(parts: list[Array]) -> Array:
    return np.hstack(parts) if len(parts) > 1 else parts[0]


def _matrix(blocks: dict[Block, list[Array]], rows: int) -> Array:
    """Join the learner's columns in a new array, which the learner may write to."""
    parts = blocks[Block.MATRIX] + blocks[Block.CODES]
    matrix = np.empty((rows, _width(parts)), np.float32)
    return np.concatenate(parts, axis=1, out=matrix) if parts else matrix
