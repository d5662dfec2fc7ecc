"""What a predictor records of its search: its estimate, its slices, and its own metric's name."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from automl.data.raw_table import RawTable
from automl.data.slices import SliceColumn, read_searched_slices
from automl.data.training_profile import ReferenceScore, pack, unpack
from automl.messages import message
from automl.model_selection.intervals import Estimate
from automl.model_selection.metrics import Metric, metrics_for
from automl.model_selection.metrics.own import (
    OwnFunction,
    OwnMetric,
    as_metric,
    check_direction,
    check_takes_weights,
)
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.supervised.loaded import LoadedPredictor

SLICES_FILE = "slices.npz"
OWN_METRIC_FILE = "own_metric.npz"


def reference_of(model: LoadedPredictor) -> ReferenceScore:
    assert model.profile.reference is not None  # every predictor is saved with its estimate
    return model.profile.reference


def saved_facts(model: LoadedPredictor, file: str) -> dict[str, Any]:
    """Return what a file holds that only some searches save, or nothing if the model lacks it."""
    try:
        content = model.file(file)
    except AutoMLError:
        return {}
    return unpack(content)


def slice_files(columns: Sequence[SliceColumn]) -> dict[str, bytes]:
    edges = {column.name: column.edges for column in columns}
    return {SLICES_FILE: pack({}, {"edges": edges})} if columns else {}


def slices_of(
    model: LoadedPredictor, raw: RawTable, rows: Array, names: Sequence[Hashable], notes: list[str]
) -> list[SliceColumn]:
    """Read the named slice columns of `rows`, or with no names those of the model's search."""
    searched, markers = (
        saved_facts(model, SLICES_FILE).get("edges", {}),
        reference_of(model).missing,
    )
    return read_searched_slices(raw, rows, frozenset(markers), searched, names, notes)


def own_metric_files(metric: Metric, estimate: Estimate) -> dict[str, bytes]:
    if not isinstance(metric, OwnMetric):
        return {}
    facts = {
        "function": metric.function.name,
        "reference": metric.function.reference,
        "higher_is_better": metric.higher_is_better,
        "is_total": metric.is_total,
        "score": {"metric": metric.name}
        | {key: getattr(estimate, key) for key in ("value", "low", "high")},
    }
    return {OWN_METRIC_FILE: pack({}, facts)}


def searched_function(model: LoadedPredictor) -> str | None:
    """Return the name of the user's function that the model was searched by, if any."""
    return saved_facts(model, OWN_METRIC_FILE).get("function")


def metric_of(
    model: LoadedPredictor, function: OwnFunction | None, notes: list[str]
) -> tuple[Metric, ReferenceScore]:
    """Return the metric of the model's search, with its estimate. | If that metric was the user's
    own and `function` does not give it again, return the bundled metric that stands in for it."""
    reference, facts = reference_of(model), saved_facts(model, OWN_METRIC_FILE)
    bundled = metrics_for(model.task)[reference.metric]
    if not facts:  # its search had a bundled metric
        if function is not None:
            raise _other_metric(model, reference.metric, function)
        return bundled, reference
    own = replace(reference, **facts["score"])
    if function is None:
        notes.append(
            f"The score is {bundled.name}, since the search's {own.metric} is your own code. "
            + message("To score by that, pass {metric}.", metric=facts["reference"])
        )
        return bundled, reference
    if function.name != facts["function"]:
        raise _other_metric(model, own.metric, function)
    if reference.weight is not None:
        check_takes_weights(function)
    check_direction(function, model.task, facts["higher_is_better"], model.uri)
    if facts["is_total"]:
        notes.append(f"{own.metric} grows with the rows, so no change in it counts as decay.")
    metric = as_metric(function, own.metric, bundled, facts["higher_is_better"], facts["is_total"])
    return metric, own


def _other_metric(model: LoadedPredictor, searched: str, function: OwnFunction) -> AutoMLError:
    return AutoMLError(
        f"{model.uri} was searched by {searched}, and has no estimate of {function.name} to "
        + message("compare with. Leave out {metric}, or give the function of its search.")
    )
