"""From a table and the user's settings to the brief of a search, or to why there can be none."""

import math
import time
from dataclasses import replace

import numpy as np
import psutil
from loky import cpu_count

from automl.data.table import Table
from automl.evaluation.dataset import Dataset
from automl.evaluation.metrics import choose_metric
from automl.families.catalog import choose_families, load_spaces
from automl.runtime.errors import AutoMLError
from automl.tuning.costs import Costs
from automl.tuning.nested import Brief
from automl.tuning.plan import Means, Wishes, Yardstick, choose_nest
from automl.tuning.profile import Profile
from automl.tuning.proposals import Territory
from automl.tuning.scheduler import Options
from automl.workflows.settings import Settings

OPENING_SECONDS = 2.5  # to start the workers and open the store
CLOSING_SECONDS = 1.3  # to log the results, and to save, check and register the model
CLOSING_SECONDS_PER_ROW = 1.2e-5
WORKER_BYTES = 800_000_000
MOST_DEFAULT_JOBS = 16


def make_brief(table: Table, settings: Settings, started: float) -> Brief:
    task = table.target.task
    metric = choose_metric(settings.metric, task)
    spaces = load_spaces(choose_families(settings.families, task), settings.space)
    options = Options(settings.seed, settings.ensemble, bool(settings.families))
    cores = min(settings.jobs or _default_jobs(table), cpu_count())
    means = Means(cores, settings.seconds, settings.trials)

    data = Dataset.of(table)
    profile = Profile.of(data, np.arange(len(data)), metric)
    portfolio = Territory(spaces, profile.traits).portfolio(options.every_family_first)
    first_tier = min(entry.tier for entry in portfolio)
    yardstick = Yardstick(Costs(profile), [e.config for e in portfolio if e.tier <= first_tier])
    wishes = Wishes(settings.outer_folds, settings.inner_folds, settings.repeats, settings.seed)
    nest = choose_nest(data, table.target.classes, wishes, means, yardstick)

    if means.budget is not None:
        fixed = time.monotonic() - started + OPENING_SECONDS + _closing_seconds(len(data))
        studies = (
            0.1 * len(nest.outer) + 2 * yardstick.cheapest_search(nest, len(data)) / means.cores
        )
        _check_budget(means.budget, fixed + studies)
    return Brief(data, nest, metric, spaces, means, options)


def with_time_left(brief: Brief, started: float) -> Brief:
    """The brief with the seconds that remain for fitting, now that all else is ready."""
    if brief.means.budget is None:
        return brief
    left = brief.means.budget - (time.monotonic() - started) - _closing_seconds(len(brief.data))
    return replace(brief, seconds=max(left, 1.0))


def _default_jobs(table: Table) -> int:
    """As many workers as memory holds, each with the libraries, the table and a fit's copies."""
    each = WORKER_BYTES + 5 * table.features.values.nbytes
    return int(np.clip(psutil.virtual_memory().available // each, 1, MOST_DEFAULT_JOBS))


def _closing_seconds(rows: int) -> float:
    return CLOSING_SECONDS + CLOSING_SECONDS_PER_ROW * rows


def _check_budget(budget: float, needed: float) -> None:
    if budget < needed:
        enough = 5 * math.ceil(1.5 * needed / 5)
        raise AutoMLError(
            f"A budget of {budget:g}s is too short to read this table, judge one model on rows it "
            f"has not seen, and register it. Use --budget {enough}s or more."
        )
