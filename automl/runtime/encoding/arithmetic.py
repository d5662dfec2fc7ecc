"""Arithmetic on a few numbers, and their means by category, kept where they explain more."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..task import Array
from ..tracing import on_grid
from .categories import LevelTable, level_keys
from .numbers import MAX_MAGNITUDE
from .screening import binned_shares, column_quantiles, most_telling, screened_rows
from .terms import Term, derived_term, rounded, signed
from .transformer import MIN_ROWS, Block, Training, Transformer

PAIRED_COLUMNS = 10
DIVIDE, ADD, SUBTRACT = OPERATIONS = range(3)
COLUMNS = 20  # the most telling are combined, and the first of them most often
DRAWS = 400  # of formulas; scoring them takes about a tenth of a second
LOG_SHIFT = 0.01  # of a column's interquartile range, so that zero has a logarithm
AVERAGED_COLUMNS = 6  # the most telling categories are paired with as many numbers
# A split on a category of two levels, or on a number of few values, is easy for a tree as it is.
MIN_LEVELS, MIN_VALUES = 3, 9
PRIOR_ROWS = 2  # a level's mean is shrunk as if this many average rows were added


@dataclass
class Ratios(Transformer):
    """Ratios, sums and differences of two columns, which trees can only reach by many splits."""

    ratios: int = 0  # how many to add
    portable: bool = False  # see `on_grid`

    reads, writes = Block.QUANTITIES, (Block.NUMBERS,)
    enabled_by = "ratios"

    def fit(self, X: Array, training: Training) -> None:
        """Keep the results that explain most variance beyond the better of their two columns."""
        rows = screened_rows(training)
        X, centred = X[rows], training.targets[rows] - training.targets[rows].mean(axis=0)
        lowest, lower, upper, _ = column_quantiles(X, np.array([0, 0.25, 0.75, 1]))
        usable = np.flatnonzero(upper > lower)[:PAIRED_COLUMNS]
        choices = [
            (left, right, operation)
            for left, right in combinations(usable, 2)
            for operation in OPERATIONS
            if operation != DIVIDE or min(lowest[left], lowest[right]) >= 0
        ]
        self.pairs_ = np.array(choices, dtype=np.intp).reshape(-1, 3)
        left, right, _ = self.pairs_.T
        # These bring the right column to the left one's spread.
        self.factors_ = (upper - lower)[left] / (upper - lower)[right]

        alone = np.zeros(X.shape[1])
        alone[usable] = binned_shares(X[:, usable], centred)
        gains = binned_shares(self.transform(X), centred) - np.maximum(alone[left], alone[right])
        best = np.argsort(-gains, kind="stable")[: self.ratios]
        self.pairs_, self.factors_ = self.pairs_[best], self.factors_[best]

    def transform(self, X: Array) -> Array:
        left, right = X[:, self.pairs_[:, 0]], X[:, self.pairs_[:, 1]] * self.factors_
        # The angle orders rows as the ratio does, and is defined where the denominator is zero.
        angles = on_grid(np.arctan2(left, right), self.portable)
        return np.choose(self.pairs_[:, 2], [angles, left + right, left - right])

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        for (i, j, operation), factor in zip(self.pairs_, self.factors_, strict=True):
            left, right = input_features[i], input_features[j]
            form = {DIVIDE: "atan2({}, {})", ADD: "({} + {})", SUBTRACT: "({} - {})"}[operation]
            name = form.format(left.factor, f"{rounded(factor)} * {right.factor}")
            note = "An angle that rises with the ratio of the two." if operation == DIVIDE else ""
            terms.append(derived_term(name, note, left, right))
        return terms


class Form(Enum):
    SUM = auto()  # of the scaled columns, each with a sign
    PRODUCT = auto()  # of the scaled columns, which are centred
    QUOTIENT = auto()  # such as a * b / c, as a sum of logarithms with signs


class Formula(NamedTuple):
    form: Form
    operands: tuple[tuple[int, int], ...]  # each a column and its sign; the first sign is 1


@dataclass
class Arithmetic(Transformer):
    """Draws formulas at random, and keeps those that explain what no column does alone."""

    arithmetic: int = 0  # how many to add
    portable: bool = False  # see `on_grid`

    reads, writes = Block.QUANTITIES, (Block.NUMBERS,)
    enabled_by = "arithmetic"

    def fit(self, X: Array, training: Training) -> None:
        X = X[screened_rows(training)]
        lowest, lower, self.centres_, upper = column_quantiles(X, np.array([0, 0.25, 0.5, 0.75]))
        self.spreads_ = upper - lower
        self.formulas_ = _draw(np.flatnonzero(upper > lower)[:COLUMNS], lowest)
        if self.formulas_:
            best = most_telling(self.transform(X), training, self.arithmetic)
            self.formulas_ = [self.formulas_[at] for at in best]

    @np.errstate(over="ignore")  # infinities are clipped
    def transform(self, X: Array) -> Array:
        scaled, logs = {}, {}
        for j in {j for formula in self.formulas_ for j, _ in formula.operands}:
            centred = X[:, j] - self.centres_[j]
            scaled[j] = (centred / self.spreads_[j]).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
            sizes = (X[:, j] / self.spreads_[j]).clip(0, MAX_MAGNITUDE**2)
            logs[j] = on_grid(np.log(sizes + LOG_SHIFT), self.portable)
        output = np.empty((len(X), len(self.formulas_)), order="F", like=X)
        for at, formula in enumerate(self.formulas_):
            inputs = logs if formula.form is Form.QUOTIENT else scaled
            parts = np.stack([sign * inputs[j] for j, sign in formula.operands])
            output[:, at] = (np.prod if formula.form is Form.PRODUCT else np.sum)(parts, axis=0)
        return output

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        def part(j: int, form: Form) -> str:
            name, spread = input_features[j].factor, rounded(self.spreads_[j])
            if form is Form.QUOTIENT:
                return f"log(max({name}, 0) / {spread} + {LOG_SHIFT})"
            return f"({name} {signed(-self.centres_[j])}) / {spread}"

        terms = []
        for form, operands in self.formulas_:
            name = part(operands[0][0], form)
            for j, sign in operands[1:]:
                operator = "*" if form is Form.PRODUCT else "+" if sign > 0 else "-"
                name += f" {operator} {part(j, form)}"
            terms.append(derived_term(f"({name})", "", *(input_features[j] for j, _ in operands)))
        return terms


def _draw(usable: Array, lowest: Array) -> list[Formula]:
    """Draw distinct formulas, two thirds of them of three columns."""
    if len(usable) < 2:
        return []
    rng, formulas = np.random.default_rng(0), []
    chances = np.diff(np.linspace(0, 1, len(usable) + 1) ** (2 / 3))
    for size in np.minimum(rng.choice([2, 3, 3], DRAWS), len(usable)):
        columns = np.sort(rng.choice(usable, size, replace=False, p=chances))
        form = list(Form)[rng.integers(len(Form))]
        if form is Form.QUOTIENT and (lowest[columns] < 0).any():
            form = Form.SUM
        signs = [1, *rng.choice([1] if form is Form.PRODUCT else [-1, 1], size - 1).tolist()]
        formulas.append(Formula(form, tuple(zip(columns.tolist(), signs, strict=True))))
    return list(dict.fromkeys(formulas))


@dataclass(frozen=True)
class GroupMean:
    category: int
    number: int
    means: LevelTable  # rare and unseen levels get the overall mean

    def __call__(self, X: Array) -> Array:
        return self.means.look_up(level_keys(X["value"][:, self.category]))


@dataclass
class GroupMeans(Transformer):
    """Adds the group means, and distances from them, that explain what no column does alone."""

    group_means: int = 0  # how many to add

    reads, writes = Block.MIXED, (Block.NUMBERS,)
    enabled_by = "group_means"

    def fit(self, X: Array, training: Training) -> None:
        rows = screened_rows(training)
        counts = np.array([len(np.unique(column)) for column in X["value"][rows].T])
        is_category = X["is_category"][0]
        categories = np.flatnonzero(is_category & (counts >= MIN_LEVELS))[:AVERAGED_COLUMNS]
        numbers = np.flatnonzero(~is_category & (counts >= MIN_VALUES))[:AVERAGED_COLUMNS]
        means = [
            mean for j in categories for mean in _means_by(X["value"], j, numbers, training.weights)
        ]
        self.chosen_ = list(product(means, (False, True)))  # each with whether it is a distance
        if self.chosen_:
            best = most_telling(self.transform(X[rows]), training, self.group_means)
            self.chosen_ = [self.chosen_[at] for at in best]

    def transform(self, X: Array) -> Array:
        output = np.empty((len(X), len(self.chosen_)), order="F", like=X)
        for at, (mean, is_distance) in enumerate(self.chosen_):
            output[:, at] = X["value"][:, mean.number] - mean(X) if is_distance else mean(X)
        return output

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        for mean, is_distance in self.chosen_:
            number, category = input_features[mean.number], input_features[mean.category]
            name = f"mean({number.name} by {category.name})"
            note = (
                f"{name} is the mean among the training rows of this level, shrunk towards that "
                "of all rows where they are few."
            )
            name = f"({number.factor} - {name})" if is_distance else name
            terms.append(derived_term(name, note, number, category))
        return terms


def _means_by(values: Array, category: int, numbers: Array, weights: Array) -> list[GroupMean]:
    """Average each number by level, for the levels in which at least `MIN_ROWS` rows have it."""
    levels, codes = np.unique(level_keys(values[:, category]), return_inverse=True)
    means = []
    for number in numbers:
        known = ~np.isnan(values[:, number])
        groups, cells, weight = codes[known], values[known, number], weights[known]
        overall = np.average(cells, weights=weight)
        sums = np.bincount(groups, weight * (cells - overall), len(levels))
        shrunk = overall + sums / (np.bincount(groups, weight, len(levels)) + PRIOR_ROWS)
        common = np.bincount(groups, minlength=len(levels)) >= MIN_ROWS
        table = LevelTable(levels[common], np.append(shrunk[common], overall))
        means.append(GroupMean(category, number, table))
    return means
