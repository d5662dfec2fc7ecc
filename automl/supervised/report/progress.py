"""The report's section on the search itself: its progress, its time, and its failures."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import optuna
import pandas as pd
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial, TrialState

from automl.model_selection.metrics import Metric
from automl.report.leaderboard import count_failures, ran_out_of_time
from automl.report.panels import Axis, Mark, Series, panel
from automl.report.plots import COLOURS, MAX_POINTS
from automl.runtime.encoding.screening import subsample
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.tuning.nested import NestedResult
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.trials import Origin, State, StudyResult, Trial

MIN_CONFIGURATIONS, MAX_CONFIGURATIONS = 10, 400  # for the hyperparameters' importances
MIN_USES = 4  # a hyperparameter in fewer configurations would seem to matter by chance
MAX_HYPERPARAMETERS = 8
MAX_FAILURES = 10
BEST_SHARE = 0.25

_OUTER, _FINAL = "#9aa5af", COLOURS[0]


@dataclass(frozen=True)
class FamilyCost:
    family: str
    trials: Counter[str]  # by the keys of `SearchResult.outcomes`
    share: float  # of all the trials' fitting time


@dataclass(frozen=True)
class ProgressPlots:
    progress: str
    legend: list[tuple[str, str]]
    phases: dict[str, float]  # seconds of wall time
    family_costs: list[FamilyCost]
    configurations: int
    hyperparameters: dict[str, float]  # shares of 1, the largest first
    failures: list[tuple[tuple[str, str], int]]  # a family and a cause, and how often
    min_uses: int = MIN_USES


def describe_history(search: FinishedSearch, seconds: float) -> ProgressPlots:
    plan, nested = search.plan, search.nested
    timed = plan.spent < 1  # the trials of a resumed search bear the times of their replay
    trials = [trial for study in nested.studies for trial in study.trials]
    start = min(trial.started for trial in trials) if timed else None
    causes = count_failures(trial for trial in trials if not ran_out_of_time(trial))
    configurations = _configurations(nested.studies)
    return ProgressPlots(
        progress=_progress(nested, plan.metric, start),
        legend=[("Outer studies", _OUTER), ("Final study", _FINAL)],
        phases=_phases(nested, seconds) if timed else {},
        family_costs=_family_costs(trials),
        configurations=len(configurations),
        hyperparameters=_hyperparameters(configurations, nested.final.optuna_study.direction),
        failures=causes.most_common(MAX_FAILURES),
    )


def _progress(nested: NestedResult, metric: Metric, start: float | None) -> str:
    """Plot each complete trial, and each study's best so far. The worst are off the scale."""
    sign = 1 if metric.higher_is_better else -1
    tracks = [_track(study.trials, start) for study in nested.studies]
    points = np.concatenate(tracks)
    signed = sign * points[:, 1]
    usual = np.quantile(signed, 0.15, method="lower")
    floor = min(usual, *((sign * track[:, 1]).max() for track in tracks))
    shown = points[signed >= floor]
    series = [_cloud(shown, _OUTER)]
    for track in tracks:
        best = np.maximum.accumulate(sign * track[:, 1])
        kept = np.append(True, best[1:] > best[:-1]) & (best >= floor)
        xs = np.append(track[kept, 0].repeat(2)[1:], track[-1, 0])
        colour = _FINAL if track is tracks[-1] else _OUTER
        series.append(Series(xs, sign * best[kept].repeat(2), colour=colour))
    series.append(_cloud(tracks[-1], _FINAL))
    return panel(
        "Selection scores over time",
        Axis("Seconds since the first trial" if start else "Trial", 0, points[:, 0].max()),
        Axis("Selection score", shown[:, 1].min(), shown[:, 1].max()),
        series,
    )


def _cloud(points: Array, colour: str) -> Series:
    xs, ys = points[subsample(len(points), MAX_POINTS)].T
    return Series(xs, ys, Mark.CLOUD, colour)


def _track(trials: Sequence[Trial], start: float | None) -> Array:
    """Return when each complete trial ended, or without `start` its number, and its score."""
    return np.array(
        [
            (trial.ended - start if start else trial.number, trial.result.score)
            for trial in trials
            if trial.result and trial.state is State.COMPLETE
        ]
    )


def _phases(nested: NestedResult, seconds: float) -> dict[str, float]:
    outer = [trial for fold in nested.fold_results for trial in fold.study.trials]
    marks = [
        moment
        for trials in (outer, nested.final.trials)
        for moment in (min(trial.started for trial in trials), max(trial.ended for trial in trials))
    ]
    names = ("Outer studies", "Scoring the outer folds", "Final study")
    phases = dict(zip(names, np.diff(marks).clip(0).tolist(), strict=True))
    return phases | {"Reading, refitting and saving": max(seconds - sum(phases.values()), 0.0)}


def _family_costs(trials: Sequence[Trial]) -> list[FamilyCost]:
    seconds: dict[str, float] = defaultdict(float)
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        if trial.origin is not Origin.ENSEMBLE:
            seconds[trial.family] += trial.result.fit_seconds if trial.result else 0
            states[trial.family]["out of time" if ran_out_of_time(trial) else trial.state] += 1
    total = sum(seconds.values()) or 1.0
    family_costs = (
        FamilyCost(family, states[family], spent / total) for family, spent in seconds.items()
    )
    return sorted(family_costs, key=lambda cost: -cost.share)


def _configurations(studies: Sequence[StudyResult]) -> list[FrozenTrial]:
    """Return one trial for each configuration that any study completed, with its mean score.

    Some studies have easier folds than others. The configurations that they share show by how much,
    and that is taken off their scores.
    """
    found = [
        (number, repr(trial.params), trial.value, trial)
        for number, study in enumerate(studies)
        for trial in study.optuna_study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if trial.params and np.isfinite(trial.values).all()
    ]
    frame = pd.DataFrame(found, columns=["study", "configuration", "score", "trial"])
    by_configuration = frame.groupby("configuration")["score"]
    offsets = (frame["score"] - by_configuration.transform("mean")).where(
        by_configuration.transform("size") > 1
    )
    frame["score"] -= offsets.groupby(frame["study"]).transform("median").fillna(0)
    means = frame.groupby("configuration", sort=False).agg({"trial": "first", "score": "mean"})
    return [
        optuna.create_trial(params=trial.params, distributions=trial.distributions, value=score)
        for trial, score in means.iloc[subsample(len(means), MAX_CONFIGURATIONS)].to_numpy()
    ]


def _hyperparameters(
    configurations: Sequence[FrozenTrial], direction: optuna.study.StudyDirection
) -> dict[str, float]:
    if len(configurations) < MIN_CONFIGURATIONS:
        return {}
    uses = Counter(name for trial in configurations for name in trial.params)
    common = [name for name, count in uses.items() if count >= MIN_USES]
    with quiet_optuna():
        pooled = optuna.create_study(direction=direction)
    pooled.add_trials(configurations)
    with warnings.catch_warnings(action="ignore"):  # that some parameters have few trials
        evaluator = PedAnovaImportanceEvaluator(target_quantile=BEST_SHARE)
        found = get_param_importances(pooled, evaluator=evaluator, params=common, normalize=False)
    ranked = sorted(found, key=lambda name: (-found[name], name))[:MAX_HYPERPARAMETERS]
    return {name: found[name] / sum(found.values()) for name in ranked if found[name] > 1e-9}
