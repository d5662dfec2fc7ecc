"""Ensemble selection by the user's own metric, which can only be called on whole predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.encoding.screening import subsample
from automl.runtime.task import Array
from automl.tuning.trials import Objective, TrialResult

# Fewer than for a bundled loss, since each candidate of each step is a call of the user's function.
# A study then makes about 250 calls, of a few milliseconds each.
STEPS, MAX_CANDIDATES, MAX_ROWS = 5, 8, 5000


@dataclass(frozen=True)
class OwnSelection:
    metric: Metric
    truth: LabelledPredictions  # at the best trial's threshold
    predictions: Array  # by trial, row and output

    @classmethod
    def of(cls, trials: Sequence[TrialResult], objective: Objective, sample: Array) -> Self:
        """The first trial is the best. `sample` has positions among the inner folds' rows."""
        folds = objective.labelled(trials[0].predictions, trials[0].blend.threshold)
        predictions = np.array([np.concatenate(trial.predictions)[sample] for trial in trials])
        return cls(objective.metric, LabelledPredictions.pooled(folds).take(sample), predictions)

    def at(self, places: Array) -> Self:
        return replace(self, truth=self.truth.take(places), predictions=self.predictions[:, places])

    def shares(self, allowed: Array) -> Array:
        """Each trial's weight, by forward selection with replacement, as of its best step."""
        few = self.at(subsample(len(self.truth.y), MAX_ROWS))
        candidates, chosen, errors = np.flatnonzero(allowed)[:MAX_CANDIDATES], list[int](), []
        for _ in range(STEPS if len(candidates) > 1 else 1):
            error, best = min((few._error([*chosen, each]), each) for each in candidates)
            chosen.append(best)
            errors.append(error)
        kept = chosen[: len(errors) - np.argmin(errors[::-1])]  # of equals, the larger ensemble
        return np.bincount(kept, minlength=len(allowed)) / len(kept)

    def _error(self, members: list[int]) -> float:
        blended = replace(self.truth, predictions=self.predictions[members].mean(axis=0))
        return self.metric.error(self.metric.score(blended))
