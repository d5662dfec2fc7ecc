"""Tells duplicated rows, which make a random split optimistic, from rows equal by chance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automl.model_selection.near_copies import group_near_copies, merge_groups, target_edges
from automl.runtime.encoding.categories import level_keys
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

BLOCK_CELLS = 2_000_000
CHANCE = 0.05  # equal rows are natural if the table would hold this many by chance
AGREEING_SHARE = 0.75  # of the sets of equal rows, that must share one target
MIN_ROUNDED_SHARE = 0.25  # of a column's cells; a tenth lack their last digit by chance
MIN_MERGED_SHARE = 0.1  # of the groups, that rounding must merge to show a rounded export
DIGITS = range(-6, 7)
SAMPLE_ROWS = 2_000


def group_duplicates(features: Features, y: Array, groups: Array) -> Array:
    """Merge `groups` so that the copies of a row share one, even if a column or two differ.

    Where a part of the table is a rounded export of the rest, any number of columns may.
    """
    groups = _group_copies(features, y, groups)
    if not (digits := _rounded_digits(features)):
        return groups
    values = features.values.copy()
    for at, count in digits.items():
        values[:, at] = values[:, at].astype(float).round(count)
    merged = _group_copies(replace(features, values=values), y, groups)
    is_export = len(np.unique(merged)) <= (1 - MIN_MERGED_SHARE) * len(np.unique(groups))
    return merged if is_export else groups


def _rounded_digits(features: Features) -> dict[int, int]:
    """Find the columns of which many cells, but not all, are rounded, and to how many digits."""
    sample = features.values[:: len(features.values) // SAMPLE_ROWS + 1]
    digits: dict[int, int] = {}
    for at in features.columns_of(Kind.NUMBER):
        column = sample[:, at].astype(float)
        column = column[np.isfinite(column) & (column != 0)]
        if len(np.unique(column)) < len(column) * MIN_ROUNDED_SHARE / 2:
            continue  # among so few values, round ones are common anyway
        for count in DIGITS:
            is_round = np.isclose(column.round(count), column, rtol=1e-7, atol=0)
            if is_round.sum() >= MIN_ROUNDED_SHARE * len(column):
                digits |= {} if is_round.all() else {int(at): count}
                break
    return digits


def _group_copies(features: Features, y: Array, groups: Array) -> Array:
    are_codes = np.issubdtype(y.dtype, np.integer)
    outcomes = y if are_codes else np.searchsorted(target_edges(y), y)
    return group_near_copies(features, outcomes, _group_equal_rows(features, y, groups))


def _group_equal_rows(features: Features, y: Array, groups: Array) -> Array:
    duplicates = pd.factorize(_row_keys(features.values))[0]
    rows = np.flatnonzero(np.bincount(duplicates)[duplicates] > 1)
    if not len(rows):
        return groups
    sizes = np.bincount(duplicates)[duplicates[rows]]
    is_unlikely = _expected_duplicates(features.values, rows, sizes) < CHANCE
    rows = rows[is_unlikely & (sizes <= max(10, len(y) / 50))]
    if not len(rows) or not _targets_agree(duplicates[rows], y, rows):
        return groups
    firsts = np.unique(duplicates, return_index=True)[1]
    return merge_groups(groups, rows, firsts[duplicates[rows]])


def _row_keys(values: Array) -> Array:
    halves = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    blocks = np.array_split(values, values.size // BLOCK_CELLS + 1)
    return np.concatenate([level_keys(block) @ (2 * halves + 1) for block in blocks])


def _expected_duplicates(values: Array, rows: Array, sizes: Array) -> Array:
    """Estimate how many rows would equal each of `rows`, were the columns independent.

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
    """Tell whether equal rows mostly share their target. Where columns depend on each other, equal
    rows look improbable and are natural all the same; their targets then often differ."""
    outcomes = pd.Series(y[rows]).groupby(duplicates).nunique()
    return bool((outcomes == 1).mean() >= AGREEING_SHARE or len(rows) < len(y) / 2)
