"""Finds rows that are copies of each other but for a column or two, as after cleaning a column.

The columns are dealt into a few blocks. Two such rows have the same *partial hash*, which is that
of all blocks but the one or two that differ. This is multi-index hashing, and takes linear time.
Different rows share partial hashes too, where the columns are few or coarse. So the matches of one
pattern of left-out blocks count only if they are far more than chance gives, and agree on the
target.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtrc

from automl.data.training_profile import rounded
from automl.runtime.features import UNSEEN, Features, Kind
from automl.runtime.task import Array

Pattern: TypeAlias = tuple[int, ...]  # the blocks that a partial hash leaves out

MAX_BLOCKS = 6  # which gives 21 patterns, each with two thirds of the columns or more
CHUNK_CELLS = 500_000
MAX_FALSE_SHARE = 0.2  # of a pattern's matches, that chance may explain
# Rows with a row's partial hash by chance. Commoner rows, such as those that are mostly zeros, are
# set aside, or their chance matches would hide the copies of the others.
MAX_EXPECTED, MAX_EXPECTED_IF_CROWDED = 0.5, 0.1
SIGNIFICANCE = 1e-6  # strict, since there are many patterns, and chance is itself an estimate
MIN_KAPPA = 0.5  # Cohen's, of the matched rows' targets: copies give 1, and strangers 0
TARGET_BINS = 8  # wide enough that rounding a target seldom moves it to another
MAX_COPIES = 10  # A larger set is a chain of similar rows, and not one row exported many times.


def hash_blocks(features: Features, salt: int = 0) -> Array:
    """Return a 64-bit hash for each row and block of columns. Their sum hashes the whole row."""
    count, width = features.values.shape
    factors = hash_array(np.arange(width, dtype=np.uint64) + np.uint64(salt))
    texts = np.append(hash_texts(features.texts), np.uint64(0))
    is_text, step = features.kinds == Kind.TEXT, CHUNK_CELLS // width + 1
    blocks = np.empty((count, min(width, MAX_BLOCKS)), np.uint64)
    for start in range(0, count, step):
        values = features.values[start : start + step]
        # The codes of unseen levels depend on the other rows, so they count as one.
        is_unseen = (values < UNSEEN) & (features.kinds == Kind.CATEGORY)
        cells = bits_of(np.where(is_unseen, UNSEEN, values))
        cells[:, is_text] = texts[np.nan_to_num(values[:, is_text], nan=-1).astype(int)]
        mixed = hash_array((cells ^ factors).ravel()).reshape(cells.shape)
        for block in range(blocks.shape[1]):
            blocks[start : start + step, block] = mixed[:, block::MAX_BLOCKS].sum(axis=1)
    return blocks


def bits_of(values: Array) -> Array:
    canonical = np.where(np.isnan(values), np.float32(np.nan), rounded(values) + np.float32(0))
    return canonical.view(np.uint32).astype(np.uint64)


def hash_texts(texts: Iterable[str]) -> Array:
    return np.asarray(hash_array(np.array(list(texts), dtype=object), categorize=False))


def patterns_of(blocks: Array) -> list[Pattern]:
    """List each block and then each pair of blocks, as long as two others remain."""
    width = blocks.shape[1]
    sizes = [size for size in (1, 2) if width - size >= 2]
    return [pattern for size in sizes for pattern in combinations(range(width), size)]


def partial_hashes(blocks: Array, pattern: Pattern) -> Array:
    return np.asarray(np.delete(blocks, pattern, axis=1).sum(axis=1))


def block_shares(blocks: Array) -> Array:
    """Return, for each row and block, the share of the rows that agree with it on that block."""
    codes = (pd.factorize(block)[0] for block in blocks.T)
    return np.column_stack([np.bincount(block)[block] for block in codes]) / len(blocks)


def expected_matches(shares: Array, pattern: Pattern) -> Array:
    """Estimate how many rows would share each row's partial hash, were the blocks independent."""
    return np.asarray(len(shares) * np.delete(shares, pattern, axis=1).prod(axis=1))


def target_edges(y: Array) -> Array:
    """Return the edges of the bins by which the values of a numeric target are compared."""
    return np.asarray(np.quantile(y, np.arange(1, TARGET_BINS) / TARGET_BINS))


def are_copies(outcomes: Array, other_outcomes: Array, expected: float) -> bool:
    """Tell whether matched pairs of rows are copies, where chance would give `expected` pairs.

    The outcomes are class codes, or bins of the target. The pairs are judged together, since to
    choose each by its own target would bias any score of the rest.
    """
    count = len(outcomes)
    if not count or expected > MAX_FALSE_SHARE * count or pdtrc(count - 1, expected) > SIGNIFICANCE:
        return False
    size = max(outcomes.max(), other_outcomes.max()) + 1
    ours, theirs = (np.bincount(side, minlength=size) for side in (outcomes, other_outcomes))
    differing_by_chance = 1 - ours @ theirs / count**2
    return bool(np.mean(outcomes != other_outcomes) <= (1 - MIN_KAPPA) * differing_by_chance)


def group_near_copies(features: Features, outcomes: Array, groups: Array) -> Array:
    """Merge `groups` so that rows which are copies but for a column or two share one."""
    blocks = hash_blocks(features)
    rows = np.flatnonzero(~pd.Series(blocks.sum(axis=1)).duplicated())
    blocks, outcomes, merged = blocks[rows], outcomes[rows], groups
    shares = block_shares(blocks)
    for pattern in patterns_of(blocks):
        for limit in (MAX_EXPECTED, MAX_EXPECTED_IF_CROWDED):
            if pairs := _copies(blocks, pattern, merged[rows], outcomes, shares, limit):
                merged = merge_groups(merged, rows[pairs[0]], rows[pairs[1]])
                break
    if merged is groups:
        return groups
    parts = pd.Series(groups).groupby(merged).transform("nunique").to_numpy()
    is_chain = (parts > MAX_COPIES) | (np.bincount(merged)[merged] > len(groups) / 2)
    return np.asarray(pd.factorize(np.where(is_chain, -1 - groups, merged))[0])


def merge_groups(groups: Array, left: Array, right: Array) -> Array:
    """Merge `groups` so that each row of `left` shares one with its row of `right`."""
    shape = (groups.max() + 1,) * 2
    links = coo_array((np.ones(len(left)), (groups[left], groups[right])), shape=shape)
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][groups])[0])


def _copies(
    blocks: Array, pattern: Pattern, owners: Array, outcomes: Array, shares: Array, limit: float
) -> tuple[Array, Array] | None:
    """Return the pattern's matches among the rows that expect under `limit`, if they are copies."""
    expected = expected_matches(shares, pattern)
    rare = np.flatnonzero(expected < limit)
    blocks, owners = blocks[rare], owners[rare]
    left, right = (rare[side] for side in _matches(partial_hashes(blocks, pattern), owners))
    counts = chain([expected[rare].sum() / 2], _from_near_misses(blocks, pattern, owners, shares))
    is_sure = all(are_copies(outcomes[left], outcomes[right], count) for count in counts)
    return (left, right) if is_sure else None


def _matches(hashes: Array, owners: Array) -> tuple[Array, Array]:
    """Pair up rows of different owners, enough to link all the owners that share a hash."""
    rows = np.flatnonzero(pd.Series(hashes).duplicated(keep=False))
    rows = rows[np.lexsort((owners[rows], hashes[rows]))]
    left, right = rows[:-1], rows[1:]
    is_match = (hashes[left] == hashes[right]) & (owners[left] != owners[right])
    return left[is_match], right[is_match]


def _from_near_misses(
    blocks: Array, pattern: Pattern, owners: Array, shares: Array
) -> Iterator[float]:
    """Estimate how many pairs share a partial hash by chance, where the blocks are dependent.

    Many pairs then miss by just one more block, and each estimate scales up from those.
    """
    matches = _pairs_across(partial_hashes(blocks, pattern), owners)
    for block, rate in enumerate(shares.mean(axis=0)):
        if block not in pattern and rate < 1:
            misses = _pairs_across(partial_hashes(blocks, (*pattern, block)), owners) - matches
            yield misses * rate / (1 - rate)


def _pairs_across(hashes: Array, owners: Array) -> float:
    """Count the pairs of rows that have the same hash and different owners."""
    codes = pd.factorize(hashes)[0]
    within = pd.factorize(codes * (owners.max() + 1) + owners)[0]
    return float(np.square(np.bincount(codes)).sum() - np.square(np.bincount(within)).sum()) / 2
