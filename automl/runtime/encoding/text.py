"""Turns words, spellings and embeddings into a few dense columns that every family can use."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from ..task import Array
from .categories import FEW_LEVELS
from .screening import level_sums
from .terms import Term
from .transformer import MIN_ROWS, Block, Training, Transformer

Matrix: TypeAlias = Any  # dense or sparse, with a row for each distinct text
TOPICS = 8
TERMS = 30_000
EMPTY = "∅"  # the word that stands for a missing text
# Chinese and Japanese are written without spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"
# A column of more characters gets no n-grams: they cost most there, and its words are well known.
MAX_CHARACTERS = 500_000
LETTERS = r"[^\W\d_]+"  # digits are left out: numbers that look alike are seldom related
NGRAMS = 20_000  # the commonest are kept, which limits a saved model's size
LENGTHS = (2, 4)
# A category is dirty if this share of its rows have a level of under RARE_ROWS rows. Where all
# levels are common, their target means say all that their spelling could.
RARE_SHARE, RARE_ROWS = 0.01, 5
FILLER = "a"  # a word that keeps a vocabulary from being empty, which scikit-learn refuses


class Vectors(NamedTuple):
    """The features of one column's training texts, and the function that makes them for others."""

    vectorize: Callable[[Any], Matrix]
    learned: Matrix  # the features that may be learned from
    applied: Matrix  # the features that are projected
    places: Array  # each training row's position in those two matrices


@dataclass(frozen=True)
class Projection:
    """Maps texts to a ridge regression's score for each target, and to their main directions."""

    vectorize: Callable[[Any], Matrix]
    weights: Array
    offsets: Array

    def transform(self, cells: Array) -> Array:
        # Permutation importance predicts the same few texts many times over.
        places, distinct = pd.factorize(cells)
        return np.asarray(self.vectorize(distinct) @ self.weights + self.offsets)[places]


class ProjectedScores(Transformer):
    """Gives each column's cross-fitted scores and main directions. Subclasses make the vectors."""

    writes = (Block.NUMBERS,)
    source: ClassVar[str]  # what the vectors are, in words
    score_name: ClassVar[str]
    direction_name: ClassVar[str] = ""
    max_directions: ClassVar[int] = 0

    @abstractmethod
    def fit_vectors(self, cells: Array) -> Vectors: ...

    def fit_transform(self, X: Array, training: Training) -> Array:
        self.n_scores_ = training.targets.shape[1]
        fits = (_project(self.fit_vectors(cells), training, self.max_directions) for cells in X.T)
        self.projections_, outputs = zip(*fits, strict=True)
        return np.hstack(outputs)

    def transform(self, X: Array) -> Array:
        return np.hstack(list(map(Projection.transform, self.projections_, X.T)))

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        score = f"A ridge regression's prediction of the target from {self.source}."
        direction = f"A main direction of {self.source}."
        return [
            Term(f"{name}_{k + 1}({column.name})", meaning, column.sources)
            for column, projection in zip(input_features, self.projections_, strict=True)
            for name, count, meaning in (
                (self.score_name, self.n_scores_, score),
                (self.direction_name, len(projection.offsets) - self.n_scores_, direction),
            )
            for k in range(count)
        ]


def _project(vectors: Vectors, training: Training, max_directions: int) -> tuple[Projection, Array]:
    """Fit a projection, and apply it to the training rows with scores from the other folds."""
    vectorize, learned, applied, places = vectors
    scores = np.zeros(training.targets.shape)
    for learn, apply in training.folds:
        slopes, offsets = _ridge(learned, places, training, learn)
        scores[apply] = (applied @ slopes + offsets)[places[apply]]
    slopes, offsets = _ridge(learned, places, training, np.arange(len(places)))
    axes = np.empty((learned.shape[1], 0))
    if count := min(max_directions, *learned.shape):
        axes = randomized_svd(learned, count, n_iter=2, random_state=0)[2].T
    weights, offsets = np.hstack([slopes, axes], dtype=np.float32), np.pad(offsets, (0, count))
    directions = (applied @ weights + offsets)[places, slopes.shape[1] :]
    return Projection(vectorize, weights, offsets), np.hstack([scores, directions])


def _ridge(features: Matrix, places: Array, training: Training, rows: Array) -> tuple[Array, Array]:
    """Fit slopes and intercepts to the centred targets. Rows of one text are merged, for speed."""
    texts, inverse = np.unique(places[rows], return_inverse=True)
    weights = training.weights[rows]
    totals = np.bincount(inverse, weights)
    means = level_sums(inverse, training.centred_targets(rows) * weights[:, None]) / totals[:, None]
    ridge = Ridge(solver="sparse_cg", tol=1e-3).fit(features[texts], means, totals)
    return np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)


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


def _tf_idf(
    words: TfidfVectorizer, ngrams: "CharacterNgrams | None", texts: Sequence[str]
) -> Matrix:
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
    """Mark each text's words. Fitting a `CountVectorizer` would take far longer for one text."""
    found = [set(re.findall(LETTERS, text.lower())) for text in texts]
    places = {word: at for at, word in enumerate(sorted({FILLER}.union(*found)))}
    columns = [at for words in found for at in sorted(map(places.__getitem__, words))]
    cells = np.ones(len(columns), int), columns, np.cumsum([0, *map(len, found)])
    return sparse.csr_matrix(cells, (len(found), len(places))), np.array([*places], object)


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
