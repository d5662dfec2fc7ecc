"""Puts the encodings together."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..features import Features, Kind
from ..task import Array
from .bounds import Bounds
from .categories import FEW_LEVELS, CommonLevels, TargetMeans, level_keys
from .derived import Powers, Ratios, Splines, Whitener, date_parts, products
from .numbers import Scaler
from .options import Encoding, Training
from .reduction import Reduction
from .screening import find_codes, rank_columns
from .text import TextScores

LEVELS_KEPT = {"one_hot": 32, "native": 250, "target": 2}


@dataclass(frozen=True)
class Layout:
    """What a learner must know of the matrix: its first columns and its last."""

    continuous: int  # the first columns are scaled numbers
    coded: int  # the last columns are category codes, under `categories="native"`


class Encoder:
    """Turns `Features` into a float32 matrix.

    As with scikit-learn's `TargetEncoder`, `fit_transform` differs from `fit` then `transform`:
    whatever is derived from the target is cross-fitted on the training rows.
    """

    bounds_: Bounds | None = None  # a checkpoint of release 0.1.0 holds encoders without any

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def fit_transform(self, training: Training) -> Array:
        self.outputs_ = training.targets.shape[1]
        self.bounds_ = Bounds.of(training.features)
        if self.encoding.impute:
            # Even at the end of the range, a few slips would tilt a slope. As missing values they
            # do not, and their indicator learns whatever they have in common.
            self.bounds_ = self.bounds_.with_missing_for(training.features.values)
        self._choose_columns(training)
        keys = level_keys(training.features.values[:, self.discrete_])
        means = [
            TargetMeans.fit_transform(keys, columns, training) for columns in self._fit_levels(keys)
        ]
        texts = [TextScores.fit_transform(column, training) for column in self.text_columns_]
        self.means_ = [fitted for fitted, _ in means]
        self.texts_ = [fitted for fitted, _ in texts]
        self.ratios_ = None
        if self.encoding.ratios:
            ordered = self.numeric_[~np.isin(self.numeric_, self.discrete_)]
            bounded = self.bounds_.transform(training.features.values)
            self.ratios_ = Ratios.fit(bounded, training.targets, ordered, self.encoding.ratios)

        numbers = self._numbers(training.features, [crossed for _, crossed in (*texts, *means)])
        self.scaler_ = Scaler.fit(numbers, self.encoding)
        scaled = self.scaler_.transform(numbers)
        self.whitener_ = Whitener.fit(scaled) if self.encoding.whiten else None
        self.splines_ = (
            Splines.fit(scaled, self.encoding.splines) if self.encoding.splines else None
        )
        self.powers_ = (
            Powers.fit(scaled, self.encoding.powers) if self.encoding.powers > 1 else None
        )
        coded = len(self.levels_.columns) if self.encoding.categories == "native" else 0
        self.layout_ = Layout(numbers.shape[1], coded)
        matrix = self._matrix(numbers, scaled, keys)
        self._fit_reduction(matrix[:, : matrix.shape[1] - coded], training)
        return self._reduced(matrix)

    def transform(self, features: Features) -> Array:
        keys = level_keys(features.values[:, self.discrete_])
        learned = [text.transform(features) for text in self.texts_]
        learned += [means.transform(keys) for means in self.means_]
        numbers = self._numbers(features, learned)
        return self._reduced(self._matrix(numbers, self.scaler_.transform(numbers), keys))

    def _choose_columns(self, training: Training) -> None:
        """Sort the kept columns by kind. Within a kind, the most telling come first."""
        features = training.features
        kept = rank_columns(features, training.targets)
        kept = kept[: self.encoding.columns_kept(*features.values.shape)]
        kinds = features.kinds[kept]
        codes = find_codes(features, training.targets, kept[kinds == Kind.NUMBER])
        self.numeric_ = kept[(kinds != Kind.CATEGORY) & (kinds != Kind.TEXT)]
        self.discrete_ = kept[(kinds == Kind.CATEGORY) | np.isin(kept, codes)]
        self.dates_ = kept[kinds == Kind.DATE]
        self.text_columns_ = kept[kinds == Kind.TEXT]

    def _fit_levels(self, keys: Array) -> list[tuple[int, ...]]:
        """Learn the common levels, and return the columns and crosses that get target means."""
        style = self.encoding.categories
        sizes = [len(np.unique(column)) for column in keys.T]
        few = 2 if style == "target" else FEW_LEVELS
        listed = [j for j, size in enumerate(sizes) if style != "target" or size <= few]
        self.levels_ = CommonLevels.fit(keys, listed, LEVELS_KEPT[style])
        crossed = range(min(self.encoding.crosses, len(sizes)))
        return [*((j,) for j, size in enumerate(sizes) if size > few), *combinations(crossed, 2)]

    def _fit_reduction(self, uncoded: Array, training: Training) -> None:
        self.reduction_ = None
        if self.encoding.reduces and uncoded.size:
            self.reduction_ = Reduction.fit(uncoded, training.targets, self.encoding)
            kept, projection = self.reduction_.kept, self.reduction_.projection
            numbers = (kept < self.layout_.continuous).sum()
            continuous = projection.axes.shape[1] if projection else int(numbers)
            self.layout_ = Layout(continuous, self.layout_.coded)

    def _reduced(self, matrix: Array) -> Array:
        if not self.reduction_:
            return matrix
        uncoded, codes = np.hsplit(matrix, [matrix.shape[1] - self.layout_.coded])
        return np.hstack([self.reduction_.transform(uncoded), codes], dtype=np.float32)

    def _numbers(self, features: Features, learned: list[Array]) -> Array:
        bounded = self.bounds_.transform(features.values) if self.bounds_ else features.values
        blocks = [bounded[:, self.numeric_], *learned]
        if len(self.dates_):  # even a far date has its own weekday and season
            blocks.append(date_parts(features.values[:, self.dates_]))
        if self.ratios_:
            blocks.append(self.ratios_.transform(bounded))
        return np.hstack(blocks) if len(blocks) > 1 else blocks[0]

    def _matrix(self, numbers: Array, scaled: Array, keys: Array) -> Array:
        blocks = [self.whitener_.transform(scaled) if self.whitener_ else scaled]
        if self.encoding.products:
            blocks.append(products(blocks[0], self.encoding.products))
        if self.splines_:
            blocks.append(self.splines_.transform(scaled))
        if self.powers_:
            blocks.append(self.powers_.transform(scaled))
        blocks.append(self.scaler_.indicators(numbers))
        native = self.encoding.categories == "native"
        blocks.append(self.levels_.codes(keys) if native else self.levels_.indicators(keys))
        matrix = np.empty((len(numbers), sum(block.shape[1] for block in blocks)), np.float32)
        return np.concatenate(blocks, axis=1, out=matrix)
