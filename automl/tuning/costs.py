"""Predicts the seconds that a fit will take, from the fits that a study has timed."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from automl.execution.jobs import Config
from automl.families.family import Family
from automl.tuning.profile import Profile

SETUP_ROWS = 1000  # a fit's fixed work is about that of so many rows
WIDTH_GROWTH = 0.7  # twice the columns take less than twice the time
UNTIMED_SECONDS = 0.1  # of any fit, until one has been timed
LEAST_SECONDS = 1e-3


@dataclass(frozen=True)
class Timing:
    config: Config
    rows: int
    seconds: float


def growth(family: Family, rows: float, more_rows: float) -> float:
    """How many times as long a fit takes on `more_rows` as on `rows`."""

    def work(rows: float) -> float:
        fitted = min(rows, family.most_rows or rows)
        # A family that samples its training rows still has all the others to predict.
        return float((fitted + SETUP_ROWS) ** family.time_growth * max(rows / fitted / 2, 1))

    return work(max(more_rows, 1)) / work(max(rows, 1))


class Costs:
    """A configuration is predicted from its own fits, or else its family's, or else the family's
    pilot fit on a subsample, or else the other families' fits."""

    def __init__(self, profile: Profile, pilots: Iterable[Timing] = ()) -> None:
        self._profile = profile
        self._pilots = {each.config.learner: each for each in pilots}
        self._timings: dict[Config, Timing] = {}
        self._work: dict[Config, float] = {}
        self._predictions: dict[tuple[Config, int], float] = {}

    @classmethod
    def pooled(cls, profile: Profile, studies: Iterable["Costs"]) -> "Costs":
        costs = cls(profile)
        for study in studies:
            costs._pilots |= study._pilots
            costs._timings |= study._timings
        return costs

    def observe(self, config: Config, rows: int, seconds: float) -> None:
        self._timings[config] = Timing(config, rows, seconds)
        self._predictions.clear()

    def has_timed(self, config: Config) -> bool:
        return config in self._timings

    def knows(self, family: str) -> bool:
        return any(config.family == family for config in self._timings)

    def predict(self, config: Config, rows: int) -> float:
        if (config, rows) not in self._predictions:
            self._predictions[config, rows] = self._predict(config, rows)
        return self._predictions[config, rows]

    def _predict(self, config: Config, rows: int) -> float:
        family, timings = config.learner, self._timings.values()
        if config in self._timings:
            return self._scaled(self._timings[config], config, rows)
        if own := [each for each in timings if each.config.learner == family]:
            return geometric_mean(self._scaled(each, config, rows) for each in own)
        if family in self._pilots:
            return self._scaled(self._pilots[family], config, rows) * self._pilot_error(family)
        others = [
            self._scaled(each, each.config, rows)
            for each in (*self._pilots.values(), *timings)
            if each.config.learner.rounds or not family.rounds
        ]
        return fmean(others or [UNTIMED_SECONDS])

    def _pilot_error(self, family: Family) -> float:
        """A table that takes one booster more rounds than its pilot did will take the others
        more too."""
        errors = [
            max(each.seconds, LEAST_SECONDS) / self._scaled(pilot, each.config, each.rows)
            for each in self._timings.values()
            if family.rounds and each.config.learner.rounds == family.rounds
            if (pilot := self._pilots.get(each.config.learner))
        ]
        return geometric_mean(errors or [1.0])

    def _scaled(self, timing: Timing, config: Config, rows: int) -> float:
        """The timing, carried over to other rows and another configuration of its family."""
        work = self._relative_work(config) / self._relative_work(timing.config)
        return max(timing.seconds, LEAST_SECONDS) * work * growth(config.learner, timing.rows, rows)

    def _relative_work(self, config: Config) -> float:
        if config not in self._work:
            family, params = config.learner, config.params
            width = self._profile.width(family.encoding_for(params))
            self._work[config] = family.relative_cost(params) * width**WIDTH_GROWTH
        return self._work[config]
