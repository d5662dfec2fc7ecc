"""What a worker does for one trial: cluster the sample, cluster it again by fold, and judge."""

import math
import time
import warnings
from dataclasses import dataclass, replace

import numpy as np

from automl.clustering.criterion import Judgement, by_size, judge
from automl.clustering.methods import Method
from automl.clustering.preparation import PREPARATION_PARAMETERS, Preparation
from automl.clustering.projection import column_shares, plane
from automl.clustering.sample import FOLDS, Sample
from automl.execution.jobs import Config, Failure
from automl.runtime.clusters import Partition
from automl.runtime.task import Array

MOST_CLUSTERS = 50


@dataclass(frozen=True)
class Job:
    config: Config[Method]
    seed: int
    patience: float = math.inf
    warms: None = None


@dataclass(frozen=True)
class Outcome:
    partition: Partition
    labels: Array  # of the sample's rows
    judgement: Judgement
    plane: Array  # two coordinates for each of those rows
    column_shares: Array
    seconds: float


def run_job(sample: Sample, job: Job) -> Outcome | Failure:
    started = time.perf_counter()
    try:
        with warnings.catch_warnings(action="ignore"):  # a fit that did not converge scores badly
            partition = fit_partition(sample, job, np.arange(len(sample)))
            labels = partition(sample.points)
            if labels.max() >= MOST_CLUSTERS:
                raise ValueError(f"{labels.max() + 1} clusters, and the limit is {MOST_CLUSTERS}")
            others = (np.flatnonzero(sample.folds != fold) for fold in range(FOLDS))
            refits = [fit_partition(sample, job, rows) for rows in others]
    except ValueError as error:
        return Failure(f"{type(error).__name__}: {error}", time.perf_counter() - started)
    judgement = judge(sample, labels, refits)
    if judgement.clusters > 1:  # else the plots at least show what the method did
        partition = replace(partition, numbers=judgement.joined[partition.numbers])
        labels = judgement.joined[labels]
    return Outcome(
        partition,
        labels,
        judgement,
        plane(partition.projection(sample.points), labels),
        column_shares(sample.features, labels),
        time.perf_counter() - started,
    )


def fit_partition(sample: Sample, job: Job, rows: Array) -> Partition:
    params = job.config.params
    preparation = Preparation(**{k: params.pop(k) for k in PREPARATION_PARAMETERS & set(params)})
    projection = preparation.fit(sample, rows)
    points = projection(sample.points[rows])
    assigner = job.config.learner.fit(points, job.seed, **params)
    return Partition(projection, assigner, by_size(assigner.predict(points), MOST_CLUSTERS))
