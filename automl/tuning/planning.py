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
from automl.tuning import constants
from automl.tuning.budget import Resources, StudyLimits, Timer, measured_seconds
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.costs import growth
from automl.tuning.deadline import LoadMeter, end_setup
from automl.tuning.folds import choose_splits, training_sizes
from automl.tuning.monotone import Monotone, constrain, signs_by_position
from automl.tuning.scheduler import Options
from automl.tuning.settings import DEFAULT_BUDGET, Settings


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
    def shares(self) -> constants.Shares:
        return constants.SCREENED if self.splits.screening_rows else constants.USUAL

    def speedup(self, family: Family) -> float:
        """Of a long refit that has all the threads."""
        threads = min(self.threads, constants.MOST_THREADS) if family.threaded else 1
        return 1 + constants.THREAD_GAIN * (threads - 1)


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
        constants.CLOSING_SECONDS
        + constants.CLOSING_SECONDS_PER_ROW * rows
        + constants.CLOSING_SECONDS_PER_COLUMN * columns
        + constants.GATE_SECONDS * has_champion
        + _own_metric_seconds(plan, has_champion)
    )
    work = "judge one model on rows it has not seen, and register it"
    least = _least_seconds(plan)
    if earlier := checkpoint.inherited.get():
        work = f"log the {earlier.trials} earlier trials again, and refit their winners"
        refits = constants.REFIT_SLACK * earlier.refit_seconds / plan.resources.cores
        least = constants.TRIAL_OVERHEAD * earlier.trials + refits
    setup, spent = end_setup(checkpoint, budget, least + closing, work)
    plan = replace(plan, splits=checkpoint.splits.setdefault(plan.splits))
    if budget is None:
        return plan
    if plan.load.slowdown() > 1:  # other programs would take the threads' cores
        plan = replace(plan, threads=1)
    margin = constants.LONG_MARGIN * max(budget - DEFAULT_BUDGET, 0)
    margin += min(closing * (plan.load.slowdown() - 1), constants.MOST_LOAD_SHARE * budget)
    return replace(plan, seconds=max(budget - setup - closing - margin, 1.0), spent=spent)


def _least_seconds(plan: SearchPlan) -> float:
    """No search of these folds could be faster. Nothing has been timed yet, so this is a bound."""
    splits, features = plan.splits, plan.data.features
    rows = sum(training_sizes((*splits.outer, splits.final))) + len(plan.data)
    fitting = constants.LEAST_CELL_SECONDS * rows * len(features.kinds) / plan.resources.cores
    warm_up = min(family.warm_up for family in plan.families.values())
    return constants.STUDY_SECONDS * len(splits.outer) + warm_up + fitting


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
    """An equal share, for each outer study, of the `seconds` of wall time that are left."""
    assert split.outer is not None
    splits, resources, studies = plan.splits, plan.resources, len(plan.splits.outer)
    asked = sum(len(each.inner) for each in splits.outer)
    # The final study will fit a member on the other folds too, and then on all rows.
    refits = (
        (len(split.outer.train), constants.REFIT_RATE),
        (len(plan.data), constants.FINAL_REFIT_RATE / studies),
    )
    limits = StudyLimits(
        trials=resources.most_trials,
        inner_rows=tuple(len(fold.train) for fold in split.inner),
        seconds=seconds * resources.cores * (1 - plan.shares.final) / studies,
        cores=resources.cores / studies,
        shared_rate=min(
            constants.SHARED_FIT_MARGIN * len(training_sizes(splits.outer)) / asked, 1.0
        ),
        warm_up_rate=min(resources.cores, 2) / studies,
        refits=refits,
        shares=plan.shares,
    )
    return replace(limits, fit_limit=partial(_fit_limit, plan, limits, seconds))


def final_limits(plan: SearchPlan, seconds: float) -> StudyLimits:
    """All the time that is left. Its fits were timed by the outer studies, so they have no
    limit of their own beyond a multiple of the prediction."""
    return StudyLimits(
        trials=plan.resources.most_trials,
        inner_rows=tuple(len(fold.train) for fold in plan.splits.final.inner),
        seconds=seconds * plan.resources.cores * constants.FINAL_CORE_USE,
        cores=plan.resources.cores,
        fit_limit=lambda family: plan.shares.trial * seconds,
        refits=((len(plan.data), constants.REFIT_RATE),),
        shares=plan.shares,
    )


def _fit_limit(plan: SearchPlan, limits: StudyLimits, seconds: float, family: Family) -> float:
    """Limit a fit so that one configuration with its refits keeps to its share of the study's
    time, and so that the three fits which must follow each other end in time."""
    all_fits, chain = limits.shared_rate * len(limits.inner_rows), 1.0
    for rows, part in limits.refits:
        longer = growth(family, max(limits.inner_rows), rows)
        all_fits += part * longer
        chain += longer / plan.speedup(family)
    return min(
        plan.shares.trial * limits.seconds / all_fits, constants.CHAIN_SHARE * seconds / chain
    )
