"""The options of a search, checked before any data is read."""

import math
import re
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from automl.data.options import ReadOptions
from automl.runtime.errors import AutoMLError

DEFAULT_BUDGET = 60.0
MOST_FOLDS = 20  # nested fits grow with the square of this, and more folds add nothing
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Settings:
    reading: ReadOptions
    name: str | None = None
    metric: str | None = None
    budget: float | None = None
    trials: int | None = None
    families: tuple[str, ...] = ()
    space: Path | None = None
    ensemble: bool = True
    outer_folds: int | None = None
    inner_folds: int | None = None
    repeats: int | None = None
    seed: int = 0
    jobs: int | None = None
    tracking_uri: str | None = None

    def __post_init__(self) -> None:
        if self.budget is not None and self.trials is not None:
            raise AutoMLError("Give --budget or --trials, not both.")
        for option in ("trials", "outer_folds", "inner_folds", "repeats", "jobs", "seed"):
            value, least = getattr(self, option), 0 if option == "seed" else 1
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise AutoMLError(
                    f"--{option.replace('_', '-')} is {value!r}. "
                    f"Give a whole number, {least} or more."
                )

        for option in ("outer_folds", "inner_folds", "repeats"):
            if (getattr(self, option) or 0) > MOST_FOLDS:
                raise AutoMLError(f"--{option.replace('_', '-')} can be at most {MOST_FOLDS}.")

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
