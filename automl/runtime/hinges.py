"""Products of hinge functions, which are all that a fitted MARS model needs to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .task import Array


class Hinge(NamedTuple):
    """max(0, x - knot) for a side of 1, max(0, knot - x) for -1, and plain x - knot for 0."""

    column: int
    knot: float
    side: int

    def __call__(self, matrix: Array) -> Array:
        distance = matrix[:, self.column].astype(float) - self.knot
        return np.asarray(np.maximum(self.side * distance, 0) if self.side else distance)


Product: TypeAlias = tuple[Hinge, ...]  # the empty product is the intercept


def evaluate(products: Sequence[Product], matrix: Array) -> Array:
    basis = np.ones((len(products), len(matrix)))
    for values, product in zip(basis, products, strict=True):
        for hinge in product:
            values *= hinge(matrix)
    return basis.T


@dataclass(frozen=True)
class HingeSum:
    products: Sequence[Product]
    coefficients: Array  # (products, outputs)

    def __call__(self, matrix: Array) -> Array:
        return np.asarray(evaluate(self.products, matrix) @ self.coefficients)
