"""A clustering's study, and what is made of it: the model, and the cluster of every row."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from automl.clustering.criterion import Quality
from automl.clustering.findings import Clustering
from automl.clustering.methods import KMEANS, Method
from automl.clustering.model import ClusterModel
from automl.clustering.objective import ClusterFit, fit_and_score, fit_partition
from automl.clustering.report.plots import clusters_svg
from automl.clustering.sample import PointSample, draw_sample
from automl.execution.jobs import Config
from automl.recording.trials import TrialDetails
from automl.report.plots import importance_svg
from automl.spaces.space import Params
from automl.tuning.plain_study import PlainScheduler
from automl.tuning.proposals import Proposal
from automl.tuning.study import Study
from automl.tuning.trials import Origin, Trial
from automl.workflows.single_study import SingleStudySearch

NEIGHBOUR_SECONDS = 1.5e-5  # to assign a row by its nearest members, which is the slowest way


class ClusterScheduler(PlainScheduler):
    """Follows up a good trial with other numbers of clusters, and with other families."""

    _promising: tuple[tuple[Config[Method], Quality], ...] = ()

    def learn(self, proposal: Proposal, fits: Sequence[Any], trials: Sequence[Trial[Any]]) -> None:
        super().learn(proposal, fits, trials)
        if (fit := trials[-1].result) and fit.score > 0:
            self._promising += ((proposal.config, fit.quality),)

    def follow_ups(self) -> Iterator[Proposal]:
        """Yield variants of the best trial, in turn with those of the one with most clusters."""
        if not self._promising:
            return
        best = max(self._promising, key=lambda pair: pair[1].score)
        finest = max(self._promising, key=lambda pair: (pair[1].clusters, pair[1].score))
        variants = (self._variants(config, quality.clusters) for config, quality in (best, finest))
        for family, params in chain.from_iterable(zip(*variants, strict=True)):
            yield Proposal(self.search_space.nearest(family, params), Origin.FOLLOW_UP)

    def _variants(self, config: Config[Method], groups: int) -> list[tuple[str, Params]]:
        """Vary the count, family and space. A trial with too many clusters tells how many are real.
        One without false splits may have too few, and another may draw its borders better."""
        families, count = self.search_space.families, {"n_clusters": groups}
        real = config.params | count
        more = [real | {"n_clusters": groups + extra} for extra in (1, 2, 4)]
        return [
            (config.family, real),
            *((family, params) for family in families for params in (more[0], real)),
            *((start.config.family, start.config.params | count) for start in self.portfolio),
            *((family, params) for params in more[1:] for family in families),
        ]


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
