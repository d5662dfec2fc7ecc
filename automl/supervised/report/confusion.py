"""The report's confusion matrix, laid out as a table that a phone can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from automl.report.plots import commonest_classes
from automl.runtime.task import Array

MAX_PANEL_CLASSES = 6  # beyond which the table takes the page's whole width
PHONE_CHARACTERS = 44  # that fit across a phone, in the table's font


@dataclass(frozen=True)
class ConfusionTable:
    """Rows are the truth. The rarest of very many classes are pooled."""

    amounts: Array
    labels: Sequence[str]

    @classmethod
    def of(cls, matrix: Array, labels: Sequence[str]) -> "ConfusionTable":
        return cls(*commonest_classes(matrix, labels))

    @property
    def keys(self) -> str:
        """A letter to head each column, where the labels are too long to do so."""
        count, longest = len(self.labels), max(map(len, self.labels))
        fit = count == 2 or longest <= max(PHONE_CHARACTERS // (count + 1), 2)
        return "" if fit else ascii_uppercase[:count]

    @property
    def is_dense(self) -> bool:
        return len(self.labels) > MAX_PANEL_CLASSES
