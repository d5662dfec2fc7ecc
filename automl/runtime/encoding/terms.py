"""Feature names: what a column of a learner's matrix is, in the user's column names and units."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..task import Array

DIGITS = 6
LOADINGS = 5  # how many of a linear combination's inputs are named


class Combination(NamedTuple):
    """The sum `inputs @ weights + offset`, where the inputs are scaled as the learner sees them."""

    inputs: list["Term"]
    weights: Array
    offset: float


@dataclass(frozen=True, eq=False)
class Term:
    """The name and meaning of a column, which the learner sees as (term - centre) / spread."""

    name: str
    meaning: str = ""  # empty where the name says it all
    sources: frozenset[int] = frozenset()  # the positions of the table's columns that it depends on
    centre: float = 0.0
    spread: float = 1.0
    opposite: str | None = None  # for a statement, which counts as 1 or 0: its negation
    is_date: bool = False  # it counts days since 1970
    combination: Combination | None = None
    # For one of the table's own columns: its values, and for a category the labels of its levels.
    values: Array = field(default_factory=lambda: np.empty(0))
    levels: tuple[str, ...] = ()

    @property
    def factor(self) -> str:
        """The name as it stands in a product, with brackets around a statement."""
        return f"({self.name})" if self.opposite else self.name

    def value(self, scaled: float) -> float:
        return self.centre + self.spread * float(scaled)

    def written(self, scaled: float) -> str:
        return rounded(self.value(scaled), self.spread)

    def minus(self, scaled: float) -> str:
        """Write the term less the value that the learner sees as `scaled`, as in "age - 40"."""
        amount = self.written(scaled)
        if amount == "0":
            return self.factor
        return f"{self.factor} + {amount[1:]}" if amount[0] == "-" else f"{self.factor} - {amount}"

    def with_note(self, note: str) -> "Term":
        return replace(self, meaning=f"{self.meaning} {note}".strip())

    def indicator(self, value: str) -> "Term":
        name, opposite = f"{self.factor} is {value}", f"{self.factor} is not {value}"
        return Term(name, sources=self.sources, opposite=opposite)


def sources_of(*terms: Term) -> frozenset[int]:
    return frozenset().union(*(term.sources for term in terms))


def derived_term(name: str, note: str, *inputs: Term, **fields: Any) -> Term:
    """Name a function of `inputs`. Its meaning repeats theirs, since they may not be listed."""
    meanings = dict.fromkeys([note, *(term.meaning for term in inputs)])
    return Term(name, " ".join(filter(None, meanings)), sources_of(*inputs), **fields)


def linear_terms(names: list[str], inputs: list[Term], axes: Array, centre: Array) -> list[Term]:
    """Name the columns of `(inputs - centre) @ axes`."""
    sources, terms = sources_of(*inputs), []
    rest = f" + {len(inputs) - LOADINGS} lighter terms" if len(inputs) > LOADINGS else ""
    for name, axis in zip(names, axes.T, strict=True):
        heaviest = np.argsort(-np.abs(axis), kind="stable")[:LOADINGS]
        parts = (f"{signed(axis[j] / inputs[j].spread)} * {inputs[j].factor}" for j in heaviest)
        meaning = f"A mixture of columns: a constant {' '.join(parts)}{rest}."
        combination = Combination(inputs, axis, -float(centre @ axis))
        terms.append(Term(name, meaning, sources, combination=combination))
    return terms


def rounded(value: float, unit: float | None = None) -> str:
    """Round to six digits of `unit`, so that a year or a timestamp keeps the digits that matter."""
    size = abs(unit or value) or 1.0
    return f"{round(float(value), DIGITS - 1 - math.floor(math.log10(size))) + 0.0:.15g}"


def signed(coefficient: float) -> str:
    return f"{'-' if coefficient < 0 else '+'} {rounded(abs(coefficient))}"
