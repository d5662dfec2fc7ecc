"""Families side by side on the outer folds, and beside a plain linear model."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from automl.execution.fit_cache import FitCache
from automl.execution.jobs import Config, NothingSucceeded, Outcome
from automl.families.glm import GLM
from automl.model_selection.metrics import defined_mean
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.ensemble_study import EnsembleStudy
from automl.tuning.refits import Refit
from automl.tuning.trials import Allowance, Origin, State, TrialResult, best_by_family

REFERENCE = "plain linear model"
PLAIN = Config.of(GLM, {})  # the family's only trial, so the two share their fits


@dataclass(frozen=True)
class FamilyComparison:
    """Each contender's score on each outer fold: NaN where its study has no trial of it."""

    scores: dict[str, list[float]]
    refitted: bool  # otherwise, the inner models predicted the outer folds

    @property
    def means(self) -> dict[str, float]:
        return {name: defined_mean(folds) for name, folds in self.scores.items()}

    @property
    def basis(self) -> str:
        if self.refitted:
            return "each study's best trial of the family, refitted"
        return "each study's best trial of the family, by its inner models, which saw fewer rows"


def request_reference(study: EnsembleStudy, fits: FitCache) -> None:
    """Start the plain model, which is fitted whatever the families. Only as a trial can it win."""
    limit = study.scheduler.look_seconds
    fits.request(PLAIN, study.objective.requests, 3 * limit, share=True)


def compare_families(
    studies: Sequence[EnsembleStudy],
    fits: FitCache,
    checkpoint: Checkpoint,
    affordable: float,
    deadline: float,
) -> FamilyComparison:
    """Refit the contenders if all of them take no more than `affordable` seconds."""
    if not studies:
        return FamilyComparison({}, refitted=False)
    entries, seconds = [], 0.0
    for number, study in enumerate(studies):
        fold, budget = study.objective.split.outer_fold, study.scheduler.budget
        for name, result in _contenders(study, fits, deadline).items():
            refit = Refit(result, (Allowance(affordable),), fold.train, fold.test)
            entries.append((number, name, result, refit))
            seconds += budget.fit_seconds(result.config, len(fold.train), complete=True)
    refitted = checkpoint.families_refitted.setdefault(seconds <= affordable)
    if refitted:
        for *_, refit in entries:
            refit.request(fits)

    scores: dict[str, list[float]] = defaultdict(lambda: [np.nan] * len(studies))
    data, metric = studies[0].objective.data, studies[0].objective.metric
    for number, name, result, refit in entries:
        with suppress(NothingSucceeded):  # a contender that cannot be refitted has no score
            predictions = result.outer_predictions  # by the inner models
            if refitted:
                predictions = refit.collect(fits, deadline).predictions
            assert predictions is not None and refit.test is not None
            labelled = data.labelled(refit.test.index, predictions, result.blend.threshold)
            scores[name][number] = metric.score(labelled)
    for trial in (trial for study in studies for trial in study.trials):
        if trial.state is State.FAILED:
            scores.setdefault(trial.family, [np.nan] * len(studies))
    ranked = sorted(scores.items(), key=lambda item: metric.error(defined_mean(item[1])))
    return FamilyComparison(dict(ranked), refitted)


def _contenders(study: EnsembleStudy, fits: FitCache, deadline: float) -> dict[str, TrialResult]:
    contenders = best_by_family(study.trials, study.objective.metric)
    results = [fits.result(PLAIN, request, deadline) for request in study.objective.requests]
    outcomes = [result for result in results if isinstance(result, Outcome)]
    if len(outcomes) == len(results):
        budget = study.scheduler.budget
        budget.observe(PLAIN, max(budget.limits.inner_rows), outcomes)
        contenders[REFERENCE] = study.objective.evaluate(PLAIN, Origin.PORTFOLIO, outcomes)
    return contenders
