"""From a table and the settings to a search's plan: its metric, families, folds and workers."""

from dataclasses import replace

from loky import cpu_count

from automl.data.table import Table
from automl.execution.workers import count_workers
from automl.families.catalog import ALL, choose_families, with_user_spaces
from automl.families.own import check_take_weights
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import metric_for_table
from automl.model_selection.metrics.domains import check_targets
from automl.model_selection.splitters import Splitter
from automl.supervised.settings import SearchSettings
from automl.tuning.folds import choose_splits
from automl.tuning.monotone import constrain, signs_by_position
from automl.tuning.planning import SearchPlan
from automl.tuning.scheduler import Options
from automl.tuning.settings import Resources


def make_plan(
    table: Table, settings: SearchSettings, splitter: Splitter | None = None
) -> SearchPlan:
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

    data = replace(Dataset.of(table, metric.loss, splitter), monotone=signs)
    if data.as_rates().weights is not None:
        check_take_weights(suited)
    wanted = settings.outer_folds, settings.inner_folds, settings.repeats
    splits = choose_splits(data, resources, settings.seed, *wanted)
    threads = 1 if settings.cluster or settings.trials else cores
    return SearchPlan(
        data, splits, metric, families, resources, options, threads, monotone=monotone
    )
