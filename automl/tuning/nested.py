"""The nested search: a study for each outer fold, then a final study on all rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from automl.execution.fit_cache import Executor, FitCache, inner_requests
from automl.execution.jobs import Config, Outcome
from automl.explain.permutation_importance import THOROUGH, PermutationImportance, blend_importances
from automl.model_selection.nesting import StudySplit
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splitters import Rows
from automl.runtime.member import Member
from automl.tuning.budget import Budget, measured_seconds
from automl.tuning.checkpoint import Checkpoint, History
from automl.tuning.comparison import FamilyComparison, compare_families, request_reference
from automl.tuning.deadline import GRACE, Deadline
from automl.tuning.ensemble_study import EnsembleStudy, Listener
from automl.tuning.planning import SearchPlan, final_limits, outer_limits
from automl.tuning.profile import traits_of
from automl.tuning.proposals import PICKED, Proposal, SearchSpace
from automl.tuning.refits import Refit, Refitted
from automl.tuning.scheduler import Scheduler
from automl.tuning.study import run_studies
from automl.tuning.trials import (
    Allowance,
    Objective,
    Origin,
    Stopped,
    StudyResult,
    TrialResult,
    best_by_family,
)

COMPARISON_SHARE = 0.05  # of the time, at most, for refitting each family's best trial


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
    comparison: FamilyComparison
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
        """Why the search ended, which is why the final study did, as it gets all the time left."""
        return self.final.stopped


def run_nested(
    plan: SearchPlan, executor: Executor, listener: Listener, checkpoint: Checkpoint | None = None
) -> NestedResult:
    """Run the search that docs/method.md describes. Given a used checkpoint, resume it."""
    checkpoint, splits = checkpoint or Checkpoint(), plan.splits
    grace = GRACE * (plan.resources.budget or 0)
    deadline = Deadline(checkpoint, plan.seconds, plan.spent, grace, plan.final_share)
    inner = chain.from_iterable(map(inner_requests, (*splits.outer, splits.final)))
    fits = FitCache(executor, checkpoint, plan.options.seed, inner)

    # Each outer fold has a study on the other folds, whose winner then predicts it, once.
    schedulers = [_outer_scheduler(plan, split, deadline, checkpoint) for split in splits.outer]
    outer = [EnsembleStudy(scheduler, fits, checkpoint, listener) for scheduler in schedulers]
    compared = outer if plan.compares_families else []
    for study in compared:
        request_reference(study, fits)
    for_final = plan.final_share * deadline.seconds if plan.resources.budget else 0.0
    results = _run(plan, outer, fits, deadline, lambda: for_final)
    fold_results = _test_winners(outer, results, fits, deadline)
    affordable = plan.resources.cores * min(COMPARISON_SHARE * deadline.seconds, deadline.left / 5)
    comparison = compare_families(compared, fits, checkpoint, affordable, deadline.hard)

    # The final study starts from their picks, on all rows. Nothing flows back.
    scheduler = _final_scheduler(plan, outer, fold_results, fits, deadline, checkpoint)
    final = EnsembleStudy(scheduler, fits, checkpoint, listener)
    [chosen] = _run(plan, [final], fits, deadline, lambda: _readable_seconds(final))
    refitted, readable = _refit_on_all_rows(final, chosen, fits, deadline)

    # The final refits stand for the outer ones too, which have fewer rows.
    histories = {study.name: study.history for study in (*outer, final)}
    refit_seconds = len(histories) * sum(outcome.seconds for outcome in refitted.outcomes)
    checkpoint.history.set(History(histories, refit_seconds))
    checkpoint.finished.set(True)
    per_row = refitted.seconds_per_row(plan.data)
    return NestedResult(
        fold_results, comparison, chosen, refitted, per_row, readable, fits.diagnostic_seconds
    )


def _run(
    plan: SearchPlan,
    studies: Sequence[EnsembleStudy],
    fits: FitCache,
    deadline: Deadline,
    later: Callable[[], float],
) -> list[StudyResult]:
    """Run the studies and conclude them, leaving time to refit and `later()` seconds more."""
    cores, count = plan.resources.cores, len(studies)

    def reserve() -> float:
        return later() + sum(study.scheduler.reserve for study in studies) / cores

    run_studies(studies, fits, deadline, reserve)
    return [
        study.conclude((deadline.left - later() / 2) * cores / count, plan.threads / count)
        for study in studies
    ]


def _outer_scheduler(
    plan: SearchPlan, split: StudySplit, deadline: Deadline, checkpoint: Checkpoint
) -> Scheduler:
    earlier = checkpoint.inherited_by(split.name)
    limits = outer_limits(plan, split, deadline.seconds).after(earlier.trials)
    return Scheduler(
        Objective(plan.data, split, plan.metric),
        SearchSpace(plan.families, traits_of(plan.data, split.outer_fold.train.index, plan.metric)),
        Budget(limits, plan.timer, earlier.fitted),
        replace(plan.options, window=_window(plan, len(plan.splits.outer))),
    )


def _test_winners(
    studies: Sequence[EnsembleStudy],
    results: Sequence[StudyResult],
    fits: FitCache,
    deadline: Deadline,
) -> list[OuterFoldResult]:
    """Refit each study's winner on all of that study's rows, and predict its outer fold."""
    refits = []
    for result in results:
        outer = result.objective.split.outer_fold
        refits.append(Refit(result.best, result.allowances, outer.train, outer.test, THOROUGH))
    for step in (Refit.request, Refit.request_seeds, Refit.await_heaviest):
        for refit in refits:
            step(refit, fits)

    fold_results = []
    for study, result, refit in zip(studies, results, refits, strict=True):
        refitted, rows = refit.collect(fits, deadline.hard), result.objective.split.outer_fold.test
        for member, outcome in zip(refitted.members, refitted.outcomes, strict=True):
            study.scheduler.budget.observe(member.config, len(refit.train), [outcome])
        blend, outcomes = refitted.blend, refitted.outcomes
        labelled = result.objective.data.labelled(rows.index, refitted.predictions, blend.threshold)
        raw = [outcome.diagnostics.shuffles for outcome in outcomes if outcome.diagnostics]
        alone = dict(zip((member.config for member in refitted.members), raw, strict=True))
        fold_results.append(
            OuterFoldResult(result, rows, labelled, blend_importances(blend, raw), alone)
        )
    return fold_results


def _final_scheduler(
    plan: SearchPlan,
    studies: Sequence[EnsembleStudy],
    fold_results: Sequence[OuterFoldResult],
    fits: FitCache,
    deadline: Deadline,
    checkpoint: Checkpoint,
) -> Scheduler:
    """Schedule the final study. It is never tested, so it may use all that the others found."""
    objective = Objective(plan.data, plan.splits.final, plan.metric)
    earlier = checkpoint.inherited_by(objective.name)
    # An interrupted study has tried the picks if it had a trial for each of the largest winner's.
    last_pick = earlier.trials + max(len(fold.study.best.members) for fold in fold_results) - 1
    tried_picks = checkpoint.trial(objective.name, last_pick).get() is not None
    seconds = deadline.start_final_study(tried_picks)
    traits = traits_of(plan.data, np.arange(len(plan.data)), plan.metric)
    timings = [item for study in studies for item in study.scheduler.budget.timings.items()]
    budget = Budget(
        final_limits(plan, max(seconds, 1.0)).after(earlier.trials),
        plan.timer,
        cached=fits.answered(objective.requests) | earlier.fitted,
        timings=dict(sorted(timings, key=lambda item: item[1].rows)),  # a refit's, if there is one
        # Another timer has its own time.
        wall=(lambda: deadline.left) if plan.timer is measured_seconds else None,
    )
    # Where an outer study ran out of time, the search has not converged.
    converged = all(fold.study.stopped is Stopped.CONVERGED for fold in fold_results)
    options = replace(plan.options, may_converge=converged, window=_window(plan, 1))
    outer = studies[0].scheduler
    more_rows = max(budget.limits.inner_rows) / max(outer.budget.limits.inner_rows)
    search_space, look_seconds = SearchSpace(plan.families, traits), outer.look_seconds * more_rows
    return Scheduler(objective, search_space, budget, options, _picks(fold_results), look_seconds)


def _picks(fold_results: Sequence[OuterFoldResult]) -> list[Proposal]:
    """List the members of the outer studies' winners: each family's heaviest, then the others."""
    weights: dict[Config, float] = defaultdict(float)
    origins: dict[Config, Origin] = {}
    for result in (fold_result.study.best for fold_result in fold_results):
        for member, weight in zip(result.members, result.blend.support, strict=True):
            weights[member.config] += weight
            origins[member.config] = member.origin
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    heaviest = {config.family: config for config in reversed(ranked)}.values()
    ranked.sort(key=lambda config: config not in heaviest)
    return [Proposal(config, origins[config], PICKED) for config in ranked]


def _refit_on_all_rows(
    final: EnsembleStudy, chosen: StudyResult, fits: FitCache, deadline: Deadline
) -> tuple[Refitted, dict[str, Member]]:
    """Refit the winner, and after it each readable family's best trial."""
    rows, rest = Rows.of(np.arange(len(final.objective.data))), Allowance(max(deadline.left, 1))
    refit = Refit(chosen.best, chosen.allowances, rows)
    others = {family: Refit(best, (rest,), rows) for family, best in _readable(final).items()}
    refit.request(fits)
    for other in others.values():
        other.request(fits)
    refit.request_seeds(fits)
    refit.await_heaviest(fits)
    refitted, readable = refit.collect(fits, deadline.hard), {}
    for family, other in others.items():
        result = fits.result(*other.requests[0], (deadline.end + deadline.hard) / 2)
        # A page of coefficients or rules speaks for all the rows, so a fit on fewer gets none,
        # unless it is the registered model.
        is_winner = other.result is chosen.best
        if (
            isinstance(result, Outcome)
            and result.member
            and (result.completeness == 1 or is_winner)
        ):
            readable[family] = result.member
    return refitted, readable


def _readable(final: EnsembleStudy) -> dict[str, TrialResult]:
    best = best_by_family(final.trials, final.objective.metric)
    return {family: result for family, result in best.items() if result.config.learner.readable}


def _readable_seconds(final: EnsembleStudy) -> float:
    budget = final.scheduler.budget
    seconds = sum(budget.refit_cost(result.config) for result in _readable(final).values())
    return seconds / budget.limits.cores


def _window(plan: SearchPlan, studies: int) -> int:
    """Count the trials that keep the cores busy. A search by trials must not depend on cores."""
    cores = 2 if plan.resources.budget is None else plan.resources.cores
    return max(math.ceil(1.5 * cores / studies), 2)
