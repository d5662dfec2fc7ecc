"""Text that the readable models share: the name of the response, the notes and the glossary."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from automl.data.table import Table
from automl.runtime.encoding.terms import Term, rounded
from automl.runtime.member import ClassCoding, LogLinkCoding, Member, ValueCoding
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
