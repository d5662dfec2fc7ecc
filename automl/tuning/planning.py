"""From a table and the settings to a search's plan: its metric, families, folds and workers."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

from loky import cpu_count

from automl.data.table import Table
from automl.execution.fit_cache import Executor
from automl.execution.fitting import run_job
from automl.execution.workers import count_workers, start_workers
from automl.families.catalog import ALL, choose_families, with_user_spaces
from automl.families.family import Family
from automl.families.own import check_take_weights
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric, metric_for_table
from automl.model_selection.metrics.domains import check_targets
from automl.model_selection.nesting import NestedSplits
from automl.tuning.budget import Timer, measured_seconds
from automl.tuning.deadline import FINAL_SHARE
from automl.tuning.folds import choose_splits
from automl.tuning.monotone import Monotone, constrain, signs_by_position
from automl.tuning.scheduler import Options
from automl.tuning.settings import Resources, Settings


@dataclass(frozen=True)
class SearchPlan:
    """All that defines a search."""

    data: Dataset
    splits: NestedSplits
    metric: Metric
    families: Mapping[str, Family]
    resources: Resources
    options: Options
    threads: int = 1  # that refits may share. Timed and local, one for each core.
    seconds: float = math.inf  # of wall time, for the studies and refits
    spent: float = 0.0  # of those, before an interruption
    timer: Timer = measured_seconds
    monotone: Monotone | None = None

    @property
    def final_share(self) -> float:
        """Where trials need a sample, the final study can afford few of its own."""
        return FINAL_SHARE / 3 if self.splits.screening_rows else FINAL_SHARE


def make_plan(table: Table, settings: Settings) -> SearchPlan:
    task = table.target.task
    metric = metric_for_table(settings.metric, table)
    check_targets(metric, table.target.name, table.y, table.source_rows)
    suited = choose_families(settings.families, task, table.features.shape)
    signs = signs_by_position(settings.monotone, table)
    suited, monotone = constrain(suited, signs, table)
    families = with_user_spaces(suited, settings.space, task)
    options = Options(
        settings.seed, settings.ensemble, bool(settings.families) and ALL not in settings.families
    )
    workers = count_workers(table.features, settings.jobs, settings.cluster)
    cores = workers if settings.cluster else min(workers, cpu_count())
    resources = Resources(cores, settings.seconds, settings.trials)

    data = replace(Dataset.of(table, metric.loss), monotone=signs)
    if data.as_rates().weights is not None:
        check_take_weights(suited)
    splits = choose_splits(data, table.target.classes, settings, resources)
    threads = 1 if settings.cluster or settings.trials else cores
    return SearchPlan(
        data, splits, metric, families, resources, options, threads, monotone=monotone
    )


def start_executor(plan: SearchPlan, settings: Settings) -> AbstractContextManager[Executor]:
    jobs = settings.jobs or plan.resources.cores
    return start_workers(partial(run_job, plan.data), jobs, settings.cluster)
