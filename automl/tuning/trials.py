"""The records of a finished trial, ensemble and study, and how fits become a trial's scores."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Generic, Literal

import numpy as np
import optuna
from typing_extensions import TypeVar

from automl.execution.fit_cache import inner_requests
from automl.execution.jobs import Config, EvaluationRequest, Latency, Outcome
from automl.explain.permutation_importance import PermutationImportance, blend_importances
from automl.model_selection.dataset import Dataset
from automl.model_selection.decisions import fit_threshold
from automl.model_selection.metrics import Metric, defined_mean
from automl.model_selection.nesting import StudySplit
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.blend import Blend, Calibration
from automl.runtime.task import Array, Calibrator
from automl.spaces.space import Params


class Origin(StrEnum):
    PORTFOLIO = "portfolio"
    RANDOM = "random"
    TPE = "tpe"
    ENSEMBLE = "ensemble"
    FOLLOW_UP = "follow_up"  # an earlier trial with more effort, or with a parameter moved on


class State(StrEnum):
    COMPLETE = "complete"
    PRUNED = "pruned"
    FAILED = "failed"


class Stopped(StrEnum):
    """Why a study ended."""

    BUDGET = "budget"
    TRIALS = "trials"
    CONVERGED = "converged"


@dataclass(frozen=True)
class EnsembleMember:
    """A configuration, and the rounds that early stopping chose for it on this many rows."""

    config: Config
    origin: Origin
    rounds: float
    rows: float
    latency: Latency | None = field(default=None, compare=False)  # None in a search by trials
    completeness: float = field(default=1.0, compare=False)  # as in `Outcome`

    def rounds_for(self, rows: int) -> int:
        rule = self.config.learner.rounds
        return max(round(self.rounds * (rows / self.rows) ** rule.growth), 1) if rule else 0


@dataclass(frozen=True)
class Allowance:
    """What the refit of one member may use."""

    seconds: float = math.inf  # of wall time, for each seed
    threads: int = 1
    seeds: int = 1


@dataclass(frozen=True)
class InnerScores:
    """Calibrated predictions on a study's inner folds, and their scores."""

    blend: Blend
    predictions: tuple[Array, ...]
    scores: tuple[float, ...]
    training_predictions: tuple[Array, ...]  # of each fold's `scored_training_rows`
    importance: PermutationImportance  # on the first inner fold
    fit_seconds: float

    @cached_property
    def score(self) -> float:
        return defined_mean(self.scores)


@dataclass(frozen=True)
class TrialResult(InnerScores):
    """How one configuration did on the inner folds that it finished."""

    member: EnsembleMember
    outer_predictions: Array | None  # the inner models' mean, on the outer fold

    @property
    def config(self) -> Config:
        return self.member.config

    @property
    def members(self) -> tuple[EnsembleMember, ...]:
        """The members to refit if this trial wins."""
        return (self.member,)


@dataclass(frozen=True)
class EnsembleResult(InnerScores):
    """How a blend of several trials did. Its members come in falling order of their effect."""

    members: tuple[EnsembleMember, ...]


R = TypeVar("R", default=TrialResult | EnsembleResult, covariant=True)


@dataclass(frozen=True, eq=False)
class Trial(Generic[R]):
    """An entry in a study's history. The ensemble, if there is one, is the last."""

    number: int
    family: str
    params: Params
    origin: Origin
    state: State
    result: R | None  # None for a failed trial
    started: float
    ended: float = field(default_factory=time.time)
    error: str | None = None

    @property
    def title(self) -> str:
        return f"{self.family} #{self.number}"


@dataclass(frozen=True)
class Objective:
    """What the trials of one study are judged on."""

    data: Dataset
    split: StudySplit
    metric: Metric

    @property
    def name(self) -> str:
        return self.split.name

    @property
    def direction(self) -> Literal["minimize", "maximize"]:
        return "maximize" if self.metric.higher_is_better else "minimize"

    @property
    def requests(self) -> list[EvaluationRequest]:
        return inner_requests(self.split)

    def labelled(
        self, predictions: Sequence[Array], threshold: float = 0.5
    ) -> list[LabelledPredictions]:
        """Put predictions for the first inner folds, or for all of them, beside the truth."""
        folds = zip(self.split.inner, predictions, strict=False)
        return [self.data.labelled(fold.test.index, part, threshold) for fold, part in folds]

    def training_score(self, result: InnerScores) -> float:
        """Average the inner folds' scores on rows that each fold's model was fitted to."""
        folds = zip(self.split.scored_training_rows, result.training_predictions, strict=False)
        return defined_mean(
            self.metric.score(self.data.labelled(rows.index, part, result.blend.threshold))
            for rows, part in folds
        )

    def decide(
        self, blend: Blend, raw: Sequence[Array], calibrate: bool = True
    ) -> tuple[Blend, list[LabelledPredictions]]:
        """Give `blend` the calibration and threshold that its out-of-fold predictions call for."""
        calibration = self._calibration(raw) if calibrate else Calibration()
        calibrated = [calibration(part) for part in raw]
        pooled = LabelledPredictions.pooled(self.labelled(calibrated))
        threshold = fit_threshold(pooled, self.metric)
        decided = replace(blend, calibration=calibration, threshold=threshold)
        return decided, self.labelled(calibrated, threshold)

    def _calibration(self, raw: Sequence[Array]) -> Calibrator:
        pooled = LabelledPredictions.pooled(self.labelled(raw))
        seen = self.split.outer.train.index if self.split.outer else slice(None)
        return self.data.task.fit_calibration(
            pooled.y, pooled.predictions, pooled.weights, self.metric.loss, self.data.y[seen]
        )

    def evaluate(self, config: Config, origin: Origin, outcomes: Sequence[Outcome]) -> TrialResult:
        raw, calibrate = [outcome.predictions for outcome in outcomes], not config.learner.textbook
        blend, folds = self.decide(Blend((1.0,), (Calibration(),)), raw, calibrate)
        rounds = np.mean([outcome.rounds for outcome in outcomes])
        rows = np.mean([len(fold.train) for fold in self.split.inner[: len(outcomes)]])
        completeness = min(outcome.completeness for outcome in outcomes)
        outer = [fit.outer_predictions for fit in outcomes if fit.outer_predictions is not None]
        parts = (outcome.training_predictions for outcome in outcomes)
        seen = tuple(blend([part]) for part in parts if part is not None)
        assert outcomes[0].diagnostics is not None
        return TrialResult(
            member=EnsembleMember(
                config, origin, float(rounds), float(rows), outcomes[0].latency, completeness
            ),
            blend=blend,
            predictions=tuple(fold.predictions for fold in folds),
            scores=tuple(self.metric.score(fold) for fold in folds),
            training_predictions=seen if len(seen) == len(outcomes) else (),
            importance=blend_importances(blend, [outcomes[0].diagnostics.shuffles]),
            fit_seconds=sum(outcome.seconds for outcome in outcomes),
            outer_predictions=blend([np.mean(outer, axis=0)]) if outer else None,
        )


@dataclass(frozen=True)
class Simplification:
    """The family that would have won, its selection score, and that of the simplest close to it."""

    best: str
    best_score: float
    score: float
    standard_error: float
    is_simpler: bool  # or else the best is the winner


@dataclass(frozen=True)
class StudyResult:
    objective: Objective
    trials: list[Trial]
    winner: Trial
    optuna_study: optuna.Study
    stopped: Stopped
    allowances: tuple[Allowance, ...]  # for the refit of each of the winner's members
    simplification: Simplification | None = None

    @property
    def name(self) -> str:
        return self.objective.name

    @property
    def best(self) -> TrialResult | EnsembleResult:
        """The winner's result."""
        assert self.winner.result is not None
        return self.winner.result


def completed_results(trials: Sequence[Trial[object]]) -> list[TrialResult]:
    """Return the results of the single configurations that finished all the inner folds."""
    results = (trial.result for trial in trials if trial.state is State.COMPLETE)
    return [result for result in results if isinstance(result, TrialResult)]


def best_by_family(trials: Sequence[Trial], metric: Metric) -> dict[str, TrialResult]:
    """Return each family's best complete trial, the best family first."""
    best: dict[str, TrialResult] = {}
    for result in sorted(completed_results(trials), key=lambda result: metric.error(result.score)):
        best.setdefault(result.config.family, result)
    return best
