"""The outer estimate and its 95% interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from scipy.special import chdtrc, stdtrit

from automl.model_selection.metrics import Metric, defined_mean
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.task import Array

RESAMPLED_CELLS = 3_000_000
# The rows that test one fold train the others, so the folds' errors move together, and the
# registered model is one more draw of the search. benchmarks/honesty.py measures the coverage.
WIDENING = 1.15
# The registered model learns from more rows than the outer ones, and gains most from them where
# the columns are many for the rows. In half-widths, at most; chosen on that benchmark's kinds.
REFIT_GAIN = 0.5
Z = 1.96  # the normal quantile of a 95% interval
MOST_STRETCH = 2.0  # the logarithm of the largest factor between a distance and its interval's end
DRIFT_LEVEL = 0.01  # strict, since a false alarm rests the estimate on one fold


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    folds: tuple[float, ...]
    drifts: bool = False  # whether `value` is the latest fold's score, and not the folds' mean

    @property
    def latest(self) -> int:
        """The position of the last fold that has a score."""
        return int(np.flatnonzero(~np.isnan(self.folds))[-1])


@dataclass(frozen=True)
class OuterPredictions:
    """Answers on the outer folds, and the unit of each of their rows."""

    folds: Sequence[LabelledPredictions]
    units: Sequence[Array]
    partitions: int  # folds per repeat
    sizes: Sequence[int] | None = None  # how much each fold counts, if not equally
    forward: bool = False  # whether the folds are consecutive periods
    columns: int = 0  # that a model learns from, if the estimate is for one refitted on all rows
    _scores: dict[tuple[str, int], Array] = field(default_factory=dict, init=False, repr=False)

    def scores(self, metric: Metric, seed: int) -> Array:
        """The folds' scores, and below them those of each bootstrap resample of the units."""
        if (metric.name, seed) not in self._scores:
            self._scores[metric.name, seed] = self._resample(metric, seed)
        return self._scores[metric.name, seed]

    def mean(self, scores: Array) -> float:
        defined = ~np.isnan(scores)
        if self.sizes is None or not defined.any():
            return defined_mean(scores)
        return float(np.average(scores[defined], weights=np.array(self.sizes)[defined]))

    def only(self, fold: int) -> "OuterPredictions":
        return OuterPredictions([self.folds[fold]], [self.units[fold]], 1)

    def units_by_class(self) -> dict[int, int]:
        """For each class that was scored, the number of its units. Empty for regression."""
        if not self.folds[0].task.is_classification:
            return {}
        y, units = np.concatenate([fold.y for fold in self.folds]), np.concatenate(self.units)
        return {int(label): len(np.unique(units[y == label])) for label in np.unique(y)}

    @property
    def fewest_units(self) -> int:
        """What a score rests on: the units of the rarest class, or in regression all of them."""
        everyone = len(np.unique(np.concatenate(self.units)))
        return min(self.units_by_class().values(), default=everyone)

    def _resample(self, metric: Metric, seed: int) -> Array:
        cells = sum(answers.predictions.size for answers in self.folds)
        draws = int(np.clip(RESAMPLED_CELLS // cells, 30, 200))
        rng, size = np.random.default_rng(seed), max(units.max() for units in self.units) + 1
        folds = list(zip(self.folds, self.units, strict=True))
        resamples = chain([np.ones(size)], (rng.poisson(1.0, size) for _ in range(draws)))
        return np.array(
            [
                [_resampled_score(metric, answers, counts[units]) for answers, units in folds]
                for counts in resamples
            ]
        )


def estimate(metric: Metric, judged: OuterPredictions, seed: int) -> Estimate:
    """The mean of the per-fold scores, with an interval within the metric's bounds.

    Where the folds are consecutive periods whose scores drift, it is the latest one's score, with
    an interval for the next period's.
    """
    resampled = judged.scores(metric, seed)
    if judged.forward and (next_period := _next_period(metric, resampled)):
        found, judged = next_period, judged.only(next_period.latest)
    else:
        steepness = judged.columns / (judged.columns + judged.fewest_units)
        # The future is one more period, and varies as a single fold does.
        found = _interval(resampled, metric, judged, 1 if judged.forward else judged.partitions)
        found = _within_bounds(metric, found, REFIT_GAIN * steepness)
    ends = [found.low, found.high, *_unseen_mistakes(metric, judged)]
    return replace(found, low=min(ends), high=max(ends))


def gain(
    metric: Metric, judged: OuterPredictions, rival: Sequence[LabelledPredictions], seed: int
) -> Estimate:
    """How much better than `rival` on the same rows: positive is better, whatever the metric."""
    sign = 1 if metric.higher_is_better else -1
    lead = judged.scores(metric, seed) - replace(judged, folds=rival).scores(metric, seed)
    return _interval(sign * lead, metric, judged, judged.partitions)


def _resampled_score(metric: Metric, answers: LabelledPredictions, counts: Array) -> float:
    if not counts.any():
        return np.nan
    return metric.score(replace(answers, weights=answers.weights * counts))


def _interval(
    resampled: Array, metric: Metric, judged: OuterPredictions, averaged: int
) -> Estimate:
    """The wider of a bootstrap over units, and the spread of a mean of `averaged` folds."""
    scores = resampled[0]
    variance = float(np.nanvar([judged.mean(draw) for draw in resampled[1:]]))
    defined = scores[~np.isnan(scores)]
    if judged.partitions > 1 and len(defined) > 1:
        variance = max(variance, float(np.var(defined, ddof=1)) / averaged)
    scored = [units for units, each in zip(judged.units, scores, strict=True) if not np.isnan(each)]
    count = len(np.unique(np.concatenate(scored or judged.units)))
    reach = float(stdtrit(max(count - 1, 1), 0.975)) * WIDENING * variance**0.5
    if variance < 1e-18 and metric.bounds[1] == 1:
        # No resample moves a flawless score, or one that rests on one group of each class.
        # That is no certainty, so the rule of three bounds it.
        reach = 3 / count
    value = judged.mean(scores)
    return Estimate(value, value - reach, value + reach, tuple(scores.tolist()))


def _within_bounds(metric: Metric, found: Estimate, allowance: float) -> Estimate:
    """Lay the interval out on the logit of the distance from a perfect score, or its logarithm
    where there is no worst one. A score near its limit varies least just where luck flatters it
    most. The better end reaches further by `allowance`, as a share of the half-width."""
    distance, reach = abs(found.value - metric.perfect), found.high - found.value
    span = metric.bounds[1] - metric.bounds[0]
    if not 0 < distance < span:
        return _at_distances(metric, found, distance - reach, distance + reach)
    odds = distance / (1 - distance / span)
    step = min(reach / (distance * (1 - distance / span)), MOST_STRETCH)
    ends = odds * np.exp([-step * (1 + allowance), step])
    nearest, farthest = ends / (1 + ends / span)
    return _at_distances(metric, found, nearest, max(farthest, distance + reach))


def _at_distances(metric: Metric, found: Estimate, nearest: float, farthest: float) -> Estimate:
    """The estimate with its ends at these distances from a perfect score."""
    sign = -1 if metric.higher_is_better else 1
    ends = metric.perfect + sign * np.array([nearest, farthest])
    low, high = np.sort(ends.clip(*metric.bounds)).tolist()
    return replace(found, low=low, high=high)


def _unseen_mistakes(metric: Metric, judged: OuterPredictions) -> Iterator[float]:
    """The scores that mistakes too rare to have shown would give, which no bootstrap can see.

    With no mistake among n units of a class, Wilson's interval still allows a share of
    z^2 / (n + z^2) of them. Each score is that of giving this share of one of the two rarest
    classes the predictions of the other rows.
    """
    counts = judged.units_by_class()
    for label in sorted(counts, key=counts.__getitem__)[:2]:
        share = Z**2 / (counts[label] + Z**2)
        scores = [metric.score(_mistaking(fold, label, share)) for fold in judged.folds]
        if not np.isnan(score := judged.mean(np.array(scores))):
            yield score


def _mistaking(answers: LabelledPredictions, label: int, share: float) -> LabelledPredictions:
    own = answers.y == label
    if own.all() or not own.any():
        return answers
    others = answers.take(~own)
    scale = share * answers.weights[own].sum() / others.weights.sum()
    mistaken = replace(others, y=np.full_like(others.y, label), weights=scale * others.weights)
    rest = replace(answers, weights=answers.weights * (1 - share * own))
    return LabelledPredictions.pooled([rest, mistaken])


def _next_period(metric: Metric, resampled: Array) -> Estimate | None:
    """The latest score, give or take the steps between periods; or None if they are chance.

    The test is Cochran's Q. It and the steps are on the logarithm of the distance from a perfect
    score, and flawless periods, which have none, are left out of both.
    """
    distances = np.abs(resampled - metric.perfect)
    distances = distances[:, distances[0] > 0]
    if distances.shape[1] < 2:
        return None
    logs = np.log(distances[0])
    variances = np.maximum(np.nanvar(distances[1:] / distances[0], axis=0), 1e-12)
    spread = ((logs - np.average(logs, weights=1 / variances)) ** 2 / variances).sum()
    if not chdtrc(len(logs) - 1, spread) < DRIFT_LEVEL:
        return None
    step = np.sqrt(max(np.mean(np.diff(logs) ** 2), variances[-1]))
    stretch = np.exp(min(Z * WIDENING * step, MOST_STRETCH))
    scores = resampled[0]
    value = float(scores[~np.isnan(scores)][-1])
    found = Estimate(value, value, value, tuple(scores.tolist()), drifts=True)
    distance = abs(value - metric.perfect)
    return _at_distances(metric, found, distance / stretch, distance * stretch)
