"""The Optuna study over clusterings, driven in an order that no timing can change."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Protocol

import optuna
from optuna.trial import TrialState

from automl.clustering.fitting import Job, Outcome
from automl.clustering.methods import Method
from automl.clustering.proposals import Proposer
from automl.execution.jobs import Config, Failure, NothingSucceeded, derive_seed
from automl.messages import message
from automl.tuning.proposals import Proposal, SearchSpace
from automl.tuning.trials import Origin, State

STUDY = "final"
WINDOW = 4  # trials that run at once
ENOUGH_TRIALS = 200  # a budget is not spent beyond these


class Executor(Protocol):
    def submit(self, job: Job) -> None: ...

    def collect(self, deadline: float) -> list[tuple[Job, Outcome | Failure]]: ...


@dataclass(frozen=True)
class Limits:
    trials: int = ENOUGH_TRIALS
    deadline: float = math.inf  # on the clock of `time.monotonic`
    patience: float = math.inf  # seconds for one trial
    window: int = WINDOW


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    config: Config[Method]
    origin: Origin
    outcome: Outcome | None
    error: str | None
    started: float
    ended: float = field(default_factory=time.time)

    @property
    def state(self) -> State:
        return State.COMPLETE if self.outcome else State.FAILED


@dataclass(frozen=True)
class Study:
    record: optuna.Study
    trials: list[Trial]

    @property
    def ranking(self) -> list[tuple[Trial, Outcome]]:
        """The complete trials, the best first."""
        complete = [(trial, trial.outcome) for trial in self.trials if trial.outcome]
        return sorted(complete, key=lambda pair: pair[1].judgement.rank, reverse=True)

    @property
    def has_clusters(self) -> bool:
        return any(outcome.judgement.convincing for _, outcome in self.ranking)


def run_study(
    search_space: SearchSpace,
    executor: Executor,
    limits: Limits,
    seed: int,
    listener: Callable[[Trial], None],
) -> Study:
    """Trials are told in the order they were asked, and a new one is asked only right after a
    tell, so each proposal sees the same history whatever the number of workers."""
    study = Study(optuna.create_study(study_name=STUDY, direction="maximize"), [])
    proposer = Proposer(search_space, study.record, seed)
    running: deque[tuple[Proposal, optuna.Trial, float]] = deque()
    results: dict[Config[Method], Outcome | Failure] = {}
    while True:
        room = min(limits.window, limits.trials - len(study.trials)) - len(running)
        if room and _has_time(study.trials, limits) and (proposal := proposer.propose()):
            running.append((proposal, search_space.ask(study.record, proposal), time.time()))
            executor.submit(
                Job(proposal.config, derive_seed(seed, proposal.config), limits.patience)
            )
        elif not running:
            break
        elif running[0][0].config not in results:
            results |= {job.config: result for job, result in executor.collect(limits.deadline)}
        else:
            proposal, asked, started = running.popleft()
            trial = _tell(study.record, asked, proposal, results.pop(proposal.config), started)
            study.trials.append(trial)
            if trial.outcome:
                proposer.learn(trial.config, trial.outcome.judgement)
            listener(trial)
    if not study.ranking:
        advice = message(" Give it a longer {budget}.") if math.isfinite(limits.deadline) else ""
        causes = (f"{trial.config.family}: {trial.error}" for trial in study.trials)
        raise NothingSucceeded.of("No clustering succeeded." + advice, causes)
    return study


def _has_time(trials: Sequence[Trial], limits: Limits) -> bool:
    """For a trial as long as the usual one. One that turns out longer fails at the deadline."""
    usual = median(trial.ended - trial.started for trial in trials) if trials else 0
    return time.monotonic() + usual < limits.deadline


def _tell(
    record: optuna.Study,
    asked: optuna.Trial,
    proposal: Proposal,
    result: Outcome | Failure,
    started: float,
) -> Trial:
    if isinstance(result, Failure):
        asked.set_user_attr("error", result.cause)
        record.tell(asked, state=TrialState.FAIL)
        return Trial(asked.number, proposal.config, proposal.origin, None, result.cause, started)
    record.tell(asked, result.judgement.score)
    return Trial(asked.number, proposal.config, proposal.origin, result, None, started)
