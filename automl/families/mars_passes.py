"""The forward and backward passes of MARS (Friedman, 1991, Annals of Statistics 19).

The forward pass keeps an orthonormal basis of the terms so far. For every candidate, which is a
parent term times a hinge, it keeps the few inner products that give the candidate's gain, and a
new term only updates them. So a step costs time in proportion to rows x columns x terms.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from automl.runtime.predictors import Hinge, Product, hinge_basis
from automl.runtime.task import Array

NEGLIGIBLE = 1e-9  # a share of a sum of squares that may be rounding


def gcv(rss: float, terms: int, rows: float, penalty: float) -> float:
    """Return the generalised cross-validation error, with a knot of `penalty` for two terms."""
    parameters = terms + penalty * (terms - 1) / 2
    return rss / rows / (1 - parameters / rows) ** 2 if parameters < rows else np.inf


class _Grid:
    """Candidate knots at each column's quantiles, and sums over the rows above each knot."""

    def __init__(self, matrix: Array, weights: Array, size: int) -> None:
        levels = np.arange(size) / size
        self.knots = np.quantile(matrix, levels, axis=0, weights=weights, method="inverted_cdf").T
        # Sums of squares are taken about the median, where they lose the fewest digits.
        medians = self.knots[:, size // 2]
        self.offsets = self.knots - medians[:, None]
        columns, rows = np.nonzero((matrix > self.knots[:, 0]).T)
        bins = np.array(
            [np.searchsorted(knots, x) - 1 for knots, x in zip(self.knots, matrix.T, strict=True)]
        )
        cells = (columns * size + bins[columns, rows], rows)
        centred, shape = matrix[rows, columns] - medians[columns], (self.knots.size, len(matrix))
        self._powers = [sparse.csc_array((centred**power, cells), shape) for power in range(3)]

    def above(self, vectors: Array, power: int = 0) -> Array:
        """Sum vector * x**power over the rows above each knot, as (vectors, columns, knots)."""
        binned = (self._powers[power] @ vectors).T.reshape(-1, *self.knots.shape)
        return np.asarray(np.cumsum(binned[..., ::-1], axis=-1)[..., ::-1])

    def dot(self, vectors: Array) -> Array:
        """Return the inner product of each vector with each hinge max(0, x - knot)."""
        return np.asarray(self.above(vectors, 1) - self.offsets * self.above(vectors))


@dataclass
class _Parent:
    """A term, and inner products of its candidates once the basis is projected out of them.

    Each array is (columns, knots). The hinge at knot 0, the column's least value, is its line.
    """

    product: Product
    values: Array  # on the rows, unweighted
    allowed: Array
    floor: Array  # a squared length below which a candidate adds nothing new
    length: Array  # squared
    with_line: Array
    with_residuals: Array  # (outputs, columns, knots)

    def project_out(self, along: Array, explained: Array) -> None:
        """Project out a new unit vector, whose inner product with each candidate is `along`."""
        self.length -= along**2
        self.with_line -= along * along[:, :1]
        self.with_residuals -= explained[:, None, None] * along

    def gains(self) -> tuple[Array, Array]:
        """Return the fall in the RSS from each column's line, and from each knot besides it."""
        line = np.where(self.length > self.floor, self.length, np.inf)[:, :1]
        slope = self.with_line / line
        length = self.length - slope * self.with_line
        residuals = self.with_residuals - slope * self.with_residuals[..., :1]
        bends = (residuals**2).sum(axis=0) / np.where(length > self.floor, length, np.inf)
        return (self.with_residuals[..., :1] ** 2).sum(axis=0) / line, bends


class _ForwardPass:
    def __init__(
        self, matrix: Array, targets: Array, weights: Array, *, degree: int, knots: int
    ) -> None:
        self.products: list[Product] = []
        self._matrix, self._weights, self._degree = matrix, weights, degree
        self._roots = np.sqrt(weights)
        self._grid = _Grid(matrix, weights, knots)
        self._basis = np.empty((len(matrix), 0))
        self._residuals = targets * self._roots[:, None]
        self._parents: list[_Parent] = []
        self.add(())

    @property
    def rss(self) -> float:
        return float((self._residuals**2).sum())

    def take_best(self, knot_cost: float) -> tuple[float, list[Product]]:
        """Return the best candidate's gain and terms, and never offer that candidate again.

        The terms are a pair of hinges, or a line where no knot gains more than `knot_cost` over it.
        """
        gains = (parent.gains() for parent in self._parents)
        lines, bends = map(np.array, zip(*gains, strict=True))
        scores = lines + bends - knot_cost
        scores[..., 0] = lines[..., 0]
        scores[~np.array([parent.allowed for parent in self._parents])] = -np.inf
        # Of candidates that tie but for rounding, the first is taken.
        first = np.argmax(scores >= scores.max() - NEGLIGIBLE * self.rss)
        index, column, place = map(int, np.unravel_index(first, scores.shape))
        parent, knot = self._parents[index], float(self._grid.knots[column, place])
        parent.allowed[column, place] = False
        hinges = [Hinge(column, knot, side) for side in ((1, -1) if place else (0,))]
        gain = scores.flat[first] + (knot_cost if place else 0)
        return float(gain), [(*parent.product, hinge) for hinge in hinges]

    def add(self, product: Product) -> None:
        """Add a term, unless those so far already span it."""
        values = hinge_basis([product], self._matrix)[:, 0]
        vector = values * self._roots
        whole = vector @ vector
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal
            vector = vector - self._basis @ (self._basis.T @ vector)
        if vector @ vector <= NEGLIGIBLE * whole:
            return
        vector /= np.linalg.norm(vector)
        explained = vector @ self._residuals
        self._residuals -= np.outer(vector, explained)
        self._basis = np.column_stack([self._basis, vector])
        self.products.append(product)

        if self._parents:
            stacked = np.column_stack([parent.values for parent in self._parents])
            alongs = self._grid.dot(stacked * (vector * self._roots)[:, None])
            for parent, along in zip(self._parents, alongs, strict=True):
                parent.project_out(along, explained)
        if len(product) < self._degree:
            self._parents.append(self._parent(product, values))

    def _parent(self, product: Product, values: Array) -> _Parent:
        grid, weighted = self._grid, (values * self._roots)[:, None]
        total, first, second = (grid.above(weighted**2, power)[0] for power in range(3))
        length = second - 2 * grid.offsets * first + grid.offsets**2 * total
        with_line = length + (grid.offsets - grid.offsets[:, :1]) * (first - grid.offsets * total)
        alongs = grid.dot(weighted * self._basis)
        return _Parent(
            product,
            values,
            self._allowed(product, values),
            floor=NEGLIGIBLE * (second + grid.offsets**2 * total),
            length=length - (alongs**2).sum(axis=0),
            with_line=with_line - (alongs * alongs[..., :1]).sum(axis=0),
            with_residuals=grid.dot(weighted * self._residuals),
        )

    def _allowed(self, product: Product, values: Array) -> Array:
        """Tell which knots may extend a term. A column enters a term only once.

        A knot needs rows on both sides: Friedman's end span, doubled in an interaction, where a few
        rows at an edge do the most harm.
        """
        support = self._weights * (values != 0)
        above = self._grid.above(support[:, None])[0]
        span = (3 + np.log2(self._matrix.shape[1] / 0.05)) * (2 if product else 1)
        allowed = np.minimum(above, support.sum() - above) >= span
        allowed[:, 0] = above[:, 0] >= (span if product else 0)
        allowed[[hinge.column for hinge in product]] = False
        return np.asarray(allowed)


def grow(
    matrix: Array,
    targets: Array,
    weights: Array,
    *,
    max_terms: int,
    max_degree: int,
    n_knots: int,
    penalty: float,
    tol: float,
) -> list[Product]:
    """Add the best pair of hinges while it explains more than `tol` of the targets' variance."""
    forward = _ForwardPass(matrix, targets, weights, degree=max_degree, knots=n_knots)
    rows = weights.sum()
    rounding = NEGLIGIBLE**2 * weights @ (targets**2).sum(1)
    min_gain = max(max(tol, NEGLIGIBLE) * forward.rss, rounding)
    for _ in range(2 * max_terms):
        terms = len(forward.products)
        if terms >= max_terms or np.isinf(gcv(1.0, terms + 1, rows, penalty)):
            break
        # What one more term adds to the GCV, were the targets a single column.
        gain, products = forward.take_best((2 + penalty) * forward.rss / rows / targets.shape[1])
        if gain <= min_gain:
            break
        for product in products[: max_terms - terms]:
            forward.add(product)
    return forward.products


def prune(basis: Array, targets: Array, weights: Array, penalty: float) -> tuple[list[int], float]:
    """Drop the least useful term again and again. Return the subset of least GCV, and that GCV."""
    roots, terms = np.sqrt(weights)[:, None], basis.shape[1]
    # The triangle has the sums of squares and products of all rows, in a few rows of its own.
    triangle = np.asarray(np.linalg.qr(np.hstack([basis, targets]) * roots, mode="r"))
    design, responses = triangle[:, :terms], triangle[:, terms:]
    rounding = NEGLIGIBLE * (responses[1:] ** 2).sum()

    kept, subsets = list(range(terms)), []
    while True:
        q, r = np.linalg.qr(design[:, kept])
        rss = ((responses - q @ (q.T @ responses)) ** 2).sum()
        subsets.append((gcv(max(rss, rounding), len(kept), weights.sum(), penalty), kept.copy()))
        if len(kept) == 1:
            score, best = min(reversed(subsets), key=lambda subset: subset[0])
            return best, float(score)
        inverse = solve_triangular(r, np.eye(len(kept)))
        losses = ((inverse @ q.T @ responses) ** 2).sum(axis=1) / (inverse**2).sum(axis=1)
        del kept[1 + int(np.argmin(np.maximum(losses[1:], rounding)))]  # the intercept stays
