"""A version in words, for MLflow's registry: what it predicts, how well, and from what."""

import json
from collections.abc import Mapping, Sequence

from automl.runtime.cells import shorten
from automl.serving.inputs import inputs_of
from automl.serving.saving import Package
from automl.text import count_of, number, printable
from automl.tracking.pages import plain, warning_paragraphs
from automl.tracking.registry import finite

# MLflow's column holds 5,000 characters. The rest is left for the version's standing.
_MAX_LENGTH, _MAX_SUMMARY_LENGTH = 3_400, 1_500


def describe_version(package: Package, leaks: Sequence[str] = ()) -> str:
    """Markdown that opens with the warnings of `leaks`. A wide table's first columns are listed."""
    inputs = inputs_of(package.model.schema.columns)
    summary = plain(f"{package.purpose} {_score(package.tags)}")[:_MAX_SUMMARY_LENGTH]
    text = warning_paragraphs(leaks) + (
        f"{summary}\n\nIt reads {count_of(len(inputs), 'column')}, in any order. The examples "
        "are made up.\n\n| Column | Type | Example |\n|---|---|---|\n"
    )
    for shown, each in enumerate(inputs):
        name, example = plain(printable(shorten(each.name))), shorten(json.dumps(each.example), 24)
        row = f"| {name} | {each.type} | `{example}` |\n"
        if len(text + row) > _MAX_LENGTH:
            return f"{text}\nThe model's `MLmodel` lists the other {len(inputs) - shown:,}."
        text += row
    return text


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
        f"Its {metric} score on new rows is estimated at {number(value)} (95% interval "
        f"{number(low)} to {number(high)})."
    )
