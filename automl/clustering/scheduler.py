"""Chooses the next clustering to try."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from automl.clustering.criterion import Quality
from automl.clustering.methods import Method
from automl.execution.jobs import Config
from automl.spaces.space import Params
from automl.tuning.plain_study import PlainScheduler
from automl.tuning.proposals import Proposal
from automl.tuning.trials import Origin, Trial


class ClusterScheduler(PlainScheduler):
    """Follows up a good trial with other numbers of clusters, and with other families."""

    _promising: tuple[tuple[Config[Method], Quality], ...] = ()

    def learn(self, proposal: Proposal, fits: Sequence[Any], trials: Sequence[Trial[Any]]) -> None:
        super().learn(proposal, fits, trials)
        if (fit := trials[-1].result) and fit.score > 0:
            self._promising += ((proposal.config, fit.quality),)

    def follow_ups(self) -> Iterator[Proposal]:
        """Yield variants of the best trial, in turn with those of the one with most clusters."""
        if not self._promising:
            return
        best = max(self._promising, key=lambda pair: pair[1].score)
        finest = max(self._promising, key=lambda pair: (pair[1].clusters, pair[1].score))
        variants = (self._variants(config, quality.clusters) for config, quality in (best, finest))
        for family, params in chain.from_iterable(zip(*variants, strict=True)):
            yield Proposal(self.search_space.nearest(family, params), Origin.FOLLOW_UP)

    def _variants(self, config: Config[Method], groups: int) -> list[tuple[str, Params]]:
        """Vary the count, family and space. A trial with too many clusters tells how many are real.
        One without false splits may have too few, and another may draw its borders better."""
        families, count = self.search_space.families, {"n_clusters": groups}
        real = config.params | count
        more = [real | {"n_clusters": groups + extra} for extra in (1, 2, 4)]
        return [
            (config.family, real),
            *((family, params) for family in families for params in (more[0], real)),
            *((start.config.family, start.config.params | count) for start in self.portfolio),
            *((family, params) for params in more[1:] for family in families),
        ]
