"""What the user has said about how probabilities become decisions."""

from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from .errors import AutoMLError

CostMatrix: TypeAlias = tuple[tuple[float, ...], ...]  # by true class, then by predicted class


@dataclass(frozen=True)
class DecisionRule:
    """The user's rule, of at most one field. With none, the search's metric sets the threshold."""

    cost: CostMatrix | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    threshold: float | None = None


def checked_threshold(threshold: object, n_classes: int) -> float:
    """Return a threshold for a trained model, or refuse one that it cannot use."""
    if n_classes != 2:
        found = f"has {n_classes}" if n_classes else "predicts none"
        raise AutoMLError(f"A threshold is for two classes, and this model {found}. Leave it out.")
    if type(threshold) is bool or not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise AutoMLError(
            f"The threshold is {threshold!r:.40}. Give a probability from 0 to 1, such as 0.2."
        )
    return float(threshold)
