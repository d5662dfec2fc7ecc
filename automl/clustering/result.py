"""From a finished study to the model that is kept, and the cluster of every row."""

from dataclasses import dataclass, replace

import numpy as np

from automl.clustering.fitting import Job, Outcome, fit_partition
from automl.clustering.methods import KMEANS
from automl.clustering.sample import Sample
from automl.clustering.study import Study, Trial
from automl.data.table import FeatureTable
from automl.execution.jobs import Config
from automl.runtime.clusters import ClusterModel
from automl.runtime.task import Array


@dataclass(frozen=True)
class Clustering:
    """Where the table has no clusters, the model puts every row in cluster 0."""

    study: Study
    best: Trial
    outcome: Outcome  # of the best trial
    found: bool
    model: ClusterModel
    labels: Array  # of all the table's rows, from the model

    @property
    def rows_kept_by(self) -> list[str]:
        """The parts of the model that hold training rows."""
        method = self.best.config.learner
        parts = {
            method.name: self.found and method.keeps_rows,
            "the filling of gaps": self.model.coordinates.imputer is not None,
        }
        return [name for name, keeps in parts.items() if keeps]


def conclude(table: FeatureTable, sample: Sample, study: Study) -> Clustering:
    best, outcome = study.ranking[0]
    if study.has_clusters:
        model = ClusterModel(table.schema, sample.coordinates, outcome.partition)
    else:
        whole = Job(Config.of(KMEANS, {"n_clusters": 1}), seed=0)
        partition = fit_partition(sample, whole, np.arange(len(sample)))
        model = ClusterModel(table.schema, replace(sample.coordinates, imputer=None), partition)
    return Clustering(study, best, outcome, study.has_clusters, model, model.assign(table.features))
