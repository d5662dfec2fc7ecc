"""Whether a study's winner has stopped improving, and why a study ended."""

import math
from enum import StrEnum

from automl.tuning import constants


class Stopped(StrEnum):
    BUDGET = "budget"
    TRIALS = "trials"
    CONVERGED = "converged"


class Convergence:
    """Counts the sampled trials since the winner's inner loss last fell by a useful amount."""

    def __init__(self, families: int) -> None:
        self._patience = constants.PATIENCE + constants.PATIENCE_PER_FAMILY * families
        self._loss = math.inf
        self._sampled = 0
        self._sampled_at_gain = 0

    @property
    def reached(self) -> bool:
        """The later the last gain came, the longer the next one is waited for."""
        return self._sampled - self._sampled_at_gain >= max(self._patience, self._sampled_at_gain)

    def record(self, loss: float, sampled: bool) -> None:
        """Take the winner's loss after a trial."""
        self._sampled += sampled
        if loss < (1 - constants.LEAST_GAIN) * self._loss:
            self._loss, self._sampled_at_gain = loss, self._sampled
