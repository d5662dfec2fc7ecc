"""Sums, products and quotients of two or three numbers, chosen for their interactions."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..task import Array
from .interactions import most_telling, screened_rows
from .numbers import MAX_MAGNITUDE
from .screening import column_quantiles
from .terms import Term, derived_term, rounded, signed
from .transformer import Block, Training, Transformer

COLUMNS = 20  # the most telling are combined, and the first of them most often
DRAWS = 400  # of formulas; scoring them takes about a tenth of a second
LOG_SHIFT = 0.01  # of a column's interquartile range, so that zero has a logarithm


class Form(Enum):
    SUM = auto()  # of the scaled columns, each with a sign
    PRODUCT = auto()  # of the scaled columns, which are centred
    QUOTIENT = auto()  # such as a * b / c, as a sum of logarithms with signs


@dataclass(frozen=True)
class Formula:
    form: Form
    columns: tuple[int, ...]
    signs: tuple[int, ...]


@dataclass
class Arithmetic(Transformer):
    """Draws formulas at random, and keeps those that explain what no column does alone."""

    arithmetic: int = 0  # how many to add

    reads, writes = Block.QUANTITIES, (Block.NUMBERS,)

    @property
    def enabled(self) -> bool:
        return bool(self.arithmetic)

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
        for j in {j for formula in self.formulas_ for j in formula.columns}:
            scaled[j] = ((X[:, j] - self.centres_[j]) / self.spreads_[j]).clip(
                -MAX_MAGNITUDE, MAX_MAGNITUDE
            )
            logs[j] = np.log((X[:, j] / self.spreads_[j]).clip(0, MAX_MAGNITUDE**2) + LOG_SHIFT)
        output = np.empty((len(X), len(self.formulas_)), order="F")
        for at, formula in enumerate(self.formulas_):
            inputs = logs if formula.form is Form.QUOTIENT else scaled
            parts = [
                sign * inputs[j] for j, sign in zip(formula.columns, formula.signs, strict=True)
            ]
            output[:, at] = (np.prod if formula.form is Form.PRODUCT else np.sum)(parts, axis=0)
        return output

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        def part(j: int, form: Form) -> str:
            name, spread = input_features[j].factor, rounded(self.spreads_[j])
            if form is Form.QUOTIENT:
                return f"log(max({name}, 0) / {spread} + {LOG_SHIFT})"
            return f"({name} {signed(-self.centres_[j])}) / {spread}"

        terms = []
        for each in self.formulas_:
            name = part(each.columns[0], each.form)
            for j, sign in zip(each.columns[1:], each.signs[1:], strict=True):
                operator = "*" if each.form is Form.PRODUCT else "+" if sign > 0 else "-"
                name += f" {operator} {part(j, each.form)}"
            terms.append(derived_term(f"({name})", "", *(input_features[j] for j in each.columns)))
        return terms


def _draw(usable: Array, lowest: Array) -> list[Formula]:
    """Distinct formulas, two thirds of them of three columns."""
    if len(usable) < 2:
        return []
    rng, formulas = np.random.default_rng(0), []
    chances = np.diff(np.linspace(0, 1, len(usable) + 1) ** (2 / 3))
    for size in np.minimum(rng.choice([2, 3, 3], DRAWS), len(usable)):
        columns = np.sort(rng.choice(usable, size, replace=False, p=chances))
        form = list(Form)[rng.integers(len(Form))]
        if form is Form.QUOTIENT and (lowest[columns] < 0).any():
            form = Form.SUM
        signs = rng.choice([1] if form is Form.PRODUCT else [-1, 1], size - 1)
        formulas.append(Formula(form, tuple(columns.tolist()), (1, *signs.tolist())))
    return list(dict.fromkeys(formulas))
