"""A finished trial, and how its fits' outcomes become its scores."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from automl.execution.jobs import Config, Outcome
from automl.explain.permutation_importance import PermutationImportance, blend_importances
from automl.families.catalog import FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.decisions import fit_calibration, fit_threshold
from automl.model_selection.metrics import Metric, defined_mean
from automl.model_selection.nesting import StudySplit
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.recentring import fit_recentring, sign_bounds
from automl.runtime.blend import Blend, Calibration, Recentring
from automl.runtime.task import Array
from automl.spaces.space import Params


class Origin(StrEnum):
    PORTFOLIO = "portfolio"
    RANDOM = "random"
    TPE = "tpe"
    ENSEMBLE = "ensemble"
    FOLLOW_UP = "follow_up"  # in clustering, an earlier trial with another number of clusters


class State(StrEnum):
    COMPLETE = "complete"
    PRUNED = "pruned"
    FAILED = "failed"


@dataclass(frozen=True)
class EnsembleMember:
    """A configuration, and the rounds that early stopping chose for it on this many rows."""

    config: Config
    origin: Origin
    rounds: float
    rows: float

    def rounds_for(self, rows: int) -> int:
        rule = FAMILIES[self.config.family].rounds
        return max(round(self.rounds * (rows / self.rows) ** rule.growth), 1) if rule else 0


@dataclass(frozen=True)
class TrialResult:
    """A trial's calibrated predictions on the folds it finished, and all it takes to refit it."""

    ingredients: tuple[EnsembleMember, ...]
    blend: Blend
    predictions: tuple[Array, ...]
    scores: tuple[float, ...]
    training_predictions: tuple[Array, ...]  # of each fold's `scored_training_rows`
    shuffles: PermutationImportance  # of the first inner fold
    fit_seconds: float
    outer_predictions: Array | None = None  # the inner models' mean, on the outer fold

    @property
    def score(self) -> float:
        return defined_mean(self.scores)


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    family: str
    params: Params
    origin: Origin
    state: State
    trial_result: TrialResult | None  # None for a failed trial
    started: float
    ended: float = field(default_factory=time.time)
    error: str | None = None


@dataclass(frozen=True)
class Objective:
    """What the trials of one study are judged on."""

    data: Dataset
    level: StudySplit
    metric: Metric

    def answers(
        self, predictions: Sequence[Array], threshold: float = 0.5
    ) -> list[LabelledPredictions]:
        """Predictions for the first inner folds, or all of them, beside the truth."""
        folds = zip(self.level.inner, predictions, strict=False)
        return [self.data.answers(fold.test.index, part, threshold) for fold, part in folds]

    def training_score(self, trial_result: TrialResult) -> float:
        """The mean over the inner folds, on rows that each fold's model was fitted to."""
        folds = zip(
            self.level.scored_training_rows, trial_result.training_predictions, strict=False
        )
        return defined_mean(
            self.metric.score(self.data.answers(rows.index, part, trial_result.blend.threshold))
            for rows, part in folds
        )

    def decide(self, blend: Blend, raw: Sequence[Array]) -> tuple[Blend, list[LabelledPredictions]]:
        """Give `blend` the calibration and threshold that its out-of-fold predictions call for."""
        pooled = LabelledPredictions.pooled(self.answers(raw))
        calibration: Calibration | Recentring
        if pooled.classes > 1:
            calibration = fit_calibration(pooled)
        else:
            seen = self.level.outer.train.index if self.level.outer else slice(None)
            calibration = fit_recentring(pooled, self.metric.loss, sign_bounds(self.data.y[seen]))
        calibrated = [calibration(part) for part in raw]
        threshold = fit_threshold(LabelledPredictions.pooled(self.answers(calibrated)), self.metric)
        decided = replace(blend, calibration=calibration, threshold=threshold)
        return decided, self.answers(calibrated, threshold)

    def examine(self, config: Config, origin: Origin, outcomes: Sequence[Outcome]) -> TrialResult:
        blend, folds = self.decide(
            Blend((1.0,), (Calibration(),)), [outcome.predictions for outcome in outcomes]
        )
        rounds = np.mean([outcome.rounds for outcome in outcomes])
        rows = np.mean([len(fold.train) for fold in self.level.inner[: len(outcomes)]])
        outer = [o.outer_predictions for o in outcomes if o.outer_predictions is not None]
        seen = [o.training_predictions for o in outcomes if o.training_predictions is not None]
        assert outcomes[0].diagnostics is not None
        return TrialResult(
            ingredients=(EnsembleMember(config, origin, float(rounds), float(rows)),),
            blend=blend,
            predictions=tuple(fold.predictions for fold in folds),
            scores=tuple(self.metric.score(fold) for fold in folds),
            training_predictions=tuple(blend([part]) for part in seen)
            if len(seen) == len(outcomes)
            else (),
            shuffles=blend_importances(blend, [outcomes[0].diagnostics.shuffles]),
            fit_seconds=sum(outcome.seconds for outcome in outcomes),
            outer_predictions=blend([np.mean(outer, axis=0)]) if outer else None,
        )


def complete(trials: Sequence[Trial]) -> list[TrialResult]:
    return [t.trial_result for t in trials if t.state is State.COMPLETE and t.trial_result]


def best_by_family(trials: Sequence[Trial], metric: Metric) -> dict[str, TrialResult]:
    """Each family's best complete trial, the best family first."""
    best: dict[str, TrialResult] = {}
    singles = [trial for trial in trials if trial.origin is not Origin.ENSEMBLE]
    for trial_result in sorted(complete(singles), key=lambda each: metric.error(each.score)):
        best.setdefault(trial_result.ingredients[0].config.family, trial_result)
    return best
