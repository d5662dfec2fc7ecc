"""The one-standard-error rule: of the models that score about as well as the best, the simplest."""

from collections.abc import Sequence

import numpy as np

from automl.model_selection.intervals import OuterPredictions
from automl.tuning.trials import Objective, Simplification, State, Trial, TrialResult


def simplify(
    winner: Trial, trials: Sequence[Trial], objective: Objective, seed: int
) -> tuple[Trial, Simplification]:
    """Choose the first that is close enough, of the best textbook model, the best single trial and
    the `winner`. The standard error is that of the winner's score, by a bootstrap of its rows."""
    assert winner.result is not None
    metric, folds = objective.metric, objective.split.inner
    predictions = OuterPredictions(
        objective.labelled(winner.result.predictions, winner.result.blend.threshold),
        [objective.data.units_of(fold.test.index) for fold in folds],
        len(folds),
    )
    draws = [predictions.mean(scores) for scores in predictions.scores(metric, seed)[1:]]
    margin = float(np.nan_to_num(np.nanstd(draws)))
    close = [
        (not trial.result.config.learner.textbook, metric.error(trial.result.score), trial.number)
        for trial in trials
        if trial.state is State.COMPLETE
        and isinstance(trial.result, TrialResult)
        and metric.error(trial.result.score) <= metric.error(winner.result.score) + margin
    ]
    chosen = trials[min(close)[-1]] if close else winner
    assert chosen.result is not None
    scores = winner.result.score, chosen.result.score
    return chosen, Simplification(winner.family, *scores, margin, chosen is not winner)
