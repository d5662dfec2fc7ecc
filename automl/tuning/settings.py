"""The options that every kind of search has, checked before any data is read."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from automl.arguments import type_in_words
from automl.data.options import ReadOptions
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.spaces.tunable import Tunable

DEFAULT_BUDGET = 60.0
_UNITS = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
}


@dataclass(frozen=True)
class Resources:
    """What the search has to spend: seconds of wall time on some cores, or trials per study."""

    cores: int
    budget: float | None = None
    trials: int | None = None

    @property
    def max_trials(self) -> float:
        """The limit on each study's trials. A timed search has none."""
        return self.trials or math.inf


def parse_budget(budget: str | float | None) -> float | None:
    """Return seconds, from a number of them or from text such as 90s, 10m or 1.5h."""
    if budget is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", str(budget).strip().lower())
    seconds = float(match[1]) * _UNITS.get(match[2], 0) if match else 0
    if not 0 < seconds < math.inf:
        raise AutoMLError(f"The budget {budget!r} is not a duration. Write it as 90s, 10m or 1h.")
    return seconds


def several(values: object) -> tuple[Any, ...]:
    """Make a tuple of an option that may be one value or many."""
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return (values,)


def parse_missing(missing: object) -> tuple[Any, ...]:
    """Refuse a dict by column, which would be read as its keys, with its values kept as data."""
    values = several(missing)
    if isinstance(missing, Mapping | pd.DataFrame) or not all(map(pd.api.types.is_scalar, values)):
        raise AutoMLError(
            parameter("missing") + f" cannot be {type_in_words(missing)}. Give a value such as "
            "-999, or a list of them. They apply to every column."
        )
    return values


def parse_families(families: object) -> tuple[str | Tunable, ...]:
    if isinstance(families, str):
        families = families.split(",")
    # A pipeline is iterable, and would be taken for a list.
    listed: Iterable[Any] = [families] if hasattr(families, "fit") else several(families)
    for family in listed:
        if not isinstance(family, str | Tunable):
            raise AutoMLError(
                message("{families} takes names and families, ")
                + f"not {type_in_words(family)}. automl.make_family makes one of an estimator."
            )
    tidied = (family.strip().lower() if isinstance(family, str) else family for family in listed)
    return tuple(filter(None, tidied))


def check_count(option: str, value: object, low: int = 1) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= low):
        raise AutoMLError(parameter(option) + f" is {value!r}. Give a whole number, {low} or more.")


@dataclass(frozen=True)
class Settings:
    """The options of any search. A subclass adds its own, and their `parsers` if they need any."""

    reading: ReadOptions
    name: str | None = None
    budget: float | None = None
    trials: int | None = None
    extend: bool = False
    families: tuple[str | Tunable, ...] = ()
    space: Path | None = None
    seed: int = 0
    jobs: int | None = None
    cluster: str | None = field(default=None, repr=False)  # either may hold a password
    tracking_uri: str | None = field(default=None, repr=False)

    parsers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "drop": several,
        "categorical": several,
        "missing": parse_missing,
        "budget": parse_budget,
        "families": parse_families,
        "space": lambda path: Path(path).expanduser(),
    }

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Take the options in any of the ways that users may write them. None is the default."""
        given = {
            name: cls.parsers[name](value) if name in cls.parsers else value
            for name, value in options.items()
            if value is not None
        }
        names = [option.name for option in fields(ReadOptions) if option.name in given]
        return cls(ReadOptions(**{name: given.pop(name) for name in names}), **given)

    def __post_init__(self) -> None:
        if self.budget is not None and self.trials is not None:
            raise AutoMLError(message("Give {budget} or {trials}, not both."))
        if self.cluster and self.jobs:
            raise AutoMLError(
                message("Give {jobs} or {cluster}, not both: a cluster has its own workers.")
            )
        check_count("trials", self.trials)
        check_count("jobs", self.jobs)
        check_count("seed", self.seed, low=0)

    @property
    def seconds(self) -> float | None:
        """The time budget, or None for a search by trials."""
        return None if self.trials else self.budget or DEFAULT_BUDGET
