"""Free text as a few dense columns that every family can use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from ..features import Kind
from ..task import Array
from .terms import Term
from .transformer import FEWEST_ROWS, Block, TableSize, Training, Transformer

TOPICS = 8
TERMS = 30_000
EMPTY = "∅"  # the word that stands for a missing text
# Chinese and Japanese are written without spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"


@dataclass
class TextScores(Transformer):
    """TF-IDF of words and word pairs, reduced to cross-fitted ridge scores and a few topics."""

    reads, writes = Block.TEXTS, (Block.NUMBERS,)

    def fit_transform(self, X: Array, training: Training) -> Array:
        fits = [_fit_column(texts, training) for texts in X.T]
        self.vectorizers_, self.projections_, outputs = zip(*fits, strict=True)
        self.scores_ = training.targets.shape[1]
        return np.hstack(outputs)

    def transform(self, X: Array) -> Array:
        outputs, columns = [], zip(X.T, self.vectorizers_, self.projections_, strict=True)
        for texts, vectorizer, projection in columns:
            # Permutation importance predicts the same few texts many times over.
            places, distinct = pd.factorize(texts)
            terms = vectorizer.transform([text or EMPTY for text in distinct])
            outputs.append((terms @ projection)[places])
        return np.hstack(outputs)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        score = (
            "A ridge regression's prediction of the target from the text's words and word pairs."
        )
        topic = "The text's place on a main direction of its words' TF-IDF."
        return [
            Term(f"{kind}_{k + 1}({text.name})", meaning, text.sources)
            for text, projection in zip(input_features, self.projections_, strict=True)
            for kind, meaning, count in (
                ("text_score", score, self.scores_),
                ("topic", topic, projection.shape[1] - self.scores_),
            )
            for k in range(count)
        ]

    def estimate_width(self, inputs: float, table: TableSize) -> float:
        return float((table.kept + TOPICS) * (table.kinds == Kind.TEXT).sum())


def _fit_column(texts: Array, training: Training) -> tuple[TfidfVectorizer, Array, Array]:
    """The vectorizer, the projection of its terms, and the training rows' cross-fitted output."""
    vectorizer = TfidfVectorizer(
        token_pattern=WORD,
        ngram_range=(1, 2),
        min_df=FEWEST_ROWS,
        max_features=TERMS,
        sublinear_tf=True,
    )
    # The empty texts leave the vocabulary one word, even where all others are too rare.
    documents = [text or EMPTY for text in texts] + [EMPTY] * FEWEST_ROWS
    terms = vectorizer.fit_transform(documents)[:-FEWEST_ROWS]

    def coefficients(rows: Array) -> Array:
        ridge = Ridge(solver="sparse_cg", tol=1e-3)
        ridge.fit(terms[rows], training.targets[rows], training.weights[rows])
        return np.atleast_2d(ridge.coef_).T

    scores = np.zeros(training.targets.shape)
    for learn, apply in training.folds:
        scores[apply] = terms[apply] @ coefficients(learn)
    topics = randomized_svd(terms, min(TOPICS, *terms.shape), n_iter=2, random_state=0)[2]
    projection = np.hstack([coefficients(np.arange(len(scores))), topics.T])
    return vectorizer, projection, np.hstack([scores, terms @ topics.T])
