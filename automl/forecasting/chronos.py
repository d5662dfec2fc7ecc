"""A pretrained Chronos network, which forecasts series that it was never fitted to."""

import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.task import Array
from .panel import Panel, row_means

LIBRARIES = ("chronos", "torch", "transformers")
MIN_CONTEXT, CONTEXT_HORIZONS = 1024, 8  # four times as much history gained nothing
GROUP = 100  # series and covariates that are forecast together, and so learn from each other
DECILES = tuple(tenths / 10 for tenths in range(1, 10))
PATCH, EXTRA_PATCHES = 16, 2  # the network reads so many periods at a time


@dataclass(frozen=True)
class Chronos:
    """Gives a panel its `outlook`. It holds its own files, so a saved model needs no download."""

    name: str
    revision: str
    files: Mapping[str, bytes]
    levels: tuple[float, ...]
    is_median: bool  # whether its point forecast is the median, or else the mean

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.revision, self.files, self.levels, self.is_median)

    @cached_property
    def pipeline(self) -> Any:
        from chronos import BaseChronosPipeline
        from transformers.utils import logging

        logging.disable_progress_bar()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            return BaseChronosPipeline.from_pretrained(folder)

    def __call__(self, panel: Panel, horizon: int, wanted: Array | bool = True) -> Array:
        """Return (series, steps, 1 + levels): the point forecast, and then the quantiles.

        Those beyond the network's own range are NaN.
        """
        outlook = np.full((len(panel), horizon, 1 + len(self.levels)), np.nan)
        series, lengths = np.flatnonzero(panel.has_history & wanted), _lengths(panel, horizon)
        series = series[np.argsort(lengths[series], kind="stable")]
        size = max(GROUP // (1 + len(self._known(panel))), 1)
        for group in np.array_split(series, -(-len(series) // size)) if len(series) else ():
            outlook[group] = self._forecast(panel, group, lengths[group].max(), horizon)
        return np.asarray(np.maximum(outlook, panel.floors[:, None, None]))

    def operations(self, panel: Panel, horizon: int) -> Array:
        """Count the arithmetic operations that each series' forecast takes."""
        patches = (_lengths(panel, horizon) + horizon) / PATCH + EXTRA_PATCHES
        weights = self.pipeline.inner_model.num_parameters()
        return np.asarray(2.0 * weights * patches * (1 + len(self._known(panel))))

    @property
    def _takes_covariates(self) -> bool:
        return type(self.pipeline).__name__ == "Chronos2Pipeline"

    def _known(self, panel: Panel) -> list[int]:
        known = [place for place, column in enumerate(panel.covariates) if column.is_known]
        return known if self._takes_covariates else []

    def _forecast(self, panel: Panel, series: Array, length: int, horizon: int) -> Array:
        import torch

        def around(cells: Array, steps: Array) -> Array:
            return panel.at(cells, series[:, None], panel.origins[series, None] + steps)

        past, future = np.arange(1 - length, 1), np.arange(1, horizon + 1)
        y = around(panel.y, past)
        y = np.where(np.isnan(y).all(axis=1, keepdims=True), around(panel.filled, past), y)
        # The network standardises too, but in float32, which loses small changes of large values.
        centre = row_means(y)[:, None]
        scale = np.sqrt(row_means((y - centre) ** 2))[:, None]
        y = (y - centre) / np.where(scale > 0, scale, 1)

        def covariates(steps: Array) -> list[dict[str, Array]]:
            columns = {
                str(place): around(panel.values[:, place], steps).astype(
                    str if panel.covariates[place].is_category else float
                )
                for place in self._known(panel)
            }
            return [{name: rows[row] for name, rows in columns.items()} for row in range(len(y))]

        inputs, options = torch.from_numpy(y).float(), {}
        if self._takes_covariates:
            inputs = [
                {"target": values, "past_covariates": before, "future_covariates": after}
                for values, before, after in zip(y, *map(covariates, (past, future)), strict=True)
            ]
            options = {"cross_learning": True}
        lowest, highest = min(self.pipeline.quantiles), max(self.pipeline.quantiles)
        asked = np.clip(self.levels, lowest, highest)
        levels = sorted({*asked.tolist(), *DECILES})
        with warnings.catch_warnings(action="ignore"):  # of a long horizon, which the score judges
            found, _ = self.pipeline.predict_quantiles(inputs, horizon, levels, **options)
        quantiles = np.sort(np.reshape([part.numpy() for part in found], (len(y), horizon, -1)))
        middle = np.searchsorted(levels, (0.5,) if self.is_median else DECILES)
        points = quantiles[..., middle].mean(axis=2, keepdims=True)
        own = np.where(asked == self.levels, quantiles[..., np.searchsorted(levels, asked)], np.nan)
        outlook = np.concatenate([points, own], axis=2)
        return np.asarray(centre[..., None] + scale[..., None] * outlook)


@dataclass(frozen=True)
class OutlookForecaster:
    """It repeats what the pretrained network has said, so that all studies share one forecast."""

    params: Mapping[str, Any]

    def __call__(self, panel: Panel, horizon: int) -> Array:
        assert panel.outlook is not None
        return panel.outlook[..., 0]


def _lengths(panel: Panel, horizon: int) -> Array:
    context = max(MIN_CONTEXT, CONTEXT_HORIZONS * horizon)
    return np.asarray(np.clip(panel.origins - panel.first + 1, 0, context))
