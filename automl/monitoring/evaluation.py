"""Measures drift and degradation on new rows, and says whether they call for retraining."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl.data.json_values import json_ready
from automl.data.raw_table import RawTable
from automl.data.training_profile import ReferenceScore, some_rows
from automl.messages import for_command, message, option
from automl.model_selection.metrics.own import OwnFunction
from automl.model_selection.slices import SliceScores, slice_lines
from automl.monitoring.drift import ColumnDrift, find_drift
from automl.problems import problem_of, resolve
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.serving.loading import LoadedModel
from automl.text import count_of, interval_text, number, paragraphs

SHOWN_ALARMS, SHOWN_OTHERS = 20, 5


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float
    rows: int
    conclusive: bool  # whether there were rows enough to trust the interval
    decayed: bool  # whether all of its interval is worse than all of the reference


@dataclass(frozen=True)
class Scoring:
    score: Score | None = None
    labelled: int = 0
    trained_on: int = 0  # labelled rows that were left out because the model learned from them
    unknown_labels: int = 0  # labelled rows of no class that the model knows
    new_classes: bool = False  # whether those are too many to be typos or rare classes
    notes: list[str] = field(default_factory=list)
    slices: dict[str, SliceScores] = field(default_factory=dict)
    promise: ReferenceScore | None = None


class Monitor:
    """Judges the models of one kind of problem on new rows. This base measures drift alone."""

    measures_drift = True

    def __init__(self, model: LoadedModel) -> None:
        self.model = model

    def rows_to_compare(self, features: Features) -> Array:
        """Return the positions of the rows on which drift is measured."""
        return np.arange(len(features))

    def groups(self, table: RawTable) -> Array | None:
        """Return a code for each row, where rows that share one are not independent."""
        return None

    def score(
        self, table: RawTable, slices: Sequence[Hashable], function: OwnFunction | None
    ) -> Scoring:
        """Score the model on the table, by the user's metric and slices if there are any."""
        if slices or function:
            raise self.model.lacks(message("score for {slices} or {metric}"))
        return Scoring()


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
        The estimate of the model's search. None for a model without a target.
    columns : list of ColumnDrift
        Each column's drift: those with an alarm first, then by the size of the change.
    notes : list of str
        How the rows were read and sampled.
    slices : dict of str to SliceScores, or None
        The score for each level of each slice column, as in `SearchResult`.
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
    slices: dict[str, SliceScores] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON, where an undefined number is None."""
        return {key: value for key, value in json_ready(self).items() if value or key != "slices"}

    def summary(self, spelling: Callable[[str], str] = str) -> str:
        """Return the result in words. With `for_command`, it names options, not keywords."""
        full_list = option("json") if spelling is for_command else "`columns`"
        scores, slices = map(spelling, self._scores()), slice_lines(self.slices)
        return paragraphs([scores, slices, self._drift(full_list), self._advice()])

    def __repr__(self) -> str:
        return self.summary()

    def _scores(self) -> Iterator[str]:
        yield f"Model      {self.model_uri}"
        labelled = f", {self.labelled:,} with a label" if self.labelled else ""
        yield f"Rows       {self.rows:,}{labelled}"
        if self.score and self.promise:
            yield f"Score      {_with_interval(self.score)}, on {count_of(self.score.rows, 'row')}"
            yield f"Promised   {_with_interval(self.promise)}"
        yield from ("Note       " + note for note in self.notes)

    def _drift(self, full_list: str) -> Iterator[str]:
        if not self.columns:
            return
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
            yield f"  {rest:,} more; {full_list} lists them all."

    def _advice(self) -> Iterator[str]:
        yield "Time to retrain." if self.retrain else "No sign that it is time to retrain."
        yield from (f"  {reason}" for reason in self.reasons)


def _with_interval(score: Score | ReferenceScore) -> str:
    interval = interval_text(score.low, score.high)
    return f"{score.metric} {number(score.value)} ({interval})"


def examine(
    model: LoadedModel,
    table: RawTable,
    slices: Sequence[Hashable] = (),
    function: OwnFunction | None = None,
) -> Evaluation:
    """Evaluate a model on these rows. The result has no `run_id` until it is logged."""
    if not len(table):
        raise AutoMLError("The data has no rows, so there is nothing to evaluate. Check the file.")
    monitor: Monitor = resolve(problem_of(model.kind).monitor)(model)
    scoring = monitor.score(table, slices, function)
    notes, columns, compared = [*table.notes, *scoring.notes], [], np.empty(0, np.intp)
    if monitor.measures_drift:
        sample = take_rows(table, some_rows(len(table), len(table.names)))
        features, groups = model.read(sample.to_frame()), monitor.groups(sample)
        compared = monitor.rows_to_compare(features)
        groups = None if groups is None else groups[compared]
        columns = find_drift(model.profile, model.schema.names, features.take(compared), groups)
        if len(sample) < len(table):
            notes.append(f"The figures are from random samples of up to {len(sample):,} rows.")
        if len(compared) < len(sample):
            notes.append(
                f"Drift is measured on {count_of(len(compared), 'row')} not seen in training."
            )
    if scoring.score and not scoring.score.conclusive:
        notes.append("Too few rows, groups or rows of a class were scored to judge the score.")
    reasons = _reasons(columns, scoring)
    return Evaluation(
        model_uri=model.uri,
        run_id="",
        retrain=bool(reasons),
        reasons=reasons,
        rows=len(table),
        rows_compared=len(compared),
        labelled=scoring.labelled,
        trained_on=scoring.trained_on,
        unknown_labels=scoring.unknown_labels,
        score=scoring.score,
        promise=scoring.promise,
        columns=columns,
        notes=notes,
        slices=scoring.slices or None,
    )


def take_rows(raw: RawTable, rows: Array) -> RawTable:
    return replace(raw, columns=tuple(raw.cells(at, rows) for at in range(len(raw.names))))


def _reasons(columns: list[ColumnDrift], scoring: Scoring) -> list[str]:
    reasons = []
    if scoring.score and scoring.score.decayed:
        reasons.append("The score is worse than promised, by more than chance.")
    if scoring.new_classes:
        rows = count_of(scoring.unknown_labels, "row")
        reasons.append(f"The label is none of the model's classes in {rows}.")
    for alarm, words in (
        ("shift", "Values have shifted in"),
        ("missing", "The share of missing values has changed in"),
        ("unseen", "Many categories are new in"),
    ):
        if names := [drift.column for drift in columns if alarm in drift.alarms]:
            reasons.append(f"{words} {listing(names)}.")
    return reasons
