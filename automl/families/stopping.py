"""Early stopping on several validation sets at once, each independent of the others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from automl.runtime.task import Array


@dataclass(frozen=True)
class Rounds:
    """How a family that learns in rounds, such as trees or epochs, is stopped and refitted.

    Parameters
    ----------
    max_rounds : int
        The round at which a trial stops, even if it is still improving.
    patience : int
        How many rounds a trial goes on past its best one, or a fifth of that round if more.
    growth : float
        A refit on r times the rows gets `r ** growth` times the trial's best number of rounds.
    own_schedule : bool, default=False
        Whether a refit lays its learning rate's schedule over just its own rounds. If so, it
        differs from the first rounds of a fit that stops early, and the two cannot be shared.
    """

    max_rounds: int
    patience: int
    growth: float
    own_schedule: bool = False


@dataclass
class ValidationSet:
    """Held-out rows, encoded as the training `Sample` is, and the best round seen on them."""

    matrix: Array
    y: Array
    weights: Array | None
    best_round: int = 0
    best_loss: float = float("inf")
    stopped: bool = False


class EarlyStopping:
    """Tells a learner how much time it has, and when to stop.

    A learner that has `Rounds` trains until `done`, and calls `record` after every round or few.
    Any other learner may ignore this object, or size its work to `seconds_left`.

    A validation set stops when its own patience runs out, so its best round is the same however
    long the others keep the learner going. That lets studies share a fit.

    Attributes
    ----------
    validation_sets : sequence of ValidationSet
        Each has a `matrix`, `y` and `weights`. A refit has none.
    min_rounds : int
        The rounds that a refit asks for, or 0.
    round : int
        The rounds that are recorded so far.
    done : bool
        Whether the time is up, or every validation set has stopped and `min_rounds` are trained.
    completeness : float
        A learner that does less for lack of time sets this to the share of its work that it did.
    """

    def __init__(
        self,
        rounds: Rounds | None,
        validation_sets: Sequence[ValidationSet],
        min_rounds: int,
        deadline: float,
    ) -> None:
        self.validation_sets = validation_sets
        self.round = 0
        self.done = False
        self.warm_up_seconds = 0.0
        self.completeness = 1.0
        self._rounds = rounds
        self.min_rounds = min_rounds
        self._deadline = deadline
        self._history: list[tuple[int, float]] = []
        self._created = time.perf_counter()

    @property
    def max_rounds(self) -> int:
        """The round that training cannot go past."""
        return max(self._rounds.max_rounds if self._rounds else 0, self.min_rounds)

    @property
    def seconds_left(self) -> float:
        return self._deadline + self.warm_up_seconds - time.perf_counter()

    def limit_rounds(self, max_rounds: int) -> None:
        """Stop every validation set by this round. A refit still gets the rounds it asks for."""
        if self._rounds and max_rounds < self._rounds.max_rounds:
            self._rounds = replace(self._rounds, max_rounds=max_rounds)

    def exclude_warm_up(self) -> None:
        """Leave the time so far, spent on compilation, out of the fit's cost and of its limit."""
        self.warm_up_seconds = time.perf_counter() - self._created

    def record(self, rounds: int, losses: Sequence[float]) -> None:
        """Record `rounds` more rounds, and the loss that each validation set now has."""
        self.round += rounds
        now = time.perf_counter() - self.warm_up_seconds
        self._history.append((self.round, now))
        for validation, loss in zip(self.validation_sets, losses, strict=True):
            if validation.stopped:
                continue
            if loss < validation.best_loss or not validation.best_round:
                validation.best_round, validation.best_loss = self.round, loss
            validation.stopped = self.round >= self.last_round(validation)
        satisfied = self.round >= self.min_rounds and all(
            validation.stopped for validation in self.validation_sets
        )
        self.done = satisfied or now >= self._deadline

    def last_round(self, validation: ValidationSet) -> int:
        """Return the round at which training would have ended for this validation set alone."""
        if self._rounds is None:
            return 0
        patience = max(self._rounds.patience, validation.best_round // 5)
        return min(validation.best_round + patience, self._rounds.max_rounds)

    def seconds_after(self, rounds: int) -> float:
        """Return the time spent after `rounds`, which only other validation sets needed."""
        later = [at for done, at in self._history if done >= rounds]
        return later[-1] - later[0] if later else 0.0
