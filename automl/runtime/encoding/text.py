"""Free text as a few dense columns that every family can use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from ..features import Features
from ..task import Array
from .options import FEWEST_ROWS, Training

TOPICS = 8
TERMS = 30_000
EMPTY = "∅"  # the word that stands for a missing text
# Chinese and Japanese are written without spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"


@dataclass(frozen=True)
class TextScores:
    """TF-IDF of words and word pairs, reduced to cross-fitted ridge scores and a few topics."""

    column: int
    vectorizer: TfidfVectorizer
    projection: Array

    @classmethod
    def fit_transform(cls, column: int, training: Training) -> tuple["TextScores", Array]:
        vectorizer = TfidfVectorizer(
            token_pattern=WORD,
            ngram_range=(1, 2),
            min_df=FEWEST_ROWS,
            max_features=TERMS,
            sublinear_tf=True,
        )
        # The empty texts leave the vocabulary one word, even where all others are too rare.
        documents = [*_documents(training.features, column), *[EMPTY] * FEWEST_ROWS]
        terms = vectorizer.fit_transform(documents)[:-FEWEST_ROWS]

        def coefficients(rows: Array) -> Array:
            ridge = Ridge(solver="sparse_cg", tol=1e-3)
            ridge.fit(terms[rows], training.targets[rows], training.weights[rows])
            return np.atleast_2d(ridge.coef_).T

        scores = np.zeros(training.targets.shape)
        for learn, apply in training.folds:
            scores[apply] = terms[apply] @ coefficients(learn)
        topics: Any = randomized_svd(terms, min(TOPICS, *terms.shape), n_iter=2, random_state=0)[2]
        projection = np.hstack([coefficients(np.arange(len(scores))), topics.T])
        return cls(column, vectorizer, projection), np.hstack([scores, terms @ topics.T])

    def transform(self, features: Features) -> Array:
        # Importances ask about the same few texts many times over.
        distinct, places = np.unique(features.values[:, self.column], return_inverse=True)
        once = Features(distinct[:, None], features.kinds[[self.column]], features.texts)
        return np.asarray(self.vectorizer.transform(_documents(once, 0)) @ self.projection)[places]


def _documents(features: Features, column: int) -> list[str]:
    places = features.values[:, column]
    return [EMPTY if np.isnan(place) else features.texts[int(place)] or EMPTY for place in places]
