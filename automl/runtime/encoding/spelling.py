"""Character n-grams, by which a misspelt or new word resembles the words of the training rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from ..task import Array
from .categories import FEW_LEVELS
from .projection import Matrix, ProjectedScores, Vectors
from .transformer import MIN_ROWS, Block

LETTERS = r"[^\W\d_]+"  # digits are left out: numbers that look alike are seldom related
NGRAMS = 20_000  # the commonest are kept, which limits a saved model's size
LENGTHS = (2, 4)
# A category is dirty if this share of its rows have a level of under RARE_ROWS rows. Where all
# levels are common, their target means say all that their spelling could.
RARE_SHARE, RARE_ROWS = 0.01, 5
FILLER = "a"  # a word that keeps a vocabulary from being empty, which scikit-learn refuses


class CharacterNgrams:
    """TF-IDF of the runs of letters inside words."""

    def fit_transform(self, texts: Sequence[str], rows: Array) -> tuple[Matrix, Matrix]:
        """Return the n-grams of the words that may be learned from, and those of all words.

        `rows` counts each text's rows. A word of fewer than `MIN_ROWS` rows is not learned
        from, since its n-grams together would single its row out.
        """
        counts, words = _count_words(texts)
        is_common = rows @ counts >= MIN_ROWS
        self.vectorizer_ = CountVectorizer(
            analyzer="char_wb", ngram_range=LENGTHS, max_features=NGRAMS
        ).fit([*words[is_common], FILLER])
        ngrams = self.vectorizer_.transform(words)
        self.tfidf_ = TfidfTransformer(sublinear_tf=True)
        learned = self.tfidf_.fit_transform(counts[:, is_common] @ ngrams[is_common])
        return learned, self.tfidf_.transform(counts @ ngrams)

    def transform(self, texts: Sequence[str]) -> Matrix:
        counts, words = _count_words(texts)  # so that each word is cut into n-grams once
        return self.tfidf_.transform(counts @ self.vectorizer_.transform(words))


def _count_words(texts: Sequence[str]) -> tuple[Matrix, Array]:
    vectorizer = CountVectorizer(token_pattern=LETTERS, binary=True)
    counts = vectorizer.fit_transform([*texts, FILLER])[:-1]
    return counts, vectorizer.get_feature_names_out()


def is_dirty(codes: Array, levels: Sequence[str]) -> bool:
    """Tell whether a categorical column has many spellings, and enough of them are rare."""
    present, counts = np.unique(codes[codes >= 0].astype(np.intp), return_counts=True)
    if counts[counts < RARE_ROWS].sum() < RARE_SHARE * len(codes):
        return False
    return len({tuple(re.findall(LETTERS, levels[code])) for code in present}) > FEW_LEVELS


@dataclass
class SpellingScores(ProjectedScores):
    """Scores the character n-grams of a dirty category's levels."""

    reads = Block.SPELLINGS
    source, score_name = "the TF-IDF of the level's character n-grams", "spelling_score"

    def fit_vectors(self, cells: Array) -> Vectors:
        places, levels = pd.factorize(cells)
        ngrams = CharacterNgrams()
        return Vectors(ngrams.transform, *ngrams.fit_transform(levels, np.bincount(places)), places)
