"""A linear model as a table of coefficients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.families.estimators import estimator_of
from automl.families.family import Pages
from automl.families.readable.terms import (
    Response,
    encoder_of,
    feature_names,
    glossary,
    in_original_units,
    page,
)
from automl.runtime.encoding.terms import Term, rounded, signed
from automl.runtime.member import Member
from automl.runtime.predictors import FromMargins, Hinge, HingeSum
from automl.runtime.quantiles import Quantiles
from automl.runtime.task import Array

INTERCEPT = "(intercept)"


def read_linear(member: Member, table: Table) -> Pages:
    model, response = estimator_of(member), Response.of(member, table)
    if isinstance(task := table.target.task, Quantiles) and np.ndim(model.coef_) == 2:
        scores = [f"quantile {level} of {response.names[0]}" for level in sorted(task.levels)]
        response = replace(response, names=scores)
    terms, slopes, intercepts = in_original_units(
        feature_names(encoder_of(member), table, response),
        response.spread * np.atleast_2d(model.coef_).T,
        response.spread * np.atleast_1d(model.intercept_) + response.centre,
    )
    alone = len(response.names) == 1
    notes = [
        f"{response.names[0] if alone else 'Each score'} is the intercept plus the sum of "
        "coefficient * term. A statement counts as 1 where it is true, else 0.",
        *response.notes,
        "No level of a category is a baseline, so read the differences between its levels.",
        "The search chose the terms and the penalty from these rows, so the usual standard errors "
        "and p-values would not hold, and none is given.",
    ]
    names = ["coefficient"] if alone else response.names
    return {
        "coefficients.csv": coefficient_table(terms, slopes, intercepts, names),
        "notes.txt": page(notes),
    }


def coefficient_table(
    terms: list[Term], slopes: Array, intercepts: Array, names: list[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(np.vstack([intercepts, slopes]) + 0.0, columns=names)
    frame = frame.map(lambda coefficient: float(f"{coefficient:.9g}"))
    frame.insert(0, "term", [INTERCEPT, *(term.name for term in terms)])
    return frame.assign(meaning=["", *(term.meaning for term in terms)])


def read_mars(member: Member, table: Table) -> Pages:
    assert isinstance(member.predictor, FromMargins)
    model, response = member.predictor.margins, Response.of(member, table)
    assert isinstance(model, HingeSum)
    terms, products = feature_names(encoder_of(member), table, response), model.products[1:]
    written = [
        " * ".join(_factor(hinge, terms[hinge.column]) for hinge in product) for product in products
    ]
    spreads = [np.prod([terms[hinge.column].spread for hinge in product]) for product in products]
    spreads = [np.prod([terms[hinge.column].spread for hinge in p]) for p in products]

    lines = []
    for name, coefficients in zip(response.names, model.coefficients.T, strict=True):
        intercept, *slopes = response.spread * coefficients
        lines.append(f"{name} = {rounded(intercept + response.centre, response.spread)}")
        for slope, spread, product in zip(slopes, spreads, written, strict=True):
            lines.append(f"    {signed(slope / spread)} * {product}")
        lines.append("")

    used = [terms[hinge.column] for product in products for hinge in product]
    if any(term.opposite for term in used):
        lines.append("A statement in brackets counts as 1 where it is true, else 0.")
    return {"equation.txt": page([*lines, *response.notes, *glossary(used)])}


def _factor(hinge: Hinge, term: Term) -> str:
    if hinge.side < 0:
        return f"max(0, {term.written(hinge.knot)} - {term.factor})"
    distance = term.minus(hinge.knot)
    if hinge.side > 0:
        return f"max(0, {distance})"
    return distance if distance == term.factor else f"({distance})"
