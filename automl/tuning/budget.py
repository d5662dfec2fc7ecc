"""A study's own share of the time budget, and what its trials and refits cost.

A study is charged for the fits it asks for, at fixed rates, whoever else asked for them. So what
it can afford next never depends on another study, which has seen its outer fold.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import fmean

from automl.execution.jobs import Config, Failure, Outcome
from automl.tuning.proposals import Proposal

TRIAL_SECONDS = 0.05  # for a trial's scores, importances and logging, as measured on small tables
MARGIN = 1.5  # on a predicted cost, where running out of time would lose the work

Timer = Callable[[Outcome | Failure], float]
measured_seconds: Timer = attrgetter("seconds")


@dataclass(frozen=True)
class StudyLimits:
    """What one study may spend. Seconds are those of one core."""

    trials: float
    inner_rows: tuple[int, ...]
    seconds: float = math.inf
    cores: float = 1.0  # its even part of the search's
    shared_rate: float = 1.0  # the part it pays of a fit that other studies will want too
    refits: tuple[tuple[int, float], ...] = ()  # rows, and the part it pays, of a member's refits
    inherited: int = 0  # the first of its trials, which come from a search that is being extended

    @property
    def wall_seconds(self) -> float:
        """The longest that fits can take if each must wait for the one before."""
        return self.seconds / max(self.cores, 1)

    def after(self, inherited: int) -> "StudyLimits":
        """Return the same limits, on top of so many earlier trials."""
        return replace(self, trials=self.trials + inherited, inherited=inherited)


@dataclass(frozen=True)
class Timing:
    """How long a fit took, and what share of its configuration's work it did in that time."""

    rows: float
    seconds: float
    completeness: float = 1.0


class Budget:
    """The seconds that a study has left, and the fits that it has timed."""

    def __init__(
        self,
        limits: StudyLimits,
        timer: Timer = measured_seconds,
        cached: Collection[tuple[Config, int]] = (),
        timings: Mapping[Config, Timing] | None = None,
        wall: Callable[[], float] | None = None,
    ) -> None:
        """Start a budget in which the `cached` configurations and folds, fitted earlier, are free.

        Only the final study may be given other studies' `timings`, or the `wall` clock's seconds
        that are really left.
        """
        self.limits = limits
        self.timed = math.isfinite(limits.seconds)
        self.timings = dict(timings or {})
        self._timer = timer
        self._cached = cached
        self._wall = wall
        self._charged: dict[Config, float] = {}
        self._held: dict[Config, float] = {}

    @property
    def running(self) -> int:
        return len(self._held)

    @property
    def unspent(self) -> float:
        if self._wall:
            return self._wall() * self.limits.cores
        return self.limits.seconds - sum(self._charged.values())

    @property
    def left(self) -> float:
        """The seconds that are unspent, less the predicted cost of the running trials."""
        return self.unspent - sum(self._held.values())

    def spent_on(self, config: Config) -> float:
        return self._held.get(config) or self._charged.get(config, 0.0)

    def fit_seconds(self, config: Config, rows: float, complete: bool = False) -> float:
        """Predict a fit on so many rows: as far as the timed one got, or else `complete`."""
        timing = self.timings.get(config, Timing(rows, 0.0))
        seconds = timing.seconds * config.learner.growth(timing.rows, rows)
        return seconds / timing.completeness if complete else seconds

    def refit_cost(self, config: Config, complete: bool = False) -> float:
        """Return what the study pays for this configuration's refits, if it is in the winner."""
        return sum(
            part * self.fit_seconds(config, rows, complete) for rows, part in self.limits.refits
        )

    def trial_cost(self, proposal: Proposal, limit: float) -> float:
        """Predict the trial's cost from its own timing or its family's, or else from `limit`."""
        config, rows = proposal.config, fmean(self.limits.inner_rows)
        relatives = [other for other in self.timings if other.learner == config.learner]
        known = [config] if config in self.timings else relatives
        seconds = [min(self.fit_seconds(other, rows, complete=True), limit) for other in known]
        return self._cost(proposal, [fmean(seconds or [limit])] * len(self.limits.inner_rows))

    def start(self, proposal: Proposal, limit: float) -> None:
        """Hold back the trial's predicted cost while it runs."""
        self._held[proposal.config] = self.trial_cost(proposal, limit) if self.timed else 1.0

    def charge(self, proposal: Proposal, fits: Sequence[Outcome | Failure]) -> None:
        """Replace the predicted cost of a trial that has ended by its measured cost. A study by
        trials reads no clock, and counts each as one."""
        config, held = proposal.config, self._held.pop(proposal.config)
        self._charged[config] = self._cost(proposal, map(self._timer, fits)) if self.timed else held
        self.observe(config, fmean(self.limits.inner_rows[: len(fits)]), fits)

    def observe(self, config: Config, rows: float, fits: Sequence[Outcome | Failure]) -> None:
        """Time a configuration. A fit that ran out of time counts, but not one that raised."""
        if self.timed and all(isinstance(fit, Outcome) or fit.out_of_time for fit in fits):
            completeness = fmean(getattr(fit, "completeness", 1.0) for fit in fits)
            self.timings[config] = Timing(rows, fmean(map(self._timer, fits)), completeness)

    def _cost(self, proposal: Proposal, fold_seconds: Iterable[float]) -> float:
        config, rate = proposal.config, self.limits.shared_rate if proposal.shared else 1.0
        folds = enumerate(fold_seconds)
        unpaid = (seconds for fold, seconds in folds if (config, fold) not in self._cached)
        return rate * sum(unpaid) + TRIAL_SECONDS
