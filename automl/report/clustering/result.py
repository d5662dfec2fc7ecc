"""What a clustering returns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna
import pandas as pd

from automl.clustering.fitting import Outcome
from automl.clustering.planning import METRIC, ClusterPlan
from automl.clustering.profiles import Separator, separators, standing_out
from automl.clustering.result import Clustering
from automl.clustering.study import Trial
from automl.messages import message
from automl.report.clustering.summary import summarise
from automl.report.result import Result
from automl.runtime.clusters import ClusterModel
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.tracking.registry import Registration
from automl.tuning.trials import State

FAINT_SEPARATION = 0.5
FEW_ROWS = 50
FEW_TRIALS = 12


@dataclass(frozen=True)
class Cluster:
    number: int
    rows: int
    separation: float  # from its nearest neighbour
    stability: float
    traits: list[str]  # such as "high income"


@dataclass(frozen=True)
class Candidate:
    """A complete trial."""

    trial: int
    family: str
    pieces: int  # into which the method cut the rows
    n_clusters: int  # once those with no valley between them are joined
    score: float
    separation: float  # of the two least separate clusters
    stability: float
    params: dict[str, Any]

    @classmethod
    def of(cls, trial: Trial, outcome: Outcome) -> "Candidate":
        judged, config = outcome.judgement, trial.config
        measures = (judged.clusters, judged.score, judged.separation, judged.stability)
        return cls(trial.number, config.family, len(judged.joined), *measures, config.params)


@dataclass(frozen=True, repr=False, kw_only=True)
class ClusterResult(Result):
    """Printing it gives the summary of `automl cluster`, and `to_dict` gives its JSON.

    That leaves out these attributes for further work:

    - `labels`: the cluster of each row, in the table's order.
    - `separators`: the most telling columns, with what each is like in each cluster.
    - `leaderboard`: the complete trials, the best first.
    - `model`: the registered model, whose `predict` takes a DataFrame.
    - `study`: the Optuna study.
    """

    rows: int
    found: bool  # whether the table has clusters
    n_clusters: int
    clusters: list[Cluster]  # empty if it has none
    winner: Candidate | None
    columns: dict[str, float]  # those that separate the clusters, and the share that each tells
    families: list[Candidate]  # the best of each
    trials: dict[str, int]
    warnings: list[str]
    seconds: dict[str, float]
    labels: Array = field(compare=False)
    separators: list[Separator] = field(compare=False)
    leaderboard: pd.DataFrame = field(compare=False)
    model: ClusterModel = field(compare=False)
    study: optuna.Study = field(compare=False)

    def __repr__(self) -> str:
        return summarise(self)


def make_result(
    plan: ClusterPlan,
    clustering: Clustering,
    registration: Registration,
    run_id: str,
    tracking_uri: str | None,
    seconds: float,
) -> ClusterResult:
    table, study, labels, found = plan.table, clustering.study, clustering.labels, clustering.found
    ranking = [Candidate.of(*pair) for pair in study.ranking]
    best_by_family: dict[str, Candidate] = {}
    for candidate in ranking:
        best_by_family.setdefault(candidate.family, candidate)
    columns = separators(table, labels, clustering.outcome.column_shares) if found else []
    clusters = _clusters(clustering, columns) if found else []
    states = Counter(trial.state for trial in study.trials)
    return ClusterResult(
        **vars(registration),
        run_id=run_id,
        tracking_uri=tracking_uri,
        task="clustering",
        metric=METRIC,
        rows=len(labels),
        found=found,
        n_clusters=len(clusters) or 1,
        clusters=clusters,
        winner=ranking[0] if found else None,
        columns={column.name: column.share for column in columns},
        families=list(best_by_family.values()),
        trials={state.value: states[state] for state in State},
        warnings=[*table.warnings, *_doubts(plan, clusters, len(ranking))],
        seconds={"total": round(seconds, 2)},
        labels=labels,
        separators=columns,
        leaderboard=pd.DataFrame(map(vars, ranking)),
        model=clustering.model,
        study=study.record,
    )


def _clusters(clustering: Clustering, columns: list[Separator]) -> list[Cluster]:
    judgement = clustering.outcome.judgement
    sizes = np.bincount(clustering.labels, minlength=judgement.clusters)
    measures = zip(sizes, judgement.separations, judgement.stabilities, strict=True)
    return [
        Cluster(number, int(rows), float(separation), float(steady), standing_out(columns, number))
        for number, (rows, separation, steady) in enumerate(measures)
    ]


def _doubts(plan: ClusterPlan, clusters: list[Cluster], trials: int) -> list[str]:
    doubts = []
    if len(faint := [each.number for each in clusters if each.separation < FAINT_SEPARATION]) > 1:
        doubts.append(
            f"Clusters {listing(faint, 12)} are each only faintly separated from a neighbour. "
            "Rows near the border could belong to either, and there may be fewer clusters."
        )
    if len(plan.sample) < FEW_ROWS:
        doubts.append(
            "With so few rows, only clusters that stand far apart and have a dozen rows each can "
            "be told from chance."
        )
    if trials < FEW_TRIALS and not plan.settings.space:
        more = message("more {trials}." if plan.settings.trials else "a longer {budget}.")
        doubts.append("So few trials can miss clusters. Run it again with " + more)
    return doubts
