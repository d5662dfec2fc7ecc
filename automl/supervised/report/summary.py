"""A search's result in plain words, as the command prints it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from automl.data.embeddings import SUGGESTION
from automl.model_selection.metrics import METRICS, defined_mean
from automl.monitoring.slice_summary import slice_lines
from automl.report.result import next_steps, trial_lines, warning_lines
from automl.supervised.monitoring.held_out import held_out_lines
from automl.text import number

if TYPE_CHECKING:
    from automl.supervised.report.result import SearchResult

_STOPPED = {
    "budget": "when the budget was spent",
    "trials": "when each study had run its trials",
    "converged": "converged: every family was tried, and the winner had stopped improving",
}


def _suggestion_lines(result: "SearchResult") -> Iterator[str]:
    return (note for note in result.notes if note == SUGGESTION)


def _score_lines(result: "SearchResult") -> Iterator[str]:
    yield f"Estimate   {result.headline}"
    if result.group is not None:
        yield f"           Rows that share a value of {result.group!r} were never split apart."
    guess = result.baseline_guess
    yield f"Baseline   {result.metric} {number(result.baseline)}, by always guessing {guess}"
    if result.metric in METRICS and (skill := METRICS[result.metric].skill):
        yield f"           A constant answer can score 1, so the two are compared by {skill.name}."
    if result.worse_than_baseline:
        yield "           The winner is worse than this baseline, beyond the uncertainty."
    elif not result.beats_baseline:
        yield "           The winner is no better than this baseline, within the uncertainty."
    yield from _labelled_lines("Costs", result.cost_text)
    if result.rule_outcome:
        yield f"Decisions  {result.rule_outcome}"

    mix = ", ".join(f"{name} {share:.0%}" for name, share in result.winner.shares.items())
    if result.winner.is_pool:
        powers = (f"{name} {each:.2f}" for name, each in result.winner.exponents.items())
        mix = f"a pool with the exponents {', '.join(powers)}"
    count = len(result.winner.members)
    families = list(result.winner.shares)
    made_of = f"{count}: {mix}" if len(families) > 1 else f"{count} {families[0]} models"
    yield f"Winner     {f'ensemble of {made_of}' if count > 1 else result.winner.family}"
    if result.threshold is not None:
        cut = f"at a probability of {result.threshold:.3g} or more"
        yield f"           predicts {result.positive!r} {cut}"
        if result.threshold_basis:
            yield f"           threshold {result.threshold_basis}"
        yield f"           {result.detection}"
    yield from _labelled_lines("Monotone", result.monotone_text)
    for text in result.competitor_texts:
        yield from _labelled_lines("Competitor", text)
    yield from trial_lines(result.outcomes, result.seconds.total)
    yield f"Stopped    {_STOPPED[result.stopped]}"


def _test_lines(result: "SearchResult") -> Iterator[str]:
    return held_out_lines(result.test)


def _slice_lines(result: "SearchResult") -> Iterator[str]:
    return slice_lines(result.slices)


def _family_lines(result: "SearchResult") -> Iterator[str]:
    yield f"Families on the outer folds ({result.families_basis})"
    estimate = result.estimate
    folds = len(estimate.folds)
    if estimate.drifts:
        yield "  The folds drift, so the estimate and this ranking are those of the latest one."
        yield f"  {'':<19}{'Latest fold':>11}{'Mean':>11}"
        mean = number(defined_mean(estimate.folds))
        yield f"  {'the winner':<19}{number(estimate.value):>11}{mean:>11}"
    for each in result.families:
        partly = f"  on {each.folds} of {folds} folds" if 0 < each.folds < folds else ""
        mean = f"{number(each.mean):>11}" if estimate.drifts and each.folds else ""
        yield f"  {each.family:<19}{each.shown:>11}{mean}{partly}"
    if result.untried:
        yield f"  Never tried: {', '.join(result.untried)}"


def _gate_lines(result: "SearchResult") -> Iterator[str]:
    gate = result.gate
    if gate.rival is not None:
        yield f"Gate       {'passed' if gate.passed else 'refused'}, against version {gate.rival}"
        yield "           " + gate.reason
    if gate.difference is not None:
        yield f"           {gate.margin()}"


def _labelled_lines(label: str, sentences: list[str]) -> Iterator[str]:
    return (f"{'' if at else label:<11}{text}" for at, text in enumerate(sentences))


SECTIONS = (
    _score_lines,
    warning_lines,
    _suggestion_lines,
    _test_lines,
    _slice_lines,
    _family_lines,
    _gate_lines,
    next_steps,
)
