"""The summary's lines on monotone effects, and on the user's own models."""

from collections.abc import Iterator
from typing import Any

from automl.supervised.competitors import CompetitorScore
from automl.text import number
from automl.tuning.monotone import Monotone


def monotone_sentences(monotone: Monotone, positive: Any) -> Iterator[str]:
    subject = "The prediction" if positive is None else f"The probability of {positive!r}"
    effects = (
        f"never {'falls' if sign == '+' else 'rises'} as {column!r} rises"
        for column, sign in monotone.columns.items()
    )
    yield f"{subject} {', and '.join(effects)}."
    if monotone.families_left_out:
        yield f"Families that cannot promise it sat out: {', '.join(monotone.families_left_out)}."
    yield (
        "No ratio, product, spline, date part, trend or other derived feature uses "
        f"{'that column' if len(monotone.columns) == 1 else 'those columns'}."
    )


def competitor_sentences(competitor: CompetitorScore, metric: str) -> Iterator[str]:
    yield f"{competitor.name!r} has {metric} {number(competitor.score)} on the same outer folds."
    yield f"The search's lead over it is {competitor.margin}."
    yield competitor.verdict
    if competitor.own_threshold:
        yield "It decides by its own predict. FixedThresholdClassifier gives it another threshold."
    if competitor.ignored_weights:
        yield "It takes no sample_weight, so it was fitted without the weights that score it."
