"""A MARS model as its equation."""

import numpy as np

from automl.data.table import Table
from automl.families.readable import Pages
from automl.families.readable.feature_names import encoder_of, feature_names
from automl.families.readable.terms import Response, glossary, page
from automl.runtime.encoding.terms import Term, rounded, signed
from automl.runtime.member import Member
from automl.runtime.predictors import FromMargins, Hinge, HingeSum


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
