"""Chooses the next clustering to try."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import median

import optuna

from automl.clustering.criterion import Quality
from automl.clustering.methods import Method
from automl.clustering.objective import ClusterFit
from automl.execution.jobs import Config, derive_seed
from automl.spaces.space import Params
from automl.tuning.deadline import Deadline
from automl.tuning.proposals import Proposal, SearchSpace, history_of
from automl.tuning.trials import Origin, Trial

DRAWS = 30  # after this many repeats in a row, the space is taken to be used up
HISTORY_FOR_TPE = 5
TRIAL_SHARE = 0.2  # of the time, as one trial's limit
LEAST_TRIAL_SECONDS = 3.0


class ClusterScheduler:
    """Every other trial follows up a good one. The rest are the portfolio, and then samples."""

    def __init__(
        self, search_space: SearchSpace, seed: int, trials: int, deadline: Deadline
    ) -> None:
        self.search_space = search_space
        self.timed = math.isfinite(deadline.end)
        self._seed = seed
        self._most_trials = trials
        self._deadline = deadline
        self._usual_seconds = -math.inf  # of a trial. The first ones start however late it is.
        self._tried: set[Config[Method]] = set()
        self._promising: list[tuple[Config[Method], Quality]] = []
        self._portfolio = search_space.portfolio(every_family_first=True)

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        if len(self._tried) >= self._most_trials or self._deadline.left <= self._usual_seconds:
            return None
        follow_ups = self._follow_ups() if len(self._tried) % 2 else ()
        proposals = chain(follow_ups, self._portfolio, self._samples(optuna_study))
        return next((each for each in proposals if each.config not in self._tried), None)

    def start(self, proposal: Proposal) -> float:
        self._tried.add(proposal.config)
        return max(TRIAL_SHARE * self._deadline.seconds, LEAST_TRIAL_SECONDS)

    def learn(
        self, proposal: Proposal, fits: Sequence[object], trials: Sequence[Trial[ClusterFit]]
    ) -> None:
        self._usual_seconds = median(trial.ended - trial.started for trial in trials)
        if (fit := trials[-1].result) and fit.score > 0:
            self._promising.append((proposal.config, fit.quality))

    def _follow_ups(self) -> Iterator[Proposal]:
        """Of the best trial, and in turn of the one that has shown the most clusters."""
        if not self._promising:
            return
        best = max(self._promising, key=lambda each: each[1].score)
        finest = max(self._promising, key=lambda each: (each[1].clusters, each[1].score))
        variants = (self._variants(config, quality.clusters) for config, quality in (best, finest))
        for family, params in chain.from_iterable(zip(*variants, strict=True)):
            yield Proposal(self.search_space.nearest(family, params), Origin.FOLLOW_UP)

    def _variants(self, config: Config[Method], groups: int) -> list[tuple[str, Params]]:
        """A trial with too many clusters tells how many are real. One without false splits may
        have too few, and another family or space may draw its borders better."""
        families, count = self.search_space.families, {"n_clusters": groups}
        real = config.params | count
        more = [real | {"n_clusters": groups + extra} for extra in (1, 2, 4)]
        return [
            (config.family, real),
            *((family, params) for family in families for params in (more[0], real)),
            *((each.config.family, each.config.params | count) for each in self._portfolio),
            *((family, params) for params in more[1:] for family in families),
        ]

    def _samples(self, optuna_study: optuna.Study) -> Iterator[Proposal]:
        families, number = list(self.search_space.families), len(self._tried)
        for draw in range(DRAWS):
            seed = derive_seed(self._seed, number, draw)
            family = families[seed % len(families)]
            history = history_of(family, optuna_study)
            if not draw and len(history) >= HISTORY_FOR_TPE and any(t.value for t in history):
                yield self.search_space.tpe(family, optuna_study, seed)
            else:
                yield self.search_space.random(family, seed)
