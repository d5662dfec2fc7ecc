"""Logs what belongs to a whole search, and to each of its studies."""

import io
import json
from contextlib import AbstractContextManager
from dataclasses import asdict

import pandas as pd

import automl
from automl.data.table import FeatureTable, Table
from automl.data.writing import write_csv
from automl.execution.versions import installed_versions
from automl.explain.permutation_importance import blend_importances
from automl.messages import for_command
from automl.model_selection.metrics import mean_scores
from automl.recording.settings import Repeat, spaces_json
from automl.report.search import figures
from automl.report.search.readable import member_files, residual_files
from automl.report.search.result import SearchResult
from automl.report.search.summary import headline
from automl.tracking.runs import SearchLog, start_search
from automl.tracking.store import Store
from automl.tuning.nested import NestedResult, OuterFoldResult, SearchPlan
from automl.tuning.optuna_records import as_journal
from automl.tuning.performance import PerformanceEstimate, outer_predictions
from automl.tuning.settings import Settings
from automl.tuning.trials import StudyResult, best_by_family


def open_log(
    store: Store, name: str, table: Table, plan: SearchPlan, settings: Settings, token: str
) -> AbstractContextManager[SearchLog]:
    params = _params(table, plan, settings)
    return start_search(store, name, params=params, tags=search_tags(table), token=token)


def _params(table: Table, plan: SearchPlan, settings: Settings) -> dict[str, object]:
    """Every setting, as it was resolved."""
    reading = {
        key: value for key, value in asdict(settings.reading).items() if value not in (None, ())
    }
    means, splits, target = plan.means, plan.splits, table.target
    return {
        **reading,
        **({"positive": target.classes[1]} if len(target.classes) == 2 else {}),
        **({"trials": means.trials} if means.budget is None else {"budget": f"{means.budget:g}s"}),
        **({"space": settings.space} if settings.space else {}),
        "target": target.name,
        "task": target.task.value,
        "metric": plan.metric.name,
        "rows": len(plan.data),
        "features": len(table.schema.names),
        "families": ",".join(plan.families),
        "ensemble": plan.options.ensemble,
        "validation": splits.label,
        "outer_folds": splits.folds,
        "inner_folds": max(len(level.inner) for level in splits.outer),
        "repeats": splits.repeats,
        "seed": plan.options.seed,
        "jobs": settings.jobs or means.cores,
    }


def search_tags(table: FeatureTable) -> dict[str, str]:
    text = "\n".join(map(for_command, table.warnings))
    warnings = {"automl.warnings": text} if text else {}
    return {"automl.data_sha256": table.digest, "automl.version": automl.__version__, **warnings}


def _log_studies(log: SearchLog, plan: SearchPlan, nested: NestedResult) -> None:
    for fold_result in nested.fold_results:
        scores = mean_scores([fold_result.answers], plan.data.task)
        _close(log, fold_result.study, {f"outer_{k}": v for k, v in scores.items()})
    _close(log, nested.final, {})


def _close(log: SearchLog, study: StudyResult, outer: dict[str, float]) -> None:
    winner = study.winner
    log.close_study(
        study.objective.level.name,
        metrics={f"selection_{study.objective.metric.name}": study.best.score, **outer},
        params={"winner": f"{winner.family} #{winner.number}", "trials": len(study.trials)},
        files={"optuna.log": as_journal(study.optuna_study)},
    )


def _log_refit_importances(log: SearchLog, table: Table, fold_result: OuterFoldResult) -> None:
    """Replace the rough importances of an outer study's winner and members by their refits'."""
    objective, measured = (
        fold_result.study.objective,
        {fold_result.study.winner: fold_result.importance},
    )
    by_params = {(c.family, c.items): each for c, each in fold_result.member_importances.items()}
    for trial in fold_result.study.trials:
        alone = by_params.get((trial.family, tuple(trial.params.items())))
        if alone and trial.result:
            measured[trial] = blend_importances(trial.result.blend, [alone])
    for trial, shuffles in measured.items():
        title = f"{figures.trial_title(objective, trial)}, refitted, outer fold"
        files = figures.importance_figure(table, objective.data, [shuffles], title)
        log.add_to_trial(objective.level.name, trial.number, files)


def _log_readable_models(log: SearchLog, table: Table, nested: NestedResult) -> None:
    """On the trial that each belongs to, and together on the search."""
    final = nested.final
    best = best_by_family(final.trials, final.objective.metric)
    for family, member in nested.readable.items():
        [trial] = [trial for trial in final.trials if trial.result is best[family]]
        files = member_files(table, best[family].config.learner, member)
        log.add_to_trial(final.objective.level.name, trial.number, files)
        log.log_files(files)


def log_results(
    log: SearchLog,
    table: Table,
    plan: SearchPlan,
    nested: NestedResult,
    performance: PerformanceEstimate,
) -> None:
    _log_studies(log, plan, nested)
    _log_readable_models(log, table, nested)
    for fold_result in nested.fold_results:
        _log_refit_importances(log, table, fold_result)
    name, estimate, data = plan.metric.name, performance.estimate, plan.data
    folds = [fold_result.answers for fold_result in nested.fold_results]
    counted = [fold_result.answers for fold_result in performance.fold_results]
    shuffles = [fold_result.importance for fold_result in nested.fold_results]
    title = figures.with_row_count("Outer folds", [each.rows.index for each in nested.fold_results])
    studies = [level.name for level in plan.splits.outer]
    threshold = {"threshold": nested.refitted.blend.threshold} if data.classes == 2 else {}
    log.log_results(
        metrics={
            **{f"outer_{key}": value for key, value in mean_scores(counted, data.task).items()},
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
        files={
            **figures.fit_figure(table, folds, title),
            **figures.confusion_figure(table, folds, plan.splits.repeats, title),
            **figures.importance_figure(table, data, shuffles, "Outer models on their outer folds"),
            **residual_files(nested),
            "predictions.csv": csv_text(outer_predictions(table, nested)),
            "importance.csv": _by_study(
                figures.importances_by_name(table, data, shuffles), "column", studies
            ),
            "families.csv": _by_study(nested.comparison.scores, "family", studies),
            "columns.csv": csv_text(pd.DataFrame(table.readings).astype(str)),
            "search_spaces.json": spaces_json(plan.families),
            "versions.json": json.dumps(installed_versions(), indent=1),
        },
    )


def log_front_page(
    log: SearchLog, nested: NestedResult, result: SearchResult, repeat: Repeat, report: str
) -> None:
    """What a reader of the search's run wants first."""
    final = nested.final.objective
    log.log_files({"report.html": report, "config.yaml": repeat.config})
    log.describe(
        headline=headline(result),
        winner_run_id=log.trial_run_id(final.level.name, nested.final.winner.number),
        registration=result,
        ranking_key=f"selection_{final.metric.name}",
        higher_is_better=final.metric.higher_is_better,
    )


def _by_study(values: dict[str, list[float]], key: str, studies: list[str]) -> str:
    frame = pd.DataFrame.from_dict(values, orient="index", columns=studies)
    return csv_text(frame.assign(mean=frame.mean(axis=1)).reset_index(names=key))


def csv_text(frame: pd.DataFrame) -> str:
    text = io.StringIO()
    write_csv(frame, text)
    return text.getvalue()
