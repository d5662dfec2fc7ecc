"""From a table and the user's settings to the plan of a clustering."""

import math
import time
from dataclasses import dataclass

from automl.clustering.methods import Method, choose_methods
from automl.clustering.sample import Sample, draw_sample
from automl.data.table import FeatureTable
from automl.execution.workers import count_workers
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import CLOSING_SECONDS, Deadline, end_setup
from automl.tuning.settings import Settings

METRIC = "cluster_score"
READING_OPTIONS = ("drop", "categorical", "missing")
WINDOW = 4  # trials that run at once, at least
ENOUGH_TRIALS = 200  # a budget is not spent beyond these
LEAST_SECONDS = 1.0  # for trials
NEIGHBOUR_SECONDS = 1.5e-5  # to assign a row by its nearest members, which is the slowest way


@dataclass(frozen=True)
class ClusterPlan:
    table: FeatureTable
    settings: Settings
    families: dict[str, Method]
    sample: Sample
    jobs: int

    @property
    def trials(self) -> int:
        return self.settings.trials or ENOUGH_TRIALS

    @property
    def window(self) -> int:
        """Enough trials to keep the workers busy. A study by trials must not depend on them."""
        return WINDOW if self.settings.trials else max(WINDOW, 2 * self.jobs)

    @property
    def options(self) -> dict[str, object]:
        """Those of `automl cluster` that decide the result, as far as they were given."""
        settings = self.settings
        given = {
            **{key: list(getattr(settings.reading, key)) for key in READING_OPTIONS},
            "encoding": settings.reading.encoding,
            "delimiter": settings.reading.delimiter,
            "trials": settings.trials,
            "budget": settings.seconds and f"{settings.seconds:g}s",
            "families": ",".join(map(str, settings.families)),
            "space": settings.space,
        }
        return {key: value for key, value in given.items() if value} | {"seed": settings.seed}


def make_plan(table: FeatureTable, settings: Settings) -> ClusterPlan:
    names = [each if isinstance(each, str) else each.name for each in settings.families]
    families = choose_methods(names, settings.space)
    sample = draw_sample(table.features, settings.seed)
    jobs = count_workers(sample.features, settings.jobs, settings.cluster)
    return ClusterPlan(
        table, settings, families, sample, min(jobs, WINDOW) if settings.trials else jobs
    )


def deadline_of(plan: ClusterPlan, checkpoint: Checkpoint) -> Deadline:
    """Now that all else is ready. It leaves the time to assign every row after the study."""
    budget, sample = plan.settings.seconds, plan.sample
    before = time.thread_time()
    sample.coordinates(sample.features)
    per_row = (time.thread_time() - before) / len(sample) + NEIGHBOUR_SECONDS
    closing = CLOSING_SECONDS + per_row * len(plan.table.features)
    work = "cluster it, and register the result"
    setup, spent = end_setup(checkpoint, budget, LEAST_SECONDS + closing, work)
    return Deadline(checkpoint, (budget or math.inf) - setup - closing, spent)
