"""What the results of all kinds of search have in common."""

import shlex
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import Any

import pandas as pd

from automl.data.json_values import json_ready
from automl.messages import option
from automl.promotion.version_tags import Gate, Registration
from automl.report.page import render
from automl.runtime.saved_model import SavedModel
from automl.text import number, paragraphs
from automl.tuning.trials import State

IF_ASKED = {"json": "if asked"}  # the metadata of a field that the JSON has only where it is set


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Registration, ABC):
    """A problem's subclass adds its fields. Those with `compare=False` stay out of the JSON."""

    run_id: str
    tracking_uri: str | None  # None for the default store; never holds a password
    task: str
    metric: str
    rows: int
    trials: dict[str, int]
    notes: list[str]
    warnings: list[str]
    seconds: Any
    plots: dict[str, str] = field(default_factory=dict, compare=False)  # as `plots_among` gives
    importances: pd.Series | None = field(default=None, compare=False)  # as `by_importance` gives

    @property
    @abstractmethod
    def headline(self) -> str:
        """The result in one line."""

    def to_dict(self) -> dict[str, Any]:
        """The object that the command prints as JSON. An undefined number is None."""
        shown = [key for key in fields(self) if key.compare]
        values = {key.name: json_ready(getattr(self, key.name)) for key in shown}
        optional = {key.name for key in shown if key.metadata == IF_ASKED}
        return {
            name: value
            for name, value in values.items()
            if not (value is None and name in optional)
        }

    def summary(self, spelling: Callable[[str], str] = str) -> str:
        """The result in plain words. With `for_command`, it names options in place of keywords."""
        return paragraphs(map(spelling, lines(self)) for lines in self._sections())

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return render(__package__, "result.html", result=self)

    @abstractmethod
    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        """Return the functions that each give the lines of one paragraph of the summary."""


@dataclass(frozen=True, repr=False, kw_only=True)
class BestTrialResult(Result):
    """The result of a single study: its best trial, and the model that was made of it."""

    family: str
    params: dict[str, Any]
    score: float
    model: SavedModel = field(compare=False)

    @property
    def headline(self) -> str:
        return f"{self.metric} {number(self.score)} on {self.rows:,} rows, by {self.family}"

    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        def best_lines(result: BestTrialResult) -> Iterator[str]:
            yield f"Result     {result.headline}"
            yield from trial_lines(result.trials, result.seconds["total"])

        return best_lines, remark_lines, next_steps


def plots_among(files: Mapping[str, str]) -> dict[str, str]:
    """Return the text of the SVG files among those of a run, each under its file's stem."""
    return {PurePath(name).stem: text for name, text in files.items() if name.endswith(".svg")}


def by_importance(names: Iterable[object], values: Iterable[float]) -> pd.Series:
    """Return the importances under their columns' names, the largest first."""
    index = pd.Index(list(map(str, names)), name="column")
    importances = pd.Series(list(values), index, dtype=float, name="importance")
    return importances.sort_values(ascending=False, kind="stable")


def count_states(states: Iterable[State]) -> dict[str, int]:
    counts = Counter(states)
    return {state.value: counts[state] for state in State}


def trial_lines(counts: Mapping[str, int], seconds: float) -> Iterator[str]:
    states = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    yield f"Trials     {states}, in {seconds:.0f} s"
    if counts["failed"]:
        yield "           A failed trial's run has the cause in its tag automl.error."


def warning_lines(result: Result) -> Iterator[str]:
    return ("Warning: " + warning for warning in result.warnings)


def gate_lines(gate: Gate) -> Iterator[str]:
    if gate.rival is not None:
        yield f"Gate       {'passed' if gate.passed else 'refused'}, against version {gate.rival}"
        yield "           " + gate.reason
    if gate.difference is not None:
        yield f"           {gate.margin()}"


def remark_lines(result: Result) -> Iterator[str]:
    yield from warning_lines(result)
    if not result.promoted:
        yield result.gate.reason


def next_steps(result: Result) -> Iterator[str]:
    """The last lines of a summary: where the model is, and the commands that use it."""
    name = shlex.quote(result.name)
    # Beside a separate registry, the tracking URI would name the wrong one.
    uri = None if result.registry_uri else result.tracking_uri
    store = " " + option("tracking_uri", uri) if uri else ""
    registered = f"Registered version {result.version} of {result.name!r}"
    if result.promoted:
        yield f"{registered} as champion."
    else:
        yield (
            f"{registered} as challenger. `automl predict {name}` still uses the champion, "
            f"version {result.champion_version}."
        )
    if result.registry_uri:
        yield f"It is in {result.registry_uri}, and its runs are in {result.tracking_uri}."
    elif result.unused_registry_uri:
        place = result.tracking_uri or "mlflow.db"
        yield f"It is in {place}, not in MLFLOW_REGISTRY_URI, {result.unused_registry_uri}."
    if not result.promoted:
        yield f"  Switch    automl promote {name} {result.version}{store}"
    model = result.name if result.promoted else result.model_uri
    arguments = f"{model!r}, tracking_uri={uri!r}" if uri else repr(model)
    yield f"  Report    automl report {name}{store}"
    yield f"  Browse    automl ui{store}"
    output = option("output", "predictions.csv")
    yield f"  Predict   automl predict {shlex.quote(model)} new.csv {output}{store}"
    yield f"  Python    import automl; automl.load({arguments}).predict(new_rows)"
