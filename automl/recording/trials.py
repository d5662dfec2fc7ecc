"""Logs each trial of a search as it ends."""

import time
from functools import partial

from automl.data.table import Table
from automl.model_selection.metrics import mean_scores
from automl.recording.common import Description, log_trial
from automl.report.search.figures import (
    fit_figure,
    importance_figure,
    trial_title,
    with_row_count,
)
from automl.tracking.runs import SearchLog
from automl.tuning.finished import FinishedSearch
from automl.tuning.progress import Progress
from automl.tuning.trials import InnerScores, Objective, Trial, TrialResult


class TrialRecorder:
    """Is called with each trial that ends. It logs the trial, and times how long that takes."""

    def __init__(self, log: SearchLog, table: Table, progress: Progress) -> None:
        self._log = log
        self._table = table
        self._progress = progress
        self._seconds = 0.0

    def __call__(self, objective: Objective, trial: Trial) -> None:
        started = time.thread_time()
        scores = trial.result and trial.result.scores
        describe = partial(self._describe, objective, trial)
        log_trial(self._log, objective.name, trial, scores, describe)
        self._seconds += time.thread_time() - started
        self._progress.trial_ended(objective, trial)

    def tracking_seconds(self, search: FinishedSearch) -> float:
        """Logging, plots and importances, with the workers' part divided among them."""
        in_workers = search.nested.diagnostic_seconds / search.plan.resources.cores
        return self._seconds + self._log.seconds + in_workers

    def _describe(self, objective: Objective, trial: Trial, result: InnerScores) -> Description:
        data, threshold = objective.data, result.blend.threshold
        folds = objective.labelled(result.predictions, threshold)
        metrics = {f"selection_{name}": x for name, x in mean_scores(folds).items()}
        metrics[f"training_{objective.metric.name}"] = objective.training_score(result)
        metrics["fit_seconds"] = result.fit_seconds
        if isinstance(result, TrialResult) and result.member.rounds:
            metrics["rounds"] = result.member.rounds

        title = trial_title(objective, trial)
        rows = [fold.test.index for fold in objective.split.inner[: len(folds)]]
        inner = f"{len(folds)} of {len(objective.split.inner)} inner folds"
        return metrics, {
            **fit_figure(self._table, folds, with_row_count(f"{title}, {inner}", rows)),
            **importance_figure(
                self._table, data, [result.importance], f"{title}, first inner fold"
            ),
        }
