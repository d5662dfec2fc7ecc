"""Text that the readable models share: the name of the response, the notes and the glossary."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from automl.data.table import Table
from automl.runtime.columns import CategoryColumn, ClockColumn, Column, DurationColumn
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.terms import Term, rounded
from automl.runtime.encoding.transformer import commonest_classes
from automl.runtime.features import Kind
from automl.runtime.member import ClassCoding, LogLinkCoding, Member, ValueCoding
from automl.runtime.task import Array
from automl.text import printable


def glossary(terms: Iterable[Term]) -> list[str]:
    """Return the lines that explain those terms whose names do not speak for themselves."""
    meanings = {term.name: term.meaning for term in terms if term.meaning}
    lines = [f"{name}: {meaning}" for name, meaning in meanings.items()]
    return ["", "Terms", *(f"  {line}" for line in lines)] if lines else []


@dataclass(frozen=True)
class Response:
    """The meaning of a learner's raw outputs: centre + spread * output gives each of `names`."""

    names: list[str]
    notes: list[str]
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, member: Member, table: Table) -> "Response":
        target, coding = printable(table.target.name), member.coding
        if table.schema.has_exposure:
            target = f"{target} / {printable(table.schema.names[-1])}"
        if isinstance(coding, LogLinkCoding):
            low, high = map(rounded, coding.mean * np.exp(coding.limits))
            note = f"log is the natural logarithm. Predictions are kept from {low} to {high}."
            notes = [note, *_trend_note(member, table), RECENTRING]
            return cls([f"log(mean {target})"], notes, float(np.log(coding.mean)))
        if isinstance(coding, ValueCoding):
            notes = [*_trend_note(member, table), RECENTRING]
            if coding.shift is None:
                return cls([target], notes, coding.centre, coding.spread)
            shift = f" + {rounded(coding.shift)}" if coding.shift else ""
            cap = rounded(coding.highest + coding.spread)
            note = f"log is the natural logarithm. A prediction of it above {cap} counts as {cap}."
            return cls([f"log({target}{shift})"], [note, *notes], coding.centre, coding.spread)
        labels = class_labels(member, table)
        if len(labels) == 2:
            note = "The probability is 1 / (1 + exp(-log_odds))."
            return cls([f"log_odds({target} is {labels[1]})"], [note, CALIBRATION])
        note = "A class's probability is in proportion to exp(score)."
        return cls([f"score({target} is {label})" for label in labels], [note, CALIBRATION])


CALIBRATION = "These are the learner's own probabilities, before a search calibrates them."
RECENTRING = "These are the learner's own predictions, before a search removes their overall bias."


def _trend_note(member: Member, table: Table) -> Iterator[str]:
    if trend := member.trend:
        spread = member.coding.spread if isinstance(member.coding, ValueCoding) else 1
        time = printable(table.schema.names[trend.column])
        yield (
            f"Add the trend, {trend.slope * spread:.6g} * ({time} - "
            f"{trend.centre:.8g}), in which a date counts as the days since 1970-01-01."
        )


def class_labels(member: Member, table: Table) -> list[str]:
    assert isinstance(member.coding, ClassCoding)
    return [printable(table.target.classes[code]) for code in member.coding.present]


def page(lines: Iterable[str]) -> str:
    return "\n".join(lines).strip("\n") + "\n"


def encoder_of(member: Member) -> Encoder:
    assert isinstance(member.encoder, Encoder), "a readable family learns from a matrix"
    return member.encoder


def feature_names(encoder: Encoder, table: Table, response: Response) -> list[Term]:
    columns = zip(table.schema.columns, table.schema.names, table.features.values.T, strict=True)
    inputs = [
        replace(column_term(column, printable(name)), values=values)
        for column, name, values in columns
    ]
    targets = [Term("", f"mean of {response.names[0]}", spread=response.spread)]
    if classes := table.target.classes:
        labels = [printable(classes[code]) for code in commonest_classes(table.y)]
        targets = [Term(label, f"share of {label}") for label in labels]
    return encoder.get_feature_names_out(inputs, targets)


def column_term(column: Column, name: str) -> Term:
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
