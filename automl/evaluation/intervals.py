"""The outer estimate and its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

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
    sizes: Sequence[int] | None = None  # how much each fold counts, if not equally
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


def estimate(metric: Metric, judged: Judged, seed: int) -> Estimate:
    """The mean of the per-fold scores, with an interval within the metric's bounds."""
    found = _interval(judged.scores(metric, seed), metric, judged)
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
    lead = judged.scores(metric, seed) - replace(judged, folds=rival).scores(metric, seed)
    return _interval(sign * lead, metric, judged)


def _resampled_score(metric: Metric, answers: Answers, counts: Array) -> float:
    if not counts.any():
        return np.nan
    return metric.score(replace(answers, weights=answers.weights * counts))


def _interval(resampled: Array, metric: Metric, judged: Judged) -> Estimate:
    """The wider of a bootstrap over units, and the spread between folds."""
    scores = resampled[0].tolist()
    variance = float(np.nanvar([judged.mean(draw) for draw in resampled[1:]]))
    defined = [value for value in scores if not np.isnan(value)]
    if judged.partitions > 1 and len(defined) > 1:
        variance = max(variance, float(np.var(defined, ddof=1)) / judged.partitions)
    scored = [units for units, each in zip(judged.units, scores, strict=True) if not np.isnan(each)]
    count = int(np.count_nonzero(np.bincount(np.concatenate(scored or judged.units))))
    reach = float(stdtrit(max(count - 1, 1), 0.975)) * WIDENING * variance**0.5
    if variance < 1e-18 and metric.bounds[1] == 1:
        # No resample moves a flawless score, or one that rests on one group of each class.
        # That is no certainty, so the rule of three bounds it.
        reach = 3 / count
    value = judged.mean(resampled[0])
    return Estimate(value, value - reach, value + reach, tuple(scores))
