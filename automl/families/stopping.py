"""Early stopping on several validation sets at once, each independent of the others."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from automl.runtime.encoding.screening import subsample
from automl.runtime.losses import Loss
from automl.runtime.task import Array

# A network grows overconfident long before it stops improving, and calibration mends that later.
TEMPERATURES = np.array([0.7, 1.0, 1.4, 2.0, 2.8], dtype=np.float32)


@dataclass(frozen=True)
class Rounds:
    """How a family that learns in rounds is stopped and refitted."""

    most: int  # rounds
    patience: int
    growth: float  # a refit on r times the rows gets r ** growth times the rounds
    # Whether a fit of fixed rounds lays its learning rate's schedule over just those. If so, it
    # differs from the first rounds of a fit that stops early, and the two cannot be shared.
    own_schedule: bool = False


@dataclass
class ValidationSet:
    """A validation set, and the best round it has seen."""

    matrix: Array
    y: Array
    weights: Array | None
    best_round: int = 0
    best_loss: float = float("inf")
    stopped: bool = False

    def loss(self, network: Callable[[Array], Array], max_rows: int, loss: Loss) -> float:
        """The `loss` of a numeric target, or the log loss of classes at their best temperature."""
        if self.stopped:
            return math.inf
        rows = subsample(len(self.y), max_rows)
        output, y = network(self.matrix[rows]), self.y[rows]
        if output.shape[1] == 1 or loss.levels:
            losses = loss.of_margins(y, output)
        else:
            logs = log_softmax(output / TEMPERATURES[:, None, None], axis=2)
            losses = -logs[:, np.arange(len(y)), y]
        weights = None if self.weights is None else self.weights[rows]
        return float(np.min(np.average(losses, axis=-1, weights=weights)))


class EarlyStopping:
    """Tells a learner how much time it has, and when to stop.

    A validation set stops when its own patience runs out, so its best round is the same however
    long the others keep the learner going. That lets studies share a fit.
    """

    def __init__(
        self,
        rounds: Rounds | None,
        validation_sets: Sequence[ValidationSet],
        at_least: int,
        deadline: float,
    ) -> None:
        self.validation_sets = validation_sets
        self.round = 0
        self.done = False
        self.warm_up_seconds = 0.0
        self.completeness = 1.0  # a learner that does less for lack of time says so here
        self._rounds = rounds
        self.at_least = at_least
        self._deadline = deadline
        self._history: list[tuple[int, float]] = []
        self._created = time.perf_counter()

    @property
    def most(self) -> int:
        """The round that training cannot go past."""
        return max(self._rounds.most if self._rounds else 0, self.at_least)

    @property
    def seconds_left(self) -> float:
        return self._deadline + self.warm_up_seconds - time.perf_counter()

    def limit_rounds(self, most: int) -> None:
        """Stop every validation set by this round. A refit still gets the rounds it asks for."""
        if self._rounds and most < self._rounds.most:
            self._rounds = replace(self._rounds, most=most)

    def exclude_warm_up(self) -> None:
        """Leave the time so far, spent on compilation, out of the fit's cost and of its limit."""
        self.warm_up_seconds = time.perf_counter() - self._created

    def record(self, rounds: int, losses: Sequence[float]) -> None:
        """Take each validation set's loss after `rounds` more rounds."""
        self.round += rounds
        now = time.perf_counter() - self.warm_up_seconds
        self._history.append((self.round, now))
        for validation, loss in zip(self.validation_sets, losses, strict=True):
            if validation.stopped:
                continue
            if loss < validation.best_loss or not validation.best_round:
                validation.best_round, validation.best_loss = self.round, loss
            validation.stopped = self.round >= self.last_round(validation)
        satisfied = self.round >= self.at_least and all(
            validation.stopped for validation in self.validation_sets
        )
        self.done = satisfied or now >= self._deadline

    def last_round(self, validation: ValidationSet) -> int:
        """Where training would have ended for this set alone. Patience grows with the rounds."""
        if self._rounds is None:
            return 0
        patience = max(self._rounds.patience, validation.best_round // 5)
        return min(validation.best_round + patience, self._rounds.most)

    def seconds_after(self, rounds: int) -> float:
        """The time that went into later rounds, which only other validation sets needed."""
        later = [at for done, at in self._history if done >= rounds]
        return later[-1] - later[0] if later else 0.0
