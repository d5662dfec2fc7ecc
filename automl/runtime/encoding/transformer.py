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
    """A named group of columns, which transformers read and add to.

    The blocks up to `NUMBERS` start with the table's columns, and one column may be in several.
    The others start empty. The learner gets `MATRIX`, followed by `CODES`.
    """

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
    SCALED = auto()  # the numbers once they are imputed and scaled
    MATRIX = auto()  # the learner's columns, in float32
    CODES = auto()  # the learner's last columns, for one that handles categories itself


def _uncached(key: Hashable, fit: Callable[[], Any]) -> Any:
    return fit()


@dataclass(frozen=True)
class Training:
    """The training rows of one fit, which are all that a transformer may learn from.

    Attributes
    ----------
    features : Features
        The table's columns, before any step.
    targets : ndarray of shape (n_rows, n_outputs)
        Indicators of the commonest classes (of two, only the second), or the standardised target.
    weights : ndarray of shape (n_rows,)
        The rows' weights.
    folds : list of (ndarray, ndarray)
        For cross-fitting, the positions to learn from and those to apply to. They keep groups
        together and respect time, so the earliest rows may be in no fold's second part.
    cached : callable
        `cached(key, fit)` calls `fit`, unless a fit on the same rows has stored a result as `key`.
    predicts_later_rows : bool
        Whether the search has a time column, so that the model will meet only new dates.
    """

    features: Features
    targets: Array
    weights: Array
    folds: list[tuple[Array, Array]]
    cached: Callable[[Hashable, Callable[[], Any]], Any] = _uncached
    predicts_later_rows: bool = False

    def centred_targets(self, rows: Array | slice = slice(None)) -> Array:
        """Return the targets of these rows, less their weighted mean."""
        targets = self.targets[rows]
        return np.asarray(targets - np.average(targets, axis=0, weights=self.weights[rows]))


class Transformer(ABC):
    """Base class for preprocessing steps, which turn one block of columns into columns for others.

    Each fit runs the steps on its own training rows, so no step sees the rows that judge it. A
    subclass is a dataclass, and implements `transform` and `get_feature_names_out`.

    Its fields are its options, which a family's `Encoding` or a search space sets by name. Each has
    a default, and is a `bool`, `int`, `float` or `Literal`. Steps that share a name share the
    option. What a step learns goes in attributes that end in an underscore.

    Attributes
    ----------
    reads : Block
        The block that it gets as `X`, with all that earlier steps have added.
    writes : tuple of Block
        The blocks that get its output. Output for `NUMBERS` may hold NaN. It is clipped to its
        training range, loses its nearly constant columns, and is then imputed and scaled.
    replaces : bool, default=False
        Whether the output replaces those blocks, instead of being appended to them.
    enabled_by : str, optional
        The option that switches the step on, by any value but zero or False. Without one, it always
        runs. For any other condition, override `enabled`.

    Notes
    -----
    For each fit, `Encoder` goes through `options.TRANSFORMERS` in order:

    1. It builds the step from its options, and skips it if it is not `enabled` or `X` is empty.
    2. It calls `fit_transform` once, and drops a step whose output has no columns.
    3. It calls `count_continuous`, which only a step that replaces `MATRIX` may need to override.
    4. Later, it calls `transform` for new rows, and `get_feature_names_out` for reports.

    A step that learns from `training.targets` must cross-fit, or the learner would trust a column
    that holds each row's own target. It overrides `fit_transform`: for each `(learn, apply)` in
    `training.folds`, the output at `apply` is learned from the rows at `learn`. What it keeps for
    `transform` is learned from all rows. `categories.cross_fit_levels` does this for levels.

    Fitted steps are cached, and shared between trials. So a fit must depend on its options, `X` and
    `training` alone, and must not write to `X`.

    To add a step, write it in this package and list it in `TRANSFORMERS`, after the step that fills
    the block that it reads. Saved models carry its module, so it imports `runtime` relatively and
    nothing else of automl. It must keep nothing that it learned from fewer than `MIN_ROWS` rows.
    An export to ONNX traces its `transform`, which must keep to the rules in `runtime/tracing.py`.

    Examples
    --------
    Once this step is listed, `magnitudes: true` in a space file switches it on.

    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> from automl import Block, Term, Transformer
    >>> @dataclass
    ... class Magnitudes(Transformer):
    ...     magnitudes: bool = False
    ...     reads, writes, enabled_by = Block.SCALED, (Block.MATRIX,), "magnitudes"
    ...
    ...     def transform(self, X):
    ...         return np.abs(X)
    ...
    ...     def get_feature_names_out(self, input_features, targets):
    ...         return [Term(f"abs({term.name})", "", term.sources) for term in input_features]
    >>> Magnitudes(magnitudes=True).transform(np.array([[-1.5, 2.0]])).tolist()
    [[1.5, 2.0]]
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
        """Learn from `X`, the training rows of the block that the step reads."""

    def fit_transform(self, X: Array, training: Training) -> Array:
        """Fit, and return the training rows' output. A step that uses targets cross-fits here."""
        self.fit(X, training)
        return self.transform(X)

    @abstractmethod
    def transform(self, X: Array) -> Array:
        """Return a row of output for each row of `X`, from that row alone."""

    @abstractmethod
    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        """Name the output's columns, given the names of `X` and of `Training.targets`."""

    def count_continuous(self, before: int) -> int:
        """Return how many of the matrix's first columns are scaled numbers after this step."""
        return before


def commonest_classes(y: Array) -> Array:
    """Return the classes that target encoding and screening use. Of two, that is the second."""
    counts = np.bincount(y)
    commonest = np.argsort(-counts, kind="stable")[:ENCODED_CLASSES]
    return commonest if len(counts) > 2 else np.array([1])


def class_indicators(y: Array) -> Array:
    return np.asarray(y[:, None] == commonest_classes(y), dtype=float)
