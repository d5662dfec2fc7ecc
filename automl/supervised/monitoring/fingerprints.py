"""The rows and groups that a model has seen, as hashes, and its outer predictions for them.

A row is hashed as the model's own schema reads it, so that neither the file's format nor its other
columns matter. The hashes are salted, and so short that many possible rows share each one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.util import hash_array

from automl.data.leakage import leaks_among
from automl.data.table import Table
from automl.data.target import spelling_key
from automl.data.training_profile import is_shared, pack, unpack
from automl.model_selection.dataset import Dataset
from automl.model_selection.near_copies import bits_of, hash_blocks, hash_texts
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.cells import BLANKS, Cells, distinct, normalise, text_of
from automl.runtime.features import Features
from automl.runtime.task import Array
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.near_index import NearIndex

FINGERPRINTS_FILE = "ledger.npz"
_STORED_SHARE = "twin_share"  # that file's key for `duplicate_share`
_NEAR = "near_"  # starts its keys for the fields of `near`

MAX_PREDICTIONS = 40_000  # numbers, over all rows, classes and repeats
MAX_INDEXED_ROWS = 20_000  # each takes about 100 bytes in a `NearIndex`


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
        return self.whole(hash_blocks(features, self.salt))

    def whole(self, blocks: Array) -> Array:
        return self._short(blocks.sum(axis=1))

    def labelled(self, rows: Array, y: Array, classes: Sequence[object]) -> Array:
        """Hash the hashes of `rows` together with their labels."""
        labels = hash_texts(map(label_key, classes))[y] if classes else bits_of(y)
        return self._short(hash_array(labels) + rows)

    def groups(self, cells: Cells) -> Array:
        texts, positions = distinct(cells)
        names = ("" if name in BLANKS else name.lstrip("0") for name in map(label_key, texts))
        return self._short(hash_texts(names))[positions]

    def _short(self, hashes: Array) -> Array:
        return np.asarray(hash_array(hashes ^ np.uint64(self.salt)).astype(np.uint32))


@dataclass(frozen=True)
class Recognition:
    """The rows, among some that are given, that a model learned from."""

    hashes: Array  # of a near copy, that of the training row which it was made from
    is_equal: Array  # to a training row
    is_near: Array  # a training row of which a column or two have changed
    is_doubtful: Array  # possibly such a row, where only a sample of them can be recognised

    @property
    def is_known(self) -> Array:
        return np.asarray(self.is_equal | self.is_near | self.is_doubtful)


@dataclass(frozen=True)
class RowFingerprints:
    """A record that is saved with a model, to recognise its training rows without keeping them."""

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
    # These are None before format 3.
    time: str | None = None  # the column that ordered the folds
    near: NearIndex | None = None  # its rows are positions in `seen_rows`
    warned: Mapping[str, Sequence[str]] | None = None  # the leaking columns, by their remedy

    @classmethod
    def of(cls, table: Table, data: Dataset, folds: Sequence[OuterFold]) -> "RowFingerprints":
        """Record the rows, with outer predictions for as much of the excerpt as fits."""
        features, excerpt, cells = table.features, table.excerpt, table.excerpt.group_cells
        hasher = Hasher(int(table.digest[:14], 16))
        blocks, groups = hash_blocks(features, hasher.salt), data.groups
        hashes = hasher.whole(blocks)
        repeats, width = max(fold.repeat for fold in folds) + 1, table.target.task.n_outputs
        tested = excerpt.rows[np.isin(excerpt.rows, np.concatenate([fold.rows for fold in folds]))]
        room = max(MAX_PREDICTIONS // (repeats * width), 500)
        entries = tested[np.argsort(hashes[tested], kind="stable")[:room]]
        predictions = np.full((repeats, len(entries), width), np.nan)
        thresholds = np.full((repeats, len(entries)), np.nan)
        numbers = np.full((repeats, len(entries)), -1, np.int16)
        for number, outer in enumerate(folds):
            _, ours, theirs = np.intersect1d(entries, outer.rows, True, return_indices=True)
            predictions[outer.repeat, ours] = outer.labelled.predictions[theirs]
            thresholds[outer.repeat, ours] = outer.labelled.threshold
            numbers[outer.repeat, ours] = number % (len(folds) // repeats)
        seen, firsts, codes = np.unique(hashes, return_index=True, return_inverse=True)
        warned: dict[str, list[str]] = {}
        for warning in leaks_among(table.warnings):
            warned.setdefault(warning.remedy, []).extend(map(str, warning.columns))
        seen_groups = np.empty(0, np.uint32) if cells is None else np.unique(hasher.groups(cells))
        weights, classes = table.weights, table.target.classes
        return cls(
            salt=hasher.salt,
            group=None if cells is None else str(excerpt.group),
            is_forward=table.times is not None,
            seen_rows=seen,
            seen_groups=seen_groups,
            duplicate_share=float(is_shared(codes, groups).mean()),
            rows=hashes[entries],
            labelled=hasher.labelled(hashes[entries], table.y[entries], classes),
            predictions=predictions,
            thresholds=thresholds,
            weighting=None if weights is None else weighting(table.y, weights, len(classes)),
            folds=numbers,
            near=NearIndex.of(table, blocks, firsts, groups, data.time_column, MAX_INDEXED_ROWS),
            warned=warned,
            time=None if excerpt.time is None else str(excerpt.time),
        )

    @property
    def hasher(self) -> Hasher:
        return Hasher(self.salt)

    def has_seen(self, rows: Array) -> Array:
        return _is_among(rows, self.seen_rows)

    def recognise(self, features: Features, y: Array) -> Recognition:
        """Find training rows among `features`, as the model reads them. `y` is coded as its own."""
        blocks = hash_blocks(features, self.salt)
        hashes = self.hasher.whole(blocks)
        is_equal = self.has_seen(hashes)
        if self.near is None:
            return Recognition(hashes, is_equal, *np.zeros((2, len(y)), bool))
        originals, is_doubtful = self.near.find(blocks, features.values, y, ~is_equal)
        hashes = np.where(originals < 0, hashes, self.seen_rows[originals])
        return Recognition(hashes, is_equal, originals >= 0, is_doubtful)

    def has_seen_groups(self, cells: Cells) -> Array:
        return _is_among(self.hasher.groups(cells), self.seen_groups)

    def find(self, rows: Array, labelled: Array) -> Array:
        """Return each row's entry, or -1.

        Among rows that are equal by chance, another one's outer prediction may have learned from
        this one. So a row takes an entry with its own label, and any only if that was corrected.
        """
        exact = _pair_up(labelled, self.labelled)
        return np.where(exact >= 0, exact, _pair_up(rows, self.rows))

    def to_bytes(self) -> bytes:
        fields = dict(vars(self))
        if near := fields.pop("near"):
            fields |= {_NEAR + key: value for key, value in near.to_fields().items()}
        arrays = {key: value for key, value in fields.items() if isinstance(value, np.ndarray)}
        for key in ("seen_rows", "seen_groups"):  # gaps are small numbers, which compress
            arrays[key] = np.diff(arrays[key], prepend=np.uint32(0))
        facts = {key: value for key, value in fields.items() if key not in arrays}
        facts[_STORED_SHARE] = facts.pop("duplicate_share")
        return pack(arrays, facts)

    @classmethod
    def from_bytes(cls, content: bytes) -> "RowFingerprints":
        fields = unpack(content)
        for key in ("seen_rows", "seen_groups"):
            fields[key] = fields[key].cumsum(dtype=np.uint32)
        stored = [key for key in fields if key.startswith(_NEAR)]
        if near := {key.removeprefix(_NEAR): fields.pop(key) for key in stored}:
            fields["near"] = NearIndex.from_fields(near)
        return cls(duplicate_share=fields.pop(_STORED_SHARE), **fields)


def fingerprints_of(model: LoadedPredictor) -> RowFingerprints:
    return RowFingerprints.from_bytes(model.file(FINGERPRINTS_FILE))


def recognise(
    model: LoadedPredictor, features: Features, y: Array, classes: Sequence[object]
) -> Recognition:
    """Find the rows that the model learned from. `y` may code its classes in another order."""
    y = class_codes(classes, model.target.classes)[y.astype(int)] if classes else y
    return fingerprints_of(model).recognise(features, y)


def weighting(y: Array, weights: Array, classes: int) -> Array:
    """Return the log of each class's mean weight, and the variance of that figure.

    With no classes, the two outcomes are a value up to the mean and a value above it.
    """
    outcomes, size = (y, classes) if classes else ((y > y.mean()).astype(int), 2)
    weights = weights / weights.mean()
    rows = np.maximum(np.bincount(outcomes, minlength=size), 1)
    means = np.maximum(np.bincount(outcomes, weights, size) / rows, np.finfo(float).eps)
    variances = np.bincount(outcomes, (weights / means[outcomes] - 1) ** 2, size) / rows**2
    return np.column_stack([np.log(means), variances])


def label_key(label: object) -> str:
    """Return the form in which 1, 1.0 and "1" are one label, as are True and "TRUE"."""
    return normalise(text_of(label)).removesuffix(".0")


def class_codes(labels: Iterable[object], classes: Sequence[object]) -> Array:
    """Return each label's position among the classes, or -1. Another spelling must fit only one."""
    keys = [spelling_key(label) for label in classes]
    exact = {text_of(label): code for code, label in enumerate(classes)}
    alike = {key: code for code, key in enumerate(keys) if keys.count(key) == 1}
    codes = [exact.get(text_of(label), alike.get(spelling_key(label), -1)) for label in labels]
    return np.array(codes, dtype=np.intp)


def _is_among(keys: Array, ordered: Array) -> Array:
    return np.asarray(np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys))


def _pair_up(keys: Array, known: Array) -> Array:
    """Match a key's nth occurrence to the position of its nth in `known`, cycling, or to -1."""
    if not len(known):
        return np.full(len(keys), -1)
    order = np.argsort(known, kind="stable")
    first, last = (np.searchsorted(known[order], keys, side) for side in ("left", "right"))
    nth = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    at = np.minimum(first + nth % np.maximum(last - first, 1), len(known) - 1)
    return np.where(last > first, order[at], -1)
