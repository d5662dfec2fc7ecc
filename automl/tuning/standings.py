"""How a study stands after each trial: its winner so far, and its ranking of the kinds of model."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from automl.execution.jobs import Config
from automl.tuning.ensemble import FEW_ROWS, MIN_GAIN, Candidates, RefitBudget
from automl.tuning.trials import Objective, TrialResult

REDUCTION_FACTOR = 2  # of successive halving: between one place's time and the next's
PATIENCE = 40  # sampled trials of the leader without a gain, after which a study may end


class Standings:
    """The winner that the study would have, were it to end now."""

    def __init__(self, objective: Objective, ensemble: bool) -> None:
        self.weights: dict[Config, float] = {}
        self.best: Config | None = None  # the best single trial
        self._losses: dict[Config, float] = {}
        self._objective, self._ensemble = objective, ensemble
        self._loss, self._sampled = math.inf, 0  # both as of the winner's last improvement

    def has_converged(self, sampled: int) -> bool:
        """Tell whether gains have ended. The later the last one came, the longer the wait."""
        return sampled - self._sampled >= max(PATIENCE, self._sampled)

    def update(self, results: Sequence[TrialResult], refits: RefitBudget, sampled: int) -> None:
        """Weigh the last of `results` against the members and the best single trial."""
        metric = self._objective.metric
        self.best = min(results, key=lambda result: metric.error(result.score)).config
        kept = {*self.weights, self.best, results[-1].config}
        candidates = Candidates.of(
            [result for result in results if result.config in kept], self._objective, FEW_ROWS
        )
        configs, penalise = [trial.config for trial in candidates.trials], candidates.loss.penalise
        shares = candidates.shares(refits) if self._ensemble else np.eye(len(configs))[0]
        self.weights = {configs[i]: float(shares[i]) for i in np.flatnonzero(shares)}
        blended = np.tensordot(shares, candidates.projections, 1)
        loss = float(penalise(blended) @ candidates.weights)
        if loss < (1 - MIN_GAIN) * self._loss:
            self._loss, self._sampled = loss, sampled
        alone = penalise(candidates.projections) @ candidates.weights
        self._losses |= zip(configs, alone, strict=True)

    def handicaps(self, arms: Iterable[str], arm_of: Callable[[Config], str]) -> dict[str, float]:
        """Return for each arm, the leader first, how many times as much time the leader gets.

        Arms are ranked by their weight in the winner, and then by their best trial's loss. Each
        place doubles the handicap, and a loss above the best one multiplies it by their ratio.
        """
        weights, losses = defaultdict[str, float](float), dict.fromkeys(arms, math.inf)
        for config, loss in self._losses.items():
            if (arm := arm_of(config)) in losses:
                weights[arm] += self.weights.get(config, 0.0)
                losses[arm] = min(losses[arm], loss)
        ranking = sorted(losses, key=lambda arm: (-weights[arm], losses[arm]))
        best = min(losses.values())
        return {
            arm: REDUCTION_FACTOR**place * (losses[arm] / best if 0 < best < math.inf else 1)
            for place, arm in enumerate(ranking)
        }
