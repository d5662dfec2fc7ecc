"""Whether a study's winner has stopped improving, and why a study ended."""

import math
from enum import StrEnum

MIN_GAIN = 0.001  # of the winner's inner loss: a smaller fall is no improvement
PATIENCE = 40  # sampled trials without one, after which a study may end


class Stopped(StrEnum):
    BUDGET = "budget"
    TRIALS = "trials"
    CONVERGED = "converged"


class Convergence:
    """Counts the sampled trials since the winner's inner loss last fell by a useful amount."""

    def __init__(self) -> None:
        self._loss = math.inf
        self._sampled = 0
        self._sampled_at_gain = 0

    @property
    def reached(self) -> bool:
        """The later the last gain came, the longer the next one is waited for."""
        return self._sampled - self._sampled_at_gain >= max(PATIENCE, self._sampled_at_gain)

    def record(self, loss: float, sampled: bool) -> None:
        """Take the winner's loss after a trial."""
        self._sampled += sampled
        if loss < (1 - MIN_GAIN) * self._loss:
            self._loss, self._sampled_at_gain = loss, self._sampled
