"""Free text and its sentence embeddings, as a few dense columns that every family can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from ..task import Array
from .projection import Matrix, ProjectedScores, Vectors
from .spelling import CharacterNgrams
from .transformer import MIN_ROWS, Block

TOPICS = 8
TERMS = 30_000
EMPTY = "∅"  # the word that stands for a missing text
# Chinese and Japanese are written without spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"
# A column of more characters gets no n-grams: they cost most there, and its words are well known.
MAX_CHARACTERS = 500_000


@dataclass
class TextScores(ProjectedScores):
    """Gives scores and topics from the TF-IDF of words, word pairs and character n-grams."""

    reads = Block.TEXTS
    source = "the TF-IDF of the text's words and their parts"
    score_name, direction_name, max_directions = "text_score", "topic", TOPICS

    def fit_vectors(self, cells: Array) -> Vectors:
        words = TfidfVectorizer(
            token_pattern=WORD,
            ngram_range=(1, 2),
            min_df=MIN_ROWS,
            max_features=TERMS,
            sublinear_tf=True,
        )
        # The empty texts leave the vocabulary one word, even where all others are too rare.
        documents = [text or EMPTY for text in cells] + [EMPTY] * MIN_ROWS
        learned = applied = words.fit_transform(documents)[:-MIN_ROWS]
        ngrams = CharacterNgrams() if sum(map(len, cells)) <= MAX_CHARACTERS else None
        if ngrams:
            parts = ngrams.fit_transform(list(cells), np.ones(len(cells)))
            learned, applied = [sparse.hstack([learned, part], format="csr") for part in parts]
        return Vectors(partial(_tf_idf, words, ngrams), learned, applied, np.arange(len(cells)))


def _tf_idf(words: TfidfVectorizer, ngrams: CharacterNgrams | None, texts: Sequence[str]) -> Matrix:
    terms = words.transform([text or EMPTY for text in texts])
    return sparse.hstack([terms, ngrams.transform(texts)], format="csr") if ngrams else terms


@dataclass(frozen=True, eq=False)
class Embedding:
    """A cell of `Block.EMBEDDINGS`. Rows of one text share one, so that no vector is repeated."""

    vector: Array


@dataclass
class EmbeddingScores(ProjectedScores):
    """Gives scores and principal components from each text's sentence embedding."""

    reads = Block.EMBEDDINGS
    source = "the text's sentence embedding"
    score_name, direction_name, max_directions = "embedding_score", "embedding", TOPICS

    def fit_vectors(self, cells: Array) -> Vectors:
        places, embeddings = pd.factorize(cells)
        vectors = _stacked(embeddings)
        centre = np.average(vectors, axis=0, weights=np.bincount(places))
        vectors -= centre
        return Vectors(partial(_stacked, centre=centre), vectors, vectors, places)


def _stacked(embeddings: Sequence[Embedding], centre: Array | float = 0.0) -> Array:
    return np.array([embedding.vector for embedding in embeddings], dtype=float) - centre
