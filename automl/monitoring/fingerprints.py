"""The rows and groups that a model has seen, as hashes, and its outer predictions for them.

A row is hashed as the model's own schema reads it, so that neither the file's format nor its other
columns matter. The hashes are salted, and so short that many possible rows share each one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.util import hash_array

from automl.data.table import Table
from automl.data.target import spelling_key
from automl.data.training_profile import is_shared, pack, rounded, unpack
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.cells import BLANKS, Cells, distinct, normalise, text_of
from automl.runtime.features import UNSEEN, Features, Kind
from automl.runtime.task import Array
from automl.serving.loading import LoadedModel

FINGERPRINTS_FILE = "ledger.npz"
_STORED_SHARE = "twin_share"  # that file's key for `duplicate_share`

MOST_PREDICTIONS = 40_000  # numbers, over all rows, classes and repeats
BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class OuterFold:
    repeat: int  # from 0
    rows: Array  # positions in the table, ascending
    labelled: LabelledPredictions


@dataclass(frozen=True)
class Hasher:
    """Hashes rows, labels and groups to 32 bits."""

    salt: int

    def rows(self, features: Features) -> Array:
        count, width = features.values.shape
        factors = hash_array(np.arange(width, dtype=np.uint64) + np.uint64(self.salt))
        texts = np.append(_hash_texts(features.texts), np.uint64(0))
        is_text, step = features.kinds == Kind.TEXT, BLOCK_CELLS // width + 1
        sums = np.empty(count, np.uint64)
        for start in range(0, count, step):
            values = features.values[start : start + step]
            # The codes of unseen levels depend on the other rows, so they count as one.
            is_unseen = (values < UNSEEN) & (features.kinds == Kind.CATEGORY)
            cells = _bits(np.where(is_unseen, UNSEEN, values))
            cells[:, is_text] = texts[np.nan_to_num(values[:, is_text], nan=-1).astype(int)]
            mixed = hash_array((cells ^ factors).ravel()).reshape(cells.shape)
            sums[start : start + step] = mixed.sum(axis=1)
        return self._short(sums)

    def labelled(self, rows: Array, y: Array, classes: Sequence[object]) -> Array:
        """The hashes of `rows` together with their labels."""
        labels = _hash_texts(map(label_key, classes))[y] if classes else _bits(y)
        return self._short(hash_array(labels) + rows)

    def groups(self, cells: Cells) -> Array:
        texts, positions = distinct(cells)
        names = ("" if name in BLANKS else name.lstrip("0") for name in map(label_key, texts))
        return self._short(_hash_texts(names))[positions]

    def _short(self, hashes: Array) -> Array:
        return np.asarray(hash_array(hashes ^ np.uint64(self.salt)).astype(np.uint32))


@dataclass(frozen=True)
class RowFingerprints:
    """Saved with a model, to recognise its training rows later without keeping them."""

    salt: int
    group: str | None  # the column that named the groups
    is_forward: bool  # whether its outer predictions learned from earlier rows only
    seen_rows: Array  # sorted
    seen_groups: Array
    duplicate_share: float  # of the rows: those that equal another by chance, as fresh ones would
    # The entries: all rows of a small table, and a sample of a large one.
    rows: Array
    labelled: Array
    predictions: Array  # by repeat, entry and class; NaN where the row was in no outer fold
    thresholds: Array  # by repeat and entry
    weighting: Array | None = None  # None without weights, and in the first release's models
    folds: Array | None = None  # by repeat and entry: the outer fold, or -1; None in those too

    @classmethod
    def of(cls, table: Table, groups: Array, folds: Sequence[OuterFold]) -> "RowFingerprints":
        """Outer predictions are kept for the table's excerpt, or as many as there is room for."""
        features, excerpt, cells = table.features, table.excerpt, table.excerpt.group_cells
        hasher = Hasher(int(table.digest[:14], 16))
        hashes = hasher.rows(features)
        repeats, width = max(each.repeat for each in folds) + 1, table.target.task.n_outputs
        tested = excerpt.rows[np.isin(excerpt.rows, np.concatenate([each.rows for each in folds]))]
        room = max(MOST_PREDICTIONS // (repeats * width), 500)
        entries = tested[np.argsort(hashes[tested], kind="stable")[:room]]
        predictions = np.full((repeats, len(entries), width), np.nan)
        thresholds = np.full((repeats, len(entries)), np.nan)
        numbers = np.full((repeats, len(entries)), -1, np.int16)
        for number, outer in enumerate(folds):
            _, ours, theirs = np.intersect1d(entries, outer.rows, True, return_indices=True)
            predictions[outer.repeat, ours] = outer.labelled.predictions[theirs]
            thresholds[outer.repeat, ours] = outer.labelled.threshold
            numbers[outer.repeat, ours] = number % (len(folds) // repeats)
        codes, seen = pd.factorize(hashes)
        seen_groups = np.empty(0, np.uint32) if cells is None else np.unique(hasher.groups(cells))
        weights, classes = table.weights, table.target.classes
        return cls(
            salt=hasher.salt,
            group=None if cells is None else str(excerpt.group),
            is_forward=table.times is not None,
            seen_rows=np.sort(seen),
            seen_groups=seen_groups,
            duplicate_share=float(is_shared(codes, groups).mean()),
            rows=hashes[entries],
            labelled=hasher.labelled(hashes[entries], table.y[entries], classes),
            predictions=predictions,
            thresholds=thresholds,
            weighting=None if weights is None else weighting(table.y, weights, len(classes)),
            folds=numbers,
        )

    @property
    def hasher(self) -> Hasher:
        return Hasher(self.salt)

    def has_seen(self, rows: Array) -> Array:
        return _is_among(rows, self.seen_rows)

    def has_seen_groups(self, cells: Cells) -> Array:
        return _is_among(self.hasher.groups(cells), self.seen_groups)

    def find(self, rows: Array, labelled: Array) -> Array:
        """Each row's entry, or -1.

        Among rows that are equal by chance, another one's outer prediction may have learned from
        this one. So a row takes an entry with its own label, and any only if that was corrected.
        """
        exact = _pair_up(labelled, self.labelled)
        return np.where(exact >= 0, exact, _pair_up(rows, self.rows))

    def to_bytes(self) -> bytes:
        arrays = {key: each for key, each in vars(self).items() if isinstance(each, np.ndarray)}
        for key in ("seen_rows", "seen_groups"):  # gaps are small numbers, which compress
            arrays[key] = np.diff(arrays[key], prepend=np.uint32(0))
        facts = {key: each for key, each in vars(self).items() if key not in arrays}
        facts[_STORED_SHARE] = facts.pop("duplicate_share")
        return pack(arrays, facts)

    @classmethod
    def from_bytes(cls, content: bytes) -> "RowFingerprints":
        fields = unpack(content)
        for key in ("seen_rows", "seen_groups"):
            fields[key] = fields[key].cumsum(dtype=np.uint32)
        return cls(duplicate_share=fields.pop(_STORED_SHARE), **fields)


def fingerprints_of(model: LoadedModel) -> RowFingerprints:
    return RowFingerprints.from_bytes(model.file(FINGERPRINTS_FILE))


def weighting(y: Array, weights: Array, classes: int) -> Array:
    """For each class: the log of its mean weight, and that figure's variance.

    With no classes, the two outcomes are a value up to the mean and a value above it.
    """
    outcomes, size = (y, classes) if classes else ((y > y.mean()).astype(int), 2)
    weights = weights / weights.mean()
    rows = np.maximum(np.bincount(outcomes, minlength=size), 1)
    means = np.maximum(np.bincount(outcomes, weights, size) / rows, np.finfo(float).eps)
    variances = np.bincount(outcomes, (weights / means[outcomes] - 1) ** 2, size) / rows**2
    return np.column_stack([np.log(means), variances])


def label_key(label: object) -> str:
    """The form in which 1, 1.0 and "1" are one label, as are True and "TRUE"."""
    return normalise(text_of(label)).removesuffix(".0")


def class_codes(labels: Iterable[object], classes: Sequence[object]) -> Array:
    """Each label's position among the classes, or -1. Another spelling must fit only one."""
    keys = [spelling_key(label) for label in classes]
    exact = {text_of(label): code for code, label in enumerate(classes)}
    alike = {key: code for code, key in enumerate(keys) if keys.count(key) == 1}
    codes = [exact.get(text_of(label), alike.get(spelling_key(label), -1)) for label in labels]
    return np.array(codes, dtype=np.intp)


def _is_among(keys: Array, ordered: Array) -> Array:
    return np.asarray(np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys))


def _pair_up(keys: Array, known: Array) -> Array:
    """For the nth occurrence of a key, the position of its nth in `known`, cycling; or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    order = np.argsort(known, kind="stable")
    first, last = (np.searchsorted(known[order], keys, side) for side in ("left", "right"))
    nth = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    at = np.minimum(first + nth % np.maximum(last - first, 1), len(known) - 1)
    return np.where(last > first, order[at], -1)


def _bits(values: Array) -> Array:
    canonical = np.where(np.isnan(values), np.float32(np.nan), rounded(values) + np.float32(0))
    return canonical.view(np.uint32).astype(np.uint64)


def _hash_texts(texts: Iterable[str]) -> Array:
    return np.asarray(hash_array(np.array(list(texts), dtype=object), categorize=False))
