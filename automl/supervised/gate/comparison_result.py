"""What comparing two versions returns, and its summary in plain words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from automl.data.json_values import json_ready
from automl.promotion.version_tags import Gate
from automl.text import number, paragraphs


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `automl.compare` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    first, second : str
        The URIs of the two versions.
    metric : str
        What the scores measure.
    rows : int
        How many rows both predicted without having learned from them.
    first_score, second_score : float or None
        Their scores on those rows. None where only the gate's record of the difference is left.
    difference, low, high : float
        How much better the second scores, with a 95% interval. Positive is better, for any metric.
    better : str or None
        The URI of the better version, or None if the interval includes zero.
    notes : list of str
        Which rows were used.
    """

    first: str
    second: str
    metric: str
    rows: int
    first_score: float | None
    second_score: float | None
    difference: float
    low: float
    high: float
    notes: list[str]

    @property
    def better(self) -> str | None:
        return self.second if self.low > 0 else self.first if self.high < 0 else None

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON, where an undefined number is None."""
        return {**json_ready(self), "better": self.better}

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, spelling: Callable[[str], str] = str) -> str:
        """Return the result in plain words. With `for_command`, it names options, not keywords."""
        verdict = "Neither is better, within the uncertainty."
        if self.better:
            verdict = f"{self.better} is better, by more than chance."
        return paragraphs([map(spelling, self._figures()), [verdict]])

    def _figures(self) -> Iterator[str]:
        versions = (
            ("First", self.first, self.first_score),
            ("Second", self.second, self.second_score),
        )
        for place, uri, score in versions:
            scored = "" if score is None else f", {self.metric} {number(score)}"
            yield f"{place:<11}{uri}{scored}"
        yield f"Rows       {self.rows:,} that both predicted out of sample"
        gate = Gate(True, "", None, self.rows, self.metric, self.difference, self.low, self.high)
        yield f"Difference the second's {gate.margin()}"
        yield from ("Note       " + note for note in self.notes)
