"""A study's trials, ranked by their selection scores."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from automl.execution.jobs import Failure
from automl.model_selection.metrics import METRICS
from automl.tracking.searches import LeaderboardRow, LoggedSearch
from automl.tuning.trials import State, StudyResult, Trial

_ERRORS = {name for name, metric in METRICS.items() if not metric.higher_is_better}


def higher_is_better(search: LoggedSearch) -> bool:
    """Tell the metric's direction. Some runs of earlier releases record only its name."""
    if direction := search.run.data.tags.get("automl.direction"):
        return bool(direction == "maximize")
    return search.metric not in _ERRORS


def ran_out_of_time(trial: Trial | LeaderboardRow) -> bool:
    """Tell whether a trial was only stopped by the budget, which is recorded as a failure."""
    return trial.error == Failure.late().cause


def ranked(rows: Iterable[LeaderboardRow], is_higher_better: bool) -> list[LeaderboardRow]:
    """Sort trials, the best first. Pruned ones had one fold only, so they follow the complete."""
    sign, states = -1 if is_higher_better else 1, list(State)

    def place(row: LeaderboardRow) -> tuple[int, float, int]:
        error = math.inf if math.isnan(row.selection) else sign * row.selection
        return states.index(State(row.state)), error, row.number

    return sorted(rows, key=place)


def count_failures(trials: Iterable[Trial[Any]]) -> Counter[tuple[str, str]]:
    """Count the failed trials by their family and cause."""
    return Counter((trial.family, trial.error) for trial in trials if trial.error)


def leaderboard_of(study: StudyResult) -> pd.DataFrame:
    metric = study.objective.metric
    rows = (
        LeaderboardRow(
            number=trial.number,
            family=trial.family,
            origin=trial.origin.value,
            state=trial.state.value,
            is_winner=trial is study.winner,
            selection=trial.result.score if trial.result else math.nan,
            training=study.objective.training_score(trial.result) if trial.result else math.nan,
            fit_seconds=trial.result.fit_seconds if trial.result else math.nan,
            params=dict(trial.params),
            error=trial.error,
        )
        for trial in study.trials
    )
    frame = pd.DataFrame(map(vars, ranked(rows, metric.higher_is_better)))
    scores = {key: f"{key}_{metric.name}" for key in ("selection", "training")}
    ranks = pd.RangeIndex(1, len(frame) + 1, name="rank")
    return frame.rename(columns={"number": "trial", **scores}).set_axis(ranks)
