"""The nested search: outer studies, their verdicts, the final study, and its winner refitted."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl.execution.fit_cache import JUDGED, Executor, FitCache, Memory, inner_requests
from automl.execution.jobs import Config, Outcome
from automl.explain.permutation_importance import THOROUGH, PermutationImportance, blend_importances
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric
from automl.model_selection.nesting import NestedSplits, StudySplit
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splits import Rows
from automl.runtime.member import Member
from automl.tuning.budget import Budget, Meter, measured_seconds
from automl.tuning.comparison import Comparison, compare_families, request_reference
from automl.tuning.costs import Costs
from automl.tuning.plan import FINAL_SHARE, Resources, final_terms, outer_terms
from automl.tuning.profile import Profile
from automl.tuning.proposals import PICKED, Proposal, SearchSpace
from automl.tuning.refits import Refit, Refitted
from automl.tuning.scheduler import Options, Scheduler
from automl.tuning.study import Listener, Study
from automl.tuning.trials import (
    Objective,
    Origin,
    StudyResult,
    TrialResult,
    best_by_family,
    complete,
)

COMPARISON_SHARE = 0.05  # of the time, at most, for refitting each family's best
LEAST_FINAL_SHARE = 0.12  # of the budget, which outer studies that run late must leave
GRACE = 0.06  # of the budget: how far past its end a fit may run before it is given up


@dataclass(frozen=True)
class SearchPlan:
    """All that defines a search."""

    data: Dataset
    splits: NestedSplits
    metric: Metric
    families: Mapping[str, Family]
    means: Resources
    options: Options
    least_seconds: float = 0.0  # that the cheapest search of these folds would take
    seconds: float = math.inf  # of wall time, for the studies and refits
    spent: float = 0.0  # of those, before an interruption
    meter: Meter = measured_seconds


@dataclass(frozen=True)
class OuterFoldResult:
    """An outer study's winner, refitted on the study's rows and judged on its outer fold."""

    study: StudyResult
    rows: Rows
    answers: LabelledPredictions
    importance: PermutationImportance
    member_importances: dict[Config, PermutationImportance]  # each alone, before calibration

    @property
    def repeat(self) -> int:
        return self.study.objective.level.repeat


@dataclass(frozen=True)
class NestedResult:
    fold_results: list[OuterFoldResult]
    comparison: Comparison
    final: StudyResult
    refitted: Refitted
    seconds_per_row: float  # a guess at the time that the refitted winner takes to predict
    readable: dict[str, Member]  # the final study's best of each family that people can read
    diagnostic_seconds: float

    @property
    def studies(self) -> list[StudyResult]:
        return [*(fold_result.study for fold_result in self.fold_results), self.final]


def run_nested(
    plan: SearchPlan, executor: Executor, listener: Listener, memory: Memory | None = None
) -> NestedResult:
    memory = {} if memory is None else memory
    begun = time.monotonic() - plan.spent
    end = begun + plan.seconds
    # Resumed on a shorter budget, the studies can still afford to refit what they have found.
    least = memory.get("outer seconds", plan.spent) / (1 - FINAL_SHARE)
    plan = replace(plan, seconds=max(plan.seconds, least))
    last_call = end + GRACE * (plan.means.budget or 0)
    fits = FitCache(executor, (*plan.splits.outer, plan.splits.final), plan.options.seed, memory)

    studies = [_outer_study(plan, level, fits, listener) for level in plan.splits.outer]
    _drive(studies, fits, lambda: end - _outer_reserve(plan, studies), last_call)
    last_call = _after_replay(plan, last_call, _outer_reserve(plan, studies))
    fold_results = _judge(studies, fits, last_call)
    affordable = min(COMPARISON_SHARE * plan.seconds, 0.2 * (end - time.monotonic()))
    comparison = compare_families(studies, fits, affordable * plan.means.cores, last_call)

    left = plan.seconds - memory.setdefault("outer seconds", time.monotonic() - begun)
    if plan.spent:  # Without its share, it would register less than the estimate speaks for.
        share = LEAST_FINAL_SHARE * plan.seconds
        left, end = max(left, share), max(end, time.monotonic() + share)
        last_call = max(last_call, end + GRACE * plan.seconds)
    final = _final_study(plan, studies, fold_results, fits, listener, left)
    _drive([final], fits, lambda: end - _refit_seconds(plan, final), last_call)
    last_call = _after_replay(plan, last_call, _refit_seconds(plan, final))
    chosen = final.conclude()
    refitted, readable = _refit_on_all_rows(final, chosen, fits, (end + last_call) / 2, last_call)
    memory[JUDGED] = True
    per_row = refitted.seconds_per_row(plan.data, final.scheduler.account.costs)
    return NestedResult(
        fold_results, comparison, chosen, refitted, per_row, readable, fits.diagnostic_seconds
    )


def _after_replay(plan: SearchPlan, last_call: float, refit_seconds: float) -> float:
    """An interruption takes the running refits with it. They are redone, even past the budget."""
    return max(last_call, time.monotonic() + 2 * refit_seconds + 5) if plan.spent else last_call


def _drive(
    studies: Sequence[Study], fits: FitCache, closing: Callable[[], float], last_call: float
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


def _outer_study(plan: SearchPlan, level: StudySplit, fits: FitCache, listener: Listener) -> Study:
    assert level.outer is not None
    objective = Objective(plan.data, level, plan.metric)
    profile = Profile.of(plan.data, level.outer.train.index, plan.metric)
    terms = outer_terms(level, plan.splits, len(plan.data), plan.means, plan.seconds)
    account = Budget(terms, Costs(profile), plan.meter)
    scheduler = Scheduler(
        objective, SearchSpace(plan.families, profile.traits), account, plan.options
    )
    study = Study(objective, scheduler, fits, _window(plan, plan.splits.outer), listener)
    request_reference(study, fits)
    return study


def _judge(studies: Sequence[Study], fits: FitCache, last_call: float) -> list[OuterFoldResult]:
    pending = []
    for study in studies:
        result, outer = study.conclude(), study.objective.level.outer
        assert outer is not None
        refit = Refit(result.best, outer.train, outer.test, THOROUGH)
        refit.request(fits, study.scheduler.account.costs, (last_call - time.monotonic()) / 2)
        pending.append((result, outer.test, refit))

    for *_, refit in pending:
        refit.await_leader(fits)

    fold_results = []
    for result, rows, refit in pending:
        refitted = refit.collect(fits, last_call)
        blend, outcomes = refitted.blend, refitted.outcomes
        predictions = blend([outcome.predictions for outcome in outcomes])
        answers = result.objective.data.answers(rows.index, predictions, blend.threshold)
        raw = [outcome.diagnostics.shuffles for outcome in outcomes if outcome.diagnostics]
        alone = {member.config: each for member, each in zip(refitted.members, raw, strict=True)}
        fold_results.append(
            OuterFoldResult(result, rows, answers, blend_importances(blend, raw), alone)
        )
    return fold_results


def _final_study(
    plan: SearchPlan,
    studies: Sequence[Study],
    fold_results: Sequence[OuterFoldResult],
    fits: FitCache,
    listener: Listener,
    seconds: float,
) -> Study:
    """It judges nothing, so it may use all that the outer studies found, timed and fitted."""
    level, rows = plan.splits.final, len(plan.data)
    objective, probes = Objective(plan.data, level, plan.metric), inner_requests(level)
    profile = Profile.of(plan.data, np.arange(rows), plan.metric)
    search_space = SearchSpace(plan.families, profile.traits)
    account = Budget(
        final_terms(plan.splits, rows, plan.means, max(seconds, 1.0)),
        Costs(profile, [study.scheduler.account.costs for study in studies]),
        plan.meter,
        prepaid=fits.answered(probes),
    )
    scheduler = Scheduler(
        objective, search_space, account, plan.options, _picks(fold_results, search_space)
    )
    return Study(objective, scheduler, fits, _window(plan, [level]), listener)


def _picks(fold_results: Sequence[OuterFoldResult], search_space: SearchSpace) -> list[Proposal]:
    """The members of the outer studies' winners: each family's heaviest, then the others."""
    weights: dict[Config, float] = defaultdict(float)
    origins: dict[Config, Origin] = {}
    for result in (fold_result.study.best for fold_result in fold_results):
        for member, weight in zip(result.members, result.blend.weights, strict=True):
            config = search_space.nearest(member.config.family, member.config.params)
            weights[config] += weight
            origins[config] = member.origin
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    leaders = {config.family: config for config in reversed(ranked)}.values()
    ranked.sort(key=lambda config: config not in leaders)
    return [Proposal(config, origins[config], PICKED) for config in ranked]


def _refit_on_all_rows(
    final: Study, chosen: StudyResult, fits: FitCache, aim: float, last_call: float
) -> tuple[Refitted, dict[str, Member]]:
    """The winner, and after it each readable family's best."""
    rows, costs = Rows.of(np.arange(len(final.objective.data))), final.scheduler.account.costs
    refit = Refit(chosen.best, rows)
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


def _readable(final: Study) -> dict[str, TrialResult]:
    best = best_by_family(final.trials, final.objective.metric)
    return {family: result for family, result in best.items() if result.config.learner.readable}


def _window(plan: SearchPlan, levels: Sequence[StudySplit]) -> int:
    """Enough trials at once to keep the cores busy. A search by trials must not depend on them."""
    cores = 2 if plan.means.budget is None else plan.means.cores
    return max(math.ceil(1.5 * cores / len(levels)), 2)


def _outer_reserve(plan: SearchPlan, studies: Sequence[Study]) -> float:
    refits = sum(study.scheduler.reserve for study in studies) / plan.means.cores
    # However many cores there are, a member's refit on all rows follows its outer refit.
    chains = (
        sum(
            study.scheduler.account.costs.predict(config, rows)
            for rows, _ in study.scheduler.account.terms.refits
        )
        for study in studies
        for config in study.scheduler.members
    )
    return max([refits, *chains]) + LEAST_FINAL_SHARE * (plan.means.budget or 0)


def _refit_seconds(plan: SearchPlan, final: Study) -> float:
    readable = [result.config for result in _readable(final).values()]
    configs = dict.fromkeys([*final.scheduler.members, *readable])
    seconds = [final.scheduler.account.refit_cost(config) for config in configs]
    return max([sum(seconds) / plan.means.cores, *seconds])
