"""Tells duplicated rows, which make a random split optimistic, from rows equal by chance."""

import numpy as np
import pandas as pd

from automl.model_selection.near_copies import group_near_copies, merge_groups, target_edges
from automl.runtime.encoding.categories import level_keys
from automl.runtime.features import Features
from automl.runtime.task import Array

BLOCK_CELLS = 2_000_000
CHANCE = 0.05  # equal rows are natural if the table would hold this many by chance
AGREEING_SHARE = 0.75  # of the sets of equal rows, that must share one target


def group_duplicates(features: Features, y: Array, groups: Array) -> Array:
    """`groups`, merged so that the copies of a row share one, even if a column or two differ."""
    are_codes = np.issubdtype(y.dtype, np.integer)
    outcomes = y if are_codes else np.searchsorted(target_edges(y), y)
    return group_near_copies(features, outcomes, _group_equal_rows(features, y, groups))


def _group_equal_rows(features: Features, y: Array, groups: Array) -> Array:
    duplicates = pd.factorize(_row_keys(features.values))[0]
    rows = np.flatnonzero(np.bincount(duplicates)[duplicates] > 1)
    if not len(rows):
        return groups
    sizes = np.bincount(duplicates)[duplicates[rows]]
    rare = (sizes <= max(10, len(y) / 50)) & (
        _expected_duplicates(features.values, rows, sizes) < CHANCE
    )
    rows = rows[rare]
    if not len(rows) or not _targets_agree(duplicates[rows], y, rows):
        return groups
    firsts = np.unique(duplicates, return_index=True)[1]
    return merge_groups(groups, rows, firsts[duplicates[rows]])


def _row_keys(values: Array) -> Array:
    factors = (
        np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    )
    blocks = np.array_split(values, values.size // BLOCK_CELLS + 1)
    return np.concatenate([level_keys(block) @ factors for block in blocks])


def _expected_duplicates(values: Array, rows: Array, sizes: Array) -> Array:
    """How many rows equal to each of `rows` the table would hold, were its columns independent.

    A set of equal rows, of `sizes`, is no evidence that its own values are common, unless values
    repeat all over their column.
    """
    logs = np.full(len(rows), np.log(len(values)))
    for column in values.T:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        repeating = np.mean(counts > 1)
        logs += np.log((counts[codes[rows]] - sizes * (1 - repeating**2)) / len(values))
        if logs.max() < np.log(CHANCE):
            break
    return np.asarray(np.exp(logs))


def _targets_agree(duplicates: Array, y: Array, rows: Array) -> bool:
    """Whether equal rows mostly share their target. Where columns depend on each other, equal
    rows look improbable and are natural all the same; their targets then often differ."""
    outcomes = pd.Series(y[rows]).groupby(duplicates).nunique()
    return bool((outcomes == 1).mean() >= AGREEING_SHARE or len(rows) < len(y) / 2)
