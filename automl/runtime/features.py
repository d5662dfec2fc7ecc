"""A table's feature columns once they are read, before anything is learned from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from .embedder import LazyVectors
from .task import Array

UNSEEN = -1.0  # a level that training lacked; one whose spelling is kept has a code below this

# The sizes of the image or sequence that each row holds, last axis fastest. Empty for a table.
Shape: TypeAlias = tuple[int, ...]

MAX_COLOURS = 4


class Kind(StrEnum):
    """What a column holds, and so what its numbers in `Features.values` mean."""

    NUMBER = "number"  # the number itself, always finite
    BOOLEAN = "boolean"  # 0 or 1
    CATEGORY = "category"  # the level's position among the column's levels, or at most UNSEEN
    DATE = "date"  # days since 1970-01-01, with the time of day as a fraction
    TEXT = "text"  # a position in `Features.texts`


@dataclass(frozen=True)
class Features:
    """One float64 column for each of the user's feature columns. NaN is a missing value."""

    values: Array
    kinds: Array  # one Kind per column, as an array of strings
    texts: tuple[str, ...] = ()
    shape: Shape = ()
    # By column, the spellings of a category of many levels. Codes below UNSEEN index from the end.
    spellings: Mapping[int, Sequence[str]] = field(default_factory=dict)
    # If embeddings were asked for: one for each of `texts`, and a last one for a missing text.
    vectors: Array | LazyVectors | None = None
    has_exposure: bool = False  # if so, the last column scales predictions and is not learned from
    coordinates: tuple[tuple[int, int], ...] = ()  # the columns of each latitude and its longitude

    def __len__(self) -> int:
        return len(self.values)

    @property
    def exposure(self) -> int | None:
        """The position of the exposure's column, or None if there is no exposure."""
        return len(self.kinds) - 1 if self.has_exposure else None

    @property
    def exposures(self) -> Array:
        """Each row's exposure, which is 1 where there is no such column."""
        return np.ones(len(self)) if self.exposure is None else self.values[:, self.exposure]

    def take(self, rows: Array | slice) -> "Features":
        return replace(self, values=self.values[rows])

    def columns_of(self, *kinds: Kind) -> Array:
        return np.flatnonzero(np.isin(self.kinds, kinds))


def image_positions(shape: Shape) -> Array:
    """Return the column of each pixel, as (height, width, channels).

    A shape such as 3x32x32 has its colours first, one plane after another, as many files do.
    """
    positions = np.arange(math.prod(shape)).reshape(shape)
    if len(shape) == 2:
        return positions[:, :, None]
    return positions.transpose(1, 2, 0) if shape[0] <= MAX_COLOURS < shape[2] else positions


def sequence_positions(shape: Shape) -> Array:
    """Return the column of each cell, as a grid of width one with a channel for each feature."""
    return np.arange(math.prod(shape)).reshape(shape[0], 1, -1)


def is_sequence(shape: Shape) -> bool:
    """Tell whether two numbers are likelier to be steps and features than height and width."""
    return len(shape) == 2 and shape[0] > shape[1] and (shape[1] < 8 or shape[0] > 2 * shape[1])
