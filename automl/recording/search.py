"""Logs what belongs to a whole search, and to each of its studies."""

import io
import json
from contextlib import AbstractContextManager
from dataclasses import asdict

import pandas as pd

import automl
from automl.data.table import FeatureTable, Table
from automl.data.writing import write_csv
from automl.execution.jobs import Config
from automl.execution.versions import installed_versions
from automl.explain.permutation_importance import blend_shuffles
from automl.model_selection.metrics import mean_scores
from automl.recording.settings import Repeat, spaces_json
from automl.report.search import figures
from automl.report.search.readable import member_files, residual_files
from automl.report.search.result import SearchResult
from automl.report.search.summary import headline
from automl.tracking.runs import SearchLog, start_search
from automl.tracking.store import Store
from automl.tuning.nested import Brief, Findings, Verdict
from automl.tuning.optuna_records import as_journal
from automl.tuning.performance import Appraisal, outer_predictions
from automl.tuning.settings import Settings
from automl.tuning.study import Study
from automl.tuning.trials import Trial, best_by_family, complete


def open_log(
    store: Store, name: str, table: Table, brief: Brief, settings: Settings, token: str
) -> AbstractContextManager[SearchLog]:
    params = _params(table, brief, settings)
    return start_search(store, name, params=params, tags=search_tags(table), token=token)


def _params(table: Table, brief: Brief, settings: Settings) -> dict[str, object]:
    """Every setting, as it was resolved."""
    reading = {
        key: value for key, value in asdict(settings.reading).items() if value not in (None, ())
    }
    means, nest, target = brief.means, brief.nest, table.target
    return {
        **reading,
        **({"positive": target.classes[1]} if len(target.classes) == 2 else {}),
        **({"trials": means.trials} if means.budget is None else {"budget": f"{means.budget:g}s"}),
        **({"space": settings.space} if settings.space else {}),
        "target": target.name,
        "task": target.task.value,
        "metric": brief.metric.name,
        "rows": len(brief.data),
        "features": len(table.schema.names),
        "families": ",".join(brief.spaces),
        "ensemble": brief.options.ensemble,
        "validation": nest.label,
        "outer_folds": nest.folds,
        "inner_folds": max(len(level.inner) for level in nest.outer),
        "repeats": nest.repeats,
        "seed": brief.options.seed,
        "jobs": settings.jobs or means.cores,
    }


def search_tags(table: FeatureTable) -> dict[str, str]:
    warnings = {"automl.warnings": "\n".join(table.warnings)} if table.warnings else {}
    return {"automl.data_sha256": table.digest, "automl.version": automl.__version__, **warnings}


def _log_studies(log: SearchLog, brief: Brief, findings: Findings) -> None:
    for verdict in findings.verdicts:
        scores = mean_scores([verdict.answers], brief.data.task)
        _close(log, verdict.study, verdict.winner, {f"outer_{k}": v for k, v in scores.items()})
    _close(log, findings.final, findings.winner, {})


def _close(log: SearchLog, study: Study, winner: Trial, outer: dict[str, float]) -> None:
    [evidence] = complete([winner])
    log.close_study(
        study.bench.level.name,
        metrics={f"selection_{study.bench.metric.name}": evidence.score, **outer},
        params={"winner": f"{winner.family} #{winner.number}", "trials": len(study.trials)},
        files={"optuna.log": as_journal(study.record)},
    )


def _log_refit_importances(log: SearchLog, table: Table, verdict: Verdict) -> None:
    """Replace the rough importances of an outer study's winner and members by their refits'."""
    bench, measured = verdict.study.bench, {verdict.winner: verdict.shuffles}
    for trial in verdict.study.trials:
        alone = verdict.member_shuffles.get(Config.of(trial.family, trial.params))
        if alone and trial.evidence:
            measured[trial] = blend_shuffles(trial.evidence.blend, [alone])
    for trial, shuffles in measured.items():
        title = f"{figures.trial_title(bench, trial)}, refitted, outer fold"
        files = figures.importance_figure(table, bench.data, [shuffles], title)
        log.add_to_trial(bench.level.name, trial.number, files)


def _log_readable_models(log: SearchLog, table: Table, findings: Findings) -> None:
    """On the trial that each belongs to, and together on the search."""
    final = findings.final
    best = best_by_family(final.trials, final.bench.metric)
    for family, member in findings.readable.items():
        [trial] = [trial for trial in final.trials if trial.evidence is best[family]]
        files = member_files(table, family, member)
        log.add_to_trial(final.bench.level.name, trial.number, files)
        log.log_files(files)


def log_findings(
    log: SearchLog, table: Table, brief: Brief, findings: Findings, appraisal: Appraisal
) -> None:
    _log_studies(log, brief, findings)
    _log_readable_models(log, table, findings)
    for verdict in findings.verdicts:
        _log_refit_importances(log, table, verdict)
    name, estimate, data = brief.metric.name, appraisal.estimate, brief.data
    folds = [verdict.answers for verdict in findings.verdicts]
    counted = [verdict.answers for verdict in appraisal.verdicts]
    shuffles = [verdict.shuffles for verdict in findings.verdicts]
    title = figures.with_row_count("Outer folds", [each.rows.index for each in findings.verdicts])
    studies = [level.name for level in brief.nest.outer]
    threshold = {"threshold": findings.refitted.blend.threshold} if data.classes == 2 else {}
    log.log_results(
        metrics={
            **{f"outer_{key}": value for key, value in mean_scores(counted, data.task).items()},
            f"outer_{name}_low": estimate.low,
            f"outer_{name}_high": estimate.high,
            f"baseline_{name}": appraisal.baseline,
            **threshold,
        },
        fold_metrics={f"outer_{name}": estimate.folds},
        tags={
            "automl.winner": findings.winner.family,
            "automl.comparison": findings.comparison.basis,
        },
        files={
            **figures.fit_figure(table, folds, title),
            **figures.confusion_figure(table, folds, brief.nest.repeats, title),
            **figures.importance_figure(table, data, shuffles, "Outer models on their outer folds"),
            **residual_files(findings),
            "predictions.csv": csv_text(outer_predictions(table, findings)),
            "importance.csv": _by_study(
                figures.importances_by_name(table, data, shuffles), "column", studies
            ),
            "families.csv": _by_study(findings.comparison.scores, "family", studies),
            "columns.csv": csv_text(pd.DataFrame(table.readings).astype(str)),
            "search_spaces.json": spaces_json(brief.spaces),
            "versions.json": json.dumps(installed_versions(), indent=1),
        },
    )


def log_front_page(
    log: SearchLog, findings: Findings, result: SearchResult, repeat: Repeat, report: str
) -> None:
    """What a reader of the search's run wants first."""
    final = findings.final.bench
    log.log_files({"report.html": report, "config.yaml": repeat.config})
    log.describe(
        headline=headline(result),
        winner_run_id=log.trial_run_id(final.level.name, findings.winner.number),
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
