"""The parts of a search's result in plain words, for its summary and its report."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from automl.data.capacity import percent_text
from automl.model_selection.intervals import Estimate
from automl.model_selection.metrics import defined_mean
from automl.runtime.task import Task
from automl.supervised.competitors import CompetitorScore
from automl.supervised.finished import Winner
from automl.supervised.performance import CostEstimate, FloorCheck, TopEstimate
from automl.supervised.report.families import FamilyScore
from automl.text import count_of, interval_text, number
from automl.tuning.monotone import Monotone

MAX_LISTED = 12  # costs: as many as the mistakes among four classes
STOPPED = {
    "budget": "when the budget was spent",
    "trials": "when each study had run its trials",
    "converged": "converged: every family was tried, and the winner had stopped improving",
}


def labelled_lines(label: str, sentences: Iterable[str]) -> Iterator[str]:
    """Indent the sentences, and put the label in the margin of the first."""
    return (f"{'' if at else label:<11}{text}" for at, text in enumerate(sentences))


def describe_winner(winner: Winner) -> str:
    count, shares = len(winner.members), winner.shares
    if count == 1:
        return winner.family
    if len(shares) == 1:
        return f"ensemble of {count} {next(iter(shares))} models"
    if winner.is_pool:
        powers = (f"{name} {exponent:.2f}" for name, exponent in winner.exponents.items())
        return f"ensemble of {count}: a pool with the exponents {', '.join(powers)}"
    weights = (f"{name} {share:.0%}" for name, share in shares.items())
    return f"ensemble of {count}: {', '.join(weights)}"


def describe_outcome(outcome: CostEstimate | FloorCheck, has_threshold: bool) -> str:
    """Say how the decisions did on the outer folds, by the user's costs or floor."""
    interval = interval_text(outcome.low, outcome.high)
    period = ", for the next period" if outcome.drifts else ""
    figure = f"{number(outcome.value)} ({interval}{period})"
    if isinstance(outcome, FloorCheck):
        folds = count_of(outcome.folds, "outer fold")
        held = f"{outcome.minimum:g} held on {outcome.held} of {folds}"
        if outcome.flagged_none:
            return f"no row was flagged, so a {outcome.metric} of {held}"
        if outcome.unflagged:
            held += f"; {outcome.unflagged} flagged no row, which counts as 0"
        return f"{outcome.metric} {figure}; {held}"
    if not has_threshold:
        label, lowest = min(outcome.always.items(), key=lambda item: item[1])
        return f"cost {figure} a row, against {number(lowest)} for always predicting {label!r}"
    nobody, everybody = map(number, outcome.always.values())
    return f"cost {figure} a row, against {nobody} flagging nobody and {everybody} everybody"


def top_sentences(top: TopEstimate, rows: int, positive: Any) -> Iterator[str]:
    share = percent_text(top.share)
    if top.count:
        yield f"{top.count:,} in {rows:,} rows is {share}, so every fold uses that share."
    interval = interval_text(top.low, top.high) + ", for the next period" * top.drifts
    yield f"The top {share} of rows have a precision of {number(top.value)} ({interval})."
    if math.isfinite(top.lift):
        recall = percent_text(top.recall)
        yield f"That is {top.lift:.3g} times chance, and finds {recall} of the class {positive!r}."
    yield f"The thresholds flagged {percent_text(top.flagged)} of the rows that were held back."


def family_lines(
    families: Sequence[FamilyScore], basis: str, untried: Sequence[str], estimate: Estimate
) -> Iterator[str]:
    yield f"Families on the outer folds ({basis})"
    folds = len(estimate.folds)
    if estimate.drifts:
        yield "  The folds drift, so the estimate and this ranking are those of the latest one."
        yield f"  {'':<19}{'Latest fold':>11}{'Mean':>11}"
        mean = number(defined_mean(estimate.folds))
        yield f"  {'the winner':<19}{number(estimate.value):>11}{mean:>11}"
    for family in families:
        partly = f"  on {family.folds} of {folds} folds" if 0 < family.folds < folds else ""
        mean = f"{number(family.mean):>11}" if estimate.drifts and family.folds else ""
        yield f"  {family.family:<19}{family.shown:>11}{mean}{partly}"
    if untried:
        yield f"  Never tried: {', '.join(untried)}"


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


def cost_sentences(task: Task) -> Iterator[str]:
    """Say what each mistake costs, the dearest first, and then what the right answers cost."""
    if (matrix := task.rule.cost) is None:
        return
    mistakes: dict[str, float] = {}
    right: dict[str, float] = {}
    for truth, row in zip(task.classes, matrix, strict=True):
        for answer, cost in zip(task.classes, row, strict=True):
            if answer == truth:
                right[f"Rightly answering {truth!r}"] = cost
            else:
                side = "positive" if answer == task.positive else "negative"
                kind = f" (a false {side})" * (task.positive is not None)
                mistakes[f"Answering {answer!r} when the truth is {truth!r}{kind}"] = cost
    yield from _priced(mistakes, "mistake")
    yield from _priced(right, "right answer")


def _priced(costs: dict[str, float], noun: str) -> Iterator[str]:
    """State the costs. Those at the commonest cost, or beyond a long list, share a sentence."""
    [(usual, count)] = Counter(costs.values()).most_common(1)
    special = [outcome for outcome, cost in costs.items() if count == 1 or cost != usual]
    listed = sorted(special, key=lambda outcome: -abs(costs[outcome]))[:MAX_LISTED]
    yield from (f"{outcome} {_price(costs[outcome])}." for outcome in listed)
    if rest := [cost for outcome, cost in costs.items() if outcome not in listed]:
        low, high = min(rest), max(rest)
        price = _price(low) if low == high else f"costs from {low:,.12g} to {high:,.12g}"
        yield f"Every {'other ' if listed else ''}{noun} {price}."


def _price(cost: float) -> str:
    if not cost:
        return "costs nothing"
    return f"{'costs' if cost > 0 else 'gains'} {abs(cost):,.12g}"
