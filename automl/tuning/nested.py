"""The nested search: a study for each outer fold, then a final study on all rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl.execution.fit_cache import Executor, FitCache, inner_requests
from automl.execution.jobs import Config, Outcome
from automl.explain.permutation_importance import THOROUGH, PermutationImportance, blend_importances
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splits import Rows
from automl.runtime.member import Member
from automl.tuning import constants
from automl.tuning.budget import Budget, measured_seconds
from automl.tuning.checkpoint import Checkpoint, History
from automl.tuning.comparison import Comparison, compare_families, request_reference
from automl.tuning.convergence import Stopped
from automl.tuning.costs import Costs
from automl.tuning.deadline import Deadline
from automl.tuning.pilots import Pilots
from automl.tuning.planning import SearchPlan, final_limits, outer_limits
from automl.tuning.profile import Profile
from automl.tuning.proposals import PICKED, Proposal, SearchSpace
from automl.tuning.refits import Refit, Refitted
from automl.tuning.scheduler import Scheduler
from automl.tuning.study import run_studies
from automl.tuning.supervised import Listener, SupervisedStudy
from automl.tuning.trials import (
    Objective,
    Origin,
    StudyResult,
    TrialResult,
    best_by_family,
)


@dataclass(frozen=True)
class OuterFoldResult:
    """An outer study's winner, refitted on the study's rows and tested on its outer fold."""

    study: StudyResult
    rows: Rows
    labelled: LabelledPredictions
    importance: PermutationImportance
    member_importances: dict[Config, PermutationImportance]  # each alone, before calibration

    @property
    def repeat(self) -> int:
        return self.study.objective.split.repeat


@dataclass(frozen=True)
class NestedResult:
    fold_results: list[OuterFoldResult]
    comparison: Comparison
    final: StudyResult
    refitted: Refitted
    seconds_per_row: float  # the time that the refitted winner takes to predict
    readable: dict[str, Member]  # the final study's best of each family that people can read
    diagnostic_seconds: float

    @property
    def studies(self) -> list[StudyResult]:
        return [*(fold_result.study for fold_result in self.fold_results), self.final]

    @property
    def stopped(self) -> Stopped:
        """The final study is given all the time that is left, so it ends the search."""
        return self.final.stopped


def run_nested(
    plan: SearchPlan, executor: Executor, listener: Listener, checkpoint: Checkpoint | None = None
) -> NestedResult:
    """Run the search that docs/method.md describes. Given a used checkpoint, resume it."""
    checkpoint = checkpoint or Checkpoint()
    grace = constants.GRACE * (plan.resources.budget or 0)
    deadline = Deadline(checkpoint, plan.seconds, plan.spent, grace, plan.shares)
    inner = [r for split in (*plan.splits.outer, plan.splits.final) for r in inner_requests(split)]
    fits = FitCache(executor, checkpoint, plan.options.seed, inner)

    def studies_of(*schedulers: Scheduler) -> list[SupervisedStudy]:
        window = _window(plan, len(schedulers))
        return [SupervisedStudy(each, fits, checkpoint, window, listener) for each in schedulers]

    # Each outer fold has a study on the other folds, whose winner then predicts it, once.
    outer = studies_of(*_outer_schedulers(plan, fits, deadline, checkpoint))
    for study in outer:
        request_reference(study, fits)
    spare = _run(plan, outer, fits, deadline, lambda: _outer_reserve(plan, outer))
    fold_results = _test_winners(plan, outer, fits, deadline, spare)
    affordable = _comparison_seconds(plan, deadline)
    comparison = compare_families(outer, fits, checkpoint, affordable, deadline.hard)

    # The final study starts from their picks, on all rows. Nothing flows back.
    [final] = studies_of(_final_scheduler(plan, outer, fold_results, fits, deadline, checkpoint))
    spare = _run(plan, [final], fits, deadline, lambda: _refit_seconds(plan, final))
    chosen = final.conclude(spare)
    refitted, readable = _refit_on_all_rows(plan, final, chosen, fits, deadline)

    checkpoint.history.set(_history([*outer, final], refitted))
    checkpoint.finished.set(True)
    per_row = refitted.seconds_per_row(plan.data)
    return NestedResult(
        fold_results, comparison, chosen, refitted, per_row, readable, fits.diagnostic_seconds
    )


def _run(
    plan: SearchPlan,
    studies: Sequence[SupervisedStudy],
    fits: FitCache,
    deadline: Deadline,
    needed: Callable[[], float],
) -> float:
    """Run the studies, leaving the wall time `needed` after them, and that for more seeds. Returns
    the core seconds that are then left to each study for those."""
    cores = plan.resources.cores

    def reserve() -> float:
        return needed() + sum(study.scheduler.seed_reserve for study in studies) / cores

    run_studies(studies, fits, deadline, reserve)
    return (deadline.left - needed()) * cores / len(studies)


def _history(studies: Sequence[SupervisedStudy], refitted: Refitted) -> History:
    """The final refits stand for the outer ones too, which have fewer rows."""
    seconds = len(studies) * sum(outcome.seconds for outcome in refitted.outcomes)
    return History({study.name: study.history for study in studies}, seconds)


def _outer_schedulers(
    plan: SearchPlan, fits: FitCache, deadline: Deadline, checkpoint: Checkpoint
) -> list[Scheduler]:
    """All the studies' pilot fits are started before any is waited for."""
    pilots = [Pilots.of(plan, split) for split in plan.splits.outer]
    for each in pilots:
        each.start(fits, outer_limits(plan, each.split, deadline.seconds).fit_limit)
    shared_rate = len({each.request for each in pilots}) / len(pilots)

    def scheduler(pilot: Pilots) -> Scheduler:
        split, timings = pilot.split, pilot.timings(fits, plan.timer, deadline.hard)
        earlier = checkpoint.inherited_by(split.name)
        limits = outer_limits(plan, split, deadline.seconds).after(earlier.trials)
        budget = Budget(limits, Costs(pilot.profile, timings), plan.timer, earlier.fitted)
        if not earlier.trials:
            budget.spend(shared_rate * sum(each.seconds for each in timings))
        search_space = SearchSpace(plan.families, pilot.profile.traits)
        objective = Objective(plan.data, split, plan.metric)
        return Scheduler(objective, search_space, budget, plan.options)

    return [scheduler(each) for each in pilots]


def _test_winners(
    plan: SearchPlan,
    studies: Sequence[SupervisedStudy],
    fits: FitCache,
    deadline: Deadline,
    spare: float,
) -> list[OuterFoldResult]:
    """Refit each study's winner on all of that study's rows, and predict its outer fold."""
    pending, most = [], constants.OUTER_REFIT_SHARE * deadline.hard_left
    for study in studies:
        result, outer = study.conclude(spare), study.objective.split.outer
        assert outer is not None
        refit = Refit(result.best, outer.train, outer.test, THOROUGH, result.seeds)
        refit.request(fits, study.costs, most, plan.threads / len(studies))
        pending.append((result, outer.test, refit))

    for study, (*_, refit) in zip(studies, pending, strict=True):
        refit.request_seeds(fits, study.costs)
    for *_, refit in pending:
        refit.await_heaviest(fits)

    fold_results = []
    for result, rows, refit in pending:
        refitted = refit.collect(fits, deadline.hard)
        blend, outcomes = refitted.blend, refitted.outcomes
        predictions = blend([outcome.predictions for outcome in outcomes])
        labelled = result.objective.data.labelled(rows.index, predictions, blend.threshold)
        raw = [outcome.diagnostics.shuffles for outcome in outcomes if outcome.diagnostics]
        alone = {member.config: each for member, each in zip(refitted.members, raw, strict=True)}
        fold_results.append(
            OuterFoldResult(result, rows, labelled, blend_importances(blend, raw), alone)
        )
    return fold_results


def _tried_picks(
    plan: SearchPlan, fold_results: Sequence[OuterFoldResult], checkpoint: Checkpoint
) -> bool:
    """Whether an interrupted final study has had a trial for each member of the largest winner."""
    name, picks = plan.splits.final.name, max(len(each.study.best.members) for each in fold_results)
    last = checkpoint.inherited_by(name).trials + picks - 1
    return checkpoint.trial(name, last).get() is not None


def _final_scheduler(
    plan: SearchPlan,
    studies: Sequence[SupervisedStudy],
    fold_results: Sequence[OuterFoldResult],
    fits: FitCache,
    deadline: Deadline,
    checkpoint: Checkpoint,
) -> Scheduler:
    """The final study is never tested, so it may use all that the outer studies found."""

    def wall() -> float:
        return deadline.left * plan.resources.cores * constants.FINAL_CORE_USE

    seconds = deadline.start_final_study(_tried_picks(plan, fold_results, checkpoint))
    objective, rows = Objective(plan.data, plan.splits.final, plan.metric), len(plan.data)
    profile = Profile.of(plan.data, np.arange(rows), plan.metric)
    search_space = SearchSpace(plan.families, profile.traits)
    earlier = checkpoint.inherited_by(objective.name)
    budget = Budget(
        final_limits(plan, max(seconds, 1.0)).after(earlier.trials),
        Costs.pooled(profile, [study.costs for study in studies]),
        plan.timer,
        cached=fits.answered(objective.requests) | earlier.fitted,
        wall=wall if plan.timer is measured_seconds else None,  # another timer has its own time
    )
    picks = _picks(fold_results, search_space)
    # Where an outer study ran out of time, the search has not converged.
    converged = all(each.study.stopped is Stopped.CONVERGED for each in fold_results)
    options = replace(plan.options, may_converge=converged)
    laggards = set.intersection(*(study.scheduler.laggards for study in studies))
    return Scheduler(objective, search_space, budget, options, picks, laggards)


def _picks(fold_results: Sequence[OuterFoldResult], search_space: SearchSpace) -> list[Proposal]:
    """The members of the outer studies' winners: each family's heaviest, then the others."""
    weights: dict[Config, float] = defaultdict(float)
    origins: dict[Config, Origin] = {}
    for result in (fold_result.study.best for fold_result in fold_results):
        for member, weight in zip(result.members, result.blend.support, strict=True):
            config = search_space.nearest(member.config.family, member.config.params)
            weights[config] += weight
            origins[config] = member.origin
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    heaviest = {config.family: config for config in reversed(ranked)}.values()
    ranked.sort(key=lambda config: config not in heaviest)
    return [Proposal(config, origins[config], PICKED) for config in ranked]


def _refit_on_all_rows(
    plan: SearchPlan,
    final: SupervisedStudy,
    chosen: StudyResult,
    fits: FitCache,
    deadline: Deadline,
) -> tuple[Refitted, dict[str, Member]]:
    """The winner, and after it each readable family's best."""
    rows, costs = Rows.of(np.arange(len(final.objective.data))), final.costs
    seconds = (deadline.left + deadline.hard_left) / 2
    refit = Refit(chosen.best, rows, seeds=chosen.seeds)
    refit.request(fits, costs, seconds, plan.threads)
    others = {family: Refit(best, rows) for family, best in _readable(final).items()}
    for other in others.values():
        other.request(fits, costs, seconds)
    refit.request_seeds(fits, costs)
    refit.await_heaviest(fits)
    refitted, readable = refit.collect(fits, deadline.hard), {}
    for family, other in others.items():
        result = fits.result(*other.requests[0], deadline.hard)
        if isinstance(result, Outcome) and result.member:
            readable[family] = result.member
    return refitted, readable


def _readable(final: SupervisedStudy) -> dict[str, TrialResult]:
    best = best_by_family(final.trials, final.objective.metric)
    return {family: result for family, result in best.items() if result.config.learner.readable}


def _window(plan: SearchPlan, studies: int) -> int:
    """Enough trials at once to keep the cores busy. A search by trials must not depend on them."""
    cores = 2 if plan.resources.budget is None else plan.resources.cores
    return max(math.ceil(constants.TRIALS_PER_CORE * cores / studies), 2)


def _comparison_seconds(plan: SearchPlan, deadline: Deadline) -> float:
    """The core seconds that refitting each family's best trial may take."""
    of_all = constants.COMPARISON_SHARE * deadline.seconds
    return plan.resources.cores * min(of_all, constants.COMPARISON_SHARE_OF_REST * deadline.left)


def _outer_reserve(plan: SearchPlan, studies: Sequence[SupervisedStudy]) -> float:
    """The seconds of wall time for the outer refits and the shortest final study."""
    refits = sum(study.scheduler.reserve for study in studies) / plan.resources.cores
    # However many cores there are, a member's refit on all rows follows its outer refit.
    chains = (
        sum(
            study.costs.predict(config, rows) / plan.speedup(config.learner)
            for rows, _ in study.scheduler.budget.limits.refits
        )
        for study in studies
        for config in study.scheduler.members
    )
    return max([refits, *chains]) + plan.shares.least_final * (plan.resources.budget or 0)


def _refit_seconds(plan: SearchPlan, final: SupervisedStudy) -> float:
    readable = [result.config for result in _readable(final).values()]
    configs = dict.fromkeys([*final.scheduler.members, *readable])
    seconds = {config: final.scheduler.budget.refit_cost(config) for config in configs}
    alone = (each / plan.speedup(c.learner) for c, each in seconds.items())
    return max([sum(seconds.values()) / plan.resources.cores, *alone])
