"""The interface of a preprocessing step, and the training rows that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, ClassVar

import numpy as np

from ..features import Features
from ..task import Array
from .terms import Term

ENCODED_CLASSES = 10
# What is learned about a level or a word of fewer rows would give those rows' targets away.
# Amazon's table of sparse access codes loses 0.01 of AUC at 2 rows, 0.02 at 3 and 0.03 at 5.
MIN_ROWS = 2


class Block(StrEnum):
    """Columns that transformers read and add to. Those up to NUMBERS start as the table's."""

    TEXTS = auto()  # strings, empty where missing
    EMBEDDINGS = auto()  # of the texts, if the user asked for them
    SPELLINGS = auto()  # the levels of dirty categories as strings, empty where missing
    CATEGORIES = auto()  # a 64-bit key for each level, of integer codes too
    LEVELS = auto()  # the keys of a plain model's categories, from which nothing is derived
    BANDS = auto()  # the columns of a spectrum, in the table's order
    COORDINATES = auto()  # each latitude, followed by its longitude
    DATES = auto()  # days since 1970
    QUANTITIES = auto()  # the numbers that are not integer codes
    MIXED = auto()  # categories and quantities, as records of `value` and `is_category`
    NUMBERS = auto()  # all that is to be imputed and scaled
    SCALED = auto()
    MATRIX = auto()  # the learner's columns, in float32
    CODES = auto()  # the learner's last columns, for one that handles categories itself


def _uncached(key: Hashable, fit: Callable[[], Any]) -> Any:
    return fit()


@dataclass(frozen=True)
class Training:
    """The training rows of one fit."""

    features: Features
    targets: Array  # (rows, outputs): class indicators, or the standardised target
    weights: Array
    folds: list[tuple[Array, Array]]  # (fit on, apply to), to cross-fit what uses the targets
    # Calls `fit`, or returns what it gave an earlier fit on the same rows under this key.
    cached: Callable[[Hashable, Callable[[], Any]], Any] = _uncached
    predicts_later_rows: bool = False

    def centred_targets(self, rows: Array | slice = slice(None)) -> Array:
        """Return the targets of these rows, less their weighted mean."""
        targets = self.targets[rows]
        return np.asarray(targets - np.average(targets, axis=0, weights=self.weights[rows]))


class Transformer(ABC):
    """One preprocessing step, from the columns `X` of one block to columns for others.

    A subclass is a dataclass whose fields are its options, which search spaces set by name. What
    it learns goes in attributes that end in an underscore. Fitted steps are cached and shared, so
    a fit must depend on its options, `X` and `training` alone, and must not write to `X`.
    """

    reads: ClassVar[Block]
    writes: ClassVar[tuple[Block, ...]]
    replaces: ClassVar[bool] = False
    enabled_by: ClassVar[str | None] = None

    @property
    def enabled(self) -> bool:
        """Whether the step runs with its present options."""
        return self.enabled_by is None or bool(getattr(self, self.enabled_by))

    def fit(self, X: Array, training: Training) -> None:  # noqa: B027 (many steps learn nothing)
        """Learn from the training rows."""

    def fit_transform(self, X: Array, training: Training) -> Array:
        """A step that uses the targets overrides this, to cross-fit as `TargetEncoder` does."""
        self.fit(X, training)
        return self.transform(X)

    @abstractmethod
    def transform(self, X: Array) -> Array: ...

    @abstractmethod
    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        """Name the output's columns, given the names of `X` and of `Training.targets`."""

    def count_continuous(self, before: int) -> int:
        """How many of the matrix's first columns are scaled numbers after this step."""
        return before


def commonest_classes(y: Array) -> Array:
    """The classes that target encoding and screening use. Of two, only the second is needed."""
    counts = np.bincount(y)
    commonest = np.argsort(-counts, kind="stable")[:ENCODED_CLASSES]
    return commonest if len(counts) > 2 else np.array([1])


def class_indicators(y: Array) -> Array:
    return np.asarray(y[:, None] == commonest_classes(y), dtype=float)
