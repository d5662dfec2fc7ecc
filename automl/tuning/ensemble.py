"""Greedy ensemble selection over stored out-of-fold predictions. It costs no fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtrit

from automl.execution.jobs import Config
from automl.explain.permutation_importance import blend_importances
from automl.model_selection.metrics import Metric
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.blend import Blend, Calibration, log_probabilities
from automl.runtime.encoding.screening import subsample
from automl.runtime.losses import Loss
from automl.runtime.task import Array
from automl.tuning import pooling
from automl.tuning.latency import latency_shares
from automl.tuning.trials import EnsembleResult, Objective, TrialResult

STEPS = 25
MIN_GAIN = 0.001  # of the inner loss: a smaller fall is no improvement
MAX_MEMBERS = 10
MAX_CANDIDATES = 40
SELECTION_ROWS = 30_000
FULL_WEIGHT = 0.16  # lighter members get part of the refit time: 16% less, for 0.1% more error
SLOW_BEST_ROOM = 1.25  # unless the user has set a limit
# On few rows a selection is quick but follows chance, so it is averaged over random weightings.
BAGS, FEW_ROWS = 8, 4000
# The user's own metric gets fewer, since each candidate of each step is a call of their function.
# A study then makes about 250 calls, of a few milliseconds each.
OWN_STEPS, OWN_MAX_CANDIDATES, OWN_MAX_ROWS = 5, 8, 5000


@dataclass(frozen=True)
class RefitBudget:
    """What refitting a configuration costs, and what may be spent on all the members."""

    cost: Callable[[Config], float]
    seconds: float


@dataclass(frozen=True)
class OwnSelection:
    """Selects by the user's own metric, which can only be called on whole predictions."""

    metric: Metric
    truth: LabelledPredictions  # at the best trial's threshold
    predictions: Array  # by trial, row and output

    def at(self, places: Array) -> Self:
        return replace(self, truth=self.truth.take(places), predictions=self.predictions[:, places])

    def shares(self, allowed: Array) -> Array:
        """Weigh the trials by forward selection with replacement, as of its best step."""
        few = self.at(subsample(len(self.truth.y), OWN_MAX_ROWS))
        candidates, chosen, errors = np.flatnonzero(allowed)[:OWN_MAX_CANDIDATES], list[int](), []
        for _ in range(OWN_STEPS if len(candidates) > 1 else 1):
            error, best = min((few._error([*chosen, trial]), trial) for trial in candidates)
            chosen.append(best)
            errors.append(error)
        kept = chosen[: len(errors) - np.argmin(errors[::-1])]  # of equals, the larger ensemble
        return np.bincount(kept, minlength=len(allowed)) / len(kept)

    def _error(self, members: list[int]) -> float:
        blended = replace(self.truth, predictions=self.predictions[members].mean(axis=0))
        return self.metric.error(self.metric.score(blended))


@dataclass(frozen=True)
class Candidates:
    """Trials, each with its out-of-fold predictions projected for the loss."""

    trials: list[TrialResult]
    projections: Array  # (trials, rows), with a third axis for some losses
    rows: Array
    places: Array  # of those rows, among all that the inner folds predict
    weights: Array
    loss: Loss
    latency: Array  # (limits, trials): each trial's parts of the times that predicting may take
    own: OwnSelection | None  # chooses in place of the loss, if the metric is the user's
    room: float  # times the best trial's time to predict, which an ensemble may always take

    @classmethod
    def of(cls, trials: Sequence[TrialResult], objective: Objective, max_rows: int) -> "Candidates":
        rows = objective.split.tested_rows
        sample = subsample(len(rows), max_rows)
        loss, y = objective.metric.loss, objective.data.y[rows[sample]]
        kept = _shortlist(trials, objective)
        projections = [loss.project(y, np.concatenate(trial.predictions)[sample]) for trial in kept]
        weights = objective.data.weights_of(rows[sample])
        latency = np.transpose([latency_shares(trial.member, objective.data) for trial in kept])
        own = None
        if isinstance(objective.metric, OwnMetric):
            folds = objective.labelled(kept[0].predictions, kept[0].blend.threshold)
            truth = LabelledPredictions.pooled(folds).take(sample)
            predictions = np.array([np.concatenate(trial.predictions)[sample] for trial in kept])
            own = OwnSelection(objective.metric, truth, predictions)
        weights = weights / weights.sum()
        room = 1.0 if objective.data.max_call_seconds else SLOW_BEST_ROOM
        scored = np.array(projections), rows[sample], sample, weights
        return cls(kept, *scored, loss, latency, own, room)

    def at(self, places: Array) -> "Candidates":
        return replace(
            self,
            projections=self.projections[:, places],
            rows=self.rows[places],
            places=self.places[places],
            weights=self.weights[places],
            own=self.own and self.own.at(places),
        )

    def loads(self, refit_budget: RefitBudget) -> Array:
        """Return every trial's share of each limit on an ensemble."""
        refits = [refit_budget.cost(trial.config) for trial in self.trials]
        # A best trial that is too slow on its own is no reason to exclude those that are fast.
        latency = self.latency / np.maximum(self.room * self.latency[:, :1], 1)
        return np.vstack([np.divide(refits, max(refit_budget.seconds, 1e-9)), latency])

    def shares(self, refit_budget: RefitBudget, bags: int = 1) -> Array:
        """Weigh the trials. While the members cost too much to refit or to predict with, the one
        that gains least for its cost is excluded. The first trial is the best, and stays."""
        loads = self.loads(refit_budget)
        allowed = loads.max(axis=0) <= 1
        allowed[0] = True
        while True:
            shares = np.zeros(len(allowed))
            if self.own:
                shares = self.own.shares(allowed)
            else:
                shares[allowed] = _bagged(self.projections[allowed], self.weights, self.loss, bags)
            members = np.flatnonzero(shares)
            heaviest = max(loads[:, members], key=sum)
            # What a light member adds falls with the square of its weight.
            dear = [i for i in members if i and loads[0, i] > (shares[i] / FULL_WEIGHT) ** 2]
            if dear:
                allowed[min(dear, key=shares.__getitem__)] = False
            elif len(members) > 1 and heaviest.sum() > 1:
                gain_per_cost = self._gains(shares) / (heaviest + 1e-9)
                allowed[members[np.where(members, gain_per_cost, np.inf).argmin()]] = False
            else:
                return shares * (1 - self.prior.sum()) + self.prior

    @property
    def prior(self) -> Array:
        """Each trial's weight before any selection. A family's best trial is its first here."""
        families = [trial.config.learner for trial in self.trials]
        return np.array(
            [f.prior_weight * (f not in families[:at]) for at, f in enumerate(families)]
        )

    def _gains(self, shares: Array) -> Array:
        """Return, for each member, the rise in loss were the others to take over its weight."""
        members = np.flatnonzero(shares)
        whole = np.tensordot(shares, self.projections, 1)
        own = shares[members].reshape(-1, *[1] * whole.ndim)
        without = (whole - own * self.projections[members]) / (1 - own)
        return np.asarray((self.loss.penalise(without) - self.loss.penalise(whole)) @ self.weights)


def _shortlist(trials: Sequence[TrialResult], objective: Objective) -> list[TrialResult]:
    """List the best trials, taking turns between families, since an ensemble needs variety."""
    seen: list[str] = []
    turns = []
    for trial in sorted(trials, key=lambda trial: objective.metric.error(trial.score)):
        family = trial.config.family
        turns.append((seen.count(family), len(seen), trial))
        seen.append(family)
    return [trial for *_, trial in sorted(turns)[:MAX_CANDIDATES]]


def _greedy(projections: Array, weights: Array, loss: Loss) -> Array:
    """Weigh the trials by Caruana's forward selection with replacement."""
    counts, total = np.zeros(len(projections)), np.zeros(projections.shape[1:])
    for step in range(1, STEPS + 1):
        losses = loss.penalise((total + projections) / step) @ weights
        if np.count_nonzero(counts) == MAX_MEMBERS:
            losses[counts == 0] = np.inf
        best = losses.argmin()
        counts[best] += 1
        total += projections[best]
    return counts / STEPS


def _bagged(projections: Array, weights: Array, loss: Loss, bags: int) -> Array:
    """Average the selection over a Bayesian bootstrap of the rows, and keep its heaviest trials."""
    if bags == 1:
        return _greedy(projections, weights, loss)
    draws = np.random.default_rng(0).exponential(size=(bags, len(weights)))
    shares = np.mean([_greedy(projections, weights * draw, loss) for draw in draws], axis=0)
    shares[np.argsort(-shares, kind="stable")[MAX_MEMBERS:]] = 0
    shares[shares < 0.5 / STEPS] = 0
    return np.asarray(shares / shares.sum())


def build_ensemble(
    trials: Sequence[TrialResult],
    objective: Objective,
    refit_budget: RefitBudget,
    seed: int,
    trim: float = 0.0,
) -> EnsembleResult | None:
    """Return the ensemble of these trials, or None if it adds nothing to its best member.

    An ensemble cannot lose on the rows that chose its weights, so it is scored, calibrated and
    thresholded on predictions whose weights came from other rows. With more than two classes, the
    loss of those predictions also decides between a mean and a log-linear pool.
    """
    candidates = Candidates.of(trials, objective, SELECTION_ROWS)
    selection = Selection(candidates, objective, refit_budget, seed, trim)
    pool, crossed = False, selection.cross_fitted(pool=False)
    if objective.data.task.n_classes > 2 and not candidates.own:
        pooled = selection.cross_fitted(pool=True)
        if selection.loss(pooled) < selection.loss(crossed):
            pool, crossed = True, pooled
    bags = BAGS if len(candidates.rows) <= FEW_ROWS else 1
    chosen, mixed = selection.blend(candidates, pool, bags)
    if len(chosen) == 1 or not selection.adds_to_best(chosen, mixed):
        return None

    members = [candidates.trials[i] for i in chosen]
    ends = np.cumsum([len(fold.test) for fold in objective.split.inner])
    blend, folds = objective.decide(
        replace(mixed, calibrations=tuple(member.blend.calibration for member in members)),
        np.split(crossed, ends[:-1]),
    )
    of_calibrated = replace(blend, calibrations=mixed.calibrations)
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


class Selection:
    """Chooses blends of a study's candidates, on all of their rows or on some."""

    def __init__(
        self,
        candidates: Candidates,
        objective: Objective,
        refit_budget: RefitBudget,
        seed: int,
        trim: float,
    ) -> None:
        self._candidates, self._objective, self._refit_budget = candidates, objective, refit_budget
        self._rows, self._trim = objective.split.tested_rows, trim
        self._stored = [np.concatenate(trial.predictions) for trial in candidates.trials]
        self._cross_fits = objective.data.splitter.cross_fits(objective.data, self._rows, seed)

    def blend(self, candidates: Candidates, pool: bool, bags: int = 1) -> tuple[list[int], Blend]:
        """Return the positions of the members, heaviest first, and the blend of them."""
        signed = candidates.shares(self._refit_budget, bags)
        if pool:
            signed = self._exponents(candidates, signed)
        chosen = [int(i) for i in np.argsort(-signed, kind="stable") if signed[i]]
        weights = np.abs(signed[chosen]) / np.abs(signed).sum()
        exponents = tuple(signed[chosen].tolist()) if pool else ()
        unchanged = (Calibration(),) * len(chosen)
        return chosen, Blend(
            tuple(weights.tolist()), unchanged, exponents=exponents, trim=self._trim
        )

    def cross_fitted(self, pool: bool) -> Array:
        # Rows with no earlier ones to learn from get a plain mean.
        blended = np.mean(self._stored[:MAX_MEMBERS], axis=0)
        for learn, apply in self._cross_fits:
            places = np.flatnonzero(np.isin(self._candidates.rows, self._rows[learn]))
            chosen, blend = self.blend(self._candidates.at(places), pool)
            blended[apply] = blend([self._stored[i][apply] for i in chosen])
        return np.asarray(blended)

    def adds_to_best(self, chosen: Sequence[int], blend: Blend) -> bool:
        """Tell whether a blend usefully beats every member, if only on the rows that chose it."""
        if self._candidates.own or self._candidates.prior.any():  # this loss did not choose it
            return True
        members = [self._stored[i] for i in chosen]
        return self.loss(blend(members)) < (1 - MIN_GAIN) * min(map(self.loss, members))

    def loss(self, predictions: Array) -> float:
        """Return the loss after calibration, which a mean needs more than a pool does."""
        data, loss = self._objective.data, self._objective.metric.loss
        y, weights = data.y[self._rows], data.weights_of(self._rows)
        calibration = data.task.fit_calibration(y, predictions, weights, loss, y)
        return float(weights @ loss.per_row(y, calibration(predictions)))

    def _exponents(self, candidates: Candidates, shares: Array) -> Array:
        max_rows = pooling.MAX_CELLS // (len(shares) * self._objective.data.task.n_classes)
        some = candidates.at(subsample(len(candidates.rows), max_rows))
        logs = log_probabilities(np.array([stored[some.places] for stored in self._stored]))
        count = np.full(len(shares), 1 / MAX_MEMBERS)
        loads = np.vstack([candidates.loads(self._refit_budget), count])
        # Repeats predict a row several times, which is no more evidence than once.
        weights = some.weights / some.weights.sum() * len(np.unique(some.rows))
        return pooling.fit_pool(logs, self._objective.data.y[some.rows], weights, shares, loads)


def clearly_beats(single: TrialResult, ensemble: EnsembleResult, objective: Objective) -> bool:
    """Tell whether the best trial beats the ensemble. Its score is the luckiest of many, and the
    ensemble's is cross-fitted, so it must also have the lower loss, by two standard errors.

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
    rows = objective.split.tested_rows
    ours, theirs = (
        metric.loss.per_row(objective.data.y[rows], np.concatenate(result.predictions))
        for result in (single, ensemble)
    )
    weights = objective.data.weights_of(rows)
    gain = np.average(theirs - ours, weights=weights)
    _, groups = np.unique(objective.data.units_of(rows), return_inverse=True)
    deviations = np.bincount(groups, (theirs - ours - gain) * weights)
    if (count := len(deviations)) < 2:
        return False
    standard_error = deviations.std(ddof=1) * np.sqrt(count) / weights.sum()
    return bool(gain > stdtrit(count - 1, ndtr(2)) * standard_error)
