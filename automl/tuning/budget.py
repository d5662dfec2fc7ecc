"""A study's own share of the time budget.

A study is charged for the fits it asks for, at fixed rates, whoever else asked for them. So what
it can afford next never depends on another study, which has seen its outer fold.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import median

from automl.execution.jobs import Config, Failure, Outcome
from automl.families.family import Family
from automl.tuning import constants
from automl.tuning.costs import Costs
from automl.tuning.proposals import SAMPLED, Proposal

Timer = Callable[[Outcome | Failure], float]
measured_seconds: Timer = attrgetter("seconds")


@dataclass(frozen=True)
class Resources:
    """What the search has to spend: seconds of wall time on some cores, or trials per study."""

    cores: int
    budget: float | None = None
    trials: int | None = None

    @property
    def most_trials(self) -> float:
        """In each study. A timed search has no such limit."""
        return self.trials or math.inf


@dataclass(frozen=True)
class StudyLimits:
    """What one study may spend. Seconds are those of one core."""

    trials: float
    inner_rows: tuple[int, ...]
    seconds: float = math.inf
    fit_limit: Callable[[Family], float] = lambda family: math.inf  # of an inner fit
    cores: float = 1.0  # its even part of the search's
    shared_rate: float = 1.0  # the part it pays of a fit that other studies will want too
    warm_up_rate: float = 1.0
    refits: tuple[tuple[int, float], ...] = ()  # rows, and the part it pays, of a member's refits
    shares: constants.Shares = constants.USUAL
    inherited: int = 0  # the first of its trials, which come from a search that is being extended

    def after(self, inherited: int) -> "StudyLimits":
        """The same limits, on top of so many earlier trials."""
        return replace(self, trials=self.trials + inherited, inherited=inherited)


class Budget:
    """The seconds that a study has left, and what a trial or a refit would cost it."""

    def __init__(
        self,
        limits: StudyLimits,
        costs: Costs,
        timer: Timer = measured_seconds,
        cached: Collection[tuple[Config, int]] = (),
        wall: Callable[[], float] | None = None,
    ) -> None:
        """`wall` gives the seconds that are really left. Only the final study may know them, and
        gets back what it was charged too much."""
        self._wall = wall
        self.limits = limits
        self.costs = costs
        self._timer = timer
        self._cached = cached  # configurations and folds that were fitted before the study began
        self._spent = 0.0
        self._held: dict[Config, float] = {}

    @property
    def timed(self) -> bool:
        return math.isfinite(self.limits.seconds)

    @property
    def unspent(self) -> float:
        return self.limits.seconds - self._spent

    @property
    def left(self) -> float:
        """What is unspent, less the predicted cost of the running trials."""
        return self.unspent - sum(self._held.values())

    @property
    def running(self) -> list[Config]:
        return list(self._held)

    def fit_seconds(self, config: Config) -> float:
        return self.costs.predict(config, max(self.limits.inner_rows))

    def fits_limit(self, proposal: Proposal) -> bool:
        """Whether a fit's predicted time is within the limit. A learner that can stop early gets
        slack, since its first rounds gain the most, and more if it is in the first tier."""
        config = proposal.config
        slack = constants.FIRST_TIER_SLACK if proposal.tier <= 1 else constants.STOPPABLE_SLACK
        most = self._fit_limit(config) * (slack if config.learner.rounds else 1)
        return self.fit_seconds(config) <= most

    def trial_cost(self, proposal: Proposal) -> float:
        """The seconds that this study is predicted to be charged for the trial."""
        config = proposal.config
        rows = [self.limits.inner_rows[fold] for fold in self._uncached(config)]
        fits = sum(min(self.costs.predict(config, n), self._fit_limit(config)) for n in rows)
        return self._rate(proposal) * fits + self._overhead(proposal)

    def refit_cost(self, config: Config) -> float:
        """What it will cost to refit this configuration, should it be a member of the winner."""
        stopped = min(self._fit_limit(config) / self.fit_seconds(config), 1.0)
        cut = 1.0 if self.costs.has_timed(config) else stopped
        return cut * sum(part * self.costs.predict(config, n) for n, part in self.limits.refits)

    def limit(self, proposal: Proposal, members: Collection[Config]) -> float:
        """The seconds for each of the trial's fits, if `members` must still be refitted. A shared
        fit gets the limit that all studies have, or one study's history would change another's."""
        most = self._fit_limit(proposal.config)
        if not self.timed or self._rate(proposal) < 1:
            return most
        expected, reserve = self.fit_seconds(proposal.config), sum(map(self.refit_cost, members))
        spare = max(self.left - reserve, 0.0) / len(self.limits.inner_rows)
        extra = min(spare, constants.EXTRA_FIT_SHARE * expected + constants.EXTRA_FIT_SECONDS)
        in_time = max(self._wall_before_refits(members) / constants.FIT_SLACK, expected)
        return min(most, constants.FIT_SLACK * expected + extra, in_time)

    def spend(self, seconds: float) -> None:
        self._spent += seconds

    def leaves_time_to_refit(self, proposal: Proposal, members: Collection[Config]) -> bool:
        """In the final study, the refits wait for the last trial however many cores are idle."""
        config, queued = proposal.config, sum(self._held.values())
        if not (folds := len(self._uncached(config))):
            return True
        fit = constants.LAST_FIT_SLACK * self.fit_seconds(config)
        needed = max(fit, (queued + folds * fit) / self.limits.cores) + self._overhead(proposal)
        return needed <= self._wall_before_refits([config, *members])

    def _wall_before_refits(self, members: Collection[Config]) -> float:
        if not self._wall:
            return math.inf
        refits = [self.refit_cost(each) for each in members]
        return self._wall() / self.limits.cores - max([sum(refits) / self.limits.cores, *refits])

    def start(self, proposal: Proposal) -> None:
        """Hold back the trial's predicted cost while it runs."""
        self._held[proposal.config] = self.trial_cost(proposal)

    def charge(self, proposal: Proposal, results: Sequence[Outcome | Failure]) -> None:
        """Replace the predicted cost of a trial that has ended by its measured cost."""
        del self._held[proposal.config]
        if not self.timed:
            return  # a search by trials reads no clock
        seconds = [self._timer(result) for result in results]
        uncached = self._uncached(proposal.config)
        fitted = sum(each for fold, each in enumerate(seconds) if fold in uncached)
        self._spent += self._rate(proposal) * fitted + self._overhead(proposal)
        if self._wall:
            self._spent = min(self._spent, self.limits.seconds - self._wall())
        if all(isinstance(result, Outcome) or result.out_of_time for result in results):
            rows = round(median(self.limits.inner_rows[: len(results)]))
            self.costs.observe(proposal.config, rows, median(seconds))

    def _fit_limit(self, config: Config) -> float:
        return self.limits.fit_limit(config.learner)

    def _uncached(self, config: Config) -> list[int]:
        folds = range(len(self.limits.inner_rows))
        return [fold for fold in folds if (config, fold) not in self._cached]

    def _rate(self, proposal: Proposal) -> float:
        return self.limits.shared_rate if proposal.shared else 1.0

    def _overhead(self, proposal: Proposal) -> float:
        """A family warms up once for all studies. A sampled configuration may compile again."""
        config, warm_up = proposal.config, proposal.config.learner.warm_up
        if not self.costs.knows(config.family):
            return constants.TRIAL_OVERHEAD + warm_up * self.limits.warm_up_rate
        recompiling = constants.RECOMPILE_SHARE * warm_up if proposal.tier == SAMPLED else 0.0
        return constants.TRIAL_OVERHEAD + recompiling
