"""The encoder for a model whose prediction may move only one way with some of the columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..features import Features
from ..task import Array
from .bounds import Bounds
from .encoder import Encoder, Layout
from .numbers import MissingIndicator, Scaler
from .options import Encoding
from .terms import Term
from .transformer import Training


class MonotoneEncoder(Encoder):
    """Gives the learner each constrained column once, in its own order, as a first column.

    The usual steps get a table without those columns. So no step, present or future, can break
    the constraint by deriving a feature from one, taking it for codes, or imputing others from it.
    """

    def __init__(self, encoding: Encoding, signs: Mapping[int, int]) -> None:
        super().__init__(encoding)
        self.columns, self.signs = list(signs), tuple(signs.values())

    def fit_transform(self, training: Training) -> Array:
        features = training.features
        self.free_ = np.delete(np.arange(len(features.kinds)), self.columns)
        rest = np.empty((len(features), 0), np.float32)
        self.layout_ = Layout(0, 0)
        if len(self.free_):
            free = replace(
                training,
                features=self._free(features),
                cached=lambda key, fit: training.cached((*self.columns, key), fit),
            )
            rest = super().fit_transform(free)
        self.bounds_ = Bounds.of(features)
        self.scaler_ = replace(self.encoding.build(Scaler), imputation="median")
        self.indicator_ = MissingIndicator()
        values = self._clipped(features)
        self.scaler_.fit(values, training)
        self.indicator_.fit(values if self.scaler_.impute else values[:0], training)
        continuous = self.layout_.continuous + len(self.columns)
        self.layout_ = replace(self.layout_, continuous=continuous, monotone=self.signs)
        return self._joined(values, rest)

    def transform(self, features: Features) -> Array:
        rest = np.empty((len(features), 0), np.float32)
        if len(self.free_):
            rest = super().transform(self._free(features))
        return self._joined(self._clipped(features), rest)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        own = [
            replace(input_features[j], sources=frozenset([j])).with_note(
                f"Beyond its ordinary training values, {input_features[j].factor} has no further "
                "effect."
            )
            for j in self.columns
        ]
        free = [input_features[j] for j in self.free_]
        rest = [
            replace(term, sources=frozenset(self.free_[list(term.sources)].tolist()))
            for term in (super().get_feature_names_out(free, targets) if free else [])
        ]
        end = len(rest) - self.layout_.coded
        scaled = self.scaler_.get_feature_names_out(own, targets)
        indicators = self.indicator_.get_feature_names_out(own, targets)
        return scaled + rest[:end] + indicators + rest[end:]

    def _free(self, features: Features) -> Features:
        values, kinds = features.values[:, self.free_], features.kinds[self.free_]
        at = {column: at for at, column in enumerate(self.free_.tolist())}
        spellings = {at[j]: levels for j, levels in features.spellings.items() if j in at}
        pairs = tuple((at[i], at[j]) for i, j in features.coordinates if i in at and j in at)
        return replace(features, values=values, kinds=kinds, spellings=spellings, coordinates=pairs)

    def _clipped(self, features: Features) -> Array:
        """Clip far values. `Bounds.transform` would move one past nearer ones, or make it NaN."""
        low = self.bounds_.low_replacement[self.columns]
        high = self.bounds_.high_replacement[self.columns]
        return features.values[:, self.columns].clip(low, high)

    def _joined(self, values: Array, rest: Array) -> Array:
        """Add the constrained columns, keeping scaled numbers first and category codes last."""
        head, codes = np.hsplit(rest, [rest.shape[1] - self.layout_.coded])
        parts = [self.scaler_.transform(values), head, self.indicator_.transform(values), codes]
        return np.hstack(parts, dtype=np.float32)
