"""The report's table of coefficients, for a registered model that is one GLM."""

from dataclasses import dataclass

import numpy as np

from automl.explain.partial_dependence import MIN_GROUPS
from automl.families.readable.glm import Coefficient, Equation
from automl.runtime.encoding.design import DesignEncoder
from automl.supervised.finished import FinishedSearch

MAX_TERMS, MAX_SCORES = 200, 6  # that a page has room for


@dataclass(frozen=True)
class Coefficients:
    equation: Equation
    shown: list[Coefficient]
    left_out: int  # of the terms that apply to any training row

    @property
    def scores(self) -> dict[int, str]:
        return dict(enumerate(self.equation.scores[:MAX_SCORES]))

    def ratio(self, coefficient: Coefficient) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(coefficient.values[0]))


def describe_coefficients(search: FinishedSearch) -> Coefficients | None:
    """Leave out the levels of few rows or groups, as the plots do, since they could name people."""
    member, *others = search.model.members
    if others or not isinstance(member.encoder, DesignEncoder):
        return None
    equation = Equation.of(member, search.table)
    used = [line for line in equation.coefficients if line.count.rows]
    always = ("intercept", "number")
    common = [line for line in used if line.kind in always or line.count.groups >= MIN_GROUPS]
    return Coefficients(equation, common[:MAX_TERMS], len(used) - len(common[:MAX_TERMS]))
