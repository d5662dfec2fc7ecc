"""The options of a search, checked before any data is read."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from automl.arguments import type_in_words
from automl.data.decision_options import check_rule_options, cost_text, is_matrix
from automl.data.options import ReadOptions
from automl.data.regression_options import check_regression_options, quantiles_text
from automl.families.family import Family
from automl.messages import message, parameter
from automl.model_selection.metrics import METRICS
from automl.model_selection.metrics.own import OwnFunction, parse_metric
from automl.runtime.errors import AutoMLError
from automl.tuning.competitors import Competitor, parse_competitors
from automl.tuning.monotone import Signs, parse_monotone

DEFAULT_BUDGET = 60.0
MOST_FOLDS = 20  # nested fits grow with the square of this, and more folds add nothing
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


@dataclass(frozen=True)
class Settings:
    reading: ReadOptions
    name: str | None = None
    metric: str | OwnFunction | None = None
    budget: float | None = None
    trials: int | None = None
    extend: bool = False
    families: tuple[str | Family, ...] = ()
    monotone: Signs = ()
    competitors: tuple[Competitor, ...] = ()
    space: Path | None = None
    embeddings: str | None = None
    ensemble: bool = True
    outer_folds: int | None = None
    inner_folds: int | None = None
    repeats: int | None = None
    test: Any = field(default=None, repr=False, compare=False)  # a DataFrame or a path
    seed: int = 0
    jobs: int | None = None
    cluster: str | None = field(default=None, repr=False)  # either may hold a password
    tracking_uri: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """From the options of `automl.search`, written in any of the ways that it allows."""
        given = {
            name: _PARSERS.get(name, lambda same: same)(value)
            for name, value in options.items()
            if value is not None
        }
        reading = {
            each.name: given.pop(each.name) for each in fields(ReadOptions) if each.name in given
        }
        return cls(ReadOptions(**reading), **given)

    def __post_init__(self) -> None:
        check_rule_options(self.reading)
        check_regression_options(self.reading, self.metric)
        if self.budget is not None and self.trials is not None:
            raise AutoMLError(message("Give {budget} or {trials}, not both."))
        if self.cluster and self.jobs:
            raise AutoMLError(
                message("Give {jobs} or {cluster}, not both: a cluster has its own workers.")
            )
        for option in ("trials", "outer_folds", "inner_folds", "repeats", "jobs", "seed"):
            value, least = getattr(self, option), 0 if option == "seed" else 1
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise AutoMLError(
                    parameter(option) + f" is {value!r}. Give a whole number, {least} or more."
                )

        for option in ("outer_folds", "inner_folds", "repeats"):
            if (getattr(self, option) or 0) > MOST_FOLDS:
                raise AutoMLError(parameter(option) + f" can be at most {MOST_FOLDS}.")

    @property
    def metric_task(self) -> str | None:
        """The task that a stated metric, or an option such as a cost matrix, is for."""
        if self.reading.cost is not None and is_matrix(self.reading.cost):
            return "classification"
        if self.reading.quantiles or self.reading.exposure is not None:
            return "regression"
        bundled = METRICS.get(self.metric) if isinstance(self.metric, str) else None
        return bundled.kind if bundled else None

    @property
    def seconds(self) -> float | None:
        """The time budget, or None for a search by trials."""
        return None if self.trials else self.budget or DEFAULT_BUDGET


def parse_budget(budget: str | float | None) -> float | None:
    """Seconds, from a number of them or from text such as 90s, 10m or 1.5h."""
    if budget is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", str(budget).strip().lower())
    seconds = float(match[1]) * _UNITS.get(match[2], 0) if match else 0
    if not 0 < seconds < math.inf:
        raise AutoMLError(f"The budget {budget!r} is not a duration. Write it as 90s, 10m or 1h.")
    return seconds


def several(values: object) -> tuple[Any, ...]:
    """An option that may be one value or many."""
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return (values,)


def parse_missing(missing: object) -> tuple[Any, ...]:
    """A dict by column would otherwise be read as its keys, and its values kept as data."""
    values = several(missing)
    if isinstance(missing, Mapping | pd.DataFrame) or not all(map(pd.api.types.is_scalar, values)):
        raise AutoMLError(
            parameter("missing") + f" cannot be {type_in_words(missing)}. Give a value such as "
            "-999, or a list of them. They apply to every column."
        )
    return values


def parse_families(families: object) -> tuple[str | Family, ...]:
    if isinstance(families, str):
        families = families.split(",")
    # A pipeline is iterable, and would be taken for a list.
    listed: Iterable[Any] = [families] if hasattr(families, "fit") else several(families)
    for each in listed:
        if not isinstance(each, str | Family):
            raise AutoMLError(
                message("{families} takes names and families, ")
                + f"not {type_in_words(each)}. automl.make_family makes one of an estimator."
            )
    return tuple(filter(None, (f.strip().lower() if isinstance(f, str) else f for f in listed)))


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "drop": several,
    "categorical": several,
    "missing": parse_missing,
    "slices": several,
    "budget": parse_budget,
    "cost": cost_text,
    "metric": parse_metric,
    "quantiles": quantiles_text,
    "families": parse_families,
    "embeddings": str,
    "monotone": parse_monotone,
    "competitors": parse_competitors,
    "space": lambda path: Path(path).expanduser(),
}
