"""A family's parameters, their ranges, and the configurations worth trying first."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Params: TypeAlias = dict[str, Any]

TRAITS = {
    "binary": "two classes",
    "multiclass": "more than two classes",
    "classification": "any number of classes",
    "regression": "a numeric target",
    "skewed": "a numeric target that is never negative and has a long right tail",
    "absolute_error": "the metric is mae, wape or mape",
    "deviance": "the metric is poisson, gamma or tweedie",
    "quantiles": "quantiles are predicted",
    "small": "under 2,500 rows",
    "medium": "2,500 to 10,000 rows",
    "large": "over 10,000 rows",
    "huge": "over 150,000 rows",
    "wide": "more columns than a third of the rows, and over 100",
    "numbers": "at least two numeric columns",
    "categories": "at least two categorical columns",
    "many_levels": "a quarter of the columns, and at least two, are categories of over 50 levels",
    "codes": "a category has over 50 levels, or rows share their dates",
    "spectrum": "a long run of numeric columns each move with their neighbours",
    "coordinates": "two numeric columns are named as a latitude and its longitude",
    "missing": "a numeric column has missing values",
    "time": "a time column",
    "time_feature": "a time column that is also a feature",
    "sequence": "the shape has two numbers, and far more steps than features",
}


@dataclass(frozen=True)
class Scope:
    """The tables that something is meant for: with all of some traits, and none of others."""

    required: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()

    def covers(self, traits: frozenset[str]) -> bool:
        return self.required <= traits and not self.excluded & traits


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    whole: bool

    @property
    def middle(self) -> float:
        return math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2

    @property
    def extremes(self) -> tuple[Any, ...]:
        """The ends of the range. A rule that allows both allows every value between them."""
        return self.nearest(self.low, None), self.nearest(self.high, None)

    def nearest(self, value: Any, default: Any) -> Any:
        number = value if isinstance(value, int | float) else default
        inside = min(max(number, self.low), self.high)
        return round(inside) if self.whole else float(inside)


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]

    @property
    def middle(self) -> Any:
        return self.values[0]

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values

    def nearest(self, value: Any, default: Any) -> Any:
        wanted = next((option for option in (value, default) if option in self.values), self.middle)
        return self.values[self.values.index(wanted)]


@dataclass(frozen=True)
class Condition:
    """The values of another parameter without which a learner ignores or rejects this one."""

    parent: str
    values: tuple[Any, ...]
    default: Any  # what the learner takes where the parent is not set

    def holds(self, params: Params) -> bool:
        return params.get(self.parent, self.default) in self.values


@dataclass(frozen=True)
class Parameter:
    name: str
    domain: Range | Choice
    default: Any
    when: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    scope: Scope = Scope()
    chance: float = 1.0  # below 1, it is left out unless a portfolio entry or a random draw sets it
    rare: tuple[Any, ...] = ()  # values of a choice that draws should seldom take
    needs: Condition | None = field(default=None, compare=False)  # from the family's rules

    def is_active(self, earlier: Params, traits: frozenset[str]) -> bool:
        return self.scope.covers(traits) and all(
            parent in earlier and earlier[parent] in values for parent, values in self.when.items()
        )


@dataclass(frozen=True)
class PortfolioEntry:
    """A configuration worth trying early. Within a kind of model, lower tiers are tried first."""

    params: Params
    tier: int = 1
    scope: Scope = Scope()


@dataclass(frozen=True)
class Space:
    parameters: tuple[Parameter, ...]
    portfolio: tuple[PortfolioEntry, ...]

    def draw(
        self,
        choose: Callable[[Parameter], Any],
        traits: frozenset[str],
        optional: Container[str] = (),
    ) -> Params:
        """Ask `choose` for the value of each parameter that is active, given the earlier ones.

        Of the parameters that have a `chance`, only those named in `optional` are set. Those
        that the learner has no use for, given the other values, are left out.
        """
        params: Params = {}
        for parameter in self.parameters:
            wanted = parameter.chance == 1 or parameter.name in optional
            if wanted and parameter.is_active(params, traits):
                params[parameter.name] = choose(parameter)
        conditions = {parameter.name: parameter.needs for parameter in self.parameters}
        idle = {name for name, needs in conditions.items() if needs and not needs.holds(params)}
        return {name: value for name, value in params.items() if name not in idle}

    def nearest(self, wanted: Params, traits: frozenset[str]) -> Params:
        """Return the point of this space closest to `wanted`, with defaults for the rest."""

        def choose(parameter: Parameter) -> Any:
            value = wanted.get(parameter.name, parameter.default)
            return parameter.domain.nearest(value, parameter.default)

        return self.draw(choose, traits, wanted)
