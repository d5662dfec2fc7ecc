"""Logs each trial as it ends, the best score as it improves, and each finished study."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

import optuna

from automl.execution.jobs import derive_seed
from automl.tracking.runs import SearchLog, TrialEntry
from automl.tuning.optuna_records import as_journal
from automl.tuning.study import StudyObjective
from automl.tuning.trials import State, Trial


class TrialDetails(NamedTuple):
    """What a trial's run shows. Files are given by name, and plots are SVG."""

    metrics: dict[str, float]
    files: dict[str, str]


class TrialRecorder:
    """Logs the trials of a search, and counts the `seconds` that describing them takes.

    `chart` gives the metric that shows a study's best score, and how many studies it averages.
    """

    def __init__(
        self,
        log: SearchLog,
        describe: Callable[[Any, Trial[Any]], TrialDetails],
        chart: Callable[[Any], tuple[str, int]],
    ) -> None:
        self.seconds = 0.0
        self._log, self._describe, self._chart = log, describe, chart
        self._best: dict[str, dict[str, float]] = defaultdict(dict)  # by chart, and then by study

    def record(self, objective: StudyObjective[Any], trial: Trial[Any]) -> None:
        """Log a trial, unless an interrupted attempt has already logged it with the same score."""
        started, result = time.thread_time(), trial.result
        outcome = (trial.state.value, result and result.score, trial.error)
        fingerprint = f"{derive_seed(trial.family, trial.params, *outcome):08x}"
        is_replayed = self._log.has_trial(objective.name, trial.number, fingerprint)
        score = result.score if result and trial.state is State.COMPLETE else math.nan
        self._update_chart(objective, score, is_replayed)
        if not is_replayed:
            metrics, files = self._describe(objective, trial) if result else ({}, {})
            entry = TrialEntry(
                study=objective.name,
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
                fingerprint=fingerprint,
                score=score,
            )
            self._log.log_trial(entry)
        self.seconds += time.thread_time() - started

    def _update_chart(
        self, objective: StudyObjective[Any], score: float, is_replayed: bool
    ) -> None:
        key, studies = self._chart(objective)
        best, sign = self._best[key], 1 if objective.direction == "maximize" else -1
        previous = best.get(objective.name)
        if math.isfinite(score) and (previous is None or sign * score > sign * previous):
            best[objective.name] = score
            if len(best) >= studies:  # a mean over fewer could get worse
                self._log.log_progress(key, fmean(best.values()), is_replayed=is_replayed)


def close_study(
    log: SearchLog, study: optuna.Study, winner: str, metrics: Mapping[str, float]
) -> None:
    params = {"winner": winner, "trials": len(study.get_trials(deepcopy=False))}
    files = {"optuna.log": as_journal(study)}
    log.close_study(study.study_name, metrics=metrics, params=params, files=files)
