"""A version in words, for MLflow's registry: what it predicts, how well, and from what."""

import json
from collections.abc import Mapping

from automl.runtime.cells import shorten
from automl.runtime.model import Model
from automl.runtime.names import listing
from automl.serving.inputs import inputs_of
from automl.serving.saving import Package
from automl.text import count_of, number, printable
from automl.tracking.pages import plain
from automl.tracking.registry import finite

# MLflow's column holds 5,000 characters. The rest is left for the version's standing.
_LONGEST, _LONGEST_SUMMARY = 3_400, 1_500


def describe_version(package: Package, tags: Mapping[str, str]) -> str:
    """Markdown. A wide table's first columns are listed, as many as fit."""
    inputs = inputs_of(package.model.schema.columns)
    summary = plain(f"{_purpose(package)} {_score(tags)}")[:_LONGEST_SUMMARY]
    text = (
        f"{summary}\n\nIt reads {count_of(len(inputs), 'column')}, in any order. The examples "
        "are made up.\n\n| Column | Type | Example |\n|---|---|---|\n"
    )
    for shown, each in enumerate(inputs):
        name, example = plain(printable(shorten(each.name))), shorten(json.dumps(each.example), 24)
        row = f"| {name} | {each.type} | `{example}` |\n"
        if len(text + row) > _LONGEST:
            return f"{text}\nThe model's `MLmodel` lists the other {len(inputs) - shown:,}."
        text += row
    return text


def _purpose(package: Package) -> str:
    if not isinstance(package.model, Model):
        return "It assigns each row to a cluster."
    classes = package.model.target.classes
    answer = f"one of {listing(classes)}" if classes else "a number"
    return f"It predicts {shorten(package.target)!r}, {answer}."


def _score(tags: Mapping[str, str]) -> str:
    value, low, high = (
        finite(tags.get(f"automl.{key}", "")) for key in ("estimate", "low", "high")
    )
    if value is None:
        return ""
    metric = tags["automl.metric"]
    if low is None or high is None:
        return f"Its {metric} is {number(value)}."
    return (
        f"Its {metric} on new rows is estimated at {number(value)} (95% interval {number(low)} to "
        f"{number(high)})."
    )
