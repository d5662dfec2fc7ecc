"""What a model's training columns looked like, in aggregates, and its reference score."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from automl.runtime.columns import Column, NumberColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.features import UNSEEN, Features, Kind
from automl.runtime.numbers import NumberFormat
from automl.runtime.task import Array

PROFILE_FILE = "profile.npz"
FORMAT = 3  # of the files that `pack` writes; earlier formats lack some facts, which have defaults

MAX_ROWS, MIN_ROWS, MAX_CELLS = 50_000, 1_000, 2_000_000
MAX_QUANTILES, MIN_QUANTILES, ROWS_PER_QUANTILE = 20, 4, 10
BACKGROUND_ROWS = 20


@dataclass(frozen=True)
class ReferenceScore:
    """The outer estimate, and the options under which it was computed."""

    metric: str
    value: float
    low: float
    high: float
    group: str | None = None
    weight: str | None = None
    missing: Sequence[str] = ()  # the cells declared missing, folded
    time: str | None = None  # the column that ordered the folds, if it is a feature


@dataclass(frozen=True)
class Tally:
    """Counts of rows. The last axis of each array is the column."""

    rows: int
    missing: Array
    unseen: Array
    cumulative: Array  # below the first quantile, up to it, below the second, and so on

    @classmethod
    def of(cls, values: Array, kinds: Array, quantiles: Array) -> "Tally":
        return cls(
            len(values),
            np.isnan(values).sum(axis=0),
            ((values == UNSEEN) & (kinds == Kind.CATEGORY)).sum(axis=0),
            np.array([event.sum(axis=0) for event in _events(values, quantiles)]),
        )


@dataclass(frozen=True)
class TrainingProfile:
    quantiles: Array  # evenly spaced, and never the extremes
    tally: Tally
    likeness: Array  # each column's intraclass correlation: how alike the rows of a group are
    tallied_group_size: float  # of the group that a row is in, on average
    group_size: float  # the same over all rows, where only some were tallied
    reference: ReferenceScore | None = None  # None for a model without a target
    # How a target of numbers was written. It is None before format 3.
    target_column: NumberColumn | None = None

    @classmethod
    def of(
        cls,
        features: Features,
        groups: Array | None = None,
        reference: ReferenceScore | None = None,
        target_column: NumberColumn | None = None,
    ) -> "TrainingProfile":
        """Profile the features. `groups` has each row's group, with duplicate rows in one group."""
        groups = np.arange(len(features)) if groups is None else groups
        rows = some_rows(*features.values.shape)
        values = comparable(features.take(rows))
        for column in features.columns_of(Kind.CATEGORY):
            levels = np.nan_to_num(features.values[:, column], nan=-1).astype(int) + 1
            values[(~is_shared(levels, groups) & (levels > 0))[rows], column] = UNSEEN
        quantiles = _quantiles(values)
        return cls(
            quantiles,
            Tally.of(values, features.kinds, quantiles),
            _likeness(values, quantiles, groups[rows]),
            typical_size(groups[rows]),
            typical_size(groups),
            reference,
            target_column,
        )

    def to_bytes(self) -> bytes:
        fields = asdict(self)
        fields |= fields.pop("tally") | {"promise": fields.pop("reference")}  # as models store it
        if column := fields["target_column"]:
            column |= {"name": str(column["name"]), "missing": sorted(column["missing"])}
        arrays = {key: value for key, value in fields.items() if isinstance(value, np.ndarray)}
        return pack(arrays, {key: value for key, value in fields.items() if key not in arrays})

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainingProfile":
        fields = unpack(content)
        tally = Tally(*map(fields.pop, ("rows", "missing", "unseen", "cumulative")))
        reference = fields.pop("promise")
        if column := fields.get("target_column"):
            column |= {
                "missing": frozenset(column["missing"]),
                "sentinels": (*column["sentinels"],),
            }
            spelling = NumberFormat(**column.pop("spelling"))
            fields["target_column"] = NumberColumn(**column, spelling=spelling)
        return cls(**fields, tally=tally, reference=reference and ReferenceScore(**reference))


def pack(arrays: Mapping[str, Array], facts: Mapping[str, Any]) -> bytes:
    """Pack named arrays and plain facts into one versioned file that needs no unpickling."""
    file = io.BytesIO()
    header = np.array(json.dumps({"format": FORMAT, **facts}))
    named: dict[str, Any] = {"facts": header, **arrays}
    np.savez_compressed(file, **named)
    return file.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    """Return the arrays and the facts of a file that `pack` wrote, by name."""
    arrays = dict(np.load(io.BytesIO(content)))
    facts = json.loads(arrays.pop("facts").item())
    if (found := facts.pop("format")) > FORMAT:
        raise AutoMLError(
            f"The model describes its training rows in format {found}, and this version of automl "
            f"reads formats up to {FORMAT}. Upgrade it."
        )
    return {**arrays, **facts}


def some_rows(rows: int, columns: int) -> Array:
    """Return all positions, or a seeded sample of them that is enough to describe a column."""
    count = int(np.clip(MAX_CELLS // columns, MIN_ROWS, MAX_ROWS))
    return np.sort(np.random.default_rng(0).choice(rows, min(count, rows), replace=False))


def comparable(features: Features) -> Array:
    """Return the values with each text as its length, and one code for all unseen levels."""
    values = features.values.copy()
    values[(values < UNSEEN) & (features.kinds == Kind.CATEGORY)] = UNSEEN
    lengths = np.array([*map(len, features.texts), np.nan])
    for column in features.columns_of(Kind.TEXT):
        values[:, column] = lengths[np.nan_to_num(values[:, column], nan=-1).astype(int)]
    return values


def rounded(values: Array) -> Array:
    """Round to float32, so that a number compares equal whichever file format held it."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def typical_size(groups: Array) -> float:
    sizes = np.bincount(groups).astype(float)
    return float(sizes @ sizes / len(groups))


def is_shared(codes: Array, groups: Array) -> Array:
    """Tell for each row whether another group has its code too.

    The share of such rows estimates the share of new rows whose code is known (Good and Turing).
    """
    holder = np.zeros(codes.max() + 1, dtype=groups.dtype)
    holder[codes] = groups
    return np.asarray((np.bincount(codes, holder[codes] != groups) > 0)[codes])


def _quantiles(values: Array) -> Array:
    count = int(np.clip(len(values) // ROWS_PER_QUANTILE, MIN_QUANTILES, MAX_QUANTILES))
    ranks = np.outer((np.arange(count) + 0.5) / count, (~np.isnan(values)).sum(axis=0))
    return np.take_along_axis(np.sort(values, axis=0), ranks.astype(int), axis=0)


def _events(values: Array, quantiles: Array) -> Iterator[Array]:
    values = rounded(values)
    for quantile in rounded(quantiles):
        yield values < quantile
        yield values <= quantile


def _likeness(values: Array, quantiles: Array, groups: Array) -> Array:
    """Return the largest share of any tallied event's variance that lies between groups."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    if len(sizes) > 0.95 * len(groups):
        return np.ones(values.shape[1])
    values, likeness = values[order], np.zeros(values.shape[1])
    for event in (np.isnan(values), *_events(values, quantiles)):
        share = event.mean(axis=0)
        shares = np.add.reduceat(event, starts, dtype=np.int32) / sizes[:, None]
        between = sizes @ (shares - share) ** 2 / len(groups)
        likeness = np.maximum(likeness, between / np.maximum(share * (1 - share), 1e-12))
    return likeness


def draw_background(profile: TrainingProfile, columns: Sequence[Column]) -> Array:
    """Draw a Latin hypercube over each column's quantiles and gaps. Free text is left empty."""
    steps = (np.arange(BACKGROUND_ROWS)[:, None] + 0.5) / BACKGROUND_ROWS
    present = np.maximum(1 - profile.tally.missing / profile.tally.rows, 1e-9)
    quantiles = np.vstack([profile.quantiles, np.full(len(columns), np.nan)])
    ranks = np.minimum(steps / present * len(profile.quantiles), len(profile.quantiles))
    values = np.take_along_axis(quantiles, ranks.astype(int), axis=0)
    values[:, [column.kind == Kind.TEXT for column in columns]] = np.nan
    return np.random.default_rng(0).permuted(values, axis=0)
