"""Free text as a few dense columns that every family can use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from ..task import Array
from .projection import Projection
from .spelling import CharacterNgrams
from .terms import Term
from .transformer import MIN_ROWS, Block, Training, Transformer

TOPICS = 8
TERMS = 30_000
EMPTY = "∅"  # the word that stands for a missing text
# Chinese and Japanese are written without spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"
# A column of more characters gets no n-grams: they cost most there, and its words are well known.
MAX_CHARACTERS = 500_000


@dataclass(frozen=True)
class TextModel:
    """What was learned of one column."""

    words: TfidfVectorizer
    ngrams: CharacterNgrams | None
    projection: Projection

    def transform(self, texts: Array) -> Array:
        # Permutation importance predicts the same few texts many times over.
        places, distinct = pd.factorize(texts)
        terms = self.words.transform([text or EMPTY for text in distinct])
        if self.ngrams:
            terms = sparse.hstack([terms, self.ngrams.transform(distinct)], format="csr")
        return np.asarray(self.projection.transform(terms)[places])


@dataclass
class TextScores(Transformer):
    """TF-IDF of words, word pairs and character n-grams, as cross-fitted scores and topics."""

    reads, writes = Block.TEXTS, (Block.NUMBERS,)

    def fit_transform(self, X: Array, training: Training) -> Array:
        self.models_, outputs = zip(*(_fit_column(texts, training) for texts in X.T), strict=True)
        return np.hstack(outputs)

    def transform(self, X: Array) -> Array:
        columns = zip(self.models_, X.T, strict=True)
        return np.hstack([model.transform(texts) for model, texts in columns])

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        source = "the TF-IDF of the text's words and their parts"
        return [
            term
            for text, model in zip(input_features, self.models_, strict=True)
            for term in model.projection.names(text, source, "text_score", "topic")
        ]


def _fit_column(texts: Array, training: Training) -> tuple[TextModel, Array]:
    """The column's model, and the training rows' cross-fitted output."""
    words = TfidfVectorizer(
        token_pattern=WORD,
        ngram_range=(1, 2),
        min_df=MIN_ROWS,
        max_features=TERMS,
        sublinear_tf=True,
    )
    # The empty texts leave the vocabulary one word, even where all others are too rare.
    documents = [text or EMPTY for text in texts] + [EMPTY] * MIN_ROWS
    learned = applied = words.fit_transform(documents)[:-MIN_ROWS]
    ngrams = CharacterNgrams() if sum(map(len, texts)) <= MAX_CHARACTERS else None
    if ngrams:
        parts = ngrams.fit_transform(list(texts), np.ones(len(texts)))
        learned, applied = [sparse.hstack([learned, part], format="csr") for part in parts]
    rows = np.arange(len(texts))
    projection, output = Projection.fit_transform(learned, applied, rows, training, TOPICS)
    return TextModel(words, ngrams, projection), output
