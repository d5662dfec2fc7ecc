"""The encoder for images and sequences: every cell stays in its place."""

import numpy as np

from ..features import Features
from ..task import Array
from .bounds import Bounds
from .encoder import Layout
from .screening import subsample
from .transformer import Training

SAMPLE_CELLS = 2_000_000
TAIL = 0.001  # of a channel's values at each end, which have no say in its scale
FARTHEST = 12.0  # in standard deviations


class GridEncoder:
    """Turns `Features` into float32 grids of (rows, height, width, channels).

    Each channel is standardised as a whole, so a pattern looks the same wherever it is. A missing
    cell gets its channel's mean, and a channel with gaps in training gets another that marks them.
    """

    def __init__(self, positions: Array) -> None:
        self.positions = positions

    def fit_transform(self, training: Training) -> Array:
        values, channels = training.features.values, self.positions.shape[-1]
        sample = values[subsample(len(values), max(SAMPLE_CELLS // self.positions.size, 100))]
        cells = sample[:, self.positions].reshape(-1, channels)
        self.centres_, self.spreads_ = np.array(list(map(_centre_and_spread, cells.T))).T
        self.gapped_ = np.take(np.isnan(values).any(axis=0), self.positions).any(axis=(0, 1))
        self.layout_ = Layout(self.positions.size, 0)
        return self.transform(training.features)

    def transform(self, features: Features) -> Array:
        blocks = np.array_split(features.values, features.values.size // SAMPLE_CELLS + 1)
        return np.concatenate([self._grids(block) for block in blocks])

    @np.errstate(over="ignore")
    def _grids(self, values: Array) -> Array:
        cells = (values.take(self.positions, axis=1) - self.centres_) / self.spreads_
        cells = cells.clip(-FARTHEST, FARTHEST).astype(np.float32)
        gaps = np.isnan(cells)
        cells[gaps] = 0
        return np.concatenate([cells, gaps[..., self.gapped_]], axis=-1)


def _centre_and_spread(values: Array) -> tuple[float, float]:
    values = Bounds.fit(values).transform(values)
    values = values[~np.isnan(values)]
    unit = np.abs(values).max(initial=0)
    if not unit:
        return 0.0, 1.0
    low = np.quantile(values, TAIL, method="higher")
    high = np.quantile(values, 1 - TAIL, method="lower")
    if low < high:  # otherwise the channel holds rare events, and its tails are all there is
        values, unit = values.clip(low, high), max(abs(low), abs(high))
    values = values / unit  # squares of the values themselves could overflow
    return float(unit * values.mean()), float(unit * (values.std() if np.ptp(values) else 1))
