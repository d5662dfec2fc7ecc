"""Logs a clustering in the layout of a search, and registers its winner."""

from contextlib import AbstractContextManager

import pandas as pd

from automl.clustering.objective import STUDY, ClusterFit
from automl.clustering.planning import METRIC, ClusterPlan
from automl.clustering.result import Clustering
from automl.data.table import FeatureTable
from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.data.writing import csv_text
from automl.execution.jobs import derive_seed
from automl.execution.versions import learner_versions
from automl.messages import option
from automl.promotion.decision import Gate, Registration
from automl.promotion.registering import register
from automl.recording.common import input_files, search_tags
from automl.recording.settings import spaces_json
from automl.report.cluster_plots import clusters_svg
from automl.report.clustering.result import ClusterResult
from automl.report.plots import importance_svg
from automl.serving.saving import Package
from automl.tracking.runs import SearchLog, TrialEntry, start_search
from automl.tracking.store import Store
from automl.tuning.optuna_records import as_journal
from automl.tuning.trials import Trial

SCORE = f"selection_{METRIC}"
RENUMBERED = (
    "A new clustering numbers its clusters anew, so it never replaces the champion by itself."
)


def identity_of(plan: ClusterPlan) -> dict[str, str]:
    """All that must be the same for one clustering to resume another."""
    options = {key: value for key, value in plan.options.items() if key != "budget"}
    if plan.settings.space:
        options["space"] = spaces_json(plan.families)
    return {
        "the task": "clustering",
        "the data": plan.table.digest,
        **{option(key): str(value) for key, value in options.items()},
        **{f"the version of {name}": each for name, each in learner_versions().items()},
    }


def open_log(
    store: Store, name: str, plan: ClusterPlan, token: str
) -> AbstractContextManager[SearchLog]:
    table = plan.table
    params = {
        **plan.options,
        "task": "clustering",
        "metric": METRIC,
        "rows": len(table.features),
        "sampled_rows": len(plan.sample),
        "features": len(table.schema.names),
        "families": ",".join(plan.families),
        "jobs": plan.jobs,
    }
    tags = {**search_tags(table), "automl.task": "clustering"}
    return start_search(store, name, params=params, tags=tags, token=token)


def log_trial(log: SearchLog, table: FeatureTable, trial: Trial[ClusterFit]) -> None:
    family, outcome = trial.family, trial.result
    mark = f"{derive_seed(family, trial.params, outcome and outcome.score, trial.error):08x}"
    if log.has_trial(STUDY, trial.number, mark):
        return
    entry = TrialEntry(
        study=STUDY,
        number=trial.number,
        family=family,
        origin=trial.origin.value,
        state=trial.state.value,
        params=trial.params,
        metrics=_metrics(outcome) if outcome else {},
        files=_figures(table, outcome, f"{family} #{trial.number}") if outcome else {},
        error=trial.error,
        started=trial.started,
        ended=trial.ended,
        fingerprint=mark,
    )
    log.log_trial(entry)


def register_winner(
    store: Store, name: str, run_id: str, plan: ClusterPlan, clustering: Clustering
) -> Registration:
    table, found = plan.table, clustering.found
    tags = {
        "automl.task": "clustering",
        "automl.metric": METRIC,
        "automl.estimate": str(clustering.outcome.judgement.score if found else 0.0),
        "automl.winner": clustering.best.family if found else "no clusters",
    }
    files = {PROFILE_FILE: TrainingProfile.of(table.features).to_bytes()}
    package = Package(
        clustering.model, table.sample, rows_kept_by=clustering.rows_kept_by, files=files
    )
    gate = Gate(False, RENUMBERED)
    return register(store, name, package, run_id=run_id, tags=tags, judge=lambda champion: gate)


def log_results(
    log: SearchLog,
    plan: ClusterPlan,
    clustering: Clustering,
    result: ClusterResult,
    report: str,
) -> None:
    table, best = plan.table, clustering.best
    metrics = _metrics(clustering.outcome) if result.found else {SCORE: 0.0, "clusters": 1}
    winner = f"{best.family} #{best.number}" if result.found else "no clusters"
    log.close_study(
        STUDY,
        metrics={SCORE: metrics[SCORE]},
        params={"winner": winner, "trials": len(clustering.trials)},
        files={"optuna.log": as_journal(clustering.optuna_study)},
    )
    log.log_results(
        metrics=metrics,
        fold_metrics={},
        tags={"automl.winner": best.family if result.found else winner},
        files={
            **(_figures(table, clustering.outcome, winner) if result.found else {}),
            "report.html": report,
            "clusters.csv": csv_text(
                pd.DataFrame({"cluster": result.labels}).reset_index(names="row")
            ),
            **input_files(table, plan.families),
        },
    )
    log.describe(
        headline=result.headline,
        winner_run_id=log.trial_run_id(STUDY, best.number),
        name=result.name,
        version=result.version,
        ranking_key=SCORE,
        higher_is_better=True,
    )


def _metrics(outcome: ClusterFit) -> dict[str, float]:
    judgement = outcome.judgement
    return {
        SCORE: judgement.score,
        "selection_separation": judgement.separation,
        "selection_stability": judgement.stability,
        "selection_evidence": judgement.trial_result,
        "clusters": judgement.clusters,
        "pieces": len(judgement.joined),
        "fit_seconds": outcome.seconds,
    }


def _figures(table: FeatureTable, outcome: ClusterFit, title: str) -> dict[str, str]:
    return {
        "clusters.svg": clusters_svg(outcome.plane, outcome.labels, title),
        "importance.svg": importance_svg(
            [str(name) for name in table.schema.names],
            outcome.column_shares,
            title=f"What separates the clusters of {title}, {len(outcome.labels):,} rows",
            axis="Share of the clustering that the column tells alone",
        ),
    }
