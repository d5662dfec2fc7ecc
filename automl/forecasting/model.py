"""The registered forecaster: history in, future rows out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..runtime.blend import Blend
from ..runtime.features import Features
from ..runtime.frames import Frame, as_pandas
from ..runtime.saved_model import SavedModel, given_params
from ..runtime.schema import Schema
from ..runtime.task import Array
from .chronos import Chronos
from .layout import COVARIATES, Layout
from .panel import Panel
from .spread import Spread, unsteadiness

Forecaster: TypeAlias = Callable[[Panel, int], Array]  # gives a row of steps for each series
PROBED_SERIES, PROBED_PERIODS = 3, 60


@dataclass(frozen=True)
class Window:
    """The periods after one origin. Its arrays have a row for each series, and NaN for a gap."""

    origin: int
    names: list[str]
    truth: Array
    scales: dict[int, Array]  # of the scaled metrics, by their power
    unsteady: Array
    floors: Array
    forecasts: Array
    quantiles: Array  # with a third axis, for the `levels`
    levels: tuple[float, ...] = ()
    outlook: Array | None = None  # of a pretrained model

    @classmethod
    def of(cls, panel: Panel, past: Panel, horizon: int) -> "Window":
        """Describe the periods of `panel` that follow its `past`. There are no forecasts yet."""
        truth = past.around_origins(panel.y, np.arange(1, horizon + 1))
        truth[~past.has_history] = np.nan
        scales = {power: past.naive_errors(power) for power in (1, 2)}
        empty, origin = np.full_like(truth, np.nan), int(past.origins[0])
        described = (scales, unsteadiness(past), past.floors)
        none = empty[..., None][..., :0]
        return cls(origin, panel.names, truth, *described, empty, none, outlook=past.outlook)

    def with_forecasts(self, forecasts: Array, spread: Spread | None = None) -> "Window":
        if spread is None:
            return replace(self, forecasts=forecasts)
        quantiles = spread(self.unsteady, forecasts, self.floors, self.outlook)
        return replace(self, forecasts=forecasts, quantiles=quantiles, levels=spread.levels)


@dataclass(frozen=True)
class ForecastModel(SavedModel):
    layout: Layout
    horizon: int
    members: tuple[Forecaster, ...]
    blend: Blend
    spread: Spread
    trained_until: int  # the last period that it learned from
    pretrained: Chronos | None = None

    kind = "forecasting"

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        return self.layout.schema

    def predict(self, frame: Frame, *args: Any, **params: Any) -> pd.DataFrame:
        """Forecast each series of the history `frame`, from its last row that has a target."""
        given_params(params, self.params, "A forecasting model")
        panel = self.layout.panel(frame := as_pandas(frame))
        self.layout.check_future(panel, self.horizon)
        panel = self._with_outlook(panel)
        forecasts, unsteady, is_new = self._points(panel), unsteadiness(panel), ~panel.has_history
        # A series that has only future rows is taken to be like the others.
        forecasts[is_new] = np.median(forecasts[~is_new], axis=0)
        unsteady[is_new] = np.median(unsteady[~is_new, 0])
        quantiles = np.moveaxis(self.spread(unsteady, forecasts, panel.floors, panel.outlook), 2, 0)
        columns = {
            f"quantile_{q}": part for q, part in zip(self.spread.levels, quantiles, strict=True)
        }
        return self.layout.rows(frame, panel, panel.origins, {"prediction": forecasts, **columns})

    def backtest(
        self, panel: Panel, origins: Sequence[int], wanted: Array | bool = True
    ) -> list[Window]:
        """Forecast at least the `wanted` series from each origin, by what was known there."""
        return [
            Window.of(panel, past, self.horizon).with_forecasts(self._points(past), self.spread)
            for past in (self._with_outlook(panel.until(origin), wanted) for origin in origins)
        ]

    def probe(self, features: Features) -> Array:
        """Forecast some made-up waves, whose covariates are those of the made-up rows."""
        length, count = PROBED_PERIODS + self.horizon, PROBED_SERIES
        cells, end = np.arange(count * length), self.trained_until
        panel = Panel(
            pd.DataFrame(index=range(count)),
            [""] * count,
            self.layout.frequency,
            np.full(count, end - PROBED_PERIODS + 1),
            length * np.arange(count + 1),
            3 + np.sin(cells) + cells / length,
            self.layout.covariates,
            features.values[cells % len(features), COVARIATES:],
            np.full(count, end),
        )
        [window] = self.backtest(panel, [end])
        return np.column_stack([window.forecasts, window.quantiles.reshape(count, -1)])

    def _with_outlook(self, panel: Panel, wanted: Array | bool = True) -> Panel:
        if self.pretrained is None:
            return panel
        return replace(panel, outlook=self.pretrained(panel, self.horizon, wanted))

    def _points(self, panel: Panel) -> Array:
        return self.blend([floored(member, panel, self.horizon) for member in self.members])


def floored(forecaster: Forecaster, panel: Panel, horizon: int) -> Array:
    """Forecast, but never below zero for a series that has never been there."""
    return np.asarray(np.maximum(forecaster(panel, horizon), panel.floors[:, None]))
