"""Methods that forecast each series from its own history, for all series at once.

statsmodels fits one series at a time, which takes about a hundred times as long. So here a
method's smoothing parameters come from a grid, whose forecasts are averaged by their likelihood.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import softmax

from ..runtime.task import Array
from .panel import Panel, ratio, row_means

MAX_CYCLES, MIN_LENGTH = 12, 150  # of the history that a method reads
MAX_REACH = 1.0  # of the history's range: how far beyond it a forecast may go, over a usual horizon
CELLS_AT_ONCE = 200_000
ALPHAS = (0.02, 0.06, 0.12, 0.22, 0.35, 0.5, 0.7, 0.95)  # how fast the level follows the values
# The slope's share of that, and its damping. The first has no trend.
TRENDS = ((0.0, 0.0), (0.0, 1.0), (0.03, 0.98), (0.12, 0.9), (0.12, 0.98), (0.35, 0.85))
TREND_PENALTY = 2.0  # in log-likelihood, as in Akaike's criterion


@dataclass(frozen=True)
class LocalForecaster:
    """It learns nothing ahead, and so holds nothing of the training rows."""

    method: Callable[..., Array]  # takes the recent values, the horizon, the season and `params`
    params: Mapping[str, Any]

    def __call__(self, panel: Panel, horizon: int) -> Array:
        params, seasons = dict(self.params), panel.frequency.seasons or (1,)
        span = (panel.origins - panel.first).max() + 1
        longest = seasons[-1] if span >= 3 * seasons[-1] else seasons[0]
        cycles = {"usual": panel.frequency.season, "short": seasons[0], "long": longest}
        season = cycles.get(params.pop("season", "usual"), 1)
        recent = panel.recent(max(MAX_CYCLES * season, MIN_LENGTH))
        size = row_means(np.abs(recent))[:, None]
        size = np.where(size > 0, size, 1.0)
        parts = np.array_split(recent / size, -(-recent.size // CELLS_AT_ONCE))
        with np.errstate(all="ignore"):
            scaled = [self.method(part, horizon, season, **params) for part in parts if len(part)]
        forecasts = np.concatenate(scaled) * size
        low, high = np.fmin.reduce(recent, axis=1), np.fmax.reduce(recent, axis=1)
        reach = (high - low) * max(MAX_REACH, 2 * horizon / recent.shape[1])
        forecasts = np.where(np.isfinite(forecasts), forecasts, recent[:, -1:])
        return np.asarray(forecasts.clip((low - reach)[:, None], (high + reach)[:, None]))


def naive(y: Array, horizon: int, season: int, window: int = 1, statistic: str = "mean") -> Array:
    return seasonal_naive(y, horizon, 1, window, statistic)


def seasonal_naive(
    y: Array, horizon: int, season: int, window: int = 1, statistic: str = "mean"
) -> Array:
    """Repeat the last cycle, or the mean or median of a `window` of cycles."""
    cycles = _by_cycle(y, season)[:, -window:]
    if statistic == "mean":
        typical = row_means(cycles)
    else:
        ordered, count = np.sort(cycles, axis=1), (~np.isnan(cycles)).sum(axis=1, keepdims=True)
        middles = np.concatenate([(count - 1) // 2, count // 2], axis=1)
        typical = np.take_along_axis(ordered, middles, axis=1).mean(axis=1)
    return np.asarray(typical[:, np.arange(horizon) % season])


def ets(y: Array, horizon: int, season: int, trend: str = "any", **seasonality: Any) -> Array:
    """Smooth the seasonally adjusted values exponentially, with or without a damped trend."""
    adjusted, restore = _adjusted(y, horizon, season, **seasonality)
    trends = {"none": TRENDS[:1], "always": TRENDS[1:]}.get(trend, TRENDS)
    return restore(_smoothed(adjusted, horizon, trends))


def theta(y: Array, horizon: int, season: int, drift: float = 0.5, **seasonality: Any) -> Array:
    """Smooth the level, and add a share of the long-run slope (Hyndman and Billah, 2003)."""
    adjusted, restore = _adjusted(y, horizon, season, **seasonality)
    line = drift * _slope(adjusted) * np.arange(1 - y.shape[1], horizon + 1)
    level = _smoothed(adjusted - line[:, :-horizon], horizon, TRENDS[:1])
    return restore(level + line[:, -horizon:])


def croston(y: Array, horizon: int, season: int, alpha: float = 0.1, variant: str = "tsb") -> Array:
    """Smooth the sizes of the demands apart from how often they come.

    Teunter, Syntetos and Babai smooth the chance of a demand in every period, so a dead item fades.
    Syntetos and Boylan stop at the latest demand, and correct the bias of that.
    """
    has_demand = np.where(np.isnan(y), np.nan, y != 0)
    later_demands = np.nancumsum(has_demand[:, ::-1], axis=1)[:, ::-1]
    weights = (1 - alpha) ** later_demands
    size = row_means(np.where(has_demand == 1, y, np.nan), weights)
    if variant == "tsb":
        chance = row_means(has_demand, (1 - alpha) ** np.arange(y.shape[1])[::-1])
    else:
        chance = (1 - alpha / 2) * row_means(has_demand, weights * (later_demands > 0))
    return np.repeat(np.nan_to_num(size * chance)[:, None], horizon, axis=1)


def _by_cycle(y: Array, season: int) -> Array:
    """Return (series, cycles, season), in which the last cycle ends at the origin."""
    padded = np.pad(y, ((0, 0), (-y.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(y), -1, season)


def _slope(y: Array) -> Array:
    times = np.where(np.isnan(y), np.nan, np.arange(y.shape[1]))
    times -= row_means(times)[:, None]
    return np.nan_to_num(ratio(row_means(times * y), row_means(times**2)))[:, None]


def _adjusted(
    y: Array, horizon: int, season: int, seasonality: str = "multiplicative", memory: float = 0.8
) -> tuple[Array, Callable[[Array], Array]]:
    """Take out the seasonal pattern, and return with that the function that puts it back.

    Each cycle counts `memory` times as much as the next. The pattern is shrunk by its share of
    noise, so a series without one, or with under two cycles, is left as it is.
    """
    if season < 2 or y.shape[1] < 2 * season:
        return y, lambda forecasts: forecasts
    line = _slope(y) * np.arange(y.shape[1])
    window = np.convolve(np.ones(season), np.ones(2 - season % 2))
    is_there = ~np.isnan(y)
    totals, counts = (
        convolve1d(part, window, mode="constant")
        for part in (np.nan_to_num(y - line), is_there * 1.0)
    )
    centred = np.where(counts > window.sum() - 0.5, totals / counts, np.nan)
    trend = _extended(_extended(centred)[:, ::-1])[:, ::-1] + line
    is_positive = ~(is_there & ~((y > 0) & (trend > 0))).any(axis=1, keepdims=True)
    is_ratio = is_positive & (seasonality == "multiplicative")
    cycles = _by_cycle(np.where(is_ratio, y / trend - 1, y - trend), season)
    weights = ~np.isnan(cycles) * memory ** np.arange(cycles.shape[1])[::-1, None]
    pattern = np.nan_to_num(row_means(cycles, weights))
    pattern -= pattern.mean(axis=1, keepdims=True)
    count = row_means(ratio(weights.sum(axis=1) ** 2, (weights**2).sum(axis=1)))
    noise = row_means(row_means((cycles - pattern[:, None]) ** 2, weights)) / (count - 1)
    signal = np.nan_to_num(1 - noise / (pattern**2).mean(axis=1)).clip(0, 1)
    pattern *= (signal * (is_there.sum(axis=1) >= 2 * season))[:, None]
    past, future = (
        pattern[:, steps % season] for steps in (np.arange(-y.shape[1], 0), np.arange(horizon))
    )
    adjusted = np.where(is_ratio, y / np.maximum(1 + past, 0.05), y - past)
    return adjusted, lambda plain: np.where(is_ratio, plain * (1 + future), plain + future)


def _extended(matrix: Array) -> Array:
    """Repeat each row's last value over the NaN that follow it."""
    places = np.where(np.isnan(matrix), 0, np.arange(matrix.shape[1]))
    return np.take_along_axis(matrix, np.maximum.accumulate(places, axis=1), axis=1)


def _smoothed(y: Array, horizon: int, trends: tuple[tuple[float, float], ...]) -> Array:
    alpha, share, damping = np.array([(a, *trend) for a, trend in product(ALPHAS, trends)]).T
    is_there = ~np.isnan(y)
    age = np.where(is_there, is_there.cumsum(axis=1) - 1, 0)
    slope = _slope(y) * (damping > 0)
    # The start is the level that each smoother would reach, were it to run backwards.
    early = np.take_along_axis(y, np.argsort(~is_there, axis=1, kind="stable")[:, :50], axis=1)
    weights = (1 - alpha / 2) ** np.arange(early.shape[1])[:, None]
    total, seen = np.nan_to_num(early) @ weights, ~np.isnan(early)
    level = (total - slope * ((seen * np.arange(1, early.shape[1] + 1)) @ weights)) / (
        seen @ weights
    )
    squares = np.zeros_like(level)
    for values, is_on, is_scored in zip(np.nan_to_num(y).T, is_there.T, (age > 0).T, strict=True):
        step = slope * damping * is_on[:, None]
        errors = (values[:, None] - level - step) * is_on[:, None]
        level += step + alpha * errors
        slope = np.where(is_on[:, None], step + alpha * share * errors, slope)
        squares += errors**2 * is_scored[:, None]
    count = is_there.sum(axis=1, keepdims=True)
    # Half the likelihood's exponent, since one-step errors say only so much about later steps.
    fit = (
        -count / 4 * np.log(squares + 1e-12) - TREND_PENALTY * (damping > 0) * (1 + 10 / count) / 2
    )
    chances = softmax(np.nan_to_num(fit), axis=1)
    reach = np.cumsum(damping[:, None] ** np.arange(1, horizon + 1), axis=1)
    return np.asarray((chances * level).sum(axis=1, keepdims=True) + (chances * slope) @ reach)
