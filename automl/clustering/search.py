"""A clustering's study, and what is made of it: the model, and the cluster of every row."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from automl.clustering.findings import Clustering
from automl.clustering.methods import KMEANS, Method
from automl.clustering.model import ClusterModel
from automl.clustering.objective import ClusterFit, fit_and_score, fit_partition
from automl.clustering.report.plots import clusters_svg
from automl.clustering.sample import PointSample, draw_sample
from automl.clustering.scheduler import ClusterScheduler
from automl.execution.jobs import Config
from automl.recording.trials import TrialDetails
from automl.report.plots import importance_svg
from automl.tuning.study import Study
from automl.workflows.single_study import SingleStudySearch

NEIGHBOUR_SECONDS = 1.5e-5  # to assign a row by its nearest members, which is the slowest way


class ClusterSearch(SingleStudySearch[ClusterFit]):
    kind = "clustering"
    metric = "cluster_score"
    scheduler_class = ClusterScheduler
    target, default_name = "(clusters)", "clusters"

    @cached_property
    def sample(self) -> PointSample:
        return draw_sample(self.table.features, self.settings.seed)

    def fitter(self) -> Callable[[Config[Method], int], ClusterFit]:
        return partial(fit_and_score, self.sample)

    def params(self) -> dict[str, object]:
        return super().params() | {"sampled_rows": len(self.sample)}

    def describe_plan(self) -> list[str]:
        (task, plan), sampled = super().describe_plan(), len(self.sample)
        is_part = sampled < len(self.table.features)
        return [task + f", of which the trials use {sampled:,}" * is_part, plan]

    def closing_seconds(self) -> float:
        """Estimate how long it takes to assign every row after the study."""
        before = time.thread_time()
        self.sample.coordinates(self.sample.features)
        per_row = (time.thread_time() - before) / len(self.sample) + NEIGHBOUR_SECONDS
        return per_row * len(self.table.features)

    def describe_fit(self, fit: ClusterFit, title: str) -> TrialDetails:
        quality = fit.quality
        metrics = super().describe_fit(fit, title).metrics | {
            "selection_separation": quality.separation,
            "selection_stability": quality.stability,
            "selection_evidence": quality.z_score,
            "clusters": quality.clusters,
            "pieces": len(quality.joined),
        }
        importances = importance_svg(
            [str(name) for name in self.table.schema.names],
            fit.column_shares,
            title=f"What separates the clusters of {title}, {len(fit.labels):,} rows",
            axis="Share of the clustering that the column tells alone",
        )
        clusters = clusters_svg(fit.plane, fit.labels, title)
        return TrialDetails(metrics, {"clusters.svg": clusters, "importance.svg": importances})

    def conclude(self, study: Study[ClusterFit]) -> Clustering:
        sample, coordinates = self.sample, self.sample.coordinates
        complete = [(trial, trial.result) for trial in study.trials if trial.result]
        ranking = sorted(complete, key=lambda pair: pair[1].quality.rank, reverse=True)
        winner, partition = ranking[0][0], ranking[0][1].partition
        if not (found := any(fit.quality.convincing for _, fit in ranking)):
            one_cluster = Config.of(KMEANS, {"n_clusters": 1})
            partition = fit_partition(sample, one_cluster, 0, np.arange(len(sample)))
            coordinates = replace(coordinates, imputer=None)
        model = ClusterModel(self.stored.schema, coordinates, partition)
        purpose, labels = "It assigns each row to a cluster.", model.assign(self.stored.features)
        return Clustering(self, study, winner, model, purpose, sample, ranking, found, labels)
