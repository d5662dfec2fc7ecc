"""Greedy ensemble selection over stored out-of-fold predictions. It costs no fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from automl.execution.jobs import Config
from automl.explain.permutation_importance import blend_importances
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.splits import cross_fits
from automl.runtime.blend import Blend, Calibration
from automl.runtime.encoding.screening import subsample
from automl.runtime.losses import Loss
from automl.runtime.task import Array
from automl.tuning.own_selection import OwnSelection
from automl.tuning.trials import EnsembleMember, EnsembleResult, Objective, TrialResult

STEPS = 25
MOST_MEMBERS = 8
MOST_CANDIDATES = 40
SELECTION_ROWS = 30_000
ROW_SECONDS = 5e-5  # for all the boosted trees of an ensemble to predict one row of a batch


@dataclass(frozen=True)
class RefitBudget:
    """What refitting a configuration costs, and what may be spent on all the members."""

    cost: Callable[[Config], float]
    seconds: float


@dataclass(frozen=True)
class Candidates:
    """Trials, each with its out-of-fold predictions projected for the loss."""

    trials: list[TrialResult]
    projections: Array  # (trials, rows), with a third axis for some losses
    rows: Array
    weights: Array
    loss: Loss
    latency: list[float]  # each trial's part of the time that predicting a row may take
    own: OwnSelection | None  # chooses in place of the loss, if the metric is the user's

    @classmethod
    def of(
        cls, trials: Sequence[TrialResult], objective: Objective, most_rows: int
    ) -> "Candidates":
        rows = np.concatenate([fold.test.index for fold in objective.split.inner])
        sample = subsample(len(rows), most_rows)
        loss, y = objective.metric.loss, objective.data.y[rows[sample]]
        kept = _shortlist(trials, objective)
        projections = [loss.project(y, np.concatenate(t.predictions)[sample]) for t in kept]
        weights = objective.data.weights_of(rows[sample])
        latency = [_row_seconds(t.member, objective.data) / ROW_SECONDS for t in kept]
        own = (
            OwnSelection.of(kept, objective, sample)
            if isinstance(objective.metric, OwnMetric)
            else None
        )
        return cls(
            kept, np.array(projections), rows[sample], weights / weights.sum(), loss, latency, own
        )

    def at(self, places: Array) -> "Candidates":
        return replace(
            self,
            projections=self.projections[:, places],
            rows=self.rows[places],
            weights=self.weights[places],
            own=self.own and self.own.at(places),
        )

    def shares(self, refit_budget: RefitBudget) -> Array:
        """Each trial's weight. While the members cost too much to refit or to predict with, the
        one that gains least for its cost is excluded. The first trial is the best, and stays."""
        refits = [refit_budget.cost(trial.config) for trial in self.trials]
        # A best trial that is too slow on its own is no reason to exclude those that take no time.
        latency = np.divide(self.latency, max(self.latency[0], 1))
        loads = np.array([np.divide(refits, max(refit_budget.seconds, 1e-9)), latency])
        allowed = loads.max(axis=0) <= 1
        allowed[0] = True
        while True:
            shares = np.zeros(len(allowed))
            if self.own:
                shares = self.own.shares(allowed)
            else:
                shares[allowed] = _greedy(self.projections[allowed], self.weights, self.loss)
            members = np.flatnonzero(shares)
            heaviest = max(loads[:, members], key=sum)
            if len(members) == 1 or heaviest.sum() <= 1:
                return shares
            gain_per_cost = np.where(members == 0, np.inf, self._gains(shares) / (heaviest + 1e-9))
            allowed[members[gain_per_cost.argmin()]] = False

    def _gains(self, shares: Array) -> Array:
        """For each member, the rise in loss were the others to take over its weight."""
        members = np.flatnonzero(shares)
        whole = np.tensordot(shares, self.projections, 1)
        own = shares[members].reshape(-1, *[1] * whole.ndim)
        without = (whole - own * self.projections[members]) / (1 - own)
        return np.asarray((self.loss.penalise(without) - self.loss.penalise(whole)) @ self.weights)


def _row_seconds(member: EnsembleMember, data: Dataset) -> float:
    outputs = data.task.n_margins
    return member.config.learner.round_seconds * member.rounds_for(len(data)) * outputs


def _shortlist(trials: Sequence[TrialResult], objective: Objective) -> list[TrialResult]:
    """The best trials, taking turns between families, since variety is what an ensemble needs."""
    seen: list[str] = []
    turns = []
    for trial in sorted(trials, key=lambda each: objective.metric.error(each.score)):
        family = trial.config.family
        turns.append((seen.count(family), len(seen), trial))
        seen.append(family)
    return [trial for *_, trial in sorted(turns)[:MOST_CANDIDATES]]


def _greedy(projections: Array, weights: Array, loss: Loss) -> Array:
    """Caruana's forward selection with replacement."""
    counts, total = np.zeros(len(projections)), np.zeros(projections.shape[1:])
    for step in range(1, STEPS + 1):
        losses = loss.penalise((total + projections) / step) @ weights
        if np.count_nonzero(counts) == MOST_MEMBERS:
            losses[counts == 0] = np.inf
        best = losses.argmin()
        counts[best] += 1
        total += projections[best]
    return counts / STEPS


def build_ensemble(
    trials: Sequence[TrialResult], objective: Objective, refit_budget: RefitBudget, seed: int
) -> EnsembleResult | None:
    """The ensemble of these trials, or None if one trial takes all the weight.

    An ensemble cannot lose on the rows that chose its weights, so it is scored, calibrated and
    thresholded on predictions whose weights came from other rows.
    """
    candidates = Candidates.of(trials, objective, SELECTION_ROWS)
    shares = candidates.shares(refit_budget)
    chosen = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
    if len(chosen) == 1:
        return None
    members = [candidates.trials[i] for i in chosen]
    weights = tuple(float(shares[i]) for i in chosen)
    blend, folds = objective.decide(
        Blend(weights, tuple(member.blend.calibration for member in members)),
        _cross_fitted(candidates, objective, refit_budget, seed),
    )
    of_calibrated = replace(blend, calibrations=(Calibration(),) * len(members))
    seen = zip(*(member.training_predictions for member in members), strict=False)
    return EnsembleResult(
        members=tuple(trial.member for trial in members),
        blend=blend,
        predictions=tuple(fold.predictions for fold in folds),
        scores=tuple(objective.metric.score(fold) for fold in folds),
        training_predictions=tuple(of_calibrated(parts) for parts in seen),
        importance=blend_importances(of_calibrated, [member.importance for member in members]),
        fit_seconds=sum(member.fit_seconds for member in members),
    )


def _cross_fitted(
    candidates: Candidates, objective: Objective, refit_budget: RefitBudget, seed: int
) -> list[Array]:
    tests = [fold.test.index for fold in objective.split.inner]
    rows = np.concatenate(tests)
    stored = [np.concatenate(trial.predictions) for trial in candidates.trials]
    blended = np.mean(stored[:MOST_MEMBERS], axis=0)  # for rows with no earlier ones to learn from
    for learn, apply in cross_fits(objective.data, rows, seed):
        shares = candidates.at(np.flatnonzero(np.isin(candidates.rows, rows[learn]))).shares(
            refit_budget
        )
        blended[apply] = sum(shares[i] * stored[i][apply] for i in np.flatnonzero(shares))
    return np.split(blended, np.cumsum([len(test) for test in tests])[:-1])


def clearly_beats(single: TrialResult, ensemble: EnsembleResult, objective: Objective) -> bool:
    """The best single score is the luckiest of many, and the ensemble's is cross-fitted. So the
    single trial wins only if it also has the lower loss, by two standard errors.

    The repeats of a row, and the rows of a group, count as one observation. Where those are few,
    Student's t asks for more than two. The user's own metric has no loss for each row, so there
    the single trial must score better on every fold.
    """
    metric = objective.metric
    if metric.error(single.score) >= metric.error(ensemble.score):
        return False
    if isinstance(metric, OwnMetric):
        folds = zip(single.scores, ensemble.scores, strict=True)
        return all(metric.error(ours) <= metric.error(theirs) for ours, theirs in folds)
    rows = np.concatenate([fold.test.index for fold in objective.split.inner])
    ours, theirs = (
        metric.loss.per_row(objective.data.y[rows], np.concatenate(each.predictions))
        for each in (single, ensemble)
    )
    weights = objective.data.weights_of(rows)
    gain = np.average(theirs - ours, weights=weights)
    _, groups = np.unique(objective.data.groups[rows], return_inverse=True)
    deviations = np.bincount(groups, (theirs - ours - gain) * weights)
    if (count := len(deviations)) < 2:
        return False
    standard_error = deviations.std(ddof=1) * np.sqrt(count) / weights.sum()
    return bool(gain > stdtrit(count - 1, ndtr(2)) * standard_error)
