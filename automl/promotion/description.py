"""A version in words, for MLflow's registry: what it predicts, how well, and from what."""

import json
from collections.abc import Mapping, Sequence

from automl.runtime.cells import shorten
from automl.runtime.model import Model
from automl.runtime.names import listing
from automl.serving.inputs import inputs_of
from automl.serving.saving import Package
from automl.text import count_of, number, printable
from automl.tracking.pages import plain, warning_paragraphs
from automl.tracking.registry import finite

# MLflow's column holds 5,000 characters. The rest is left for the version's standing.
_LONGEST, _LONGEST_SUMMARY = 3_400, 1_500


def describe_version(package: Package, tags: Mapping[str, str], leaks: Sequence[str] = ()) -> str:
    """Markdown that opens with the warnings of `leaks`. A wide table's first columns are listed."""
    inputs = inputs_of(package.model.schema.columns)
    summary = plain(f"{_purpose(package)} {_score(tags)}")[:_LONGEST_SUMMARY]
    text = warning_paragraphs(leaks) + (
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
    if not isinstance(model := package.model, Model):
        return "It assigns each row to a cluster."
    target, task = repr(shorten(package.target)), model.target.task
    if task.is_classification:
        text = f"It predicts {target}, one of {listing(task.classes)}."
        if task.is_binary:
            positive, threshold = listing(task.classes[1:]), model.blend.threshold
            text += f" It answers {positive} at a probability of {threshold:.3g} or more."
        return text
    what = f"{target}, a number"
    if levels := task.quantiles:
        what = f"the quantile{'s' * (len(levels) > 1)} {', '.join(map(str, levels))} of {target}"
    if model.schema.has_exposure:
        what += f", in proportion to {listing(model.schema.names[-1:])}"
    return f"It predicts {what}."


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
