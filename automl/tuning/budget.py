"""A study's own share of the time budget.

A study is charged for the fits it asks for, at fixed rates, whoever else asked for them. So what
it can afford next never depends on another study, which has seen its outer fold.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import median

from automl.execution.jobs import Config, Failure, Outcome
from automl.tuning.costs import Costs
from automl.tuning.proposals import SAMPLED, Proposal

TRIAL_OVERHEAD = 0.07  # seconds of scoring, sampling and logging in the main process

Meter = Callable[[Outcome | Failure], float]
measured_seconds: Meter = attrgetter("seconds")


@dataclass(frozen=True)
class StudyLimits:
    """What one study may spend. Seconds are those of one core."""

    trials: int
    inner_rows: tuple[int, ...]
    seconds: float = math.inf
    fit_limit: float = math.inf
    shared_rate: float = 1.0  # the part it pays of a fit that other studies will want too
    warm_up_rate: float = 1.0
    refits: tuple[tuple[int, float], ...] = ()  # rows, and the part it pays, of a member's refits


class Budget:
    def __init__(
        self,
        terms: StudyLimits,
        costs: Costs,
        meter: Meter = measured_seconds,
        prepaid: Collection[tuple[Config, int]] = (),
    ) -> None:
        self.terms = terms
        self.costs = costs
        self._meter = meter
        self._prepaid = prepaid  # configurations and folds that were fitted before the study began
        self._spent = 0.0
        self._promised: dict[Config, float] = {}

    @property
    def timed(self) -> bool:
        return math.isfinite(self.terms.seconds)

    @property
    def unspent(self) -> float:
        return self.terms.seconds - self._spent

    @property
    def left(self) -> float:
        """What is unspent, less the price of the running trials."""
        return self.unspent - sum(self._promised.values())

    @property
    def running(self) -> list[Config]:
        return list(self._promised)

    def fit_seconds(self, config: Config) -> float:
        return self.costs.predict(config, max(self.terms.inner_rows))

    def fits_limit(self, proposal: Proposal) -> bool:
        """A learner that can stop at the limit is worth fitting when over it: its first rounds
        gain the most. That goes above all for the first tier, without which little is left."""
        config = proposal.config
        slack = (20.0 if proposal.tier <= 1 else 2.0) if config.learner.rounds else 1.0
        return self.fit_seconds(config) <= slack * self.terms.fit_limit

    def price(self, proposal: Proposal) -> float:
        config = proposal.config
        rows = [self.terms.inner_rows[fold] for fold in self._unpaid(config)]
        fits = sum(min(self.costs.predict(config, n), self.terms.fit_limit) for n in rows)
        return self._rate(proposal) * fits + self._overhead(proposal)

    def refit_cost(self, config: Config) -> float:
        """What it will cost to refit this configuration, should it be a member of the winner."""
        stopped = min(self.terms.fit_limit / self.fit_seconds(config), 1.0)
        cut = 1.0 if config in self.costs.misses else stopped
        return cut * sum(part * self.costs.predict(config, n) for n, part in self.terms.refits)

    def limit(self, proposal: Proposal, reserve: float) -> float:
        """A shared fit has the common limit: one study's own would reach into the others."""
        if not self.timed or self._rate(proposal) < 1:
            return self.terms.fit_limit
        expected = self.fit_seconds(proposal.config)
        spare = max(self.left - reserve, 0.0) / len(self.terms.inner_rows)
        return min(self.terms.fit_limit, 1.2 * expected + min(spare, 1.5 * expected + 0.5))

    def promise(self, proposal: Proposal) -> None:
        self._promised[proposal.config] = self.price(proposal)

    def settle(self, proposal: Proposal, results: Sequence[Outcome | Failure]) -> None:
        del self._promised[proposal.config]
        if not self.timed:
            return  # a search by trials reads no clock
        seconds = [self._meter(result) for result in results]
        unpaid = self._unpaid(proposal.config)
        owed = sum(each for fold, each in enumerate(seconds) if fold in unpaid)
        self._spent += self._rate(proposal) * owed + self._overhead(proposal)
        if all(isinstance(result, Outcome) or result.out_of_time for result in results):
            rows = round(median(self.terms.inner_rows[: len(results)]))
            self.costs.observe(proposal.config, rows, median(seconds))

    def _unpaid(self, config: Config) -> list[int]:
        folds = range(len(self.terms.inner_rows))
        return [fold for fold in folds if (config, fold) not in self._prepaid]

    def _rate(self, proposal: Proposal) -> float:
        return self.terms.shared_rate if proposal.shared else 1.0

    def _overhead(self, proposal: Proposal) -> float:
        """A family warms up once for all studies. A sampled configuration may compile again."""
        config, warm_up = proposal.config, proposal.config.learner.warm_up
        if not self.costs.knows(config.family):
            return TRIAL_OVERHEAD + warm_up * self.terms.warm_up_rate
        return TRIAL_OVERHEAD + (warm_up / 2 if proposal.tier == SAMPLED else 0.0)
