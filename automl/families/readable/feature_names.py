"""Names the columns of a member's matrix, from the names of the table's columns."""

from dataclasses import replace
from itertools import compress

import numpy as np

from automl.data.table import Table
from automl.families.readable.terms import Response
from automl.runtime.columns import CategoryColumn, ClockColumn, Column, DurationColumn
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.terms import Term
from automl.runtime.encoding.transformer import commonest_classes
from automl.runtime.features import Kind
from automl.runtime.member import Member
from automl.runtime.task import Array
from automl.text import printable


def encoder_of(member: Member) -> Encoder:
    assert isinstance(member.encoder, Encoder), "a readable family learns from a matrix"
    return member.encoder


def feature_names(encoder: Encoder, table: Table, response: Response) -> list[Term]:
    columns = zip(table.schema.columns, table.schema.names, table.features.values.T, strict=True)
    inputs = [
        replace(_column_term(column, printable(name)), values=values)
        for column, name, values in columns
    ]
    targets = [Term("", f"mean of {response.names[0]}", spread=response.spread)]
    if classes := table.target.classes:
        labels = [printable(classes[code]) for code in commonest_classes(table.y)]
        targets = [Term(label, f"share of {label}") for label in labels]
    return encoder.get_feature_names_out(inputs, targets)


def _column_term(column: Column, name: str) -> Term:
    if isinstance(column, CategoryColumn):
        return Term(name, levels=tuple(map(printable, column.levels)))
    if column.kind is Kind.BOOLEAN:
        return Term(f"{name} is true", opposite=f"{name} is false")
    if column.kind is Kind.DATE:
        return Term(name, f"{name} as a number is the days since 1970-01-01.", is_date=True)
    if isinstance(column, DurationColumn):
        return Term(name, f"{name} is in hours.")
    clock = isinstance(column, ClockColumn)
    return Term(name, f"{name} is in hours since midnight." if clock else "")


def in_original_units(
    terms: list[Term], slopes: Array, intercepts: Array
) -> tuple[list[Term], Array, Array]:
    """Rewrite `terms @ slopes + intercepts` in the terms before any projection or scaling."""
    slopes = slopes.astype(float)
    while first := next((term.combination for term in terms if term.combination), None):
        inputs, combinations = first.inputs, [term.combination for term in terms]
        undone = np.array([bool(mix and mix.inputs is inputs) for mix in combinations])
        _, weights, offsets = zip(*compress(combinations, undone), strict=True)
        intercepts = intercepts + np.array(offsets) @ slopes[undone]
        slopes = np.vstack([np.column_stack(weights) @ slopes[undone], slopes[~undone]])
        terms = [*inputs, *compress(terms, ~undone)]
    slopes = slopes / np.array([[term.spread] for term in terms])
    return terms, slopes, intercepts - np.array([term.centre for term in terms]) @ slopes
