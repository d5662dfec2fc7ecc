"""From a table and the settings to a search's plan: its folds, and each study's limits."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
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
from automl.tuning.costs import Costs
from automl.tuning.deadline import LoadMeter, end_setup
from automl.tuning.folds import ReferenceCost, choose_splits, training_sizes
from automl.tuning.monotone import Monotone, constrain, signs_by_position
from automl.tuning.profile import Profile
from automl.tuning.proposals import SearchSpace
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
    least_seconds: float = 0.0  # that the cheapest search of these folds would take
    seconds: float = math.inf  # of wall time, for the studies and refits
    spent: float = 0.0  # of those, before an interruption
    timer: Timer = measured_seconds
    monotone: Monotone | None = None
    load: LoadMeter = field(default_factory=LoadMeter)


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
    reference_cost = _reference_cost(data, metric, families, options)
    splits = choose_splits(data, table.target.classes, settings, resources, reference_cost)
    least = (
        constants.STUDY_SECONDS * len(splits.outer)
        + constants.REFIT_SLACK
        * reference_cost.cheapest_search(splits, len(data))
        / resources.cores
    )
    return SearchPlan(
        data, splits, metric, families, resources, options, least_seconds=least, monotone=monotone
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
    least = plan.least_seconds
    if earlier := checkpoint.inherited.get():
        work = f"log the {earlier.trials} earlier trials again, and refit their winners"
        refits = constants.REFIT_SLACK * earlier.refit_seconds / plan.resources.cores
        least = constants.TRIAL_OVERHEAD * earlier.trials + refits
    setup, spent = end_setup(checkpoint, budget, least + closing, work)
    plan = replace(plan, splits=checkpoint.splits.setdefault(plan.splits))
    if budget is None:
        return plan
    margin = constants.LONG_MARGIN * max(budget - DEFAULT_BUDGET, 0)
    margin += min(closing * (plan.load.slowdown() - 1), constants.MOST_LOAD_SHARE * budget)
    return replace(plan, seconds=max(budget - setup - closing - margin, 1.0), spent=spent)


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


def outer_limits(
    split: StudySplit, splits: NestedSplits, rows: int, resources: Resources, seconds: float
) -> StudyLimits:
    """An equal share, for each outer study, of the `seconds` of wall time that are left."""
    assert split.outer is not None
    studies = len(splits.outer)
    asked = sum(len(each.inner) for each in splits.outer)
    # The final study will fit a member on the other folds too, and then on all rows.
    refits = (
        (len(split.outer.train), constants.REFIT_RATE),
        (rows, constants.FINAL_REFIT_RATE / studies),
    )
    limits = StudyLimits(
        trials=resources.most_trials,
        inner_rows=tuple(len(fold.train) for fold in split.inner),
        seconds=seconds * resources.cores * (1 - constants.FINAL_SHARE) / studies,
        shared_rate=min(
            constants.SHARED_FIT_MARGIN * len(training_sizes(splits.outer)) / asked, 1.0
        ),
        warm_up_rate=min(resources.cores, 2) / studies,
        refits=refits,
    )
    return replace(limits, fit_limit=_fit_limit(limits, seconds))


def final_limits(
    splits: NestedSplits, rows: int, resources: Resources, seconds: float
) -> StudyLimits:
    """All the time that is left. Its fits were timed by the outer studies, so they have no
    limit of their own beyond a multiple of the prediction."""
    return StudyLimits(
        trials=resources.most_trials,
        inner_rows=tuple(len(fold.train) for fold in splits.final.inner),
        seconds=seconds * resources.cores * constants.FINAL_CORE_USE,
        fit_limit=constants.TRIAL_SHARE * seconds,
        refits=((rows, constants.REFIT_RATE),),
    )


def _fit_limit(limits: StudyLimits, seconds: float) -> float:
    """Limit a fit so that one configuration with its refits takes at most half of the study's
    time, and so that the three fits which must follow each other end in time."""
    inner = max(max(limits.inner_rows), 1)
    growth = [((rows / inner) ** constants.FIT_GROWTH, part) for rows, part in limits.refits]
    all_fits = limits.shared_rate * len(limits.inner_rows) + sum(
        each * part for each, part in growth
    )
    chain = 1 + sum(each for each, _ in growth)
    return min(
        constants.TRIAL_SHARE * limits.seconds / all_fits, constants.CHAIN_SHARE * seconds / chain
    )


def _reference_cost(
    data: Dataset, metric: Metric, families: Mapping[str, Family], options: Options
) -> ReferenceCost:
    profile = Profile.of(data, np.arange(len(data)), metric)
    portfolio = SearchSpace(families, profile.traits).portfolio(options.every_family_first)
    first_tier = min(entry.tier for entry in portfolio)
    return ReferenceCost(Costs(profile), [e.config for e in portfolio if e.tier <= first_tier])
