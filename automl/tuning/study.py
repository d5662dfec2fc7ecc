"""One Optuna study, driven by ask and tell in an order that no timing can change."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import optuna
from optuna.trial import TrialState

from automl.execution.fit_cache import FitCache, inner_requests
from automl.execution.jobs import Failure, NothingSucceeded, Outcome
from automl.tuning.ensemble import build_ensemble, clearly_beats
from automl.tuning.proposals import Proposal
from automl.tuning.scheduler import Scheduler
from automl.tuning.trials import (
    EnsembleResult,
    Objective,
    Origin,
    State,
    StudyResult,
    Trial,
    TrialResult,
    complete,
)

PRUNING_MARGIN = 0.03  # of the gap between a trial's score and the best there can be

Listener = Callable[[Objective, Trial], None]


@dataclass
class _Running:
    proposal: Proposal
    asked: optuna.Trial
    bar: float | None  # pruned if the first fold's error is above this; None once past it
    folds: int  # how many have been requested
    limit: float
    essential: bool
    after: int  # how many trials had ended when it was asked
    started: float = field(default_factory=time.time)


class Study:
    """Up to `window` trials run at once. They are told in the order they were asked, and a new
    one is asked only right after a tell, so each proposal sees the same history in every run.

    So after an interruption, a study by trials just runs again, and finds its fits done. A timed
    one asks the trials that had ended at the same points as before, whatever the clock now says.
    """

    def __init__(
        self,
        objective: Objective,
        scheduler: Scheduler,
        fits: FitCache,
        window: int,
        listener: Listener,
    ) -> None:
        self.objective = objective
        self.scheduler = scheduler
        self.trials: list[Trial] = []
        self.record = optuna.create_study(
            study_name=objective.level.name,
            direction="maximize" if objective.metric.higher_is_better else "minimize",
        )
        self._fits = fits
        self._window = window
        self._listener = listener
        self._probes = inner_requests(objective.level)
        self._running: deque[_Running] = deque()
        self._begun = False
        self._replay: deque[tuple[int, Proposal]] = deque()
        timed = scheduler.account.timed
        while timed and (ended := fits.memory.get(self._key(f"trial {len(self._replay)}"))):
            self._replay.append(ended)
        self._concluded = timed and self._key("purse") in fits.memory

    @property
    def done(self) -> bool:
        return self._begun and not self._running

    def advance(self, has_time: Callable[[], bool]) -> None:
        """Do all that can be done without waiting for a fit."""
        if not self._begun:
            self._begun = True
            self._fill(has_time)
        while self._running:
            for running in self._running:
                self._pass_first_fold(running)
            if (results := self._results(self._running[0])) is None:
                return
            self._tell(self._running.popleft(), results)
            self._fill(has_time)

    def conclude(self) -> StudyResult:
        """Add the ensemble as a last trial, and choose the winner."""
        winner = self._choose_winner()
        return StudyResult(self.objective, self.trials, winner, self.record)

    def _choose_winner(self) -> Trial:
        metric, refit_budget = self.objective.metric, self.scheduler.refit_budget
        finished = [trial for trial in self.trials if trial.state is State.COMPLETE]
        if not finished:
            problem = f"No trial of study {self.objective.level.name} succeeded."
            raise NothingSucceeded.of(problem, (f"{t.family}: {t.error}" for t in self.trials))
        seconds = self._fits.memory.setdefault(self._key("purse"), refit_budget.seconds)
        errors = [metric.error(result.score) for result in complete(finished)]
        best, options, started = finished[np.argmin(errors)], self.scheduler.options, time.time()
        if not options.ensemble:
            return best
        refit_budget = replace(refit_budget, seconds=seconds)
        ensemble = build_ensemble(complete(finished), self.objective, refit_budget, options.seed)
        if ensemble is None:
            return best
        trial = self._enter_ensemble(ensemble, started)
        return best if clearly_beats(complete([best])[0], ensemble, self.objective) else trial

    def _key(self, what: str) -> str:
        return f"study {self.objective.level.name} {what}"

    def _fill(self, has_time: Callable[[], bool]) -> None:
        while self._replay and self._replay[0][0] <= len(self.trials):
            self._ask(self._replay.popleft()[1])
        while len(self._running) < self._window and not (self._replay or self._concluded):
            late = not has_time()
            if late and (self._running or complete(self.trials)):
                return
            if not (proposal := self.scheduler.propose(self.record, idle=not self._running)):
                return
            self._ask(proposal, essential=late)

    def _ask(self, proposal: Proposal, essential: bool = False) -> None:
        """An essential trial is the study's last hope, and may take its time."""
        self.scheduler.accept(proposal)
        asked = self.scheduler.search_space.ask(self.record, proposal)
        bar = self._bar(proposal)
        folds = len(self._probes) if bar is None else 1
        limit = self.scheduler.account.limit(proposal, self.scheduler.reserve)
        running = _Running(proposal, asked, bar, folds, limit, essential, len(self.trials))
        self._running.append(running)
        self._request(running)

    def _bar(self, proposal: Proposal) -> float | None:
        """Hopeless is worse on the first fold than the median trial and than the family's best.

        A family's first trial has no bar. Nor have the opening's first two tiers, which are there
        for the ensemble's sake as much as for their own.
        """
        metric, finished = self.objective.metric, complete(self.trials)
        errors = np.array([metric.error(result.scores[0]) for result in finished])
        kin = [e.config.family == proposal.config.family for e in finished]
        if proposal.tier <= 2 or not any(kin) or len(self._probes) == 1:
            return None
        bar = max(float(np.median(errors)), errors[kin].min())
        perfect = min(map(metric.error, metric.bounds))
        return bar + PRUNING_MARGIN * (bar - perfect) if np.isfinite(bar) else None

    def _request(self, running: _Running) -> None:
        proposal, probes = running.proposal, self._probes[: running.folds]
        self._fits.request(
            proposal.config,
            probes,
            running.limit,
            share=proposal.shared,
            essential=running.essential,
        )

    def _results(self, running: _Running) -> list[Outcome | Failure] | None:
        return self._fits.results(running.proposal.config, self._probes[: running.folds])

    def _pass_first_fold(self, running: _Running) -> None:
        if running.bar is None or (results := self._results(running)) is None:
            return
        bar, running.bar = running.bar, None
        result = self._examine(running.proposal, results)
        if result and self.objective.metric.error(result.score) <= bar:
            running.folds = len(self._probes)
            self._request(running)

    def _examine(self, proposal: Proposal, results: list[Outcome | Failure]) -> TrialResult | None:
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if len(outcomes) < len(results):
            return None
        return self.objective.examine(proposal.config, proposal.origin, outcomes)

    def _tell(self, running: _Running, results: list[Outcome | Failure]) -> None:
        proposal, asked = running.proposal, running.asked
        if self.scheduler.account.timed:
            key = self._key(f"trial {asked.number}")
            self._fits.memory.setdefault(key, (running.after, proposal))
        result = self._examine(proposal, results)
        error = next((result.cause for result in results if isinstance(result, Failure)), None)
        if result and len(results) < len(self._probes):
            state = State.PRUNED
            asked.report(result.score, step=0)
            self.record.tell(asked, state=TrialState.PRUNED)
        elif result and not np.isnan(result.score):
            state = State.COMPLETE
            self.record.tell(asked, result.score)
        else:
            state, result = State.FAILED, None
            error = error or f"{self.objective.metric.name} is undefined on every inner fold"
            asked.set_user_attr("error", error)
            self.record.tell(asked, state=TrialState.FAIL)

        config = proposal.config
        self._add(
            Trial(
                asked.number,
                config.family,
                config.params,
                proposal.origin,
                state,
                result,
                running.started,
                error=error,
            )
        )
        self.scheduler.learn(proposal, results, self.trials)

    def _enter_ensemble(self, ensemble: EnsembleResult, started: float) -> Trial:
        numbers = {
            t.result.member: t.number for t in self.trials if isinstance(t.result, TrialResult)
        }
        weights = {
            f"trial_{numbers[member]}_{member.config.family}": weight
            for member, weight in zip(ensemble.members, ensemble.blend.weights, strict=True)
        }
        attributes = {"origin": str(Origin.ENSEMBLE), "weights": weights}
        self.record.add_trial(optuna.create_trial(value=ensemble.score, user_attrs=attributes))
        number = len(self.trials)
        self._add(
            Trial(number, "ensemble", weights, Origin.ENSEMBLE, State.COMPLETE, ensemble, started)
        )
        return self.trials[-1]

    def _add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._listener(self.objective, trial)
