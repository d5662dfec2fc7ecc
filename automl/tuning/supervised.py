"""A study of predictors: it prunes trials, and ends with an ensemble and a winner."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import optuna

from automl.execution.fit_cache import FitCache
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.ensemble import build_ensemble, clearly_beats
from automl.tuning.pruning import MedianPruner
from automl.tuning.scheduler import Scheduler
from automl.tuning.study import Study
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


class SupervisedStudy(Study[TrialResult | EnsembleResult]):
    objective: Objective
    scheduler: Scheduler

    def __init__(
        self,
        scheduler: Scheduler,
        fits: FitCache,
        checkpoint: Checkpoint,
        window: int,
        listener: Listener,
    ) -> None:
        objective, self.costs = scheduler.objective, scheduler.budget.costs
        told, pruner = partial(listener, objective), MedianPruner(objective.metric)
        super().__init__(
            objective, scheduler, fits, checkpoint, window=window, listener=told, pruner=pruner
        )

    def conclude(self, spare: float = math.inf) -> StudyResult:
        """Add the ensemble as a last trial, and choose the winner. `spare` is the most seconds
        that the wall clock leaves for more seeds of its members."""
        self.close(f"No trial of study {self.name} succeeded.")
        stopped = self._checkpoint.stopped(self.name).setdefault(self.scheduler.stopped)
        winner = self._choose_winner()
        assert winner.result is not None
        seeds = self._choose_seeds(winner.result, spare)
        return StudyResult(self.objective, self.trials, winner, self.optuna_study, stopped, seeds)

    def _choose_seeds(self, winner: TrialResult | EnsembleResult, spare: float) -> tuple[int, ...]:
        budget = self.scheduler.budget
        left = budget.unspent - sum(budget.refit_cost(each.config) for each in winner.members)
        seconds = self._checkpoint.seed_seconds(self.name).setdefault(min(left, spare))
        return self.scheduler.seeds(winner.members, winner.blend.weights, seconds)

    def _choose_winner(self) -> Trial:
        finished = [trial for trial in self.trials if trial.state is State.COMPLETE]
        errors = [
            self.objective.metric.error(result.score) for result in completed_results(finished)
        ]
        best, options, started = finished[np.argmin(errors)], self.scheduler.options, time.time()
        if not options.ensemble:
            return best
        refit_budget = self.scheduler.refit_budget
        seconds = self._checkpoint.refit_seconds(self.name).setdefault(refit_budget.seconds)
        refit_budget = replace(refit_budget, seconds=seconds)
        ensemble = build_ensemble(
            completed_results(finished), self.objective, refit_budget, options.seed
        )
        if ensemble is None:
            return best
        trial = self._add_ensemble(ensemble, started)
        return (
            best if clearly_beats(completed_results([best])[0], ensemble, self.objective) else trial
        )

    def _add_ensemble(self, ensemble: EnsembleResult, started: float) -> Trial:
        numbers = {
            t.result.member: t.number for t in self.trials if isinstance(t.result, TrialResult)
        }
        blend = ensemble.blend
        weights = {
            f"trial_{numbers[member]}_{member.config.family}": weight
            for member, weight in zip(
                ensemble.members, blend.exponents or blend.weights, strict=True
            )
        }
        attrs = {"origin": str(Origin.ENSEMBLE), "weights": weights}
        self.optuna_study.add_trial(optuna.create_trial(value=ensemble.score, user_attrs=attrs))
        number = len(self.trials)
        self._add(
            Trial(number, "ensemble", weights, Origin.ENSEMBLE, State.COMPLETE, ensemble, started)
        )
        return self.trials[-1]
