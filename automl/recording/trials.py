"""Logs each trial as it ends."""

import time

from automl.data.table import Table
from automl.execution.jobs import derive_seed
from automl.model_selection.metrics import mean_scores
from automl.report.search.figures import (
    fit_figure,
    importance_figure,
    trial_title,
    with_row_count,
)
from automl.tracking.runs import SearchLog, TrialEntry
from automl.tuning.nested import Brief, Findings
from automl.tuning.progress import Progress
from automl.tuning.trials import Bench, Evidence, Trial


class TrialRecorder:
    """A study's listener. It keeps the time that scoring and plotting for the log have taken."""

    def __init__(self, log: SearchLog, table: Table, progress: Progress) -> None:
        self._log = log
        self._table = table
        self._progress = progress
        self._seconds = 0.0

    def __call__(self, bench: Bench, trial: Trial) -> None:
        started = time.thread_time()
        if not self._log.has_trial(bench.level.name, trial.number, _fingerprint(trial)):
            self._log.log_trial(self._entry(bench, trial))
        self._seconds += time.thread_time() - started
        self._progress.trial_ended(bench, trial)

    def tracking_seconds(self, brief: Brief, findings: Findings) -> float:
        """Logging, plots and importances, with the workers' part divided among them."""
        return self._seconds + self._log.seconds + findings.diagnostic_seconds / brief.means.cores

    def _entry(self, bench: Bench, trial: Trial) -> TrialEntry:
        metrics, files = (
            self._describe(bench, trial, trial.evidence) if trial.evidence else ({}, {})
        )
        return TrialEntry(
            study=bench.level.name,
            number=trial.number,
            family=trial.family,
            origin=trial.origin.value,
            state=trial.state.value,
            params=trial.params,
            metrics=metrics,
            files=files,
            error=trial.error,
            started=trial.started,
            ended=trial.ended,
            fingerprint=_fingerprint(trial),
        )

    def _describe(
        self, bench: Bench, trial: Trial, evidence: Evidence
    ) -> tuple[dict[str, float], dict[str, str]]:
        data, threshold = bench.data, evidence.blend.threshold
        folds = bench.answers(evidence.predictions, threshold)
        metrics = {f"selection_{name}": x for name, x in mean_scores(folds, data.task).items()}
        metrics[f"training_{bench.metric.name}"] = bench.training_score(evidence)
        metrics["fit_seconds"] = evidence.fit_seconds
        if rounds := len(evidence.ingredients) == 1 and evidence.ingredients[0].rounds:
            metrics["rounds"] = rounds

        title = trial_title(bench, trial)
        rows = [fold.test.index for fold in bench.level.inner[: len(folds)]]
        inner = f"{len(folds)} of {len(bench.level.inner)} inner folds"
        return metrics, {
            **fit_figure(self._table, folds, with_row_count(f"{title}, {inner}", rows)),
            **importance_figure(
                self._table, data, [evidence.shuffles], f"{title}, first inner fold"
            ),
        }


def _fingerprint(trial: Trial) -> str:
    scores = trial.evidence and trial.evidence.scores
    return f"{derive_seed(trial.family, trial.params, trial.state.value, scores, trial.error):08x}"
