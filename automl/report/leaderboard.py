"""A study's trials, ranked by their selection scores."""

import math
from collections.abc import Iterable

import pandas as pd

from automl.execution.jobs import Failure
from automl.model_selection.metrics import METRICS
from automl.tracking.searches import LeaderboardRow, LoggedSearch
from automl.tuning.trials import Objective, State, StudyResult, Trial

_ERRORS = {name for name, metric in METRICS.items() if not metric.higher_is_better}


def higher_is_better(search: LoggedSearch) -> bool:
    """Tell the metric's direction. Some runs of earlier releases record only its name."""
    if direction := search.run.data.tags.get("automl.direction"):
        return bool(direction == "maximize")
    return search.metric not in _ERRORS


def ran_out_of_time(trial: Trial | LeaderboardRow) -> bool:
    """Such a trial is recorded as failed, though nothing went wrong with it."""
    return trial.error == Failure.late().cause


def ranked(rows: Iterable[LeaderboardRow], is_higher_better: bool) -> list[LeaderboardRow]:
    """The best first. A pruned trial was scored on one fold only, so it follows the complete."""
    sign, states = -1 if is_higher_better else 1, list(State)

    def place(each: LeaderboardRow) -> tuple[int, float, int]:
        error = math.inf if math.isnan(each.selection) else sign * each.selection
        return states.index(State(each.state)), error, each.number

    return sorted(rows, key=place)


def leaderboard_of(study: StudyResult) -> pd.DataFrame:
    metric = study.objective.metric
    rows = (_row(study.objective, trial, study.winner) for trial in study.trials)
    frame = pd.DataFrame([vars(each) for each in ranked(rows, metric.higher_is_better)])
    names = {
        "number": "trial",
        **{key: f"{key}_{metric.name}" for key in ("selection", "training")},
    }
    return frame.rename(columns=names).set_axis(pd.RangeIndex(1, len(frame) + 1, name="rank"))


def _row(objective: Objective, trial: Trial, winner: Trial) -> LeaderboardRow:
    result = trial.result
    return LeaderboardRow(
        number=trial.number,
        family=trial.family,
        origin=trial.origin.value,
        state=trial.state.value,
        is_winner=trial is winner,
        selection=result.score if result else math.nan,
        training=objective.training_score(result) if result else math.nan,
        fit_seconds=result.fit_seconds if result else math.nan,
        params=dict(trial.params),
        error=trial.error,
    )
