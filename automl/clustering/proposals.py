"""Chooses the next clustering to try."""

from collections.abc import Iterator
from itertools import chain

import optuna

from automl.clustering.criterion import Judgement
from automl.clustering.methods import Method
from automl.execution.jobs import Config, derive_seed
from automl.spaces.space import Params
from automl.tuning.proposals import Proposal, SearchSpace, history_of
from automl.tuning.trials import Origin

DRAWS = 30  # after this many repeats in a row, the space is taken to be used up
HISTORY_FOR_TPE = 5


class Proposer:
    """Every other trial follows up a good one. The rest are the portfolio, and then samples."""

    def __init__(self, search_space: SearchSpace, record: optuna.Study, seed: int) -> None:
        self._territory = search_space
        self._record = record
        self._seed = seed
        self._tried: set[Config[Method]] = set()
        self._promising: list[tuple[Config[Method], Judgement]] = []
        # Within a tier, the families take turns.
        portfolio = search_space.portfolio(every_family_first=True)
        families = [each.config.family for each in portfolio]
        turns = [
            (each.tier, families[:i].count(families[i]), i) for i, each in enumerate(portfolio)
        ]
        self._portfolio = [portfolio[i] for *_, i in sorted(turns)]

    def learn(self, config: Config[Method], judgement: Judgement) -> None:
        if judgement.score > 0:
            self._promising.append((config, judgement))

    def propose(self) -> Proposal | None:
        follow_ups = self._follow_ups() if len(self._tried) % 2 else ()
        for proposal in chain(follow_ups, self._portfolio, self._samples()):
            if proposal.config not in self._tried:
                self._tried.add(proposal.config)
                return proposal
        return None

    def _follow_ups(self) -> Iterator[Proposal]:
        """Of the best trial, and in turn of the one that has shown the most clusters."""
        if not self._promising:
            return
        best = max(self._promising, key=lambda each: each[1].score)
        finest = max(self._promising, key=lambda each: (each[1].clusters, each[1].score))
        variants = (self._variants(config, judged.clusters) for config, judged in (best, finest))
        for family, params in chain.from_iterable(zip(*variants, strict=True)):
            yield Proposal(self._territory.nearest(family, params), Origin.FOLLOW_UP)

    def _variants(self, config: Config[Method], groups: int) -> list[tuple[str, Params]]:
        """A trial with too many clusters tells how many are real. One without false splits may
        have too few, and another family or space may draw its borders better."""
        families, count = self._territory.families, {"n_clusters": groups}
        real = config.params | count
        more = [real | {"n_clusters": groups + extra} for extra in (1, 2, 4)]
        return [
            (config.family, real),
            *((family, params) for family in families for params in (more[0], real)),
            *((each.config.family, each.config.params | count) for each in self._portfolio),
            *((family, params) for params in more[1:] for family in families),
        ]

    def _samples(self) -> Iterator[Proposal]:
        families, number = list(self._territory.families), len(self._tried)
        for draw in range(DRAWS):
            seed = derive_seed(self._seed, number, draw)
            family = families[seed % len(families)]
            history = history_of(family, self._record)
            if not draw and len(history) >= HISTORY_FOR_TPE and any(t.value for t in history):
                yield self._territory.tpe(family, self._record, seed)
            else:
                yield self._territory.random(family, seed)
