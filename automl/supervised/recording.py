"""What a supervised search logs: the metrics and plots of its trials, studies and results."""

import json

import pandas as pd

from automl.data.json_values import json_ready
from automl.data.table import Table
from automl.data.writing import csv_text
from automl.explain.permutation_importance import blend_importances
from automl.model_selection.metrics import mean_scores
from automl.recording.trials import TrialDetails, close_study
from automl.supervised.finished import FinishedSearch
from automl.supervised.monitoring.held_out import HeldOutScore
from automl.supervised.report import figures
from automl.tracking.runs import SearchLog
from automl.tuning.nested import OuterFoldResult
from automl.tuning.trials import Objective, StudyResult, Trial, TrialResult, best_by_family


def describe_trial(table: Table, objective: Objective, trial: Trial) -> TrialDetails:
    result, data, metric = trial.result, objective.data, objective.metric
    assert result is not None
    folds = objective.labelled(result.predictions, result.blend.threshold)
    metrics = {f"selection_{name}": score for name, score in mean_scores(folds, metric).items()}
    metrics[f"training_{metric.name}"] = objective.training_score(result)
    metrics["fit_seconds"] = result.fit_seconds
    if isinstance(result, TrialResult) and result.member.rounds:
        metrics["rounds"] = result.member.rounds

    title = f"{trial.title} in {objective.name}"
    rows = [fold.test.index for fold in objective.split.inner[: len(folds)]]
    inner = f"{len(folds)} of {len(objective.split.inner)} inner folds"
    files = {
        **figures.fit_figure(table, folds, figures.with_row_count(f"{title}, {inner}", rows)),
        **figures.importance_figure(table, data, [result.importance], f"{title}, first inner fold"),
    }
    return TrialDetails(metrics, files)


def log_results(log: SearchLog, search: FinishedSearch) -> None:
    """Close each study's run, and give the search's run its metrics and files."""
    plan, nested, performance = search.plan, search.nested, search.performance
    for fold in nested.fold_results:
        _close_study(log, fold.study, _outer_metrics([fold]))
        _log_refit_importances(log, search.table, fold)
    _close_study(log, nested.final, {})
    _log_readable_models(log, search)

    name, estimate = plan.metric.name, performance.estimate
    threshold = {"threshold": search.model.blend.threshold} if plan.data.task.has_threshold else {}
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
        slices = json.dumps(json_ready(test.slices), indent=1)
        files = {"test_slices.json": slices} if test.slices else {}
        log.log_results(metrics=metrics, fold_metrics={}, tags={}, files=files)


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
        title = f"{trial.title} in {study.objective.name}, refitted, outer fold"
        files = figures.importance_figure(table, study.objective.data, [importance], title)
        log.add_to_trial(study.name, trial.number, files)


def _log_readable_models(log: SearchLog, search: FinishedSearch) -> None:
    """Log each readable model on its trial's run, and on the search's run too."""
    final = search.nested.final
    best = best_by_family(final.trials, search.plan.metric)
    for family, member in search.nested.readable.items():
        [trial] = [trial for trial in final.trials if trial.result is best[family]]
        files = figures.member_files(search.table, best[family].config.learner, member)
        log.add_to_trial(final.name, trial.number, files)
        log.log_files(files)


def _outer_files(search: FinishedSearch) -> dict[str, str]:
    """Return the plots and tables of the outer folds, by file name."""
    table, data, folds = search.table, search.plan.data, search.nested.fold_results
    measured, studies = [fold.importance for fold in folds], [fold.study.name for fold in folds]
    by_name = figures.importances_by_name(table, data, measured)
    files = figures.outer_figures(search) | figures.residual_files(search)
    if search.competitors:
        files["competitors.json"] = json.dumps(json_ready(search.competitors), indent=1)
    if table.slices:
        files["slices.json"] = json.dumps(json_ready(search.slices), indent=1)
    return files | {
        "predictions.csv": csv_text(search.predictions),
        "importance.csv": _by_study(by_name, "column", studies),
        "families.csv": _by_study(search.nested.comparison.scores, "family", studies),
    }


def _by_study(values: dict[str, list[float]], key: str, studies: list[str]) -> str:
    frame = pd.DataFrame.from_dict(values, orient="index", columns=studies)
    return csv_text(frame.assign(mean=frame.mean(axis=1)).reset_index(names=key))
