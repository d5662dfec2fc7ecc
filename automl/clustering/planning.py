"""From a table and the user's settings to the brief of a clustering."""

import math
import time
from dataclasses import dataclass

from loky import cpu_count

from automl.clustering.methods import Method
from automl.clustering.sample import Sample, draw_sample
from automl.clustering.spaces import choose_methods
from automl.clustering.study import WINDOW, Limits
from automl.data.table import FeatureTable
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.tuning.planning import CLOSING_SECONDS, WAKING_SECONDS, default_jobs
from automl.tuning.settings import Settings

METRIC = "cluster_score"
READING_OPTIONS = ("drop", "categorical", "missing")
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
    def options(self) -> dict[str, object]:
        """Those of `automl cluster` that decide the result, as far as they were given."""
        settings = self.settings
        given = {
            **{key: list(getattr(settings.reading, key)) for key in READING_OPTIONS},
            "encoding": settings.reading.encoding,
            "delimiter": settings.reading.delimiter,
            "trials": settings.trials,
            "budget": settings.seconds and f"{settings.seconds:g}s",
            "families": ",".join(settings.families),
            "space": settings.space,
        }
        return {key: value for key, value in given.items() if value} | {"seed": settings.seed}


def make_plan(table: FeatureTable, settings: Settings) -> ClusterPlan:
    families = choose_methods(settings.families, settings.space)
    sample = draw_sample(table.features, settings.seed)
    jobs = settings.jobs or min(default_jobs(sample.features), cpu_count())
    return ClusterPlan(
        table, settings, families, sample, min(jobs, WINDOW) if settings.trials else jobs
    )


def limits_of(plan: ClusterPlan, started: float) -> Limits:
    """The limits of the study, now that all else is ready. Every row is assigned after it."""
    settings, sample = plan.settings, plan.sample
    if settings.trials:
        return Limits(settings.trials)
    before = time.thread_time()
    sample.coordinates(sample.features)
    per_row = (time.thread_time() - before) / len(sample) + NEIGHBOUR_SECONDS
    closing = CLOSING_SECONDS + per_row * len(plan.table.features)
    budget = settings.seconds or math.inf
    needed = time.monotonic() - started + WAKING_SECONDS + LEAST_SECONDS + closing
    if budget < needed:
        raise AutoMLError(
            f"A budget of {budget:g}s is too short to read this table, cluster it, and register "
            + message(
                "the result. Use {budget} or more.", budget=f"{5 * math.ceil(1.5 * needed / 5)}s"
            )
        )
    patience = max((budget - closing) / 3, 5)
    window = max(WINDOW, 2 * plan.jobs)
    return Limits(deadline=started + budget - closing, patience=patience, window=window)
