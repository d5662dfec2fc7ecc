"""Runs the study, and makes of it the model that is kept and the cluster of every row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import optuna

from automl.clustering.methods import KMEANS
from automl.clustering.objective import ClusterFit, ClusterObjective, fit_partition
from automl.clustering.planning import ClusterPlan
from automl.clustering.scheduler import ClusterScheduler
from automl.data.rare_levels import without_rare_levels
from automl.execution.fit_cache import Executor, FitCache
from automl.execution.jobs import Config
from automl.messages import message
from automl.runtime.clusters import ClusterModel
from automl.runtime.task import Array
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import Deadline
from automl.tuning.proposals import SearchSpace
from automl.tuning.study import Study, run_studies
from automl.tuning.trials import Trial


@dataclass(frozen=True)
class Clustering:
    """Where the table has no clusters, the model puts every row in cluster 0."""

    plan: ClusterPlan
    trials: list[Trial[ClusterFit]]
    ranking: list[tuple[Trial[ClusterFit], ClusterFit]]  # the complete trials, the best first
    optuna_study: optuna.Study
    found: bool
    model: ClusterModel
    labels: Array  # of all the table's rows, from the model

    @property
    def best(self) -> Trial[ClusterFit]:
        return self.ranking[0][0]

    @property
    def outcome(self) -> ClusterFit:
        """Of the best trial."""
        return self.ranking[0][1]

    @property
    def rows_kept_by(self) -> list[str]:
        """The parts of the model that hold training rows."""
        method = self.plan.families[self.best.family]
        parts = {
            method.name: self.found and method.keeps_rows,
            "the filling of gaps": self.model.coordinates.imputer is not None,
        }
        return [name for name, keeps in parts.items() if keeps]


def find_clusters(
    plan: ClusterPlan,
    executor: Executor[ClusterFit],
    listener: Callable[[Trial[ClusterFit]], None],
    checkpoint: Checkpoint,
    deadline: Deadline,
) -> Clustering:
    seed, objective = plan.settings.seed, ClusterObjective(plan.sample)
    scheduler = ClusterScheduler(
        SearchSpace(plan.families, frozenset()), seed, plan.trials, deadline
    )
    fits = FitCache(executor, checkpoint, seed)
    study = Study(objective, scheduler, fits, checkpoint, window=plan.window, listener=listener)
    run_studies([study], fits, deadline)
    advice = message(" Give it a longer {budget}.") if scheduler.timed else ""
    study.close("No clustering succeeded." + advice)
    checkpoint.finished.set(True)
    return _conclude(plan, study)


def _conclude(plan: ClusterPlan, study: Study[ClusterFit]) -> Clustering:
    table, sample = without_rare_levels(plan.table), plan.sample
    complete = [(trial, trial.result) for trial in study.trials if trial.result]
    ranking = sorted(complete, key=lambda pair: pair[1].quality.rank, reverse=True)
    if found := any(fit.quality.convincing for _, fit in ranking):
        model = ClusterModel(table.schema, sample.coordinates, ranking[0][1].partition)
    else:
        one_cluster = Config.of(KMEANS, {"n_clusters": 1})
        partition = fit_partition(sample, one_cluster, 0, np.arange(len(sample)))
        model = ClusterModel(table.schema, replace(sample.coordinates, imputer=None), partition)
    labels = model.assign(table.features)
    return Clustering(plan, study.trials, ranking, study.optuna_study, found, model, labels)
