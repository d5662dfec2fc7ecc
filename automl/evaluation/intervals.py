"""The outer estimate and its 95% interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from automl.evaluation.answers import Answers
from automl.evaluation.metrics import Metric, defined_mean
from automl.runtime.task import Array

RESAMPLED_CELLS = 3_000_000
# The rows that test one fold train the others, so the folds' errors move together, and the
# registered model is one more draw of the search. benchmarks/honesty.py measures the coverage.
WIDENING = 1.15


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    folds: tuple[float, ...]


@dataclass(frozen=True)
class Judged:
    """Answers on the outer folds, and the unit of each of their rows."""

    folds: Sequence[Answers]
    units: Sequence[Array]
    partitions: int  # folds per repeat


def estimate(metric: Metric, judged: Judged, seed: int) -> Estimate:
    """The mean of the per-fold scores, with an interval within the metric's bounds."""

    def score(fold: int, counts: Array) -> float:
        return _resampled_score(metric, judged.folds[fold], counts)

    found = _interval(score, metric, judged, seed)
    lowest, highest = metric.bounds
    if found.value in metric.bounds:
        low, high = np.clip([found.low, found.high], lowest, highest)
        return replace(found, low=float(low), high=float(high))
    # A score near its limit varies least just where luck flatters it most, so the interval
    # is laid out on the logarithm of the distance from that limit.
    limit, sign = (highest, -1) if metric.higher_is_better else (lowest, 1)
    distance, reach = abs(found.value - limit), found.high - found.value
    stretch = np.exp(min(reach / distance, 2.0))
    ends = limit + sign * np.array([distance / stretch, max(distance * stretch, distance + reach)])
    low, high = np.sort(np.clip(ends, lowest, highest))
    return replace(found, low=float(low), high=float(high))


def gain(metric: Metric, judged: Judged, rival: Sequence[Answers], seed: int) -> Estimate:
    """How much better than `rival` on the same rows: positive is better, whatever the metric."""
    sign = 1 if metric.higher_is_better else -1

    def difference(fold: int, counts: Array) -> float:
        ours, theirs = (_resampled_score(metric, f[fold], counts) for f in (judged.folds, rival))
        return sign * (ours - theirs)

    return _interval(difference, metric, judged, seed)


def _resampled_score(metric: Metric, answers: Answers, counts: Array) -> float:
    if not counts.any():
        return np.nan
    return metric.score(replace(answers, weights=answers.weights * counts))


def _interval(
    score: Callable[[int, Array], float], metric: Metric, judged: Judged, seed: int
) -> Estimate:
    """The wider of a bootstrap over units, and the spread between folds."""
    scores = [score(fold, np.ones(len(units))) for fold, units in enumerate(judged.units)]
    cells = sum(answers.predictions.size for answers in judged.folds)
    draws = int(np.clip(RESAMPLED_CELLS // cells, 30, 200))
    rng, size = np.random.default_rng(seed), max(units.max() for units in judged.units) + 1
    resampled = [
        defined_mean(score(fold, counts[units]) for fold, units in enumerate(judged.units))
        for counts in (rng.poisson(1.0, size) for _ in range(draws))
    ]
    variance = float(np.nanvar(resampled))
    defined = [value for value in scores if not np.isnan(value)]
    if judged.partitions > 1 and len(defined) > 1:
        variance = max(variance, float(np.var(defined, ddof=1)) / judged.partitions)
    scored = [units for units, each in zip(judged.units, scores, strict=True) if not np.isnan(each)]
    count = len(np.unique(np.concatenate(scored or judged.units)))
    reach = float(stdtrit(max(count - 1, 1), 0.975)) * WIDENING * variance**0.5
    if variance < 1e-18 and metric.bounds[1] == 1:
        # No resample moves a flawless score, or one that rests on one group of each class.
        # That is no certainty, so the rule of three bounds it.
        reach = 3 / count
    value = defined_mean(scores)
    return Estimate(value, value - reach, value + reach, tuple(scores))
