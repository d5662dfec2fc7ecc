"""What a worker does for one trial: cluster the sample, cluster it again by fold, and score it."""

import time
from dataclasses import dataclass, replace

import numpy as np

from automl.clustering.criterion import Quality, by_size, score_clustering
from automl.clustering.methods import Method
from automl.clustering.model import Partition
from automl.clustering.preparation import PREPARATION_PARAMETERS, Preparation
from automl.clustering.projection import column_shares, plane
from automl.clustering.sample import FOLDS, PointSample
from automl.execution.jobs import Config
from automl.runtime.task import Array

MAX_CLUSTERS = 50


@dataclass(frozen=True)
class ClusterFit:
    """The result of one trial of a clustering."""

    partition: Partition
    labels: Array  # of the sample's rows
    quality: Quality
    plane: Array  # two coordinates for each of those rows
    column_shares: Array
    seconds: float

    @property
    def score(self) -> float:
        return self.quality.score


def fit_and_score(sample: PointSample, config: Config[Method], seed: int) -> ClusterFit:
    started = time.perf_counter()
    partition = fit_partition(sample, config, seed, np.arange(len(sample)))
    labels = partition(sample.points)
    if labels.max() >= MAX_CLUSTERS:
        raise ValueError(f"{labels.max() + 1} clusters, and the limit is {MAX_CLUSTERS}")
    others = (np.flatnonzero(sample.folds != fold) for fold in range(FOLDS))
    refits = [fit_partition(sample, config, seed, rows) for rows in others]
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


def fit_partition(sample: PointSample, config: Config[Method], seed: int, rows: Array) -> Partition:
    params = config.params
    preparation = {name: params.pop(name) for name in PREPARATION_PARAMETERS & set(params)}
    projection = Preparation(**preparation).fit(sample, rows)
    points = projection(sample.points[rows])
    assigner = config.learner.fit(points, seed, **params)
    return Partition(projection, assigner, by_size(assigner.predict(points), MAX_CLUSTERS))
