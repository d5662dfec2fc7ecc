"""Which columns are worth learning from, and how each is described to the user."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.type_inference import Inferred
from automl.runtime.columns import (
    CategoryColumn,
    ClockColumn,
    Column,
    DateColumn,
    DurationColumn,
    NumberColumn,
)
from automl.runtime.task import Array
from automl.text import count_of

_IDENTIFIER_WORDS = {"id", "key", "index", "idx", "row", "unnamed", "no", "nr", "#", "number"}
# Names that mean an identifier only if the column also counts the rows without a gap.
_COUNTED = re.compile(r"id$|^(row|record|obs|case|sample|serial|customer|patient|subject)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")


@dataclass(frozen=True)
class Reading:
    """How one column was read. It is logged, so it holds no cell's value."""

    name: Hashable
    role: str
    detail: str = ""


def words_in(name: Hashable) -> list[str]:
    """`PassengerId` and `passenger_id` both give passenger, id."""
    return [word.lower() for word in _WORD.findall(str(name))]


def reason_to_drop(found: Inferred, *, declared: bool) -> Reading | None:
    """The reason to leave a column out (constant or identifier), or None to keep it."""
    name, present = found.column.name, found.values[pd.notna(found.values)]
    if not len(present):
        return Reading(name, "constant", "no values")
    if len(present) == len(found.values) and (present == present[0]).all():
        return Reading(name, "constant", "one value in every row")
    if not declared and _is_identifier(found.column, present):
        return Reading(name, "identifier", "a different value in nearly every row")
    return None


def describe(found: Inferred) -> Reading:
    column = found.column
    facts = _spelling_facts(column)
    if share := np.count_nonzero(pd.isna(found.values)) / len(found.values):
        facts.append("under 1% missing" if share < 0.01 else f"{min(share, 0.99):.0%} missing")
    return Reading(column.name, column.kind.value, ", ".join(facts))


def _spelling_facts(column: Column) -> list[str]:
    match column:
        case CategoryColumn(levels=levels):
            return [count_of(len(levels), "level")]
        case NumberColumn(spelling=spelling) if spelling.decimal == ",":
            return ["decimal comma"]
        case DateColumn(order=order) if order:
            return [order.value]
        case ClockColumn():
            return ["time of day"]
        case DurationColumn():
            return ["duration in hours"]
    return []


def _is_identifier(column: Column, present: Array) -> bool:
    if isinstance(column, CategoryColumn):
        return len(present) >= 10 and len(column.levels) >= 0.95 * len(present)
    if not isinstance(column, NumberColumn) or present[0] % 1 or len(present) < 10:
        return False
    words = words_in(column.name)
    is_named = bool(words) and words[-1] in _IDENTIFIER_WORDS
    if not (is_named or _COUNTED.search("".join(words))) or (present % 1).any():
        return False
    count = len(pd.unique(present))
    return (
        count >= 0.95 * len(present) if is_named else count == len(present) == np.ptp(present) + 1
    )
