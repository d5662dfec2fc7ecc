"""The study runner: Optuna's ask and tell, in an order that no timing can change.

The studies of all kinds of problem differ only in their objective and their scheduler.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np
import optuna
from optuna.trial import TrialState
from threadpoolctl import threadpool_limits

from automl.execution.fit_cache import FitCache
from automl.execution.jobs import Config, EvaluationRequest, Failure, NothingSucceeded
from automl.model_selection.metrics import Metric
from automl.tuning.checkpoint import Checkpoint, StudyHistory
from automl.tuning.deadline import Deadline
from automl.tuning.proposals import Proposal, SearchSpace
from automl.tuning.trials import Origin, State, Trial, completed_results

PRUNING_MARGIN = 0.03  # of the gap between the threshold and a perfect score
# The portfolio is the fixed list of configurations that a study starts with, in tiers. Those of
# the first tiers are never pruned, since they often help the ensemble even when they score badly.
LAST_UNPRUNED_TIER = 2


@dataclass(frozen=True)
class MedianPruner:
    """A median pruner that fixes its threshold when a trial is asked. Optuna's own pruners look at
    whichever trials have ended by then, which depends on timing."""

    metric: Metric

    def threshold(self, proposal: Proposal, trials: Sequence[Trial[object]]) -> float | None:
        """Return an error a little worse than both the median trial's and the family's best.

        None means that the trial is never pruned, as a family's first is not.
        """
        results = completed_results(trials)
        errors = np.array([self.metric.error(result.scores[0]) for result in results])
        same_family = [result.config.family == proposal.config.family for result in results]
        if proposal.tier <= LAST_UNPRUNED_TIER or not any(same_family):
            return None
        error = max(float(np.median(errors)), errors[same_family].min())
        perfect = min(map(self.metric.error, self.metric.bounds))
        perfect = perfect if np.isfinite(perfect) else errors.min()  # for the user's own metric
        return error + PRUNING_MARGIN * (error - perfect) if np.isfinite(error) else None

    def prunes(self, first_score: float, threshold: float) -> bool:
        return self.metric.error(first_score) > threshold


class Scored(Protocol):
    @property
    def score(self) -> float: ...


R = TypeVar("R", bound=Scored)  # a trial's result
R_co = TypeVar("R_co", bound=Scored, covariant=True)


class StudyObjective(Protocol[R_co]):
    """What a trial must fit, and how those fits become its result."""

    @property
    def name(self) -> str:
        """The name of the study."""

    @property
    def direction(self) -> Literal["minimize", "maximize"]: ...

    @property
    def requests(self) -> Sequence[EvaluationRequest]:
        """The request for each of a trial's fits. A pruned trial makes only the first."""

    def evaluate(self, config: Config[Any], origin: Origin, outcomes: Sequence[Any]) -> R_co: ...


class StudyScheduler(Protocol):
    """Chooses a study's trials."""

    search_space: SearchSpace

    @property
    def timed(self) -> bool:
        """Whether the scheduler's choices depend on how long fits take."""

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        """Return the next trial, or None if there is none yet. `idle` says that none is running."""

    def start(self, proposal: Proposal) -> float:
        """Note that the trial starts, and give the seconds that each of its fits may take."""

    def learn(self, proposal: Proposal, fits: Sequence[Any], trials: Sequence[Trial[Any]]) -> None:
        """Note that the trial has ended. It is the last of `trials`."""


@dataclass
class _Running:
    proposal: Proposal
    asked: optuna.Trial
    pruning_threshold: float | None  # None once its first fold has been looked at
    requests: Sequence[EvaluationRequest]  # those made so far
    limit: float
    essential: bool
    after: int  # how many trials had ended when it was asked
    started: float = field(default_factory=time.time)
    pruned_result: Any = None


class Study(Generic[R]):
    """A study that runs up to `window` trials at once. They are told in the order they were asked,
    and one is asked only right after a tell, so each proposal sees the same history in every run.

    So after an interruption, a study by trials just runs again, and finds its fits done. A timed
    one asks the trials that had ended at the same points as before, whatever the clock now says.
    So does any study with the trials that it inherits from a search that it extends.
    """

    objection = ""  # to a trial that it does not admit

    def __init__(
        self,
        objective: StudyObjective[R],
        scheduler: StudyScheduler,
        fits: FitCache[Any],
        checkpoint: Checkpoint,
        *,
        window: int,
        listener: Callable[[Trial[R]], None],
        pruner: MedianPruner | None = None,
    ) -> None:
        self.name = objective.name
        self.objective = objective
        self.scheduler = scheduler
        self.trials: list[Trial[R]] = []
        self.optuna_study = optuna.create_study(study_name=self.name, direction=objective.direction)
        self._fits = fits
        self._checkpoint = checkpoint
        self._window = window
        self._listener = listener
        self._requests = objective.requests
        self._pruner = pruner if len(self._requests) > 1 else None
        self._running: deque[_Running] = deque()
        self._begun = False
        self._replay: deque[tuple[int, Proposal]] = deque()
        self._fitted: set[tuple[Config, int]] = set()
        replayed = math.inf if scheduler.timed else checkpoint.inherited_by(self.name).trials
        while len(self._replay) < replayed and (
            ended := checkpoint.trial(self.name, len(self._replay)).get()
        ):
            self._replay.append(ended)
        self._closed = scheduler.timed and checkpoint.study_ended(self.name).get()

    @property
    def done(self) -> bool:
        return self._begun and not self._running

    @property
    def has_succeeded(self) -> bool:
        return any(trial.state is State.COMPLETE for trial in self.trials)

    @property
    def ranking(self) -> list[Trial[R]]:
        """The complete trials, the best first."""
        complete = self.optuna_study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        sign = -1 if self.objective.direction == "maximize" else 1
        complete = sorted(complete, key=lambda trial: sign * trial.values[0])
        return [self.trials[trial.number] for trial in complete]

    @property
    def history(self) -> StudyHistory:
        asked = sum(trial.origin is not Origin.ENSEMBLE for trial in self.trials)
        return StudyHistory(asked, frozenset(self._fitted))

    def advance(self, has_time: Callable[[], bool]) -> None:
        """Do all that can be done without waiting for a fit."""
        if not self._begun:
            self._begun = True
            self._fill_window(has_time)
        while self._running:
            for running in self._running:
                self._prune_or_continue(running)
            if (fits := self._fits_of(self._running[0])) is None:
                return
            self._tell(self._running.popleft(), fits)
            self._fill_window(has_time)

    def admits(self, result: R) -> bool:
        """Tell whether a trial with this result may win. If not, it is pruned."""
        return True

    def close(self, problem: str) -> None:
        """End the study for good. If no trial succeeded, raise `problem` with the causes."""
        if not self.has_succeeded:
            causes = (f"{trial.family}: {trial.error or self.objection}" for trial in self.trials)
            raise NothingSucceeded.of(problem, causes)
        self._checkpoint.study_ended(self.name).set(True)

    def _fill_window(self, has_time: Callable[[], bool]) -> None:
        while self._replay and self._replay[0][0] <= len(self.trials):
            self._ask(self._replay.popleft()[1])
        while len(self._running) < self._window and not (self._replay or self._closed):
            late = not has_time()
            if late and (self._running or self.has_succeeded):
                return
            if not (proposal := self.scheduler.propose(self.optuna_study, idle=not self._running)):
                return
            self._ask(proposal, essential=late)

    def _ask(self, proposal: Proposal, essential: bool = False) -> None:
        """Start a trial. An essential one is the only chance of a result, and is never killed."""
        limit = self.scheduler.start(proposal)
        asked = self.scheduler.search_space.ask(self.optuna_study, proposal)
        threshold = self._pruner.threshold(proposal, self.trials) if self._pruner else None
        requests = self._requests if threshold is None else self._requests[:1]
        running = _Running(proposal, asked, threshold, requests, limit, essential, len(self.trials))
        self._running.append(running)
        self._request(running)

    def _request(self, running: _Running) -> None:
        self._fits.request(
            running.proposal.config,
            running.requests,
            running.limit,
            share=running.proposal.shared,
            essential=running.essential,
        )

    def _fits_of(self, running: _Running) -> list[Any] | None:
        return self._fits.results(running.proposal.config, running.requests)

    def _prune_or_continue(self, running: _Running) -> None:
        threshold = running.pruning_threshold
        if not self._pruner or threshold is None or (fits := self._fits_of(running)) is None:
            return
        running.pruning_threshold = None
        result = self._evaluate(running.proposal, fits)
        if result and self.admits(result) and not self._pruner.prunes(result.score, threshold):
            running.requests = self._requests
            self._request(running)
        else:
            running.pruned_result = result

    def _evaluate(self, proposal: Proposal, fits: list[Any]) -> R | None:
        if any(isinstance(fit, Failure) for fit in fits):
            return None
        return self.objective.evaluate(proposal.config, proposal.origin, fits)

    def _tell(self, running: _Running, fits: list[Any]) -> None:
        proposal, asked, config = running.proposal, running.asked, running.proposal.config
        self._checkpoint.trial(self.name, asked.number).set((running.after, proposal))
        self._fitted |= {(config, i) for i, fit in enumerate(fits) if not isinstance(fit, Failure)}
        result = running.pruned_result or self._evaluate(proposal, fits)
        error = next((fit.cause for fit in fits if isinstance(fit, Failure)), None)
        if result and (len(fits) < len(self._requests) or not self.admits(result)):
            state = State.PRUNED
            asked.report(result.score, step=0)
            self.optuna_study.tell(asked, state=TrialState.PRUNED)
        elif result and not math.isnan(result.score):
            state = State.COMPLETE
            self.optuna_study.tell(asked, result.score)
        else:
            state, result = State.FAILED, None
            error = error or "The metric is undefined on every inner fold"
            asked.set_user_attr("error", error)
            self.optuna_study.tell(asked, state=TrialState.FAIL)

        tried = (config.family, config.params, proposal.origin)
        self._add(Trial(asked.number, *tried, state, result, running.started, error=error))
        self.scheduler.learn(proposal, fits, self.trials)

    def _add(self, trial: Trial[R]) -> None:
        self.trials.append(trial)
        self._listener(trial)


def run_studies(
    studies: Sequence[Study[Any]],
    fits: FitCache[Any],
    deadline: Deadline,
    reserve: Callable[[], float] = lambda: 0.0,
) -> None:
    """Run studies side by side, and leave `reserve()` seconds for the work that follows.

    Their schedulers choose the trials. The deadline can only cut that sequence short, and only
    once every study has a result.
    """
    # Between our small matrix products, idle BLAS threads would spin on the workers' cores.
    with threadpool_limits(1, user_api="blas"):
        while True:
            for study in studies:
                study.advance(lambda: deadline.left > reserve())
            if all(study.done for study in studies):
                return deadline.allow_refits(reserve())
            may_cut = all(study.has_succeeded for study in studies)
            fits.wait(deadline.trial_cutoff(reserve()) if may_cut else math.inf)
