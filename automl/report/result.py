"""What the results of a search and of a clustering have in common."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from automl.data.json_values import json_ready
from automl.messages import option
from automl.promotion.version_tags import Registration
from automl.text import paragraphs
from automl.tuning.trials import State

IF_ASKED = {"json": "if asked"}  # the metadata of a field that the JSON has only where it is set


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Registration):
    run_id: str
    tracking_uri: str | None  # None for the default store; never holds a password
    task: str
    metric: str
    rows: int
    trials: dict[str, int]
    notes: list[str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The object that the command prints as JSON. An undefined number is None."""
        return {
            each.name: json_ready(getattr(self, each.name))
            for each in fields(self)
            if each.compare and not (each.metadata == IF_ASKED and getattr(self, each.name) is None)
        }

    def summary(self, spelling: Callable[[str], str] = str) -> str:
        """The result in plain words. With `for_command`, it names options in place of keywords."""
        return paragraphs(map(spelling, lines(self)) for lines in self._sections())

    def __repr__(self) -> str:
        return self.summary()

    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        raise NotImplementedError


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
