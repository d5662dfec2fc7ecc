"""From a table and the user's settings to the brief of a search, or to why there can be none."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np
from loky import cpu_count

from automl.data.table import Table
from automl.execution.fit_cache import Executor
from automl.execution.fitting import run_job
from automl.execution.workers import count_workers, start_workers
from automl.families.catalog import choose_families, with_user_spaces
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric, choose_metric
from automl.tuning import constants
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.costs import Costs
from automl.tuning.deadline import end_setup
from automl.tuning.nested import SearchPlan
from automl.tuning.plan import FoldOptions, ReferenceCost, Resources, choose_splits
from automl.tuning.profile import Profile
from automl.tuning.proposals import SearchSpace
from automl.tuning.scheduler import Options
from automl.tuning.settings import DEFAULT_BUDGET, Settings


def make_plan(table: Table, settings: Settings) -> SearchPlan:
    task = table.target.task
    metric = choose_metric(settings.metric, task)
    suited = choose_families(settings.families, task, table.features.shape)
    families = with_user_spaces(suited, settings.space, task)
    options = Options(settings.seed, settings.ensemble, bool(settings.families))
    workers = count_workers(table.features, settings.jobs, settings.cluster)
    cores = workers if settings.cluster else min(workers, cpu_count())
    means = Resources(cores, settings.seconds, settings.trials)

    data = Dataset.of(table)
    fold_options = FoldOptions(
        settings.outer_folds, settings.inner_folds, settings.repeats, settings.seed
    )
    reference_cost = _reference_cost(data, metric, families, options)
    splits = choose_splits(data, table.target.classes, fold_options, means, reference_cost)
    least = (
        0.1 * len(splits.outer)
        + 2 * reference_cost.cheapest_search(splits, len(data)) / means.cores
    )
    return SearchPlan(data, splits, metric, families, means, options, least_seconds=least)


def on_the_clock(
    plan: SearchPlan, checkpoint: Checkpoint, has_champion: bool = False
) -> SearchPlan:
    """The plan with the seconds that remain for fitting, now that all else is ready.

    A resumed search keeps its folds, whatever its budget has become.
    """
    budget, (rows, columns) = plan.means.budget, plan.data.features.values.shape
    closing = (
        constants.CLOSING_SECONDS
        + constants.CLOSING_SECONDS_PER_ROW * rows
        + constants.CLOSING_SECONDS_PER_COLUMN * columns
        + constants.GATE_SECONDS * has_champion
    )
    work = "judge one model on rows it has not seen, and register it"
    setup, spent = end_setup(checkpoint, budget, plan.least_seconds + closing, work)
    plan = replace(plan, splits=checkpoint.splits.setdefault(plan.splits))
    if budget is None:
        return plan
    margin = constants.LONG_MARGIN * max(budget - DEFAULT_BUDGET, 0)
    return replace(plan, seconds=max(budget - setup - closing - margin, 1.0), spent=spent)


def start_executor(plan: SearchPlan, settings: Settings) -> AbstractContextManager[Executor]:
    jobs = settings.jobs or plan.means.cores
    return start_workers(partial(run_job, plan.data), jobs, settings.cluster)


def _reference_cost(
    data: Dataset, metric: Metric, families: Mapping[str, Family], options: Options
) -> ReferenceCost:
    profile = Profile.of(data, np.arange(len(data)), metric)
    portfolio = SearchSpace(families, profile.traits).portfolio(options.every_family_first)
    first_tier = min(entry.tier for entry in portfolio)
    return ReferenceCost(Costs(profile), [e.config for e in portfolio if e.tier <= first_tier])
