"""Categories as codes, as indicators, and as cross-fitted target means and counts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np
from pandas.util import hash_array

from ..task import Array
from ..tracing import entries_at, primitive
from .screening import level_sums
from .terms import Term, sources_of
from .transformer import MIN_ROWS, Block, Training, Transformer

FEW_LEVELS = 16  # a column with more also gets target means
LEVELS_KEPT = {"one_hot": 32, "native": 250, "target": 2}
PRIOR_ROWS = 4.0  # a level's mean is shrunk as if this many average rows were added
# A plain model's levels are pooled, the rarest first, where their indicators would have more cells
# than this. A logistic regression on so many takes a second or two.
MAX_CELLS = 5_000_000

Categories: TypeAlias = Literal["one_hot", "native", "target"]


@primitive
def level_keys(values: Array) -> Array:
    """Hash each cell to a 64-bit key. Missing is a level like any other."""
    cells = np.where(np.isnan(values), np.inf, values + 0.0)  # one NaN, and one zero
    return np.asarray(hash_array(cells.ravel())).reshape(values.shape)


def _combined(keys: Array, columns: tuple[int, ...]) -> Array:
    combined = keys[:, columns[0]]
    for column in columns[1:]:
        combined = combined * np.uint64(1_000_003) + keys[:, column]
    return combined


@primitive
def level_positions(known: Array, keys: Array) -> Array:
    """Return each key's position in the sorted `known`, or len(known) if it is not there."""
    if not len(known):
        return np.zeros(len(keys), dtype=np.intp)
    found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[found] == keys, found, len(known))


@dataclass(frozen=True)
class CommonLevels:
    """Each column's most common levels. All others, unseen ones too, share one last code."""

    columns: list[int]
    levels: list[Array]

    @classmethod
    def fit(cls, keys: Array, columns: list[int], max_levels: int) -> "CommonLevels":
        levels = []
        for column in columns:
            known, counts = np.unique(keys[:, column], return_counts=True)
            # On a handful of rows, one level stays, or the matrix might have no column.
            common = max(int((counts >= MIN_ROWS).sum()), int(len(known) <= FEW_LEVELS))
            kept = np.argsort(-counts, kind="stable")[: min(max_levels, common)]
            levels.append(np.sort(known[kept]))
        return cls(columns, levels)

    def codes(self, keys: Array) -> Array:
        codes = np.empty((len(keys), len(self.columns)), dtype=np.int32, like=keys)
        for place, (column, levels) in enumerate(zip(self.columns, self.levels, strict=True)):
            codes[:, place] = level_positions(levels, keys[:, column])
        return codes

    def indicators(self, keys: Array) -> Array:
        sizes = [len(levels) for levels in self.levels]
        indicators = np.empty((len(keys), sum(sizes)), dtype=bool, like=keys)
        parts = np.split(indicators, np.cumsum(sizes)[:-1], axis=1)
        for column, levels, part in zip(self.columns, self.levels, parts, strict=False):
            np.equal(keys[:, column, None], levels, out=part)
        return indicators


@dataclass(frozen=True)
class LevelTable:
    """What was learned about each level. One of fewer than `MIN_ROWS` rows counts as unseen."""

    levels: Array  # the sorted keys
    entries: Array  # one for each level, and a last one for unseen levels

    def look_up(self, keys: Array) -> Array:
        return entries_at(self.entries, level_positions(self.levels, keys))


def cross_fit_levels(
    keys: Array, training: Training, statistics: Callable[[Array, Array, Array], Array]
) -> tuple[LevelTable, Array]:
    """Return a table of the common levels, and the training rows' cross-fitted entries.

    `statistics` makes entries from some rows, their codes and each code's count. A training row's
    entry is learned from other folds, so none sees its own target. Unseen levels get zeros.
    """
    levels, codes = np.unique(keys, return_inverse=True)

    def table(rows: Array) -> Array:
        counts = np.bincount(codes[rows], minlength=len(levels) + 1)
        entries = statistics(rows, codes[rows], counts)
        entries[counts < MIN_ROWS] = 0
        return entries.astype(np.float32)

    whole = table(np.arange(len(codes)))
    crossed = np.zeros((len(codes), whole.shape[1]), dtype=np.float32)
    for learn, apply in training.folds:
        crossed[apply] = table(learn)[codes[apply]]
    common = np.bincount(codes) >= MIN_ROWS
    return LevelTable(levels[common], whole[np.append(common, True)]), crossed


def _target_means(keys: Array, training: Training) -> tuple[LevelTable, Array]:
    """Cross-fit each level's shrunken departure from the target's mean, and its log count."""

    def statistics(rows: Array, codes: Array, counts: Array) -> Array:
        weights = training.weights[rows]
        sums = level_sums(codes, training.centred_targets(rows) * weights[:, None], len(counts))
        means = sums / (np.bincount(codes, weights, len(counts)) + PRIOR_ROWS)[:, None]
        return np.column_stack([means, np.log1p(counts * len(keys) / len(rows))])

    return cross_fit_levels(keys, training, statistics)


def _level_counts(keys: Array) -> list[int]:
    return [len(np.unique(column)) for column in keys.T]


@dataclass
class TargetEncoder(Transformer):
    """Adds target means and counts, for columns of many levels and for crosses of two columns.

    scikit-learn's takes no row weights, gives no counts, and keeps the mean of a single row.
    """

    categories: Categories = "one_hot"
    crosses: int = 0  # how many categorical columns to cross in pairs

    reads, writes = Block.CATEGORIES, (Block.NUMBERS,)

    def fit_transform(self, X: Array, training: Training) -> Array:
        few = LEVELS_KEPT["target"] if self.categories == "target" else FEW_LEVELS
        single = [(j,) for j, levels in enumerate(_level_counts(X)) if levels > few]
        pairs = combinations(range(min(self.crosses, X.shape[1])), 2)
        self.tables_, outputs = {}, []
        for columns in (*single, *pairs):
            self.tables_[columns], crossed = _target_means(_combined(X, columns), training)
            outputs.append(crossed)
        return np.hstack(outputs) if outputs else np.empty((len(X), 0))

    def transform(self, X: Array) -> Array:
        tables = self.tables_.items()
        return np.hstack([table.look_up(_combined(X, columns)) for columns, table in tables])

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms, rare = [], f"and 0 under {MIN_ROWS} rows."
        for columns in self.tables_:
            inputs = [input_features[j] for j in columns]
            names, sources = ", ".join(term.name for term in inputs), sources_of(*inputs)
            rows = f"the training rows of this {'level' if len(inputs) == 1 else 'pair of levels'}"
            for target in targets:
                name = f"target_mean({names}{'; ' if target.name else ''}{target.name})"
                meaning = (
                    f"The {target.meaning} among {rows}, less that among all rows, "
                    f"shrunk towards 0 where they are few, {rare}"
                )
                terms.append(Term(name, meaning, sources, spread=target.spread))
            terms.append(Term(f"log_count({names})", f"log(1 + {rows}), {rare}", sources))
        return terms


@dataclass
class OneHotEncoder(Transformer):
    """Gives each common level an indicator. scikit-learn's would store the rare levels too."""

    categories: Categories = "one_hot"

    reads, writes = Block.CATEGORIES, (Block.MATRIX,)

    @property
    def enabled(self) -> bool:
        return self.categories != "native"

    def fit(self, X: Array, training: Training) -> None:
        columns, max_levels = list(range(X.shape[1])), LEVELS_KEPT[self.categories]
        if self.categories == "target":  # the others get target means instead
            columns = [j for j, levels in enumerate(_level_counts(X)) if levels <= max_levels]
        self.levels_ = CommonLevels.fit(X, columns, max_levels)

    def transform(self, X: Array) -> Array:
        return self.levels_.indicators(X)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        return [
            input_features[j].indicator(label)
            for j, keys in zip(self.levels_.columns, self.levels_.levels, strict=True)
            for label in _labels(input_features[j], keys)
        ]


@dataclass
class LevelIndicators(OneHotEncoder):
    """Gives every level that repeats an indicator, as a textbook regression does, if they fit."""

    plain: bool = False

    reads = Block.LEVELS

    @property
    def enabled(self) -> bool:
        return self.plain

    def fit(self, X: Array, training: Training) -> None:
        room = max(MAX_CELLS // X.size, LEVELS_KEPT["one_hot"])
        self.levels_ = CommonLevels.fit(X, list(range(X.shape[1])), room)


@dataclass
class OrdinalEncoder(Transformer):
    """Gives each common level a code. Unlike in scikit-learn, rare and unseen levels share one."""

    categories: Categories = "one_hot"

    reads, writes = Block.CATEGORIES, (Block.CODES,)

    @property
    def enabled(self) -> bool:
        return self.categories == "native"

    def fit(self, X: Array, training: Training) -> None:
        self.levels_ = CommonLevels.fit(X, list(range(X.shape[1])), LEVELS_KEPT["native"])

    def transform(self, X: Array) -> Array:
        return self.levels_.codes(X)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        for term, keys in zip(input_features, self.levels_.levels, strict=True):
            codes = ", ".join(f"{k} for {label}" for k, label in enumerate(_labels(term, keys)))
            meaning = f"{codes}, and {len(keys)} for any other level."
            terms.append(Term(f"code({term.name})", meaning, term.sources))
        return terms


def _labels(term: Term, keys: Array) -> list[str]:
    """Name the levels by finding their keys, which are hashes, among the column's values."""

    def label(value: float) -> str:
        if np.isnan(value):
            return "missing"
        level = term.levels[int(value)] if term.levels else f"{value:.15g}"
        return '"missing"' if level == "missing" else level  # the word, and not a gap

    values = np.unique(term.values)
    by_key = dict(zip(level_keys(values).tolist(), values.tolist(), strict=True))
    return [label(by_key[key]) if key in by_key else f"level {key}" for key in keys.tolist()]
