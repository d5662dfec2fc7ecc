"""Chooses which fits of a finished search are worth keeping, in case it is extended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate

# Predictions grow with rows times classes, however quick the fit. A megabyte of disk is judged to
# be worth a second of one core. A linear model of 300 classes gives some twenty times that.
MAX_BYTES_PER_SECOND = 1_000_000
MAX_QUICK_BYTES = 16_000_000  # of quicker fits, which is enough for all those of a small table


@dataclass
class StoredFits:
    """All the inner fits of one configuration."""

    keys: list[str] = field(default_factory=list)
    size: int = 0  # in bytes
    seconds_by_rows: dict[str, float] = field(default_factory=dict)  # studies share such a fit

    def add(self, key: str, size: int, training_rows: str, seconds: float) -> None:
        self.keys.append(key)
        self.size += size
        self.seconds_by_rows[training_rows] = seconds

    @property
    def seconds(self) -> float:
        return sum(self.seconds_by_rows.values())


def not_worth_keeping(stored: Mapping[str, StoredFits]) -> dict[str, StoredFits]:
    """Return the configurations whose fits are large for the time that redoing them takes."""
    quick = [
        name for name, fits in stored.items() if fits.size > MAX_BYTES_PER_SECOND * fits.seconds
    ]
    quick.sort(key=lambda name: stored[name].size)
    totals = accumulate(stored[name].size for name in quick)
    return {
        name: stored[name]
        for name, total in zip(quick, totals, strict=True)
        if total > MAX_QUICK_BYTES
    }
