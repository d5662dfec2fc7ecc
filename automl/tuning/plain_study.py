"""The objective and the scheduler of a study in which each trial is one fit."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np
import optuna

from automl.execution.jobs import Config, EvaluationRequest, derive_seed
from automl.model_selection.splitters import Rows
from automl.tuning.deadline import Deadline
from automl.tuning.proposals import Proposal, SearchSpace, history_of
from automl.tuning.trials import Origin, Trial

MAX_REPEATS = 30  # after this many known configurations in a row, the space is taken to be used up
HISTORY_FOR_TPE = 5
TRIAL_SHARE = 0.2  # of the time, as one trial's limit
MIN_TRIAL_SECONDS = 3.0


class ScoredFit(Protocol):
    @property
    def score(self) -> float: ...

    @property
    def seconds(self) -> float: ...


R = TypeVar("R", bound=ScoredFit)


@dataclass(frozen=True)
class WholeTableObjective(Generic[R]):
    """A trial is one job, whose result has its own score. The worker already has the rows."""

    direction: Literal["minimize", "maximize"]
    name: str = "final"

    @property
    def requests(self) -> list[EvaluationRequest]:
        rows = Rows.of(np.arange(0))
        return [EvaluationRequest(train=rows, test=rows)]

    def evaluate(self, config: Config[Any], origin: Origin, outcomes: Sequence[R]) -> R:
        return outcomes[0]


class PlainScheduler:
    """Proposes the portfolio, and then samples of each family's space, at random and by TPE."""

    def __init__(
        self, search_space: SearchSpace, seed: int, trials: int, deadline: Deadline
    ) -> None:
        self.search_space = search_space
        self.timed = math.isfinite(deadline.end)
        self.portfolio = search_space.portfolio(every_family_first=True)
        self._seed = seed
        self._max_trials = trials
        self._deadline = deadline
        self._usual_seconds = -math.inf  # of a trial. The first ones start however late it is.
        self._tried: set[Config[Any]] = set()

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        if len(self._tried) >= self._max_trials or self._deadline.left <= self._usual_seconds:
            return None
        follow_ups = self.follow_ups() if len(self._tried) % 2 else ()
        proposals = chain(follow_ups, self.portfolio, self._samples(optuna_study))
        return next((new for new in proposals if new.config not in self._tried), None)

    def start(self, proposal: Proposal) -> float:
        self._tried.add(proposal.config)
        return max(TRIAL_SHARE * self._deadline.seconds, MIN_TRIAL_SECONDS)

    def learn(self, proposal: Proposal, fits: Sequence[Any], trials: Sequence[Trial[Any]]) -> None:
        self._usual_seconds = median(trial.ended - trial.started for trial in trials)

    def follow_ups(self) -> Iterable[Proposal]:
        """Return variants of the good trials so far, which get every other turn."""
        return ()

    def _samples(self, optuna_study: optuna.Study) -> Iterator[Proposal]:
        families, number = list(self.search_space.families), len(self._tried)
        for draw in range(MAX_REPEATS):
            seed = derive_seed(self._seed, number, draw)
            family = families[seed % len(families)]
            history = history_of(family, optuna_study)
            if not draw and len(history) >= HISTORY_FOR_TPE and any(t.value for t in history):
                yield self.search_space.tpe(family, optuna_study, seed)
            else:
                yield self.search_space.random(family, seed)
