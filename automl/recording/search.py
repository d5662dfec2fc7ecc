"""Logs a search: its settings, each trial as it ends, its studies and its results."""

import json
import time
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial

import pandas as pd

from automl import pickling
from automl.data.json_values import json_ready
from automl.data.leakage import leaks_among
from automl.data.table import Table
from automl.data.writing import csv_text
from automl.explain.permutation_importance import blend_importances
from automl.families.catalog import FAMILIES
from automl.model_selection.metrics import mean_scores
from automl.model_selection.metrics.own import OwnMetric
from automl.monitoring.held_out import HeldOutScore
from automl.recording.common import (
    Description,
    close_study,
    dataset_of,
    identity_from,
    input_files,
    log_trial,
    search_tags,
)
from automl.recording.progress import BestScore
from automl.report.command import Repeat, chosen_options
from automl.report.search import figures
from automl.report.search.figures import (
    fit_figure,
    importance_figure,
    member_files,
    residual_files,
    trial_title,
    with_row_count,
)
from automl.report.search.page import search_report
from automl.report.search.result import SearchResult
from automl.tracking.runs import SearchLog, start_search
from automl.tracking.store import Store
from automl.tuning.finished import FinishedSearch
from automl.tuning.nested import OuterFoldResult
from automl.tuning.planning import SearchPlan
from automl.tuning.progress import Progress
from automl.tuning.settings import Settings
from automl.tuning.trials import (
    InnerScores,
    Objective,
    StudyResult,
    Trial,
    TrialResult,
    best_by_family,
)


def identity_of(table: Table, plan: SearchPlan, settings: Settings) -> dict[str, str]:
    identity = identity_from(table, chosen_options(table, plan, settings), plan.families)
    if isinstance(plan.metric, OwnMetric):
        identity["the metric's code"] = plan.metric.function.digest
    for name, family in plan.families.items():
        if name not in FAMILIES:
            parts = (family.train, family.encoding, family.space)
            identity[f"the family {name}"] = pickling.fingerprint(parts)
    return identity


def open_log(
    store: Store, name: str, table: Table, plan: SearchPlan, settings: Settings, token: str
) -> AbstractContextManager[SearchLog]:
    params = _params(table, plan, settings)
    target = {str(table.target.name): "string" if table.target.classes else "double"}
    return start_search(
        store,
        name,
        params=params,
        tags=search_tags(table),
        token=token,
        dataset=dataset_of(table, name, target),
        files=input_files(table, plan.families),
    )


def _params(table: Table, plan: SearchPlan, settings: Settings) -> dict[str, object]:
    """Every setting, as it was resolved."""
    reading = {
        key: value for key, value in asdict(settings.reading).items() if value not in (None, ())
    }
    resources, splits, target = plan.resources, plan.splits, table.target
    return {
        **reading,
        **({"positive": target.classes[1]} if target.task.is_binary else {}),
        **(
            {"trials": resources.trials}
            if resources.budget is None
            else {"budget": f"{resources.budget:g}s"}
        ),
        **({"extend": True} if settings.extend else {}),
        **({"embeddings": settings.embeddings} if settings.embeddings else {}),
        **({"space": settings.space} if settings.space else {}),
        **({"monotone": ", ".join(plan.monotone.arguments)} if plan.monotone else {}),
        "target": target.name,
        "task": target.task.name,
        "metric": plan.metric.name,
        "rows": len(plan.data),
        "features": len(table.schema.names),
        "families": ",".join(plan.families),
        "ensemble": plan.options.ensemble,
        "validation": splits.label,
        "outer_folds": splits.folds,
        "inner_folds": max(len(split.inner) for split in splits.outer),
        "repeats": splits.repeats,
        "seed": plan.options.seed,
        "jobs": settings.jobs or resources.cores,
    }


def log_results(log: SearchLog, search: FinishedSearch) -> None:
    """Close each study's run, and give the search's run its metrics and files."""
    plan, nested, performance = search.plan, search.nested, search.performance
    for fold in nested.fold_results:
        _close_study(log, fold.study, _outer_metrics([fold]))
        _log_refit_importances(log, search.table, fold)
    _close_study(log, nested.final, {})
    _log_readable_models(log, search)

    name, estimate = plan.metric.name, performance.estimate
    threshold = {"threshold": search.model.blend.threshold} if plan.data.task.is_binary else {}
    log.log_results(
        metrics={
            **_outer_metrics(performance.fold_results),
            f"outer_{name}_low": estimate.low,
            f"outer_{name}_high": estimate.high,
            f"baseline_{name}": performance.baseline,
            **threshold,
        },
        fold_metrics={f"outer_{name}": estimate.folds},
        tags={
            "automl.winner": nested.final.winner.family,
            "automl.direction": nested.final.objective.direction,
            "automl.comparison": nested.comparison.basis,
        },
        files=_outer_files(search),
    )


def log_held_out(log: SearchLog, test: HeldOutScore | None) -> None:
    if test:
        metrics = {f"test_{name}": score for name, score in test.scores.items()}
        metrics |= {f"test_{test.metric}_low": test.low, f"test_{test.metric}_high": test.high}
        metrics[f"test_baseline_{test.metric}"] = test.baseline
        metrics |= {"test_rows": test.rows, "test_rows_in_training": test.in_training}
        log.log_results(metrics=metrics, fold_metrics={}, tags={}, files={})


def log_report(
    log: SearchLog, search: FinishedSearch, result: SearchResult, repeat: Repeat
) -> None:
    """The report, and the description that MLflow shows at the top of the search's run."""
    final, metric = search.nested.final, search.plan.metric
    report = search_report(search, result, repeat)
    log.log_files({"report.html": report, "config.yaml": repeat.config})
    log.describe(
        headline=result.headline,
        winner_run_id=log.trial_run_id(final.name, final.winner.number),
        name=result.name,
        version=result.version,
        score_key=f"outer_{metric.name}",
        ranking_key=f"selection_{metric.name}",
        higher_is_better=metric.higher_is_better,
        leaks=leaks_among(result.warnings),
    )


def _outer_metrics(folds: list[OuterFoldResult]) -> dict[str, float]:
    scores = mean_scores([fold.labelled for fold in folds], folds[0].study.objective.metric)
    return {f"outer_{name}": score for name, score in scores.items()}


def _close_study(log: SearchLog, study: StudyResult, outer: dict[str, float]) -> None:
    metrics = {f"selection_{study.objective.metric.name}": study.best.score, **outer}
    close_study(log, study.optuna_study, study.winner.title, metrics)


def _log_refit_importances(log: SearchLog, table: Table, fold: OuterFoldResult) -> None:
    """Replace the rough importances of an outer study's winner and members by their refits'."""
    study, members = fold.study, fold.member_importances
    measured = {study.winner: fold.importance}
    for trial in study.trials:
        if isinstance(trial.result, TrialResult) and trial.result.config in members:
            measured[trial] = blend_importances(trial.result.blend, [members[trial.result.config]])
    for trial, importance in measured.items():
        title = f"{figures.trial_title(study.objective, trial)}, refitted, outer fold"
        files = figures.importance_figure(table, study.objective.data, [importance], title)
        log.add_to_trial(study.name, trial.number, files)


def _log_readable_models(log: SearchLog, search: FinishedSearch) -> None:
    """Log each readable model on its trial's run, and on the search's run too."""
    final = search.nested.final
    best = best_by_family(final.trials, search.plan.metric)
    for family, member in search.nested.readable.items():
        [trial] = [trial for trial in final.trials if trial.result is best[family]]
        files = member_files(search.table, best[family].config.learner, member)
        log.add_to_trial(final.name, trial.number, files)
        log.log_files(files)


def _outer_files(search: FinishedSearch) -> dict[str, str]:
    """The plots and tables of the outer folds."""
    table, data, folds = search.table, search.plan.data, search.nested.fold_results
    importances, studies = [fold.importance for fold in folds], [fold.study.name for fold in folds]
    title = figures.with_row_count("Outer folds", [fold.rows.index for fold in folds])
    by_name = figures.importances_by_name(table, data, importances)
    return {
        **figures.fit_figure(table, search.outer_folds, title),
        **figures.confusion_figure(table, search.outer_folds, search.plan.splits.repeats, title),
        **figures.importance_figure(table, data, importances, "Outer models on their outer folds"),
        **residual_files(search),
        **_competitor_files(search),
        **(
            {"slices.json": json.dumps(json_ready(search.slices), indent=1)} if table.slices else {}
        ),
        "predictions.csv": csv_text(search.predictions),
        "importance.csv": _by_study(by_name, "column", studies),
        "families.csv": _by_study(search.nested.comparison.scores, "family", studies),
    }


def _by_study(values: dict[str, list[float]], key: str, studies: list[str]) -> str:
    frame = pd.DataFrame.from_dict(values, orient="index", columns=studies)
    return csv_text(frame.assign(mean=frame.mean(axis=1)).reset_index(names=key))


class TrialRecorder:
    """Is called with each trial that ends. It logs the trial, and times how long that takes."""

    def __init__(self, log: SearchLog, table: Table, plan: SearchPlan, progress: Progress) -> None:
        self._log = log
        self._table = table
        self._progress = progress
        self._seconds = 0.0
        key, is_higher = f"best_selection_{plan.metric.name}", plan.metric.higher_is_better
        self._outer = BestScore(log, f"{key}_outer_studies", is_higher, len(plan.splits.outer))
        self._final = BestScore(log, f"{key}_final_study", is_higher)

    def __call__(self, objective: Objective, trial: Trial) -> None:
        started = time.thread_time()
        scores = trial.result and trial.result.scores
        describe = partial(self._describe, objective, trial)
        best = self._outer if objective.split.outer else self._final
        log_trial(self._log, objective.name, trial, scores, describe, best)
        self._seconds += time.thread_time() - started
        self._progress.trial_ended(objective, trial)

    def tracking_seconds(self, search: FinishedSearch) -> float:
        """Logging, plots and importances, with the workers' part divided among them."""
        in_workers = search.nested.diagnostic_seconds / search.plan.resources.cores
        return self._seconds + self._log.seconds + in_workers

    def _describe(self, objective: Objective, trial: Trial, result: InnerScores) -> Description:
        data, threshold = objective.data, result.blend.threshold
        folds = objective.labelled(result.predictions, threshold)
        metrics = {
            f"selection_{name}": x for name, x in mean_scores(folds, objective.metric).items()
        }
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


def _competitor_files(search: FinishedSearch) -> dict[str, str]:
    scores = json_ready(search.competitors)
    return {"competitors.json": json.dumps(scores, indent=1)} if scores else {}
