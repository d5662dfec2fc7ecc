"""Labels that sort in the order that the user declared, as low, medium and high."""

import numpy as np

from automl.runtime.task import Array


class OrderedLabel(str):
    """Text that equals the label, and compares with the target's other labels by its rank.

    scikit-learn's metrics sort the labels that they are given, so a weighted kappa would otherwise
    take "high" and "low" for neighbours.
    """

    ranks: dict[str, int]

    def _lead(self, other: str) -> int:
        return self.ranks[self] - self.ranks[other]

    def __lt__(self, other: str) -> bool:
        return self._lead(other) < 0

    def __le__(self, other: str) -> bool:
        return self._lead(other) <= 0

    def __gt__(self, other: str) -> bool:
        return self._lead(other) > 0

    def __ge__(self, other: str) -> bool:
        return self._lead(other) >= 0


def in_declared_order(labels: Array) -> Array:
    """Return labels that sort in the order given. Numbers keep their own order."""
    if not all(isinstance(label, str) for label in labels):
        return labels
    ranks = {label: rank for rank, label in enumerate(labels.tolist())}
    ordered = [OrderedLabel(label) for label in ranks]
    for label in ordered:
        label.ranks = ranks
    return np.array(ordered, dtype=object)
