"""Prunes a trial whose first inner fold is clearly worse than earlier trials' first folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl.model_selection.metrics import Metric
from automl.tuning.proposals import Proposal
from automl.tuning.trials import Trial, completed_results

PRUNING_MARGIN = 0.03  # of the gap between the threshold and a perfect score
# The portfolio is the fixed list of configurations that a study starts with, in tiers. Those of
# the first tiers are never pruned, since they often help the ensemble even when they score badly.
LAST_UNPRUNED_TIER = 2


@dataclass(frozen=True)
class MedianPruner:
    """A median pruner that fixes its threshold when a trial is asked. Optuna's own pruners look at
    whichever trials have ended by then, which depends on timing."""

    metric: Metric

    def threshold(self, proposal: Proposal, trials: Sequence[Trial[object]]) -> float | None:
        """Return an error a little worse than both the median trial's and the family's best.

        None means that the trial is never pruned, as a family's first is not.
        """
        results = completed_results(trials)
        errors = np.array([self.metric.error(result.scores[0]) for result in results])
        same_family = [result.config.family == proposal.config.family for result in results]
        if proposal.tier <= LAST_UNPRUNED_TIER or not any(same_family):
            return None
        error = max(float(np.median(errors)), errors[same_family].min())
        perfect = min(map(self.metric.error, self.metric.bounds))
        perfect = perfect if np.isfinite(perfect) else errors.min()  # for the user's own metric
        return error + PRUNING_MARGIN * (error - perfect) if np.isfinite(error) else None

    def prunes(self, first_score: float, threshold: float) -> bool:
        return self.metric.error(first_score) > threshold
