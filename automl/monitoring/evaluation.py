"""What an evaluation returns, and the same in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from automl.data.json_values import json_ready
from automl.data.training_profile import ReferenceScore
from automl.messages import for_command, option
from automl.monitoring.degradation import Score
from automl.monitoring.drift import ColumnDrift
from automl.runtime.cells import shorten
from automl.text import count_of, number, paragraphs

SHOWN_ALARMS, SHOWN_OTHERS = 20, 5


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `automl.evaluate` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    retrain : bool
        Whether it is time to retrain.
    reasons : list of str
        Why it is, in sentences.
    model_uri, run_id : str
        The version that was evaluated, and the MLflow run of this evaluation.
    rows, rows_compared : int
        How many rows were given, and on how many of them drift was measured.
    labelled, trained_on, unknown_labels : int
        How many rows have a label, how many of those the model learned from, and how many have a
        label that is none of its classes.
    score : Score or None
        The model's score on the labelled rows, with its interval. None without labels.
    promise : ReferenceScore or None
        The estimate of the model's search. None for a clustering.
    columns : list of ColumnDrift
        Each column's drift: those with an alarm first, then by the size of the change.
    notes : list of str
        How the rows were read and sampled.
    """

    model_uri: str
    run_id: str
    retrain: bool
    reasons: list[str]
    rows: int
    rows_compared: int
    labelled: int
    trained_on: int
    unknown_labels: int
    score: Score | None
    promise: ReferenceScore | None
    columns: list[ColumnDrift]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, where an undefined number is None."""
        return dict(json_ready(self))

    def __repr__(self) -> str:
        return paragraphs([self._scores(), self._drift(), self._verdict()])

    def _scores(self) -> Iterator[str]:
        yield f"Model      {self.model_uri}"
        labelled = f", {self.labelled:,} with a label" if self.labelled else ""
        yield f"Rows       {self.rows:,}{labelled}"
        if self.score and self.promise:
            yield f"Score      {_with_interval(self.score)}, on {count_of(self.score.rows, 'row')}"
            yield f"Promised   {_with_interval(self.promise)}"
        yield from (f"Note       {for_command(note)}" for note in self.notes)

    def _drift(self) -> Iterator[str]:
        alarms = sum(bool(drift.alarms) for drift in self.columns)
        shown = self.columns[: min(alarms, SHOWN_ALARMS) + SHOWN_OTHERS * (alarms < SHOWN_ALARMS)]
        yield f"Drift      in {alarms:,} of {count_of(len(self.columns), 'column')}"
        yield f"  {'Shift':>5}  {'Missing (was)':>14}  {'Unseen (expected)':>17}  Column"
        for drift in shown:
            shift = "" if drift.shift is None else f"{drift.shift:.0%}"
            missing = f"{drift.missing:.0%} ({drift.missing_in_training:.0%})"
            unseen = (
                "" if drift.unseen is None else f"{drift.unseen:.0%} ({drift.unseen_expected:.0%})"
            )
            alarm = f"  ALARM: {', '.join(drift.alarms)}" if drift.alarms else ""
            yield f"  {shift:>5}  {missing:>14}  {unseen:>17}  {shorten(drift.column)}{alarm}"
        if rest := len(self.columns) - len(shown):
            yield f"  {rest:,} more; {option('json')} lists them all."

    def _verdict(self) -> Iterator[str]:
        yield "Time to retrain." if self.retrain else "No sign that it is time to retrain."
        yield from (f"  {reason}" for reason in self.reasons)


def _with_interval(score: Score | ReferenceScore) -> str:
    interval = f"95% interval {number(score.low)} to {number(score.high)}"
    return f"{score.metric} {number(score.value)} ({interval})"
