"""Monotone effects: which columns may move the prediction one way only, and who can promise it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from automl.data.table import Table
from automl.families.family import Family
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.names import locate, nearest

# As a user gives them: {"age": "+"}, or "age:+" once or in a list.
Directions: TypeAlias = Mapping[Any, str | int] | str | Iterable[str]
Signs: TypeAlias = tuple[tuple[Hashable, int], ...]

_SIGNS = {"+": 1, "1": 1, "+1": 1, "-": -1, "\N{MINUS SIGN}": -1, "-1": -1}
_ORDERED = (Kind.NUMBER, Kind.BOOLEAN, Kind.DATE)


@dataclass(frozen=True)
class Monotone:
    """What a search promised of its model."""

    columns: dict[str, str]  # "+" or "-"
    families_left_out: list[str]

    @property
    def arguments(self) -> list[str]:
        return [f"{column}:{sign}" for column, sign in self.columns.items()]


def parse_monotone(given: Directions) -> Signs:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        pairs = [str(text).rpartition(":")[::2] for text in texts]
    for column, direction in pairs:
        if column == "" or str(direction).strip() not in _SIGNS:
            found = f"{column}:{direction}".removeprefix(":")
            raise AutoMLError(
                message("{monotone} has ")
                + f"{found!r}. Give a column and + or -, as in "
                + message("{monotone}.", monotone="age:+")
            )
    return tuple((column, _SIGNS[str(direction).strip()]) for column, direction in pairs)


def signs_by_position(signs: Signs, table: Table) -> dict[int, int]:
    """Map each constrained feature's position, in the table's order, to 1 or -1."""
    if signs and len(table.target.classes) > 2:
        raise AutoMLError(
            message("{monotone} is for a number or two classes, and ")
            + f"{table.target.name!r} has {len(table.target.classes)} classes, which have no order."
        )
    if signs and table.target.task.quantiles:
        raise AutoMLError(
            message("Give {monotone} or {quantiles}, not both: no quantile learner can promise it.")
        )
    found: dict[int, int] = {}
    for column, sign in signs:
        if found.setdefault(_position(column, table), sign) != sign:
            raise AutoMLError(
                message("{monotone} has ") + f"both + and - for {column!r}. Keep one."
            )
    return dict(sorted(found.items()))


def constrain(
    families: Sequence[Family], signs: Mapping[int, int], table: Table
) -> tuple[list[Family], Monotone | None]:
    """Return the families that can keep these signs, and the promise that they make."""
    if not signs:
        return list(families), None
    left_out = [family.name for family in families if not family.monotone]
    if len(left_out) == len(families):
        raise AutoMLError(
            f"{', '.join(left_out)} cannot promise "
            + message("{monotone}, so add a family that can, such as linear or lightgbm.")
        )
    columns = {str(table.schema.names[at]): "+" if sign > 0 else "-" for at, sign in signs.items()}
    return [family for family in families if family.monotone], Monotone(columns, left_out)


def _position(column: Hashable, table: Table) -> int:
    features = table.schema.names
    names = list(dict.fromkeys([*features, *(reading.name for reading in table.readings)]))
    [at] = locate([column], names)
    if at is None:
        guess = nearest(column, features)
        advice = "" if guess is None else f" Did you mean {guess!r}?"
        raise AutoMLError(f"There is no column {column!r} for " + message("{monotone}.") + advice)
    is_learned = at < len(features) and at != table.features.exposure
    if is_learned and table.schema.columns[at].kind in _ORDERED:
        return at
    role = next(reading.role for reading in table.readings if reading.name == names[at])
    raise AutoMLError(
        message("{monotone} needs a column of numbers, dates or yes and no that the model uses, ")
        + f"and {names[at]!r} is read as: {role}."
    )
