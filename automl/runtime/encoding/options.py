"""What a family asks of the encoder, and what the encoder may learn from."""

from dataclasses import dataclass
from typing import Literal

from ..features import Features
from ..task import Array


@dataclass(frozen=True)
class Encoding:
    """Each family has its defaults. A search space may tune any field by name."""

    categories: Literal["one_hot", "native", "target"] = "one_hot"
    scaling: Literal["none", "standard", "robust", "quantile"] = "standard"
    impute: bool = True
    select: int | None = None  # columns to keep: 0 for all, None for one per training row
    crosses: int = 0  # how many categorical columns to cross in pairs
    ratios: int = 0  # how many ratios, sums and differences of two columns to add
    splines: int = 0  # straight pieces per numeric column
    products: int = 0  # how many numeric columns to square and multiply in pairs
    whiten: bool = False

    def columns_kept(self, rows: int, columns: int) -> int:
        if self.select is None:
            return min(columns, max(100, rows))
        return min(columns, self.select or columns)


@dataclass(frozen=True)
class Training:
    """The training rows of one fit."""

    features: Features
    targets: Array  # (rows, outputs): class indicators, or the standardised target
    weights: Array
    folds: list[tuple[Array, Array]]  # (learn from, apply to), for what is derived from targets
