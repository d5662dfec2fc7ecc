"""Nonlinear functions of the scaled numbers, for learners that fit only straight lines."""

from dataclasses import dataclass

import numpy as np

from ..task import Array
from .screening import column_quantiles
from .terms import Term, derived_term, rounded
from .transformer import Block, Training, Transformer

EXPANDED_COLUMNS = 64  # only this many of the best numbers get splines and powers
PRODUCT_LIMIT, PRODUCT_SPREAD = 4, 3  # in units of the scaled columns


@dataclass
class Splines(Transformer):
    """Adds ramps between a column's quantiles. A ridge penalty on them bends a line smoothly.

    On the B-splines of `SplineTransformer` it would pull each piece towards zero, not its slope.
    """

    splines: int = 0  # straight pieces per numeric column

    reads, writes = Block.SCALED, (Block.MATRIX,)
    enabled_by = "splines"

    def fit(self, X: Array, training: Training) -> None:
        knots = column_quantiles(X[:, :EXPANDED_COLUMNS], np.linspace(0, 1, self.splines + 1))
        widths = np.diff(knots, axis=0)
        piece, self.columns_ = np.nonzero((widths > 0) & ((widths > 0).sum(axis=0) > 1))
        self.starts_, self.widths_ = knots[piece, self.columns_], widths[piece, self.columns_]

    def transform(self, X: Array) -> Array:
        return np.clip((X[:, self.columns_] - self.starts_) / self.widths_, 0, 1)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        def ramp(term: Term, start: float, width: float) -> Term:
            low, high = term.written(start), term.written(start + width)
            note = f"0 up to {low}, rising in a straight line to 1 from {high} on."
            name = f"ramp({term.name}, {low}, {high})"
            return derived_term(name, f"A piece of a spline: {note}", term)

        pieces = zip(self.columns_, self.starts_, self.widths_, strict=True)
        return [ramp(input_features[j], start, width) for j, start, width in pieces]


@dataclass
class Powers(Transformer):
    """Adds squares, cubes and so on.

    Unlike those of `PolynomialFeatures`, they stay level beyond the training range.
    """

    powers: int = 1  # the degree of a polynomial in each numeric column

    reads, writes = Block.SCALED, (Block.MATRIX,)

    @property
    def enabled(self) -> bool:
        return self.powers > 1

    def fit(self, X: Array, training: Training) -> None:
        head = np.nan_to_num(X[:, :EXPANDED_COLUMNS]).astype(float)
        # A polynomial of degree d can already pass through d + 1 distinct values.
        degrees = [min(self.powers, len(np.unique(column)) - 1) for column in head.T]
        pairs = [(j, power) for j, degree in enumerate(degrees) for power in range(2, degree + 1)]
        self.columns_, self.exponents_ = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self.spreads_ = (head[:, self.columns_] ** self.exponents_).std(axis=0)
        self.range_ = head.min(axis=0)[self.columns_], head.max(axis=0)[self.columns_]

    def transform(self, X: Array) -> Array:
        clipped = np.clip(X[:, self.columns_], *self.range_)
        return (clipped**self.exponents_ / self.spreads_).astype(np.float32)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        def raised(term: Term, power: int, spread: float) -> Term:
            note = f"Beyond the training range of {term.factor}, it stays level."
            spread *= np.float64(term.spread) ** power
            return derived_term(f"({term.minus(0)})^{power}", note, term, spread=spread)

        powers = zip(self.columns_, self.exponents_, self.spreads_, strict=True)
        return [raised(input_features[j], power, spread) for j, power, spread in powers]


@dataclass
class Products(Transformer):
    """Adds squares and pairwise products. Unlike `PolynomialFeatures`, it clips outliers first."""

    products: int = 0  # how many numeric columns to square and multiply in pairs

    reads, writes = Block.MATRIX, (Block.MATRIX,)
    enabled_by = "products"

    def transform(self, X: Array) -> Array:
        clipped = np.clip(X[:, : self.products], -PRODUCT_LIMIT, PRODUCT_LIMIT)
        left, right = np.triu_indices(clipped.shape[1])
        return clipped[:, left] * clipped[:, right] / PRODUCT_SPREAD

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        paired = input_features[: self.products]
        return [_product(left, right) for j, left in enumerate(paired) for right in paired[j:]]


def _product(left: Term, right: Term) -> Term:
    factors = [f"({term.minus(0)})" for term in (left, right)]
    limits = dict.fromkeys(
        f"{factor} within +-{rounded(PRODUCT_LIMIT * term.spread)}"
        for factor, term in zip(factors, (left, right), strict=True)
    )
    name = f"{factors[0]}^2" if left is right else " * ".join(factors)
    note = f"The product holds {' and '.join(limits)}."
    return derived_term(name, note, left, right, spread=PRODUCT_SPREAD * left.spread * right.spread)
