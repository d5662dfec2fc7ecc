"""The plan of a nested search: its rows, folds, metric, families and resources."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from automl.execution.fitting import run_job
from automl.execution.jobs import Failure, Job, Outcome
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric
from automl.model_selection.nesting import NestedSplits
from automl.tuning.budget import Timer, measured_seconds
from automl.tuning.deadline import FINAL_SHARE
from automl.tuning.monotone import Monotone
from automl.tuning.scheduler import Options
from automl.tuning.settings import Resources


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
    def work(self) -> Callable[[Job], list[Outcome] | Failure]:
        """The function that a worker calls on each job."""
        return partial(run_job, self.data)

    @property
    def final_share(self) -> float:
        """The final study's share of the time. Where trials need a sample, it can afford few."""
        return FINAL_SHARE / 3 if self.splits.screening_rows else FINAL_SHARE
