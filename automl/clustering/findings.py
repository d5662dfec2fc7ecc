"""What a clustering has found, as it is logged, judged and reported."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from automl.clustering import criterion
from automl.clustering.model import ClusterModel
from automl.clustering.objective import ClusterFit, plane
from automl.clustering.report import plots
from automl.clustering.report.result import (
    FAINT_SEPARATION,
    Candidate,
    ClusterResult,
    clusters_of,
    doubts,
    separators,
)
from automl.clustering.sample import FOLDS, PointSample
from automl.data.writing import csv_text
from automl.promotion.version_tags import Gate
from automl.recording.trials import TrialDetails
from automl.report.command import Repeat
from automl.report.leaderboard import count_failures
from automl.report.page import render
from automl.report.result import by_importance, plots_among
from automl.runtime.task import Array
from automl.serving.export import IMPUTER
from automl.serving.loading import LoadedModel
from automl.tracking.store import Store
from automl.tuning.trials import Trial
from automl.workflows.single_study import StudyFindings

RENUMBERED = (
    "A new clustering numbers its clusters anew, so it never replaces the champion by itself."
)


@dataclass(frozen=True)
class Clustering(StudyFindings[ClusterFit]):
    """A finished clustering. Where the table has no clusters, every row is in cluster 0."""

    model: ClusterModel
    sample: PointSample
    ranking: list[tuple[Trial[ClusterFit], ClusterFit]]  # the complete trials, the best first
    found: bool
    labels: Array  # of all the table's rows, from the model

    @property
    def winner_names(self) -> tuple[str, str]:
        return super().winner_names if self.found else ("no clusters", "no clusters")

    @cached_property
    def details(self) -> TrialDetails:
        none_found = TrialDetails({self.search.score_key: 0.0, "clusters": 1}, {})
        metrics, files = super().details if self.found else none_found
        labels = pd.DataFrame({"cluster": self.labels}).reset_index(names="row")
        return TrialDetails(metrics, files | {"clusters.csv": csv_text(labels)})

    @property
    def rows_kept_by(self) -> list[str]:
        has_imputer = self.model.coordinates.imputer is not None
        return super().rows_kept_by * self.found + [IMPUTER] * has_imputer

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [Candidate.of(trial, fit.quality) for trial, fit in self.ranking]

    def judge(self, champion: LoadedModel, store: Store) -> Gate:
        return Gate(False, RENUMBERED).with_override()

    def result(self, **shared: Any) -> ClusterResult:
        best, fields = self.ranking[0][1], self.table_fields()
        ranking = self.candidates
        best_by_family: dict[str, Candidate] = {}
        for candidate in ranking:
            best_by_family.setdefault(candidate.family, candidate)
        columns, clusters, names = [], [], self.search.table.schema.names
        if self.found:
            columns = separators(self.search.table, self.labels, best.column_shares)
            clusters = clusters_of(best.quality, self.labels, columns)
        fields["warnings"] += doubts(clusters, len(self.sample), len(ranking), self.search.settings)
        return ClusterResult(
            **shared,
            **fields,
            found=self.found,
            n_clusters=len(clusters) or 1,
            clusters=clusters,
            winner=ranking[0] if self.found else None,
            columns={column.name: column.share for column in columns},
            families=list(best_by_family.values()),
            plots=plots_among(self.details.files),
            importances=by_importance(names, best.column_shares * self.found),
            labels=self.labels,
            separators=columns,
            leaderboard=pd.DataFrame(map(vars, ranking)),
            model=self.model,
            study=self.study.optuna_study,
        )

    def report(self, result: ClusterResult, repeat: Repeat) -> str:
        search, best, coordinates = self.search, self.ranking[0][1], self.sample.coordinates
        logged = coordinates.numeric[coordinates.logged]
        if self.found:
            rows = plots.clusters_panel(best.plane, best.labels, "The rows, by cluster")
        else:
            zeros = np.zeros(len(self.sample), dtype=np.intp)
            flat = plane(self.sample.common, zeros)
            rows = plots.clusters_panel(flat, zeros, "All in one cluster")
        return render(
            "automl.clustering.report",
            "report.html",
            result=result,
            repeat=repeat,
            table=search.table,
            settings=search.settings,
            quality=best.quality,
            criterion=criterion,
            faint=FAINT_SEPARATION,
            methods=search.families,
            sampled=len(self.sample),
            folds=FOLDS,
            logged=[search.table.schema.names[at] for at in logged],
            imputed=coordinates.imputer is not None,
            failures=count_failures(self.study.trials),
            colour_of=plots.colour_of,
            map=rows,
            by_count=plots.scores_by_count(self.candidates, list(search.families)),
            by_trial=plots.scores_by_trial(self.candidates, len(self.study.trials)),
            families=[(name, plots.colour_of(at)) for at, name in enumerate(search.families)],
        )
