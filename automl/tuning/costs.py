"""Predicts the seconds a fit will take, from each family's guess and the fits seen so far."""

import math
from collections.abc import Iterable
from statistics import fmean

from automl.execution.jobs import Config
from automl.families.family import Family
from automl.tuning.profile import Profile

ENCODING_SECONDS_PER_CELL = 6e-8
GRID_SECONDS_PER_CELL = 2e-8


class Costs:
    def __init__(self, profile: Profile, earlier: Iterable["Costs"] = ()) -> None:
        self._profile = profile
        self._guesses: dict[tuple[Config, int], float] = {}
        # For each configuration seen, the logarithm of its measured cost over the guess.
        self.log_ratios: dict[Config, float] = {}
        self._corrections: dict[Family, float] = {}  # for configurations not seen yet
        for other in earlier:
            self.log_ratios |= other.log_ratios

    def guess(self, config: Config, rows: int) -> float:
        if (config, rows) not in self._guesses:
            family, params = config.learner, config.params
            size = self._profile.size(
                family.encoding_for(params), min(rows, family.most_rows or rows)
            )
            encoding = ENCODING_SECONDS_PER_CELL * rows * (size.columns + len(self._profile.kinds))
            if family.arrange:
                encoding = GRID_SECONDS_PER_CELL * rows * len(self._profile.kinds)
            # A family that samples its training rows still has all the others to predict.
            unsampled = max(rows / size.rows / 2, 1)
            self._guesses[config, rows] = encoding + unsampled * family.seconds(params, size)
        return self._guesses[config, rows]

    def predict(self, config: Config, rows: int) -> float:
        return self.guess(config, rows) * math.exp(self._log_ratio(config))

    def observe(self, config: Config, rows: int, seconds: float) -> None:
        self.log_ratios[config] = math.log(max(seconds, 1e-3) / self.guess(config, rows))
        self._corrections.clear()

    def knows(self, family: str) -> bool:
        return any(config.family == family for config in self.log_ratios)

    def _log_ratio(self, config: Config) -> float:
        if config in self.log_ratios:
            return self.log_ratios[config]
        if config.learner not in self._corrections:
            self._corrections[config.learner] = self._correction(config.learner)
        return self._corrections[config.learner]

    def _correction(self, family: Family) -> float:
        seen = [(other.learner, ratio) for other, ratio in self.log_ratios.items()]
        same_family = [ratio for other, ratio in seen if other == family]
        # A table that takes one booster many rounds will take the others many too.
        similar = [ratio for other, ratio in seen if other.rounds and other.rounds == family.rounds]
        # Failing those, the other families' error is the machine's speed, the more surely the
        # more fits have shown it.
        return fmean(same_family or similar or [0.0, *self.log_ratios.values()])
