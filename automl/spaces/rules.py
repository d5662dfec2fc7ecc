"""Which parameters and values a user's search space may have, checked before any trial."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from automl.runtime.errors import AutoMLError
from automl.spaces.loading import load_space
from automl.spaces.space import Parameter, Space


@dataclass(frozen=True)
class Rule:
    wanted: str  # completes "Use ..."
    allows: Callable[[Any], bool]

    def or_any_of(self, *others: Any) -> "Rule":
        listed = ", ".join("null" if each is None else str(each) for each in others)
        return Rule(f"{self.wanted}, or {listed}", lambda v: v in others or self.allows(v))


def _number(wanted: str, kinds: tuple[type, ...], allows: Callable[[Any], bool]) -> Rule:
    return Rule(wanted, lambda v: type(v) in kinds and math.isfinite(v) and allows(v))


ANYTHING = Rule("anything", lambda value: True)
SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
NUMBER = _number("numbers from 0", (int, float), lambda value: value >= 0)
POSITIVE = _number("numbers above 0", (int, float), lambda value: value > 0)
SHARE = _number("numbers from 0 to 1", (int, float), lambda value: 0 <= value <= 1)
WHOLE = _number("whole numbers from 0", (int,), lambda value: value >= 0)
COUNT = _number("whole numbers from 1", (int,), lambda value: value >= 1)


def _one_of(words: tuple[Any, ...]) -> Rule:
    return Rule(f"any of: {', '.join(words)}", lambda value: value in words)


def rule_like(bundled: Parameter) -> Rule:
    """A word must be one that the bundled parameter lists, and a number of the kind that it has."""
    values = bundled.domain.extremes
    if isinstance(bundled.default, bool):
        return SWITCH
    if isinstance(bundled.default, str):
        return _one_of(values)
    if isinstance(bundled.default, int):
        return COUNT if min(values) else WHOLE
    return NUMBER


def rules_of(record: type) -> dict[str, Rule]:
    """For the fields of a dataclass, by their types."""
    plain = {bool: SWITCH, int: WHOLE, int | None: WHOLE.or_any_of(None), float: NUMBER}
    return {
        name: _one_of(get_args(hint)) if get_origin(hint) is Literal else plain[hint]
        for name, hint in get_type_hints(record).items()
    }


def load_checked(file: Path, rules: Mapping[str, Rule]) -> Space:
    space = load_space(file)
    in_portfolio = [name for entry in space.portfolio for name in entry.params]
    for name in (*(parameter.name for parameter in space.parameters), *in_portfolio):
        if name not in rules:
            raise AutoMLError(
                f"{file}: {file.stem} has no parameter {name!r}. "
                f"Use any of: {', '.join(sorted(rules))}."
            )
    for parameter in space.parameters:
        rule = rules[parameter.name]
        for value in parameter.domain.extremes:
            if not rule.allows(value):
                raise AutoMLError(
                    f"{file}: {parameter.name!r} cannot be {value!r}. Use {rule.wanted}."
                )
    return space
