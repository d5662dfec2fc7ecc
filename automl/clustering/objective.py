"""What a worker does for one trial: cluster the sample, cluster it again by fold, and score it."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from automl.clustering.criterion import Quality, by_size, score_clustering
from automl.clustering.methods import Method
from automl.clustering.preparation import PREPARATION_PARAMETERS, Preparation
from automl.clustering.projection import column_shares, plane
from automl.clustering.sample import FOLDS, Sample
from automl.execution.jobs import Config, EvaluationRequest, Failure, Job, derive_seed
from automl.model_selection.splits import Rows
from automl.runtime.clusters import Partition
from automl.runtime.task import Array
from automl.tuning.trials import Origin

STUDY = "final"
MOST_CLUSTERS = 50


@dataclass(frozen=True)
class ClusterFit:
    """The result of a trial."""

    partition: Partition
    labels: Array  # of the sample's rows
    quality: Quality
    plane: Array  # two coordinates for each of those rows
    column_shares: Array
    seconds: float

    @property
    def score(self) -> float:
        return self.quality.score


@dataclass(frozen=True)
class ClusterObjective:
    """A trial is one job on the whole sample, since its score compares the folds' clusters."""

    sample: Sample
    name: str = STUDY
    direction: Literal["maximize"] = "maximize"

    @property
    def requests(self) -> list[EvaluationRequest]:
        rows = Rows.of(np.arange(len(self.sample)))
        return [EvaluationRequest(train=rows, test=rows)]

    def evaluate(
        self, config: Config[Method], origin: Origin, outcomes: Sequence[ClusterFit]
    ) -> ClusterFit:
        return outcomes[0]


def run_job(sample: Sample, job: Job) -> list[ClusterFit] | Failure:
    fit = fit_and_score(sample, job.config, derive_seed(job.seed, job.config))
    return fit if isinstance(fit, Failure) else [fit]


def fit_and_score(sample: Sample, config: Config[Method], seed: int) -> ClusterFit | Failure:
    started = time.perf_counter()
    try:
        with warnings.catch_warnings(action="ignore"):  # a fit that did not converge scores badly
            partition = fit_partition(sample, config, seed, np.arange(len(sample)))
            labels = partition(sample.points)
            if labels.max() >= MOST_CLUSTERS:
                raise ValueError(f"{labels.max() + 1} clusters, and the limit is {MOST_CLUSTERS}")
            others = (np.flatnonzero(sample.folds != fold) for fold in range(FOLDS))
            refits = [fit_partition(sample, config, seed, rows) for rows in others]
    except ValueError as error:
        return Failure(f"{type(error).__name__}: {error}", time.perf_counter() - started)
    quality = score_clustering(sample, labels, refits)
    if quality.clusters > 1:  # else the plots at least show what the method did
        partition = replace(partition, numbers=quality.joined[partition.numbers])
        labels = quality.joined[labels]
    return ClusterFit(
        partition,
        labels,
        quality,
        plane(partition.projection(sample.points), labels),
        column_shares(sample.features, labels),
        time.perf_counter() - started,
    )


def fit_partition(sample: Sample, config: Config[Method], seed: int, rows: Array) -> Partition:
    params = config.params
    preparation = Preparation(**{k: params.pop(k) for k in PREPARATION_PARAMETERS & set(params)})
    projection = preparation.fit(sample, rows)
    points = projection(sample.points[rows])
    assigner = config.learner.fit(points, seed, **params)
    return Partition(projection, assigner, by_size(assigner.predict(points), MOST_CLUSTERS))
