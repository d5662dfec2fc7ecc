"""What the user can say about how to read a table."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from automl.data.streams import TextOptions
from automl.runtime.cells import normalise, text_of


@dataclass(frozen=True)
class ReadOptions:
    target: Hashable | None = None
    task: str | None = None  # "classification" or "regression"
    drop: tuple[Hashable, ...] = ()
    categorical: tuple[Hashable, ...] = ()
    positive: object | None = None
    cost: str | None = None  # as `decision_options.cost_text` writes it
    min_precision: float | None = None
    min_recall: float | None = None
    threshold: float | None = None
    top: str | None = None  # as `capacity.top_text` writes it
    missing: tuple[object, ...] = ()
    group: Hashable | None = None
    time: Hashable | None = None
    folds: Hashable | None = None
    weight: Hashable | None = None
    exposure: Hashable | None = None
    quantiles: str | None = None  # as `regression_options.quantiles_text` writes them
    slices: tuple[Hashable, ...] = ()
    shape: str | tuple[int, ...] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    keep_identifiers: bool = False  # for a caller who has chosen the columns

    @property
    def text(self) -> TextOptions:
        return TextOptions(self.encoding, self.delimiter)

    @property
    def named(self) -> list[Hashable]:
        """The columns that the options name."""
        single = (self.target, self.group, self.time, self.folds, self.weight, self.exposure)
        names = (*single, *self.drop, *self.categorical, *self.slices)
        return [name for name in names if name is not None]

    @cached_property
    def markers(self) -> frozenset[str]:
        """The cells that the user declared missing, in normalised form."""
        return frozenset(normalise(text_of(value)) for value in self.missing) - {"none"}

    @property
    def trusts_target(self) -> bool:
        """Whether `missing="none"` has declared that the target holds no sentinel."""
        return any(normalise(value) == "none" for value in self.missing)
