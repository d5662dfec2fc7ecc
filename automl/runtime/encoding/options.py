"""The list of preprocessing steps, and the options by which a family or a trial chooses them."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

from .arithmetic import Arithmetic, GroupMeans, Ratios
from .categories import LevelIndicators, OneHotEncoder, OrdinalEncoder, TargetEncoder
from .coordinates import Neighbourhoods
from .cycles import DateParts
from .numbers import MissingIndicator, Scaler
from .polynomials import Powers, Products, Splines
from .random_effects import RandomEffects
from .reduction import Reduction, Whitener
from .selection import ColumnSelector
from .spectra import SavitzkyGolay
from .text import EmbeddingScores, SpellingScores, TextScores
from .transformer import Transformer

# In the order in which they run. To add a step, write its class and list it here.
TRANSFORMERS: list[type[Transformer]] = [
    TextScores,
    EmbeddingScores,
    SpellingScores,
    TargetEncoder,
    DateParts,
    Ratios,
    Arithmetic,
    GroupMeans,
    RandomEffects,
    Neighbourhoods,
    SavitzkyGolay,
    Scaler,
    Whitener,
    Products,
    Splines,
    Powers,
    MissingIndicator,
    OneHotEncoder,
    LevelIndicators,
    Reduction,
    OrdinalEncoder,
]
STEPS: list[Any] = [ColumnSelector, *TRANSFORMERS]
DEFAULTS = {field.name: field.default for step in STEPS for field in fields(step)}

Step = TypeVar("Step", bound=ColumnSelector | Transformer)


@dataclass(frozen=True, init=False)
class Encoding:
    """Values for the steps' options. Each family has its own, and a search space may tune any."""

    items: tuple[tuple[str, Any], ...]

    def __init__(self, **options: Any) -> None:
        if unknown := options.keys() - DEFAULTS.keys():
            raise TypeError(f"No preprocessing step has the options {sorted(unknown)}.")
        object.__setattr__(self, "items", tuple((DEFAULTS | options).items()))

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.items)

    def build(self, step: type[Step]) -> Step:
        """Make an unfitted step with these options."""
        names = step.__dataclass_fields__  # type: ignore[attr-defined]
        return step(**{name: value for name, value in self.items if name in names})

    def transformers(self) -> list[Transformer]:
        return [step for step in map(self.build, TRANSFORMERS) if step.enabled]

    def columns_kept(self, rows: int, columns: int) -> int:
        return self.build(ColumnSelector).columns_kept(rows, columns)
