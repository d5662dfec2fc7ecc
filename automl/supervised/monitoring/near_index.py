"""Recognises a training row of which a column or two have changed, from hashes alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from automl.data.table import Table
from automl.model_selection.near_copies import (
    MAX_EXPECTED,
    Pattern,
    are_copies,
    block_shares,
    expected_matches,
    partial_hashes,
    patterns_of,
    target_edges,
)
from automl.runtime.task import Array

HASHES = 2**32
MIN_CHANGED_SHARE = 0.02  # of the rows; fewer unrecognised ones hardly move a score


@dataclass(frozen=True)
class NearIndex:
    """An index of the partial hashes, by pattern, that belong to one training row and its copies.

    A large table keeps only the hashes below `limit`, which are a random sample of its rows.
    """

    hashes: Array  # pattern after pattern, ascending within each
    rows: Array  # the training row of each hash
    starts: Array  # where each pattern's hashes start, and the last one's end
    chances: Array  # by pattern: the probability that a new row has one of its hashes
    outcomes: Array  # by training row: the class, or the bin of the target
    edges: Array  # of those bins; empty for classes
    limit: int
    time_column: int | None  # a row later than `last_time` in this feature is new
    last_time: float | None

    @classmethod
    def of(
        cls,
        table: Table,
        blocks: Array,
        rows: Array,
        groups: Array,
        time_column: int | None,
        max_rows: int | None = None,
    ) -> "NearIndex":
        """Index `rows`, which has one position for each distinct row. `groups` are the folds'."""
        blocks, y = blocks[rows], table.y[rows]
        # The rows of a user's group are alike, but they are not copies.
        owners = groups[rows] if table.groups is None else np.arange(len(rows))
        limit = HASHES * min(max_rows or len(rows), len(rows)) // len(rows)
        shares, patterns = block_shares(blocks), patterns_of(blocks)
        hashes, holders, counts = [], [], np.zeros((3, len(patterns)))
        for number, pattern in enumerate(patterns):
            short, expected = _short(blocks, pattern), expected_matches(shares, pattern)
            is_sampled = short.astype(np.int64) < limit
            own, paired = _unshared(short, owners, is_sampled & (expected < MAX_EXPECTED))
            hashes.append(short[own])
            holders.append(own)
            if_independent = (expected[own] + len(rows) / HASHES).sum()
            counts[:, number] = is_sampled.sum(), paired, if_independent
        edges = np.empty(0) if table.target.classes else target_edges(y)
        times = None if time_column is None else table.features.values[:, time_column]
        return cls(
            hashes=np.concatenate([np.empty(0, np.uint32), *hashes]),
            rows=np.concatenate([np.empty(0, int), *holders]).astype(np.uint32),
            starts=np.cumsum([0, *map(len, hashes)]),
            chances=_chances(*counts),
            outcomes=_outcomes(y, edges).astype(np.uint16),
            edges=edges,
            limit=limit,
            time_column=time_column,
            last_time=None if times is None else float(np.nanmax(times)),
        )

    def find(self, blocks: Array, values: Array, y: Array, is_open: Array) -> tuple[Array, Array]:
        """Return each row's training row or -1, and whether the sample leaves that in doubt.

        Only the rows where `is_open` are looked up. `y` is coded as in training.
        """
        if self.time_column is not None:
            is_open = is_open & ~(values[:, self.time_column] > self.last_time)
        outcomes, found = _outcomes(y, self.edges), np.full(len(y), -1)
        is_doubtful, largest_share = np.zeros(len(y), bool), MIN_CHANGED_SHARE
        for number, pattern in enumerate(patterns_of(blocks)):
            part, hashes = slice(*self.starts[number : number + 2]), _short(blocks, pattern)
            at = pd.Index(self.hashes[part]).get_indexer(hashes)
            is_sampled = is_open & (hashes.astype(np.int64) < self.limit)
            is_asked = is_sampled & (found < 0)
            matched = np.flatnonzero(is_asked & (at >= 0))
            originals = self.rows[part][at[matched]]
            expected = self.chances[number] * is_asked.sum()
            if are_copies(outcomes[matched], self.outcomes[originals], expected):
                found[matched] = originals
                if (share := np.mean(at[is_sampled] >= 0)) > largest_share:
                    is_doubtful, largest_share = is_open & ~is_sampled, share
        return found, is_doubtful & (found < 0)

    def to_fields(self) -> dict[str, object]:
        """Store the gaps between hashes, which are small and compress. They wrap at 32 bits."""
        return vars(self) | {"hashes": np.diff(self.hashes, prepend=np.uint32(0))}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "NearIndex":
        return cls(**{**fields, "hashes": fields["hashes"].cumsum(dtype=np.uint32)})


def _short(blocks: Array, pattern: Pattern) -> Array:
    return np.asarray(hash_array(partial_hashes(blocks, pattern)).astype(np.uint32))


def _outcomes(y: Array, edges: Array) -> Array:
    return np.asarray(np.searchsorted(edges, y) if len(edges) else y.astype(int))


def _chances(rows: Array, paired: Array, if_independent: Array) -> Array:
    """Estimate, by pattern, the probability that a new row has the hash of one training row.

    Good and Turing estimate it by the share of rows that are `paired`. Those are often too few to
    go by, so it is at least what independent columns give, scaled up as all patterns together ask
    with one more pair.
    """
    dependence = max((paired.sum() + 2) / max(if_independent.sum(), 1 / HASHES), 1)
    return np.asarray(np.maximum(paired, dependence * if_independent) / np.maximum(rows, 1))


def _unshared(hashes: Array, owners: Array, is_kept: Array) -> tuple[Array, int]:
    """Return a row for each kept hash that has one owner, by ascending hash, and the number of
    owners that share a hash with just one other."""
    held = pd.DataFrame({"hash": hashes, "owner": owners})[is_kept].drop_duplicates()["hash"]
    _, first, counts = np.unique(held, return_index=True, return_counts=True)
    return held.index.to_numpy()[first[counts == 1]], 2 * int((counts == 2).sum())
