"""Quantiles around a forecast, from the errors that a backtest made."""

from dataclasses import dataclass

import numpy as np

from ..runtime.task import Array
from .panel import Panel, row_means

USUAL_GROWTH = 0.2  # errors grow as the step to about this power, unless a backtest shows otherwise
# Of a quantile's distance from the forecast. With none, the pinball loss was 4% higher.
PRETRAINED_SHARE = 0.6


def unsteadiness(panel: Panel) -> Array:
    """Describe each series at its origin, by its level and by how much it has lately moved."""
    season, window = panel.frequency.season, max(panel.frequency.season, 6)
    recent = panel.recent(9 * window)
    level = np.nan_to_num(row_means(np.abs(recent[:, -window:])))
    level += 0.05 * np.nan_to_num(row_means(np.abs(recent)))
    moves = [
        row_means(np.abs(recent[:, lag:] - recent[:, :-lag])[:, -length:])
        for lag in (1, max(season, 3))
        for length in (window, 8 * window)
    ]
    moves = [np.where(np.isnan(move), 0.3 * level, move) + 1e-3 * level for move in moves]
    return np.column_stack([level, *moves])


def describe_cells(unsteady: Array, forecasts: Array) -> tuple[Array, Array]:
    """Return a first guess of each forecast's error, and the facts that may correct it."""
    tiny = np.finfo(float).tiny
    logs, steps = np.log(np.maximum(unsteady, tiny)), np.log(np.arange(1, forecasts.shape[1] + 1))
    guess, level = logs[:, 1:].mean(axis=1, keepdims=True), np.maximum(unsteady[:, :1], tiny)
    of_series = np.repeat((logs - guess).clip(-4, 4)[:, None], len(steps), axis=1)
    of_cells = [np.log(np.minimum(np.abs(forecasts), 50 * level) / level + 0.1), steps + 0 * guess]
    facts = np.concatenate([of_series, np.stack(of_cells, axis=2)], axis=2)
    return np.exp(guess + USUAL_GROWTH * steps), facts


@dataclass(frozen=True)
class Spread:
    """Each quantile lies a multiple of the expected error from the forecast.

    The multiples rise, so quantiles never cross. The expected error never falls with the step,
    though it may follow the size of the forecast.
    """

    levels: tuple[float, ...]
    multiples: Array
    slopes: Array

    def __call__(
        self, unsteady: Array, forecasts: Array, floors: Array, outlook: Array | None = None
    ) -> Array:
        """Return (series, steps, levels). A pretrained model's `outlook` has a say in them."""
        guess, facts = describe_cells(unsteady, forecasts)
        errors = guess * np.exp(facts @ self.slopes) * (unsteady[:, :1] > 0)
        offsets = errors[..., None] * self.multiples
        if outlook is not None:
            theirs = outlook[..., 1:] - outlook[..., :1]
            offsets = np.sort(offsets + PRETRAINED_SHARE * np.nan_to_num(theirs - offsets))
        return np.asarray(np.maximum(forecasts[..., None] + offsets, floors[:, None, None]))
