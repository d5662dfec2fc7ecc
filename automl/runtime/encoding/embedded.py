"""Sentence embeddings as a few dense columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..task import Array
from .projection import Projection
from .terms import Term
from .transformer import Block, Training, Transformer

DIRECTIONS = 8  # as many as a text has topics


@dataclass(frozen=True, eq=False)
class Embedding:
    """A cell of `Block.EMBEDDINGS`. Rows of one text share one, so that no vector is repeated."""

    vector: Array


@dataclass
class EmbeddingScores(Transformer):
    """Cross-fitted ridge scores and principal components of each text's embedding."""

    reads, writes = Block.EMBEDDINGS, (Block.NUMBERS,)

    def fit_transform(self, X: Array, training: Training) -> Array:
        self.fits_, outputs = [], []
        for column in X.T:
            places, vectors = _distinct(column)
            centre = np.average(vectors, axis=0, weights=np.bincount(places))
            vectors -= centre
            projection, output = Projection.fit_transform(
                vectors, vectors, places, training, DIRECTIONS
            )
            self.fits_.append((centre, projection))
            outputs.append(output)
        return np.hstack(outputs)

    def transform(self, X: Array) -> Array:
        outputs = []
        for column, (centre, projection) in zip(X.T, self.fits_, strict=True):
            places, vectors = _distinct(column)
            outputs.append(projection.transform(vectors - centre)[places])
        return np.hstack(outputs)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        source = "the text's sentence embedding"
        return [
            term
            for column, (_, projection) in zip(input_features, self.fits_, strict=True)
            for term in projection.names(column, source, "embedding_score", "embedding")
        ]


def _distinct(column: Array) -> tuple[Array, Array]:
    places, cells = pd.factorize(column)
    return places, np.array([cell.vector for cell in cells], dtype=float)
