"""From a table and the user's settings to the brief of a search, or to why there can be none."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np
import psutil
from loky import cpu_count

from automl.data.table import Table
from automl.execution.fit_cache import Executor, Memory
from automl.execution.fitting import run_job
from automl.execution.local import Workers
from automl.families.catalog import choose_families, with_user_spaces
from automl.families.family import Family
from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric, choose_metric
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.tuning.costs import Costs
from automl.tuning.nested import GRACE, SearchPlan
from automl.tuning.plan import FoldOptions, ReferenceCost, Resources, choose_splits
from automl.tuning.profile import Profile
from automl.tuning.proposals import SearchSpace
from automl.tuning.scheduler import Options
from automl.tuning.settings import DEFAULT_BUDGET, Settings

WAKING_SECONDS = 1.0  # until the workers have imported their libraries
CLOSING_SECONDS = 2.0  # to log the results and the report, and to check and register the model
CLOSING_SECONDS_PER_ROW = 1.3e-5
CLOSING_SECONDS_PER_COLUMN = 2e-4
GATE_SECONDS = 1.0  # to load the champion and compare the two
WORKER_BYTES = 800_000_000
MOST_DEFAULT_JOBS = 16


def make_plan(table: Table, settings: Settings) -> SearchPlan:
    task = table.target.task
    metric = choose_metric(settings.metric, task)
    suited = choose_families(settings.families, task, table.features.shape)
    families = with_user_spaces(suited, settings.space, task)
    options = Options(settings.seed, settings.ensemble, bool(settings.families))
    means = Resources(_cores(table, settings), settings.seconds, settings.trials)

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
    plan: SearchPlan, memory: Memory, started: float, has_rival: bool = False
) -> SearchPlan:
    """The brief with the seconds that remain for fitting, now that all else is ready.

    A resumed search keeps its folds, whatever its budget has become.
    """
    budget, elapsed = plan.means.budget, time.monotonic() - started
    closing = _closing_seconds(*plan.data.features.values.shape) + has_rival * GATE_SECONDS
    if budget is not None and "nest" not in memory:
        _check_budget(budget, elapsed + WAKING_SECONDS + plan.least_seconds + closing)
    opening = memory.setdefault("opening seconds", elapsed)
    plan = replace(plan, splits=memory.setdefault("nest", plan.splits))
    if budget is None:
        return plan
    grace = (GRACE + 0.01) * max(budget - DEFAULT_BUDGET, 0)  # a long search keeps it inside
    return replace(
        plan, seconds=max(budget - opening - closing - grace, 1.0), spent=elapsed - opening
    )


@contextmanager
def start_executor(plan: SearchPlan, settings: Settings) -> Iterator[Executor]:
    work = partial(run_job, plan.data)
    if settings.cluster:
        with _dask().open_cluster(settings.cluster, work) as cluster:
            yield cluster
    else:
        with Workers(work, settings.jobs or plan.means.cores) as workers:
            yield workers


def _reference_cost(
    data: Dataset, metric: Metric, families: Mapping[str, Family], options: Options
) -> ReferenceCost:
    profile = Profile.of(data, np.arange(len(data)), metric)
    portfolio = SearchSpace(families, profile.traits).portfolio(options.every_family_first)
    first_tier = min(entry.tier for entry in portfolio)
    return ReferenceCost(Costs(profile), [e.config for e in portfolio if e.tier <= first_tier])


def _cores(table: Table, settings: Settings) -> int:
    if settings.cluster:
        return int(_dask().count_workers(settings.cluster))
    return int(min(settings.jobs or default_jobs(table.features), cpu_count()))


def _dask() -> ModuleType:
    if not find_spec("distributed"):
        raise AutoMLError(
            message("{cluster} needs Dask. In automl's folder, run: pip install '.[dask]'")
        )
    return import_module("automl.execution.dask_cluster")


def default_jobs(features: Features) -> int:
    """As many workers as memory holds, each with the libraries, the table and a fit's copies."""
    each = WORKER_BYTES + 5 * features.values.nbytes
    return int(np.clip(psutil.virtual_memory().available // each, 1, MOST_DEFAULT_JOBS))


def _closing_seconds(rows: int, columns: int) -> float:
    return CLOSING_SECONDS + CLOSING_SECONDS_PER_ROW * rows + CLOSING_SECONDS_PER_COLUMN * columns


def _check_budget(budget: float, needed: float) -> None:
    if budget < needed:
        enough = 5 * math.ceil(1.5 * needed / 5)
        raise AutoMLError(
            f"A budget of {budget:g}s is too short to read this table, judge one model on rows it "
            + message("has not seen, and register it. Use {budget} or more.", budget=f"{enough}s")
        )
