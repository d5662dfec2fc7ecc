"""The nested search: outer studies, their verdicts, the final study, and its winner refitted."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl.execution.fit_cache import JUDGED, Executor, Fits, Memory, inner_probes
from automl.execution.jobs import Config, Outcome
from automl.explain.permutation_importance import THOROUGH, Shuffles, blend_shuffles
from automl.families.catalog import FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric
from automl.model_selection.nesting import Level, Nest
from automl.model_selection.predictions import Answers
from automl.model_selection.splits import Rows
from automl.runtime.member import Member
from automl.spaces.space import Space
from automl.tuning.budget import Account, Meter, measured_seconds
from automl.tuning.comparison import Comparison, compare_families, request_reference
from automl.tuning.costs import Costs
from automl.tuning.plan import FINAL_SHARE, Means, final_terms, outer_terms
from automl.tuning.profile import Profile
from automl.tuning.proposals import PICKED, Proposal, Territory
from automl.tuning.refits import Refit, Refitted
from automl.tuning.scheduler import Options, Scheduler
from automl.tuning.study import Listener, Study
from automl.tuning.trials import Bench, Evidence, Origin, Trial, best_by_family, complete

COMPARISON_SHARE = 0.05  # of the time, at most, for refitting each family's best
LEAST_FINAL_SHARE = 0.12  # of the budget, which outer studies that run late must leave
GRACE = 0.06  # of the budget: how far past its end a fit may run before it is given up


@dataclass(frozen=True)
class Brief:
    """All that defines a search."""

    data: Dataset
    nest: Nest
    metric: Metric
    spaces: Mapping[str, Space]
    means: Means
    options: Options
    least_seconds: float = 0.0  # that the cheapest search of these folds would take
    seconds: float = math.inf  # of wall time, for the studies and refits
    spent: float = 0.0  # of those, before an interruption
    meter: Meter = measured_seconds


@dataclass(frozen=True)
class Verdict:
    """An outer study's winner, refitted on the study's rows and judged on its outer fold."""

    study: Study
    winner: Trial
    rows: Rows
    answers: Answers
    shuffles: Shuffles
    member_shuffles: dict[Config, Shuffles]  # of each member alone, before calibration


@dataclass(frozen=True)
class Findings:
    verdicts: list[Verdict]
    comparison: Comparison
    final: Study
    winner: Trial
    refitted: Refitted
    readable: dict[str, Member]  # the final study's best of each family that people can read
    diagnostic_seconds: float

    @property
    def studies(self) -> list[Study]:
        return [*(verdict.study for verdict in self.verdicts), self.final]


def run_nested(
    brief: Brief, executor: Executor, listener: Listener, memory: Memory | None = None
) -> Findings:
    memory = {} if memory is None else memory
    begun = time.monotonic() - brief.spent
    end = begun + brief.seconds
    # Resumed on a shorter budget, the studies can still afford to refit what they have found.
    least = memory.get("outer seconds", brief.spent) / (1 - FINAL_SHARE)
    brief = replace(brief, seconds=max(brief.seconds, least))
    last_call = end + GRACE * (brief.means.budget or 0)
    fits = Fits(executor, (*brief.nest.outer, brief.nest.final), brief.options.seed, memory)

    studies = [_outer_study(brief, level, fits, listener) for level in brief.nest.outer]
    _drive(studies, fits, lambda: end - _outer_reserve(brief, studies), last_call)
    last_call = _after_replay(brief, last_call, _outer_reserve(brief, studies))
    verdicts = _judge(studies, fits, last_call)
    affordable = min(COMPARISON_SHARE * brief.seconds, 0.2 * (end - time.monotonic()))
    comparison = compare_families(studies, fits, affordable * brief.means.cores, last_call)

    left = brief.seconds - memory.setdefault("outer seconds", time.monotonic() - begun)
    if brief.spent:  # Without its share, it would register less than the estimate speaks for.
        share = LEAST_FINAL_SHARE * brief.seconds
        left, end = max(left, share), max(end, time.monotonic() + share)
        last_call = max(last_call, end + GRACE * brief.seconds)
    final = _final_study(brief, verdicts, fits, listener, left)
    _drive([final], fits, lambda: end - _refit_seconds(brief, final), last_call)
    last_call = _after_replay(brief, last_call, _refit_seconds(brief, final))
    winner = final.conclude()
    refitted, readable = _refit_on_all_rows(final, winner, fits, (end + last_call) / 2, last_call)
    memory[JUDGED] = True
    return Findings(
        verdicts, comparison, final, winner, refitted, readable, fits.diagnostic_seconds
    )


def _after_replay(brief: Brief, last_call: float, refit_seconds: float) -> float:
    """An interruption takes the running refits with it. They are redone, even past the budget."""
    return max(last_call, time.monotonic() + 2 * refit_seconds + 5) if brief.spent else last_call


def _drive(
    studies: Sequence[Study], fits: Fits, closing: Callable[[], float], last_call: float
) -> None:
    """Run studies side by side. Their accounts say what they try; the wall clock, should the
    accounts have been too hopeful, can only cut that sequence short."""
    while True:
        for study in studies:
            study.advance(lambda: time.monotonic() < closing())
        if all(study.done for study in studies):
            return
        closes = closing()
        late = closes + min(0.25 * (last_call - closes), 5.0) if math.isfinite(closes) else closes
        fits.wait(late if all(complete(study.trials) for study in studies) else math.inf)


def _outer_study(brief: Brief, level: Level, fits: Fits, listener: Listener) -> Study:
    assert level.outer is not None
    bench = Bench(brief.data, level, brief.metric)
    profile = Profile.of(brief.data, level.outer.train.index, brief.metric)
    terms = outer_terms(level, brief.nest, len(brief.data), brief.means, brief.seconds)
    account = Account(terms, Costs(profile), brief.meter)
    scheduler = Scheduler(bench, Territory(brief.spaces, profile.traits), account, brief.options)
    study = Study(bench, scheduler, fits, _window(brief, brief.nest.outer), listener)
    request_reference(study, fits)
    return study


def _judge(studies: Sequence[Study], fits: Fits, last_call: float) -> list[Verdict]:
    pending = []
    for study in studies:
        winner, outer = study.conclude(), study.bench.level.outer
        assert outer is not None
        refit = Refit(complete([winner])[0], outer.train, outer.test, THOROUGH)
        refit.request(fits, study.scheduler.account.costs, (last_call - time.monotonic()) / 2)
        pending.append((study, winner, outer.test, refit))

    for *_, refit in pending:
        refit.await_leader(fits)

    verdicts = []
    for study, winner, rows, refit in pending:
        refitted = refit.collect(fits, last_call)
        blend, outcomes = refitted.blend, refitted.outcomes
        predictions = blend([outcome.predictions for outcome in outcomes])
        answers = study.bench.data.answers(rows.index, predictions, blend.threshold)
        raw = [outcome.diagnostics.shuffles for outcome in outcomes if outcome.diagnostics]
        alone = {member.config: each for member, each in zip(refitted.members, raw, strict=True)}
        verdicts.append(Verdict(study, winner, rows, answers, blend_shuffles(blend, raw), alone))
    return verdicts


def _final_study(
    brief: Brief, verdicts: Sequence[Verdict], fits: Fits, listener: Listener, seconds: float
) -> Study:
    """It judges nothing, so it may use all that the outer studies found, timed and fitted."""
    level, rows = brief.nest.final, len(brief.data)
    bench, probes = Bench(brief.data, level, brief.metric), inner_probes(level)
    profile = Profile.of(brief.data, np.arange(rows), brief.metric)
    territory = Territory(brief.spaces, profile.traits)
    account = Account(
        final_terms(brief.nest, rows, brief.means, max(seconds, 1.0)),
        Costs(profile, [verdict.study.scheduler.account.costs for verdict in verdicts]),
        brief.meter,
        prepaid=fits.answered(probes),
    )
    scheduler = Scheduler(bench, territory, account, brief.options, _picks(verdicts, territory))
    return Study(bench, scheduler, fits, _window(brief, [level]), listener)


def _picks(verdicts: Sequence[Verdict], territory: Territory) -> list[Proposal]:
    """The members of the outer studies' winners: each family's heaviest, then the others."""
    weights: dict[Config, float] = defaultdict(float)
    origins: dict[Config, Origin] = {}
    for evidence in complete([verdict.winner for verdict in verdicts]):
        for member, weight in zip(evidence.ingredients, evidence.blend.weights, strict=True):
            config = territory.nearest(member.config.family, member.config.params)
            weights[config] += weight
            origins[config] = member.origin
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    leaders = {config.family: config for config in reversed(ranked)}.values()
    ranked.sort(key=lambda config: config not in leaders)
    return [Proposal(config, origins[config], PICKED) for config in ranked]


def _refit_on_all_rows(
    final: Study, winner: Trial, fits: Fits, aim: float, last_call: float
) -> tuple[Refitted, dict[str, Member]]:
    """The winner, and after it each readable family's best."""
    rows, costs = Rows.of(np.arange(len(final.bench.data))), final.scheduler.account.costs
    refit = Refit(complete([winner])[0], rows)
    refit.request(fits, costs, aim - time.monotonic())
    others = {family: Refit(best, rows) for family, best in _readable(final).items()}
    for other in others.values():
        other.request(fits, costs, aim - time.monotonic())
    refit.await_leader(fits)
    refitted, readable = refit.collect(fits, last_call), {}
    for family, other in others.items():
        result = fits.result(*other.questions[0], last_call)
        if isinstance(result, Outcome) and result.member:
            readable[family] = result.member
    return refitted, readable


def _readable(final: Study) -> dict[str, Evidence]:
    best = best_by_family(final.trials, final.bench.metric)
    return {family: evidence for family, evidence in best.items() if FAMILIES[family].readable}


def _window(brief: Brief, levels: Sequence[Level]) -> int:
    """Enough trials at once to keep the cores busy. A search by trials must not depend on them."""
    cores = 2 if brief.means.budget is None else brief.means.cores
    return max(math.ceil(1.5 * cores / len(levels)), 2)


def _outer_reserve(brief: Brief, studies: Sequence[Study]) -> float:
    refits = sum(study.scheduler.reserve for study in studies) / brief.means.cores
    # However many cores there are, a member's refit on all rows follows its outer refit.
    chains = (
        sum(
            study.scheduler.account.costs.predict(config, rows)
            for rows, _ in study.scheduler.account.terms.refits
        )
        for study in studies
        for config in study.scheduler.members
    )
    return max([refits, *chains]) + LEAST_FINAL_SHARE * (brief.means.budget or 0)


def _refit_seconds(brief: Brief, final: Study) -> float:
    readable = [evidence.ingredients[0].config for evidence in _readable(final).values()]
    configs = dict.fromkeys([*final.scheduler.members, *readable])
    seconds = [final.scheduler.account.upkeep(config) for config in configs]
    return max([sum(seconds) / brief.means.cores, *seconds])
