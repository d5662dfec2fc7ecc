"""The scores of forecasts, and the interval for the score of the next window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from automl.forecasting.model import Window
from automl.forecasting.panel import ratio
from automl.model_selection import metrics
from automl.model_selection.intervals import Estimate
from automl.runtime.task import Array

RESAMPLES = 200
MIN_FREEDOM = 3
MAX_JUMP = 3.0  # times the median jump between the scores of one window and the next
MAX_STRETCH = 3.0  # an end of an interval is at most e to this power times the estimate


@dataclass(frozen=True)
class ForecastMetric:
    """A ratio of two sums over series. A scaled one counts every series alike."""

    name: str
    meaning: str
    of_cells: str  # the bundled metric of scaled cells, by which studies choose
    power: int = 1
    is_scaled: bool = False

    @property
    def title(self) -> str:
        return "scaled pinball loss" if self.name == "pinball" else self.name.upper()

    @property
    def for_studies(self) -> metrics.Metric:
        """Studies choose the median, whose pinball loss is half its absolute error."""
        bundled, factor = metrics.METRICS[self.of_cells], 0.5 if self.name == "pinball" else 1.0
        return replace(bundled, name=self.name, score=lambda cells: factor * bundled.score(cells))

    def units(self, window: Window) -> Array:
        """Return each series' unit of error. It is NaN for one that has never changed."""
        scales = window.scales[self.power] if self.is_scaled else np.ones(len(window.truth))
        return np.where(scales > 0, scales, np.nan)

    def terms(self, window: Window) -> Array:
        """Return each series' part of the numerator, and of the denominator."""
        errors = np.abs(window.truth - window.forecasts) ** self.power
        if self.name == "pinball" and window.levels:
            shortfalls = window.truth[..., None] - window.quantiles
            errors = (shortfalls * (np.array(window.levels) - (shortfalls < 0))).mean(axis=2)
        elif self.name == "pinball":
            errors = errors / 2
        errors = errors / self.units(window)[:, None] ** self.power
        is_scored = ~np.isnan(errors)
        totals, counts = np.nansum(errors, axis=1), is_scored.sum(axis=1)
        if self.name == "wape":
            return np.array([totals, np.nansum(np.abs(window.truth) * is_scored, axis=1)])
        if self.is_scaled:
            return np.array([totals / np.maximum(counts, 1), counts > 0])
        return np.array([totals, counts])

    def of_terms(self, sums: Array) -> Array:
        return np.asarray(ratio(sums[0], sums[1]) ** (1 / self.power))

    def score(self, window: Window) -> float:
        return float(self.of_terms(self.terms(window).sum(axis=1)))

    def mean_score(self, windows: Sequence[Window]) -> float:
        return metrics.defined_mean(map(self.score, windows))

    def resampled(self, windows: Sequence[Window]) -> Array:
        """Return (resamples, windows) of scores. A series is drawn for all windows together."""
        counts = np.random.default_rng(0).poisson(1.0, (len(windows[0].truth), RESAMPLES))
        return np.column_stack([self.of_terms(self.terms(window) @ counts) for window in windows])


_NAIVE = "that of the seasonal naive forecast on its own history"
METRICS = {
    metric.name: metric
    for metric in (
        ForecastMetric("mase", f"Each series' mean miss, over {_NAIVE}.", "mae", 1, True),
        ForecastMetric(
            "rmsse", f"The root of each series' squared miss, over {_NAIVE}.", "rmse", 2, True
        ),
        ForecastMetric("wape", "All misses added up, as a share of all that happened.", "wape"),
        ForecastMetric(
            "rmse", "A typical miss in the target's units; large ones count most.", "rmse", 2
        ),
        ForecastMetric("mae", "The mean miss in the target's units.", "mae"),
        ForecastMetric("pinball", "The quantiles' mean loss, scaled as MASE is.", "mae", 1, True),
    )
}


def all_scores(windows: Sequence[Window]) -> dict[str, float]:
    return {name: metric.mean_score(windows) for name, metric in METRICS.items()}


def coverage(windows: Sequence[Window]) -> Array:
    """Return, for each step, the number of values within the outermost quantiles, and of all."""
    truth = np.concatenate([window.truth for window in windows])
    quantiles = np.concatenate([window.quantiles for window in windows])
    is_inside = (quantiles[..., 0] <= truth) & (truth <= quantiles[..., -1])
    return np.array([is_inside.sum(axis=0), (~np.isnan(truth + quantiles[..., 0])).sum(axis=0)])


def estimate(
    metric: ForecastMetric, windows: Sequence[Window], naive: Sequence[float], sampled: float = 1.0
) -> Estimate:
    """Return the mean of the windows' scores, with a 95% interval for the next window's.

    A few windows say little of how much one differs from the next. So their spread is pooled with
    that of the `naive` forecast on many. Where those are few too, the series are resampled, as
    they are where the windows hold only a share of them that was `sampled`.
    """
    scores = np.array([metric.score(window) for window in windows])
    value, folds = metrics.defined_mean(scores), tuple(scores.tolist())
    if not value > 0:
        return Estimate(value, value, value, folds)
    own, theirs = (np.log(np.maximum(np.array(part), value / 100)) for part in (scores, naive))
    own, jumps = own[~np.isnan(own)], np.diff(theirs[~np.isnan(theirs)])
    if len(jumps):  # a young series has a tiny scale, which can blow up an early window's score
        jumps = np.minimum(np.abs(jumps), MAX_JUMP * np.median(np.abs(jumps)))
    freedom = max(len(own) - 1 + len(jumps), 1)
    # The mean square of a jump, which is twice a steady variance, also allows for a drift.
    pooled = (len(own) * own.var() + 0.6 * (jumps**2).sum()) / freedom
    if freedom < MIN_FREEDOM:
        pooled = max(pooled, float(np.nanvar(metric.resampled(windows)[:, -1] / value)))
    variance = max(pooled, own.var()) * (1 + 1 / len(own))
    if sampled < 1:
        variance += (1 - sampled) * float(np.nanvar(metric.resampled(windows).mean(axis=1) / value))
    stretch = np.exp(min(stdtrit(freedom, 0.975) * np.sqrt(variance), MAX_STRETCH))
    return Estimate(value, float(value / stretch), float(value * stretch), folds)
