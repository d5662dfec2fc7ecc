"""A mixed model's prediction as a column, for codes that have too few rows each for a tree.

Each level of each code has an effect, and the levels of one code each have a curve in one number,
such as a product's course through the years. All are fitted at once, under a ridge penalty.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..task import Array
from ..tracing import entries_at, interpolate_columns
from .categories import FEW_LEVELS, level_keys, level_positions
from .screening import column_quantiles
from .terms import Term, sources_of
from .transformer import MIN_ROWS, Block, Training, Transformer

QUANTILES = np.linspace(0, 1, 33)
KNOTS = (2, 5, 17)  # a level's curve is a line, plus a broad and a fine departure from it
PENALTIES = (0.25, 1.0, 4.0, 16.0)  # in rows of no effect; one cross-fitting fold chooses
SCREENED_COLUMNS = 6  # codes and numbers, the most telling, among which the curves are sought
ITERATIONS = 40


@dataclass(frozen=True)
class Effects:
    """Gives each level of one code a constant, or a piecewise linear curve in one number."""

    code: int
    levels: Array
    number: int = 0
    knots: int = 1
    penalty: float = 1.0

    @property
    def width(self) -> int:
        return len(self.levels) * self.knots

    def cells(self, keys: Array, ranks: Array) -> tuple[Array, Array]:
        """Return the two columns of the basis that each row fills, and its share in each.

        Both are (2, rows). The columns of an unseen level lie at or beyond `width`.
        """
        levels = level_positions(self.levels, keys[:, self.code])
        place = ranks[:, self.number] * (self.knots - 1)
        knots = np.stack([np.floor(place), np.ceil(place)]).astype(np.intp)
        shares = np.stack([1 - place % 1, place % 1]) / np.sqrt(self.penalty)
        return levels * self.knots + knots, shares

    def basis(self, keys: Array, ranks: Array) -> sparse.csr_array:
        """Return a column for each level and knot, scaled so that a penalty of one suits all."""
        columns, shares = self.cells(keys, ranks)
        rows = np.flatnonzero(columns[0] < self.width)
        cells = np.tile(rows, 2), columns[:, rows].ravel()
        return sparse.csr_array((shares[:, rows].ravel(), cells), (len(keys), self.width))


@dataclass
class RandomEffects(Transformer):
    """Adds the mixed model's prediction, which is cross-fitted on the training rows."""

    random_effects: bool = False

    reads, writes = Block.MIXED, (Block.NUMBERS,)
    enabled_by = "random_effects"

    def fit_transform(self, X: Array, training: Training) -> Array:
        values, self.is_category_ = X["value"], X["is_category"][0].copy()
        self.quantiles_ = column_quantiles(values, QUANTILES)
        self.effects_ = []
        for code in np.flatnonzero(self.is_category_):
            levels, counts = np.unique(level_keys(values[:, code]), return_counts=True)
            self.effects_.append(Effects(int(code), levels[counts >= MIN_ROWS]))
        if not training.folds or all(len(effect.levels) <= FEW_LEVELS for effect in self.effects_):
            return np.empty((len(X), 0))

        ranks = self._ranks(values)
        centred = training.centred_targets()
        solve = partial(_solve, targets=centred, weights=training.weights)
        learn, apply = training.folds[-1]

        def residuals(effects: list[Effects], rows: Array) -> Array:
            design = self._design(effects, values, ranks)
            return np.asarray(centred[rows] - design[rows] @ solve(design, learn))

        def loss(effects: list[Effects]) -> float:
            return float(training.weights[apply] @ (residuals(effects, apply) ** 2).sum(axis=1))

        constants = min((_penalised(self.effects_, penalty) for penalty in PENALTIES), key=loss)
        weighted = residuals(constants, learn) * np.sqrt(training.weights[learn, None])
        curves = self._curves(values[learn], ranks[learn], weighted, training.weights[learn])
        with_curves = [constants + _penalised(curves, penalty) for penalty in PENALTIES[1:]]
        self.effects_ = min([constants, *with_curves], key=loss) if curves else constants

        design, crossed = self._design(self.effects_, values, ranks), np.zeros(centred.shape)
        for learn, apply in training.folds:
            crossed[apply] = design[apply] @ solve(design, learn)
        self.coefficients_ = solve(design, np.arange(len(X))).astype(np.float32)
        return crossed

    def transform(self, X: Array) -> Array:
        """Multiply the design by the coefficients, a term at a time, without building it."""
        keys, ranks = level_keys(X["value"][:, : self._n_codes]), self._ranks(X["value"])
        fixed = ranks[:, ~self.is_category_] - 0.5
        ends = np.cumsum([fixed.shape[1], *(effect.width for effect in self.effects_)])
        slopes, *tables = np.split(self.coefficients_, ends[:-1])
        terms = list(fixed.T[:, :, None] * slopes[:, None])
        for effect, table in zip(self.effects_, tables, strict=True):
            columns, shares = effect.cells(keys, ranks)
            with_unseen = np.vstack([table, np.zeros((effect.knots, table.shape[1]), table.dtype)])
            terms += list(shares[:, :, None] * entries_at(with_unseen, columns))
        return reduce(np.add, terms)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        note = (
            "as a mixed model predicts it, less its mean: from the ranks of the numbers, and from "
            "an effect for each level that is shrunk towards 0 where its rows are few."
        )
        sources = sources_of(*input_features)
        return [
            Term(f"mixed_model({y.name})", f"The {y.meaning} {note}", sources, spread=y.spread)
            for y in targets
        ]

    @property
    def _n_codes(self) -> int:
        """The number of first columns among which all the codes lie."""
        return max(effect.code for effect in self.effects_) + 1

    def _ranks(self, values: Array) -> Array:
        """Rank each number from 0 to 1, and give 0.5 for a category or a gap."""
        ranks, numbers = np.full(values.shape, 0.5, like=values), ~self.is_category_
        knots = self.quantiles_[:, numbers]
        ranks[:, numbers] = interpolate_columns(values[:, numbers], knots, QUANTILES)
        return np.nan_to_num(ranks, nan=0.5)

    def _design(self, effects: list[Effects], values: Array, ranks: Array) -> sparse.csr_array:
        fixed = sparse.csr_array(ranks[:, ~self.is_category_] - 0.5)
        keys = level_keys(values[:, : self._n_codes])
        bases = [effect.basis(keys, ranks) for effect in effects]
        return sparse.hstack([fixed, *bases], format="csr")

    def _curves(
        self, values: Array, ranks: Array, residuals: Array, weights: Array
    ) -> list[Effects]:
        """Return curves for the code and the number whose slopes by level explain the most.

        The residuals come multiplied by the roots of the weights.
        """
        gains = {}
        codes = [effect for effect in self.effects_ if len(effect.levels) > FEW_LEVELS]
        for at, effects in enumerate(codes[:SCREENED_COLUMNS]):
            levels = level_positions(effects.levels, level_keys(values[:, effects.code]))
            totals = np.maximum(np.bincount(levels, weights), 1e-12)
            for number in np.flatnonzero(~self.is_category_)[:SCREENED_COLUMNS]:
                means = np.bincount(levels, weights * ranks[:, number]) / totals
                x = (ranks[:, number] - means[levels]) * np.sqrt(weights)
                squares = np.bincount(levels, x**2)
                varies = squares > 1e-9
                explained = [
                    np.bincount(levels, x * output)[varies] ** 2 / squares[varies]
                    for output in residuals.T
                ]
                by_chance = varies.sum() * residuals.var(axis=0).sum()
                gains[at, int(number)] = np.sum(explained) - by_chance
        if not gains:
            return []
        at, number = max(gains, key=gains.__getitem__)
        return [replace(codes[at], number=number, knots=knots) for knots in KNOTS]


def _penalised(effects: list[Effects], penalty: float) -> list[Effects]:
    return [replace(effect, penalty=penalty) for effect in effects]


def _solve(design: sparse.csr_array, rows: Array, targets: Array, weights: Array) -> Array:
    """Fit ridge coefficients. One that would rest on a single row, and so reveal it, stays zero."""
    part, roots = design[rows], np.sqrt(weights[rows] / weights[rows].mean())
    is_common = np.asarray((part != 0).sum(axis=0)) >= MIN_ROWS
    part = sparse.diags_array(roots) @ part @ sparse.diags_array(is_common.astype(float))
    return np.column_stack(
        [lsqr(part, roots * y, damp=1.0, iter_lim=ITERATIONS)[0] for y in targets[rows].T]
    )
