"""The kinds of problem that automl solves. Each is one package, and is registered here alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Problem:
    """Where the parts of one kind of problem are found.

    The parts are named as `module:object` within automl, and are imported when first needed, so
    that the command's help and a model's server load none of the learners.

    Attributes
    ----------
    command : str
        The name of its command, which its package declares as `command` in `command.py`.
    families : str
        Its families by name, for `automl families` and for the advice of `automl export`.
    worker : str
        The module that fits them, which workers import while the table is still being read.
    model : str
        The `LoadedModel` that `automl.load` returns for its saved models.
    monitor : str
        The `Monitor` by which `automl evaluate` judges them. The default measures drift alone.
    """

    command: str
    families: str
    worker: str = "execution.jobs"
    model: str = "serving.loading:LoadedModel"
    monitor: str = "monitoring.evaluation:Monitor"


# By kind, which is the name of the problem's package.
PROBLEMS = {
    "supervised": Problem(
        command="search",
        families="families.catalog:FAMILIES",
        worker="execution.fitting",
        model="supervised.loaded:LoadedPredictor",
        monitor="supervised.monitoring.scoring:LabelMonitor",
    ),
    "clustering": Problem(
        command="cluster", families="clustering.methods:METHODS", worker="clustering.objective"
    ),
    "forecasting": Problem(
        command="forecast",
        families="forecasting.families:FAMILIES",
        worker="forecasting.fitting",
        monitor="forecasting.judging:ForecastMonitor",
    ),
}


def problem_of(kind: str) -> Problem:
    """Return the registered problem, or else defaults that suit any model's own saved code."""
    return PROBLEMS.get(kind, Problem(command="search", families=""))


def kind_of(metadata: Mapping[str, Any]) -> str:
    """Return the kind of a saved model. Formats before 3 had two, and state only their target."""
    earlier = "clustering" if metadata["target"] == "(clusters)" else "supervised"
    return str(metadata.get("kind", earlier))


def resolve(part: str) -> Any:
    """Import one of a problem's parts."""
    module, _, name = part.partition(":")
    return getattr(import_module(f".{module}", __package__), name)
