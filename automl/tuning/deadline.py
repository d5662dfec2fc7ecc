"""The wall clock of a search: when to stop starting trials, and when to give up running fits."""

import math
import time

from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.tuning.checkpoint import Checkpoint

CLOSING_SECONDS = 2.0  # to log the results and the report, and to check and register a small model
GRACE = 0.06  # of the budget: how far past its end a fit may run before it is given up
FINAL_SHARE = 0.2  # of the time, for what the final study adds to the outer studies' picks


class Deadline:
    """A search's times on the clock of `time.monotonic`. In a search by trials they are infinite.

    The studies have `seconds` in all, of which an interrupted attempt has `spent` some. They plan
    to finish at `end`. A fit that is still running at `hard`, a little later, is given up, unless
    it is a winner's heaviest member. A resumed search does its refits even with no time left.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        seconds: float = math.inf,
        spent: float = 0.0,
        grace: float = 0.0,
        final_share: float = FINAL_SHARE,
    ) -> None:
        self._final_share = final_share
        self._checkpoint = checkpoint
        self._resumed = spent > 0
        self._begun = time.monotonic() - spent
        self.end = self._begun + seconds
        self.hard = self.end + grace
        # Resumed on a shorter budget, the studies can still afford to refit what they have found.
        outer_seconds = checkpoint.outer_seconds.get() or spent
        self.seconds = max(seconds, outer_seconds / (1 - final_share))

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def trial_cutoff(self, reserve: float) -> float:
        """Return when to give up running trials, if `reserve` seconds of work should follow. That
        work is sized to the time that it gets, and loses less than a stopped worker would."""
        return self.end - reserve / 3

    def allow_refits(self, seconds: float) -> None:
        """Give a resumed search the time to redo the refits that it lost, even past the budget."""
        if self._resumed:
            self.end = max(self.end, time.monotonic() + seconds / 2)
            self.hard = max(self.hard, self.end + seconds + 2 * CLOSING_SECONDS)

    def start_final_study(self, tried_picks: bool = False) -> float:
        """Return the final study's seconds. Until it has tried the outer studies' picks, a resumed
        search always gives it a share, or the model would be weaker than the estimate says."""
        now = time.monotonic()
        left = self.seconds - self._checkpoint.outer_seconds.setdefault(now - self._begun)
        if not self._resumed:
            return left
        share = self._final_share * self.seconds
        if not tried_picks:
            self.end = max(self.end, now + share)
            self.hard = max(self.hard, self.end + GRACE * self.seconds)
        return max(left, share)


def end_setup(
    checkpoint: Checkpoint, budget: float | None, needed: float, work: str
) -> tuple[float, float]:
    """Return the seconds that passed before the first fit, and those of earlier attempts after it.

    A new search is refused if its budget does not leave the `needed` seconds to do `work`.
    """
    elapsed = time.monotonic() - checkpoint.started
    needed += elapsed + 1  # for the workers to start
    if budget is not None and budget < needed and checkpoint.setup_seconds.get() is None:
        enough = 5 * math.ceil(1.5 * needed / 5)  # a round number, with room to spare
        raise AutoMLError(
            f"A budget of {budget:g}s is too short to read this table, {work}. "
            + message("Use {budget} or more.", budget=f"{enough}s")
        )
    setup = checkpoint.setup_seconds.setdefault(elapsed)
    return setup, elapsed - setup
