"""Divides a search's budget: first between fitting and the rest, and then among the studies."""

from dataclasses import replace

from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.nesting import StudySplit
from automl.tuning.budget import TRIAL_SECONDS, StudyLimits
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import CLOSING_SECONDS, GRACE, end_setup
from automl.tuning.planning import SearchPlan
from automl.tuning.settings import DEFAULT_BUDGET

ROW_SECONDS, COLUMN_SECONDS = 1.3e-5, 5e-4  # that closing takes for each, measured on two cores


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
