"""Logs a clustering in the layout of a search."""

from contextlib import AbstractContextManager

import pandas as pd

from automl.clustering.objective import STUDY, ClusterFit
from automl.clustering.planning import METRIC, ClusterPlan
from automl.clustering.result import Clustering
from automl.data.table import FeatureTable
from automl.data.writing import csv_text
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
from automl.report.cluster_plots import clusters_svg
from automl.report.clustering.result import ClusterResult
from automl.report.plots import importance_svg
from automl.tracking.runs import SearchLog, start_search
from automl.tracking.store import Store
from automl.tuning.trials import Trial

SCORE = f"selection_{METRIC}"


def identity_of(plan: ClusterPlan) -> dict[str, str]:
    options = {key: value for key, value in plan.options.items() if key != "budget"}
    return {"the task": "clustering", **identity_from(plan.table, options, plan.families)}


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
    return start_search(
        store,
        name,
        params=params,
        tags=tags,
        token=token,
        dataset=dataset_of(table, name, {}),
        files=input_files(table, plan.families),
    )


def best_score(log: SearchLog) -> BestScore:
    return BestScore(log, f"best_{SCORE}", higher_is_better=True)


def record_trial(
    log: SearchLog, table: FeatureTable, trial: Trial[ClusterFit], best: BestScore
) -> None:
    def describe(fit: ClusterFit) -> Description:
        return _metrics(fit), _figures(table, fit, trial.title)

    log_trial(log, STUDY, trial, trial.result and trial.result.score, describe, best)


def log_results(log: SearchLog, clustering: Clustering, result: ClusterResult, report: str) -> None:
    table, best = clustering.plan.table, clustering.best
    metrics = _metrics(clustering.outcome) if result.found else {SCORE: 0.0, "clusters": 1}
    winner = best.title if result.found else "no clusters"
    close_study(log, clustering.optuna_study, winner, {SCORE: metrics[SCORE]})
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
        },
    )
    log.describe(
        headline=result.headline,
        winner_run_id=log.trial_run_id(STUDY, best.number),
        name=result.name,
        version=result.version,
        score_key=SCORE,
        ranking_key=SCORE,
        higher_is_better=True,
    )


def _metrics(outcome: ClusterFit) -> dict[str, float]:
    quality = outcome.quality
    return {
        SCORE: quality.score,
        "selection_separation": quality.separation,
        "selection_stability": quality.stability,
        "selection_evidence": quality.z_score,
        "clusters": quality.clusters,
        "pieces": len(quality.joined),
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
