"""The outer estimate and its 95% interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress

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
# the columns are many for the rows. The better end moves out by up to this share of the
# half-width, which was chosen on other draws of that benchmark's tables.
REFIT_GAIN = 0.5
Z = 1.96  # the normal quantile of a 95% interval
# An end is at most e to this power times as far from a perfect score as the estimate is.
MAX_STRETCH = 2.0
ROUNDING = 1e-9  # scores that differ by less are equal
DRIFT_LEVEL = 0.01  # strict, since a false alarm rests the estimate on one fold


@dataclass(frozen=True)
class Interval:
    """A figure, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate(Interval):
    """A score with its interval, and each fold's own score."""

    folds: tuple[float, ...]
    drifts: bool = False  # whether `value` is the latest fold's score, and not the folds' mean

    @property
    def latest(self) -> int:
        """The position of the last fold that has a score."""
        return int(np.flatnonzero(~np.isnan(self.folds))[-1])

    @property
    def counted(self) -> slice:
        """The folds that the value rests on: all of them, or under drift the latest."""
        return slice(self.latest, self.latest + 1) if self.drifts else slice(None)


@dataclass(frozen=True)
class OuterPredictions:
    """Predictions on the outer folds, and the group of each of their rows."""

    folds: Sequence[LabelledPredictions]
    groups: Sequence[Array]
    partitions: int  # folds per repeat
    sizes: Sequence[int] | None = None  # how much each fold counts, if not equally
    forward: bool = False  # whether the folds are consecutive periods
    columns: int = 0  # how many the model learns from; 0 if it is not refitted on all rows
    _scores: dict[tuple[str, int], Array] = field(default_factory=dict, init=False, repr=False)

    def scores(self, metric: Metric, seed: int) -> Array:
        """Return a row of the folds' scores, and then one for each bootstrap resample of groups."""
        if (metric.name, seed) not in self._scores:
            self._scores[metric.name, seed] = self._resample(metric, seed)
        return self._scores[metric.name, seed]

    def mean(self, scores: Array) -> float:
        defined = ~np.isnan(scores)
        if self.sizes is None or not defined.any():
            return defined_mean(scores)
        return float(np.average(scores[defined], weights=np.array(self.sizes)[defined]))

    def only(self, fold: int) -> "OuterPredictions":
        return OuterPredictions([self.folds[fold]], [self.groups[fold]], 1)

    def groups_by_class(self) -> dict[int, int]:
        """Count the groups of each class that was scored. Regression has none."""
        y, groups = np.concatenate([fold.y for fold in self.folds]), np.concatenate(self.groups)
        codes = [code for code in range(self.folds[0].task.n_classes) if code in y]
        return {code: len(np.unique(groups[y == code])) for code in codes}

    @property
    def min_groups(self) -> int:
        """The effective sample size: the groups of the rarest class, or in regression all."""
        total = len(np.unique(np.concatenate(self.groups)))
        return min(self.groups_by_class().values(), default=total)

    def _resample(self, metric: Metric, seed: int) -> Array:
        cells = sum(labelled.predictions.size for labelled in self.folds)
        draws = int(np.clip(RESAMPLED_CELLS // cells, 30, metric.max_resamples))
        rng, size = np.random.default_rng(seed), max(groups.max() for groups in self.groups) + 1
        folds = list(zip(self.folds, self.groups, strict=True))
        resamples = chain([np.ones(size)], (rng.poisson(1.0, size) for _ in range(draws)))
        return np.array(
            [
                [_resampled_score(metric, labelled, counts[groups]) for labelled, groups in folds]
                for counts in resamples
            ]
        )


def estimate(metric: Metric, outer: OuterPredictions, seed: int) -> Estimate:
    """Return the mean of the folds' scores, with an interval within the metric's bounds.

    Where the folds are consecutive periods whose scores drift, it is the latest one's score, with
    an interval for the next period's.
    """
    resampled = outer.scores(metric, seed)
    if outer.forward and (next_period := _next_period(metric, resampled)):
        found, outer = next_period, outer.only(next_period.latest)
    else:
        columns_share = outer.columns / (outer.columns + outer.min_groups)
        # The future is one more period, and varies as a single fold does.
        found = _interval(resampled, metric, outer, 1 if outer.forward else outer.partitions)
        found = _within_bounds(metric, found, REFIT_GAIN * columns_share)
    ends = [found.low, found.high, *_unseen_mistakes(metric, outer)]
    if metric.rests_on:
        rows = sum(len(fold.y) for fold in outer.folds[: outer.partitions])
        ends += wilson_ends(found.value, metric.rests_on * rows, Z)
    return replace(found, low=min(ends), high=max(ends))


def wilson_ends(share: float, rows: float, z: float) -> tuple[float, float]:
    """Return the ends of Wilson's interval for a share of so many rows, at the normal quantile."""
    low, high = wilson_bounds(np.array(share), np.array(z**2 / rows))
    return max(float(low), 0.0), min(float(high), 1.0)


def wilson_bounds(shares: Array, spreads: Array) -> tuple[Array, Array]:
    """Return Wilson's bounds on each share. Its spread is the squared quantile over its rows."""
    half_width = np.sqrt(np.maximum(spreads * shares * (1 - shares), 0) + spreads**2 / 4)
    centre = shares + spreads / 2
    return (centre - half_width) / (1 + spreads), (centre + half_width) / (1 + spreads)


def interval_of(
    metric: Metric,
    repeats: Sequence[LabelledPredictions],
    groups: Sequence[Array],
    seed: int,
    inflation: float = 1.0,
) -> Interval:
    """Score one set of rows, averaged over the `repeats` of their predictions, with an interval.

    `inflation` multiplies the variance, for rows that are alike in ways that `groups` miss.
    """
    if np.isnan(defined_mean(map(metric.score, repeats))):
        return Interval(np.nan, np.nan, np.nan)
    found = estimate(metric, OuterPredictions(repeats, groups, 1), seed)
    half_widths = np.array([found.low, found.high]) - found.value
    low, high = np.clip(found.value + half_widths * inflation**0.5, *metric.bounds).tolist()
    return Interval(found.value, low, high)


def gain(
    metric: Metric, outer: OuterPredictions, other: Sequence[LabelledPredictions], seed: int
) -> Estimate:
    """Estimate the paired gain over `other` on the same rows. Positive is always better."""
    return _gain(metric, outer, replace(outer, folds=other).scores(metric, seed), seed)


def compare_with_baseline(
    metric: Metric,
    outer: OuterPredictions,
    baseline: Sequence[LabelledPredictions],
    found: Estimate,
    seed: int,
) -> int:
    """Return 1 if the predictions are better beyond the uncertainty, -1 if worse, or else 0.

    Pairing removes no noise from a baseline that scores the same in every resample, such as an AUC
    of 0.5. So that score must also lie outside `found`, the predictions' own interval.
    """
    theirs = replace(outer, folds=baseline).scores(metric, seed)
    varies = (abs(theirs - theirs[0]) > ROUNDING).any()
    if not varies and found.low <= outer.mean(theirs[0]) <= found.high:
        return 0
    lead = _gain(metric, outer, theirs, seed)
    return int(lead.low > 0) - int(lead.high < 0)


def _gain(metric: Metric, outer: OuterPredictions, theirs: Array, seed: int) -> Estimate:
    sign = 1 if metric.higher_is_better else -1
    return _interval(sign * (outer.scores(metric, seed) - theirs), metric, outer, outer.partitions)


def _resampled_score(metric: Metric, labelled: LabelledPredictions, counts: Array) -> float:
    if not counts.any():
        return np.nan
    return metric.score(replace(labelled, weights=labelled.weights * counts))


def _interval(resampled: Array, metric: Metric, outer: OuterPredictions, averaged: int) -> Estimate:
    """Take the wider of a bootstrap over groups, and the spread of a mean of `averaged` folds."""
    scores = resampled[0]
    variance = float(np.nanvar([outer.mean(draw) for draw in resampled[1:]]))
    defined = scores[~np.isnan(scores)]
    if outer.partitions > 1 and len(defined) > 1:
        variance = max(variance, float(np.var(defined, ddof=1)) / averaged)
    scored = list(compress(outer.groups, ~np.isnan(scores)))
    count = len(np.unique(np.concatenate(scored or outer.groups)))
    half_width = float(stdtrit(max(count - 1, 1), 0.975)) * WIDENING * variance**0.5
    if variance < 1e-18 and metric.bounds[1] == 1:
        # No resample moves a perfect score, or one that rests on one group of each class.
        # That is no certainty, so the rule of three bounds it.
        half_width = 3 / count
    value = outer.mean(scores)
    return Estimate(value, value - half_width, value + half_width, tuple(scores.tolist()))


def _within_bounds(metric: Metric, found: Estimate, allowance: float) -> Estimate:
    """Lay the interval out on the logit of the distance from a perfect score, or its logarithm
    where there is no worst one. A score near its limit varies least just where it is most
    optimistic. The better end is extended by `allowance`, as a share of the half-width."""
    if np.isinf(metric.perfect):  # nothing is known of the limits of the user's own metric
        return found
    distance, half_width = abs(found.value - metric.perfect), found.high - found.value
    span = metric.bounds[1] - metric.bounds[0]
    if not 0 < distance < span:
        return _at_distances(metric, found, distance - half_width, distance + half_width)
    odds = distance / (1 - distance / span)
    step = min(half_width / (distance * (1 - distance / span)), MAX_STRETCH)
    ends = odds * np.exp([-step * (1 + allowance), step])
    nearest, farthest = ends / (1 + ends / span)
    return _at_distances(metric, found, nearest, max(farthest, distance + half_width))


def _at_distances(metric: Metric, found: Estimate, nearest: float, farthest: float) -> Estimate:
    """Return the estimate with its ends at these distances from a perfect score."""
    sign = -1 if metric.higher_is_better else 1
    ends = metric.perfect + sign * np.array([nearest, farthest])
    low, high = np.sort(ends.clip(*metric.bounds)).tolist()
    return replace(found, low=low, high=high)


def _unseen_mistakes(metric: Metric, outer: OuterPredictions) -> Iterator[float]:
    """Yield the scores that mistakes too rare to have shown would give, which no bootstrap sees.

    With no mistake among n groups of a class, Wilson's interval still allows a share of
    z^2 / (n + z^2) of them. Each score is that of giving this share of one of the two rarest
    classes the predictions of the other rows.
    """
    counts = outer.groups_by_class()
    for label in sorted(counts, key=counts.__getitem__)[:2]:
        share = Z**2 / (counts[label] + Z**2)
        scores = [metric.score(_with_mistakes(fold, label, share)) for fold in outer.folds]
        if not np.isnan(score := outer.mean(np.array(scores))):
            yield score


def _with_mistakes(labelled: LabelledPredictions, label: int, share: float) -> LabelledPredictions:
    own = labelled.y == label
    if own.all() or not own.any():
        return labelled
    others = labelled.take(~own)
    scale = share * labelled.weights[own].sum() / others.weights.sum()
    mistaken = replace(others, y=np.full_like(others.y, label), weights=scale * others.weights)
    rest = replace(labelled, weights=labelled.weights * (1 - share * own))
    return LabelledPredictions.pooled([rest, mistaken])


def _next_period(metric: Metric, resampled: Array) -> Estimate | None:
    """Return the latest score with an interval for the next period, if the scores drift.

    The test is Cochran's Q. It and the interval use the logarithm of the distance from a perfect
    score, so periods with a perfect score are left out of both. Where no perfect score is known,
    they use the scores themselves.
    """
    scores = resampled[0]
    if is_unbounded := np.isinf(metric.perfect):
        levels, draws = scores[~np.isnan(scores)], resampled[1:, ~np.isnan(scores)]
    else:
        distances = np.abs(resampled - metric.perfect)
        distances = distances[:, distances[0] > 0]
        levels, draws = np.log(distances[0]), distances[1:] / distances[0]
    if len(levels) < 2:
        return None
    variances = np.maximum(np.nanvar(draws, axis=0), 1e-12)
    spread = ((levels - np.average(levels, weights=1 / variances)) ** 2 / variances).sum()
    if not chdtrc(len(levels) - 1, spread) < DRIFT_LEVEL:
        return None
    half_width = float(Z * WIDENING * np.sqrt(max(np.mean(np.diff(levels) ** 2), variances[-1])))
    value = float(scores[~np.isnan(scores)][-1])
    found = Estimate(value, value - half_width, value + half_width, tuple(scores.tolist()), True)
    if is_unbounded:
        return found
    distance, stretch = abs(value - metric.perfect), np.exp(min(half_width, MAX_STRETCH))
    return _at_distances(metric, found, distance / stretch, distance * stretch)
