"""The plan of a nested search, and how its budget is divided among its studies."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from automl.execution.fitting import run_job
from automl.execution.jobs import Failure, Job, Outcome
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.nesting import NestedSplits, StudySplit
from automl.tuning.budget import TRIAL_SECONDS, StudyLimits, Timer, measured_seconds
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import CLOSING_SECONDS, FINAL_SHARE, GRACE, end_setup
from automl.tuning.monotone import Monotone
from automl.tuning.portable import Portable
from automl.tuning.scheduler import StudyOptions
from automl.tuning.settings import DEFAULT_BUDGET, Resources

ROW_SECONDS, COLUMN_SECONDS = 1.3e-5, 5e-4  # that closing takes for each, measured on two cores


@dataclass(frozen=True)
class SearchPlan:
    """All that defines a search."""

    data: Dataset
    splits: NestedSplits
    metric: Metric
    families: Mapping[str, Family]
    resources: Resources
    options: StudyOptions
    threads: int = 1  # that refits may share. Timed and local, one for each core.
    seconds: float = math.inf  # of wall time, for the studies and refits
    spent: float = 0.0  # of those, before an interruption
    timer: Timer = measured_seconds
    monotone: Monotone | None = None
    portable: Portable | None = None
    compares_families: bool = True  # on the outer folds, and with a plain linear model

    @property
    def work(self) -> Callable[[Job], list[Outcome] | Failure]:
        """The function that a worker calls on each job."""
        return partial(run_job, self.data)

    @property
    def final_share(self) -> float:
        """The final study's share of the time. Where trials need a sample, it can afford few."""
        return FINAL_SHARE / 3 if self.splits.screening_rows else FINAL_SHARE

    def progress_chart(self, split: StudySplit) -> tuple[str, int]:
        """Return the metric that charts this study's best score, and how many studies share it."""
        studies, count = (
            ("outer_studies", len(self.splits.outer)) if split.outer else ("final_study", 1)
        )
        return f"best_selection_{self.metric.name}_{studies}", count


def with_time_left(
    plan: SearchPlan, checkpoint: Checkpoint, has_champion: bool = False
) -> SearchPlan:
    """Give the plan the seconds that remain for fitting, now that all else is ready.

    A resumed search keeps its folds, whatever its budget has become.
    """
    budget, (rows, columns) = plan.resources.budget, plan.data.features.values.shape
    closing = CLOSING_SECONDS * (1 + has_champion / 2)
    closing += ROW_SECONDS * rows + COLUMN_SECONDS * columns
    if isinstance(metric := plan.metric, OwnMetric):  # it bootstraps the winner and its rivals
        calls = 2 * (1 + has_champion) * len(plan.splits.outer) * metric.max_resamples
        closing += calls * metric.call_seconds
    work = "judge one model on rows it has not seen, and register it"
    warm_up = min(family.warm_up for family in plan.families.values())
    needed = TRIAL_SECONDS * len(plan.splits.outer) + warm_up
    if earlier := checkpoint.inherited.get():
        work = f"log the {earlier.trials} earlier trials again, and refit their winners"
        needed = TRIAL_SECONDS * earlier.trials + earlier.refit_seconds / plan.resources.cores
    setup, spent = end_setup(checkpoint, budget, needed + closing, work)
    plan = replace(plan, splits=checkpoint.splits.setdefault(plan.splits))
    if budget is None:
        return plan
    margin = GRACE * max(budget - DEFAULT_BUDGET, 0)
    return replace(plan, seconds=max(budget - setup - closing - margin, 1.0), spent=spent)


def outer_limits(plan: SearchPlan, split: StudySplit, seconds: float) -> StudyLimits:
    """Give an outer study an equal share of the `seconds` of wall time that are left.

    The workers' imports and first compilation come off the top, so that no trial pays for them.
    """
    outer, cores = plan.splits.outer, plan.resources.cores / len(plan.splits.outer)
    warm_up = max(family.warm_up for family in plan.families.values())
    return StudyLimits(
        trials=plan.resources.max_trials,
        inner_rows=tuple(len(fold.train) for fold in split.inner),
        seconds=max(seconds - warm_up, seconds / 2) * cores * (1 - plan.final_share),
        cores=cores,
        shared_rate=len(plan.splits.training_sizes) / sum(len(study.inner) for study in outer),
        # The studies also pay for the final refit between them, since it follows their choices.
        refits=((len(split.outer_fold.train), 1.0), (len(plan.data), 1 / len(outer))),
    )


def final_limits(plan: SearchPlan, seconds: float) -> StudyLimits:
    """Give the final study all the time that is left."""
    return StudyLimits(
        trials=plan.resources.max_trials,
        inner_rows=tuple(len(fold.train) for fold in plan.splits.final.inner),
        seconds=seconds * plan.resources.cores,
        cores=plan.resources.cores,
        refits=((len(plan.data), 1.0),),
    )
