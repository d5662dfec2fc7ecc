"""A search's result in plain words."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from automl.messages import for_command, option
from automl.model_selection.metrics import CLASSIFICATION
from automl.text import number, paragraphs

if TYPE_CHECKING:
    from automl.report.clustering.result import ClusterResult
    from automl.report.search.result import SearchResult


def summarise(result: "SearchResult") -> str:
    sections = (_scores, _warnings, _families, _gate, next_steps)
    return paragraphs(lines(result) for lines in sections)


def headline(result: "SearchResult") -> str:
    estimate = result.estimate
    interval = f"95% interval {number(estimate.low)} to {number(estimate.high)}"
    period = ", for the next period" if estimate.drifts else ""
    return f"{result.metric} {number(estimate.value)} ({interval}), by {result.validation}{period}"


def _scores(result: "SearchResult") -> Iterator[str]:
    yield f"Estimate   {headline(result)}"
    if result.group is not None:
        yield f"           Rows that share a value of {result.group!r} were never split apart."
    guess = result.baseline_guess
    yield f"Baseline   {result.metric} {number(result.baseline)}, by always guessing {guess}"
    if skill := next((m.skill for m in CLASSIFICATION if m.name == result.metric), None):
        yield f"           A constant answer can score 1, so the two are compared by {skill}."
    if result.worse_than_baseline:
        yield "           The winner is worse than this baseline, beyond the uncertainty."
    elif not result.beats_baseline:
        yield "           The winner is no better than this baseline, within the uncertainty."

    mix = ", ".join(f"{name} {share:.0%}" for name, share in result.winner.shares.items())
    count = len(result.winner.members)
    yield f"Winner     {f'ensemble of {count}: {mix}' if count > 1 else result.winner.family}"
    if result.threshold is not None:
        cut = f"at a probability of {result.threshold:.3g} or more"
        yield f"           predicts {result.positive!r} {cut}"
        if result.threshold_basis:
            yield f"           threshold {result.threshold_basis}"
        yield f"           {result.detection}"
    counts = ", ".join(f"{count} {state}" for state, count in result.outcomes.items() if count)
    yield f"Trials     {counts}, in {result.seconds.total:.0f} s"
    if result.outcomes["failed"]:
        yield "           A failed trial's run has the cause in its tag automl.error."


def _families(result: "SearchResult") -> Iterator[str]:
    yield f"Families on the outer folds ({result.families_basis})"
    folds = len(result.estimate.folds)
    for each in result.families:
        partly = f"  on {each.folds} of {folds} folds" if 0 < each.folds < folds else ""
        yield f"  {each.family:<19}{each.shown:>11}{partly}"
    if result.untried:
        yield f"  Never tried: {', '.join(result.untried)}"


def _warnings(result: "SearchResult") -> Iterator[str]:
    return (f"Warning: {for_command(warning)}" for warning in result.warnings)


def _gate(result: "SearchResult") -> Iterator[str]:
    gate = result.gate
    if gate.rival is not None:
        yield f"Gate       {'passed' if gate.passed else 'refused'}, against version {gate.rival}"
        yield f"           {gate.reason}"
    if gate.difference is not None:
        yield f"           {gate.margin()}"


def next_steps(result: "SearchResult | ClusterResult") -> Iterator[str]:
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
