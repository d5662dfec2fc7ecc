"""The first step: chooses the table's columns, limits far values, and sorts them into blocks."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc

from ..features import UNSEEN, Features, Kind
from ..task import Array
from ..tracing import primitive
from .bounds import Bounds
from .categories import level_keys
from .restraint import MAX_RARE_SHARE
from .screening import find_codes, find_shared_dates, rank_columns
from .spectra import find_bands
from .terms import Term, rounded
from .text import Embedding, is_dirty
from .transformer import Block, Training

# Not DATES: even a far date has a weekday and a season.
BOUNDED = (Block.NUMBERS, Block.QUANTITIES, Block.MIXED, Block.COORDINATES, Block.BANDS)
MIXED_FROM = (Block.CATEGORIES, Block.QUANTITIES)
MIXED_COLUMNS = 24  # of each of those, so that a wide table is not copied whole
# The limits of the test by which `screen_rare` drops a nearly constant column.
MAX_VARIED_ROWS = 100  # More find neighbours among themselves, and may matter in ways untested.
SIGNIFICANCE = 0.001  # A column that falls short would have lowered the error by very little.


@dataclass
class ColumnSelector:
    """Sorts columns into blocks, in each of which those that say most about the target are first.

    scikit-learn's `SelectKBest` cannot score categories, text or missing values.
    """

    select: int | None = None  # columns to keep: 0 for all, None for one per training row
    impute: bool = True
    plain: bool = False  # numbers, dates and levels go to no step that derives others from them
    screen_rare: bool = False  # drop nearly constant columns that the target does not follow
    smoothing: int = 0  # if set, a spectrum's bands go to their filter, and to no other step
    random_effects: bool = False  # a date that rows share is then a code too
    portable: bool = False  # no step reads a level's spelling, which ONNX cannot

    def columns_kept(self, rows: int, columns: int) -> int:
        if self.select is None:
            return min(columns, max(100, rows))
        return min(columns, self.select or columns)

    def fit(self, training: Training) -> Self:
        features = training.features
        self.bounds_ = Bounds.of(features)
        if self.impute:
            # Even at the end of the range, a few typing errors would tilt a slope. As missing
            # values they do not, and their indicator learns whatever they have in common.
            self.bounds_ = self.bounds_.with_missing_for(features.values)
        ranked = rank_columns(features, training.targets)
        if self.screen_rare:
            ranked = ranked[~np.isin(ranked, _find_idle_columns(features, training.targets))]
        bands = find_bands(features) if self.smoothing and not self.plain else ranked[:0]
        ranked = ranked[~np.isin(ranked, bands)]
        kept = ranked[ranked != features.exposure][: self.columns_kept(*features.values.shape)]
        kinds = features.kinds[kept]
        is_number = (kinds != Kind.CATEGORY) & (kinds != Kind.TEXT)
        if self.plain:
            self.columns_ = {
                Block.TEXTS: kept[kinds == Kind.TEXT],
                Block.LEVELS: kept[kinds == Kind.CATEGORY],
                Block.NUMBERS: kept[is_number],
            }
            return self
        is_code = np.isin(kept, find_codes(features, training.targets, kept[kinds == Kind.NUMBER]))
        if self.random_effects and not training.predicts_later_rows:  # whose dates are all new
            is_code |= np.isin(kept, find_shared_dates(features))
        spelt = {} if self.portable else features.spellings
        dirty = [j for j in kept if j in spelt and is_dirty(features.values[:, j], spelt[j])]
        places = [pair for pair in features.coordinates if np.isin(pair, kept).all()]
        self.columns_ = {
            Block.TEXTS: kept[kinds == Kind.TEXT],
            Block.EMBEDDINGS: kept[(kinds == Kind.TEXT) & (features.vectors is not None)],
            Block.SPELLINGS: np.array(dirty, dtype=np.intp),
            Block.CATEGORIES: kept[(kinds == Kind.CATEGORY) | is_code],
            Block.BANDS: bands,
            Block.COORDINATES: np.array(places, dtype=np.intp).ravel(),
            Block.DATES: kept[kinds == Kind.DATE],
            Block.QUANTITIES: kept[is_number & ~is_code],
            Block.NUMBERS: kept[is_number],
        }
        mixed = [self.columns_[block][:MIXED_COLUMNS] for block in MIXED_FROM]
        self.columns_[Block.MIXED] = np.concatenate(mixed)
        return self

    def transform(self, features: Features, block: Block) -> Array:
        values = self.bounds_.transform(features.values) if block in BOUNDED else features.values
        values = values[:, self.columns_[block]]
        if block is Block.MIXED:
            categories = self.columns_[Block.CATEGORIES]
            return mixed_records(values, np.isin(self.columns_[block], categories))
        if block is Block.TEXTS:
            return _look_up(values, lambda _, at: "" if at is None else features.texts[at])
        if block is Block.SPELLINGS:
            levels = [features.spellings[j] for j in self.columns_[block]]
            return _look_up(values, lambda j, at: "" if at in (None, UNSEEN) else levels[j][at])
        if block is Block.EMBEDDINGS and (vectors := features.vectors) is not None:
            return _look_up(values, lambda _, at: Embedding(vectors[-1 if at is None else at]))
        return level_keys(values) if block in (Block.CATEGORIES, Block.LEVELS) else values

    def cache_key(self, block: Block) -> Hashable:
        """Return a key of the block's content, so that other families can share later steps."""
        categories = len(self.columns_[Block.CATEGORIES]) if block is Block.MIXED else None
        return block, self.columns_[block].tobytes(), self.impute and block in BOUNDED, categories

    def get_feature_names_out(self, input_features: list[Term], block: Block) -> list[Term]:
        if block in BOUNDED:
            return [self._with_limits(input_features[j], j) for j in self.columns_[block]]
        return [input_features[j] for j in self.columns_[block]]

    def _with_limits(self, term: Term, column: int) -> Term:
        """Note what the column's far values count as, if the table holds any."""
        bounds = self.bounds_
        low, high = bounds.low[column], bounds.high[column]
        for side, limit, replacement, is_far in (
            ("Below", low, bounds.low_replacement[column], term.values < low),
            ("Above", high, bounds.high_replacement[column], term.values > high),
        ):
            if is_far.any():
                counts = "missing" if np.isnan(replacement) else rounded(replacement, high - low)
                beyond = f"{side} {rounded(limit, high - low)}"
                term = term.with_note(f"{beyond}, {term.factor} counts as {counts}.")
        return term


@primitive
def mixed_records(values: Array, is_category: Array) -> Array:
    mixed = np.empty(values.shape, [("value", float), ("is_category", bool)])
    mixed["value"], mixed["is_category"] = values, is_category
    return mixed


def _look_up(codes: Array, cell: Callable[[int, Any], object]) -> Array:
    """Call `cell` once for each column and distinct code. A missing code is None."""
    cells = np.empty(codes.shape, dtype=object)
    for j, column in enumerate(codes.T):
        distinct, inverse = np.unique(column, return_inverse=True)
        found = [cell(j, None if np.isnan(code) else int(code)) for code in distinct]
        cells[:, j] = np.array(found, dtype=object)[inverse]
    return cells


def _find_idle_columns(features: Features, targets: Array) -> Array:
    """Return the positions of the nearly constant columns that the target does not follow.

    A learner that goes by distances cannot ignore a column, so the few rows that vary in such a one
    would have only each other for neighbours.

    Where most columns are nearly constant, as counts of words are, they matter together and stay.
    """
    values = np.where(np.isnan(features.values), -np.inf, features.values)
    is_varied = values != np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    max_varied = min(MAX_VARIED_ROWS, MAX_RARE_SHARE * len(values))
    rare = np.flatnonzero(is_varied.sum(axis=0) <= max_varied)
    if 2 * len(rare) > values.shape[1] - features.has_exposure:
        return rare[:0]
    centred = targets - targets.mean(axis=0)
    standard = centred / np.maximum(centred.std(axis=0), np.finfo(float).tiny)
    is_idle = [
        not _matters(values[is_varied[:, j], j], features.kinds[j], standard[is_varied[:, j]])
        for j in rare
    ]
    return rare[np.array(is_idle, dtype=bool)]


def _matters(values: Array, kind: Kind, standard: Array) -> bool:
    """Tell whether the varied rows' targets are unusual, either all together or by their value."""
    if not len(values):
        return False
    if kind not in (Kind.CATEGORY, Kind.TEXT):
        values = values > np.median(values)
    for levels in (np.zeros(len(values), np.intp), np.unique(values, return_inverse=True)[1]):
        counts = np.bincount(levels)
        statistic = max((np.bincount(levels, output) ** 2 / counts).sum() for output in standard.T)
        if chdtrc(len(counts), statistic) < SIGNIFICANCE:
            return True
    return False
