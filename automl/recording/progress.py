"""Logs a search's best score as it improves, for MLflow's charts."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from automl.tracking.runs import SearchLog


@dataclass
class BestScore:
    """A study's best selection score so far, or the mean of those of several side by side."""

    log: SearchLog
    key: str
    higher_is_better: bool
    studies: int = 1
    _best: dict[str, float] = field(default_factory=dict, init=False)

    def update(self, study: str, score: float, *, is_replayed: bool) -> None:
        sign = 1 if self.higher_is_better else -1
        if math.isfinite(score) and sign * score > sign * self._best.get(study, -sign * math.inf):
            self._best[study] = score
            if len(self._best) >= self.studies:  # a mean over fewer could get worse
                self.log.log_progress(self.key, fmean(self._best.values()), is_replayed=is_replayed)
