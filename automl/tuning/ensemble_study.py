"""A study of predictors: it prunes trials, and ends with an ensemble and a winner."""

import math
import time
from collections.abc import Callable
from functools import partial

import optuna

from automl.execution.fit_cache import FitCache
from automl.tuning.allowances import allot, refit_budget
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.ensemble import build_ensemble, clearly_beats
from automl.tuning.latency import latency_shares
from automl.tuning.scheduler import Scheduler
from automl.tuning.simplest import simplify
from automl.tuning.study import MedianPruner, Study
from automl.tuning.trials import (
    EnsembleResult,
    Objective,
    Origin,
    State,
    StudyResult,
    Trial,
    TrialResult,
    completed_results,
)

Listener = Callable[[Objective, Trial], None]


class EnsembleStudy(Study[TrialResult | EnsembleResult]):
    objective: Objective
    scheduler: Scheduler
    objection = "it predicts one row too slowly for the latency that was asked"

    def __init__(
        self, scheduler: Scheduler, fits: FitCache, checkpoint: Checkpoint, listener: Listener
    ) -> None:
        objective = scheduler.objective
        told, pruner = partial(listener, objective), MedianPruner(objective.metric)
        window = scheduler.options.window + len(scheduler.search_space.families)  # with the looks
        super().__init__(
            objective, scheduler, fits, checkpoint, window=window, listener=told, pruner=pruner
        )

    def admits(self, result: TrialResult | EnsembleResult) -> bool:
        limit = self.objective.data.max_call_seconds or math.inf
        return sum(member.latency.call for member in result.members if member.latency) <= limit

    def conclude(self, seconds: float = math.inf, threads: float = 1) -> StudyResult:
        """Add the ensemble as a last trial, choose the winner, and allot its refit's time.

        `seconds` is the most core time that the wall clock leaves for the study's refits.
        """
        self.close(f"No trial of study {self.name} succeeded.")
        scheduler, budget, data = self.scheduler, self.scheduler.budget, self.objective.data
        stopped = self._checkpoint.stopped(self.name).setdefault(scheduler.stopped)
        seconds = min(seconds, max(budget.unspent, scheduler.reserve))
        seconds = max(seconds, scheduler.reserve / 2, 1)  # a late winner is better than a poor one
        planned = self._checkpoint.refit_seconds(self.name).setdefault(seconds)
        winner, simplification = self._choose_winner(planned), None
        if (options := scheduler.options).simplest:
            winner, simplification = simplify(winner, self.trials, self.objective, options.seed)
        # A resumed search finds its outer refits done. Its last one must fit the time now left,
        # unless the results have been logged.
        is_settled = self.objective.split.outer or self._checkpoint.finished.get()
        seconds = planned if is_settled else min(planned, seconds)
        assert winner.result is not None
        members, refits = winner.result.members, budget.limits.refits
        configs = [member.config for member in members]
        own_part = refits[0][0] / sum(rows * part for rows, part in refits)
        allowances = allot(
            dict(zip(configs, winner.result.blend.weights, strict=True)),
            {member.config: latency_shares(member, data).max() for member in members},
            budget,
            own_part * seconds,
            threads,
        )
        return StudyResult(
            self.objective,
            self.trials,
            winner,
            self.optuna_study,
            stopped,
            allowances,
            simplification,
        )

    def _choose_winner(self, refit_seconds: float) -> Trial:
        options, started = self.scheduler.options, time.time()
        results, metric = completed_results(self.trials), self.objective.metric
        single = min(results, key=lambda result: metric.error(result.score))
        best = next(trial for trial in self.trials if trial.result is single)
        if not options.ensemble:
            return best
        refits = refit_budget(self.scheduler.standings.best, self.scheduler.budget, refit_seconds)
        ensemble = build_ensemble(results, self.objective, refits, options.seed, options.trim)
        if ensemble is None:
            return best
        trial = self._add_ensemble(ensemble, started)
        return best if clearly_beats(single, ensemble, self.objective) else trial

    def _add_ensemble(self, ensemble: EnsembleResult, started: float) -> Trial:
        names = {
            trial.result.member: f"trial_{trial.number}_{trial.family}"
            for trial in self.trials
            if isinstance(trial.result, TrialResult)
        }
        effects = ensemble.blend.exponents or ensemble.blend.weights
        weights = dict(zip((names[member] for member in ensemble.members), effects, strict=True))
        attrs = {"origin": str(Origin.ENSEMBLE), "weights": weights}
        self.optuna_study.add_trial(optuna.create_trial(value=ensemble.score, user_attrs=attrs))
        number = len(self.trials)
        self._add(
            Trial(number, "ensemble", weights, Origin.ENSEMBLE, State.COMPLETE, ensemble, started)
        )
        return self.trials[-1]
