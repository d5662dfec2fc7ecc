"""From a table and the settings to a search's plan: its folds, and each study's limits."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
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
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.nesting import NestedSplits, StudySplit
from automl.tuning.budget import TRIAL_SECONDS, Resources, StudyLimits, Timer, measured_seconds
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import CLOSING_SECONDS, FINAL_SHARE, GRACE, LoadMeter, end_setup
from automl.tuning.folds import choose_splits, training_sizes
from automl.tuning.monotone import Monotone, constrain, signs_by_position
from automl.tuning.scheduler import Options
from automl.tuning.settings import DEFAULT_BUDGET, Settings

CLOSING_SECONDS_PER_ROW, CLOSING_SECONDS_PER_COLUMN = 1.3e-5, 5e-4  # measured on two cores
MIN_CELL_SECONDS = 1e-7  # that any fit takes, for each cell of its rows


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
    load: LoadMeter = field(default_factory=LoadMeter)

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


def with_time_left(
    plan: SearchPlan, checkpoint: Checkpoint, has_champion: bool = False
) -> SearchPlan:
    """The plan with the seconds that remain for fitting, now that all else is ready.

    A resumed search keeps its folds, whatever its budget has become.
    """
    budget, (rows, columns) = plan.resources.budget, plan.data.features.values.shape
    closing = (
        CLOSING_SECONDS + CLOSING_SECONDS_PER_ROW * rows + CLOSING_SECONDS_PER_COLUMN * columns
    )
    closing += CLOSING_SECONDS / 2 * has_champion + _own_metric_seconds(plan, has_champion)
    work = "judge one model on rows it has not seen, and register it"
    least = _least_seconds(plan)
    if earlier := checkpoint.inherited.get():
        work = f"log the {earlier.trials} earlier trials again, and refit their winners"
        least = TRIAL_SECONDS * earlier.trials + earlier.refit_seconds / plan.resources.cores
    setup, spent = end_setup(checkpoint, budget, least + closing, work)
    plan = replace(plan, splits=checkpoint.splits.setdefault(plan.splits))
    if budget is None:
        return plan
    if plan.load.slowdown() > 1:  # other programs would take the threads' cores
        plan = replace(plan, threads=1)
    margin = GRACE * max(budget - DEFAULT_BUDGET, 0)
    margin += min(closing * (plan.load.slowdown() - 1), budget / 4)
    return replace(plan, seconds=max(budget - setup - closing - margin, 1.0), spent=spent)


def _least_seconds(plan: SearchPlan) -> float:
    """No search of these folds could be faster. Nothing has been timed yet, so this is a bound."""
    splits, features = plan.splits, plan.data.features
    rows = sum(training_sizes((*splits.outer, splits.final))) + len(plan.data)
    fitting = MIN_CELL_SECONDS * rows * len(features.kinds) / plan.resources.cores
    warm_up = min(family.warm_up for family in plan.families.values())
    return TRIAL_SECONDS * len(splits.outer) + warm_up + fitting


def _own_metric_seconds(plan: SearchPlan, has_champion: bool) -> float:
    """For the calls of the user's metric that bootstrap the winner and the baseline, and at the
    gate the winner and the champion."""
    if not isinstance(metric := plan.metric, OwnMetric):
        return 0.0
    calls = 2 * (1 + has_champion) * len(plan.splits.outer) * metric.most_resamples
    return calls * metric.call_seconds


def start_executor(plan: SearchPlan, settings: Settings) -> AbstractContextManager[Executor]:
    jobs = settings.jobs or plan.resources.cores
    return start_workers(partial(run_job, plan.data), jobs, settings.cluster)


def outer_limits(plan: SearchPlan, split: StudySplit, seconds: float) -> StudyLimits:
    """An equal share, for each outer study, of the `seconds` of wall time that are left.

    The workers' imports and first compilation come off the top, so that no trial pays for them.
    """
    assert split.outer is not None
    outer, cores = plan.splits.outer, plan.resources.cores / len(plan.splits.outer)
    warm_up = max(family.warm_up for family in plan.families.values())
    return StudyLimits(
        trials=plan.resources.max_trials,
        inner_rows=tuple(len(fold.train) for fold in split.inner),
        seconds=max(seconds - warm_up, seconds / 2) * cores * (1 - plan.final_share),
        cores=cores,
        shared_rate=len(training_sizes(outer)) / sum(len(study.inner) for study in outer),
        # The studies also pay for the final refit between them, since it follows their choices.
        refits=((len(split.outer.train), 1.0), (len(plan.data), 1 / len(outer))),
    )


def final_limits(plan: SearchPlan, seconds: float) -> StudyLimits:
    """All the time that is left."""
    return StudyLimits(
        trials=plan.resources.max_trials,
        inner_rows=tuple(len(fold.train) for fold in plan.splits.final.inner),
        seconds=seconds * plan.resources.cores,
        cores=plan.resources.cores,
        refits=((len(plan.data), 1.0),),
    )
