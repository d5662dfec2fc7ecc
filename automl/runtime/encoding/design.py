"""The encoder of a textbook regression, whose every column can be worked out by hand."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..features import Features, Kind
from ..task import Array
from .bounds import Bounds
from .categories import LevelIndicators, level_positions
from .encoder import Encoder, Layout
from .numbers import MissingIndicator, Scaler
from .options import Encoding
from .selection import ColumnSelector
from .transformer import MIN_ROWS, Block, Training

# Rare levels are fitted as one if they have this many rows together, and otherwise count as the
# commonest level. Unseen levels go with them, and should not rest on a handful of rows.
MIN_POOLED_ROWS = 10


class DesignEncoder(Encoder):
    """Makes a design matrix in float64: the numbers, indicators of their gaps, and the levels.

    One level of each category has no indicator, and free text is left out. A far value is clipped,
    so that a number's effect is one straight line between two limits, and keeps any of `signs`.
    """

    def __init__(self, encoding: Encoding, signs: Mapping[int, int]) -> None:
        super().__init__(encoding)
        self.columns, self.signs = list(signs), tuple(signs.values())

    def fit_transform(self, training: Training) -> Array:
        features = training.features
        self.selector_ = ColumnSelector(impute=False, plain=True).fit(training)
        self.bounds_ = self.selector_.bounds_
        numbers = features.columns_of(Kind.NUMBER, Kind.BOOLEAN, Kind.DATE).tolist()
        free = [j for j in numbers if j not in self.columns and j != features.exposure]
        self.selector_.columns_ = {
            Block.NUMBERS: np.array(self.columns + free, dtype=np.intp),
            Block.LEVELS: features.columns_of(Kind.CATEGORY),
        }
        self.scaler_, self.gaps_ = Scaler(), MissingIndicator()
        self.levels_ = LevelIndicators(plain=True)
        self.transformers_ = []
        if self.columns or free:
            self._fit_numbers(training)
        if len(self.selector_.columns_[Block.LEVELS]):
            self._fit_levels(training)
        self.restraints_ = [None] * len(self.transformers_)
        self.layout_ = Layout(len(self.columns + free), 0, self.signs)
        return self.transform(features) if self.transformers_ else np.empty((len(features), 0))

    def transform(self, features: Features) -> Array:
        """Run the steps as any encoder does, but without rounding the numbers to float32."""
        blocks = self._start(self.transformers_, partial(self.selector_.transform, features))
        parts = []
        for step in self.transformers_:
            [columns] = blocks[step.reads]
            if isinstance(step, Scaler):
                parts.append((step.imputer_.transform(columns) - step.centre_) / step.spread_)
            else:
                parts.append(step.transform(columns))
        return np.hstack(parts)

    def _fit_numbers(self, training: Training) -> None:
        """Clip at the usual limits, or at the ordinary values where training rows lie beyond."""
        features, bounds = training.features, self.bounds_
        is_low, is_high = features.values < bounds.low, features.values > bounds.high
        low = np.where(is_low.any(axis=0), bounds.low_replacement, bounds.low)
        high = np.where(is_high.any(axis=0), bounds.high_replacement, bounds.high)
        self.selector_.bounds_ = Bounds(low, high, low, high)
        numbers = self.selector_.transform(features, Block.NUMBERS)
        self.scaler_.fit(numbers, training)
        self.gaps_.columns_ = np.flatnonzero(np.isnan(numbers).sum(axis=0) >= MIN_ROWS)
        nearly_constant = self.selector_.columns_[Block.NUMBERS][self.scaler_.clipped_]
        low[nearly_constant], high[nearly_constant] = self.scaler_.range_
        self.transformers_ += [self.scaler_, *[self.gaps_] * bool(len(self.gaps_.columns_))]

    def _fit_levels(self, training: Training) -> None:
        """Give no indicator to the rare levels, nor to the commonest if their rows are few."""
        keys = self.selector_.transform(training.features, Block.LEVELS)
        self.levels_.fit(keys, training)
        common, kept = self.levels_.levels_, []
        for levels, column in zip(common.levels, keys.T, strict=True):
            counts = np.bincount(level_positions(levels, column), minlength=len(levels) + 1)
            is_kept = counts[:-1] >= MIN_ROWS
            if counts[-1] < MIN_POOLED_ROWS and is_kept.any():
                is_kept[np.argmax(counts[:-1])] = False
            kept.append(levels[is_kept])
        self.levels_.levels_ = replace(common, levels=kept)
        self.transformers_.append(self.levels_)
