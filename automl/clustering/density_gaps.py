"""Finds a density gap: a place along a line where the rows thin out between two peaks.

Where a density has one peak, rows are never thinner in a window than both in one to its left and
in one to its right, but by chance. That holds for any skew or tails.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from automl.runtime.task import Array

BINS = 32
# In bins, of a gap's window and of its peaks'. The last two find a few rows, packed tightly.
WIDTHS = ((2, 2), (4, 4), (6, 6), (8, 8), (10, 5), (12, 3))
MIN_DEPTH = 0.3  # two equal normal clusters leave this at about three deviations apart
MIN_AGREEMENT = 0.8  # a cut with less runs through a cluster, and not between the two
# A gap counts for nothing at the first number of standard errors, and in full at the second.
DOUBTFUL, CERTAIN = 2.5, 4.0
MIN_BRIDGE = 8  # rows


@dataclass(frozen=True, order=True)
class DensityGap:
    separation: float = 0.0  # from 0 to 1: its depth, less where it is doubtful or mislabelled
    z_score: float = 0.0  # its depth in standard errors


def gap_between(
    positions: Array, seen_right: Array, right: Array, log_density: Array
) -> DensityGap:
    """Measure the gap between two clusters, from rows that had no part in choosing the line.

    `seen_right` is the side that a clustering of other rows gave each row, and `right` the side, 1
    or 0, that it has in the clustering being scored. It is NaN for rows of a third cluster.
    `log_density` is the logarithm of the density around each row, or NaN.
    """
    if not (seen_right.any() and (~seen_right).any() and (right == 0).any() and (right == 1).any()):
        return DensityGap()
    start, end = np.median(positions[~seen_right]), np.median(positions[seen_right])
    if start >= end:
        return DensityGap()
    # The two medians stand at a quarter and three quarters of the bins.
    bins = np.floor(((positions - start) / (end - start) + 0.5) * BINS / 2).clip(-1, BINS)
    below = [_cumulated(bins[right == side]) for side in (0, 1)]
    agreement = below[0] / below[0][-1] - below[1] / below[1][-1]  # with a cut at each bin's edge
    centres, depth, z_score = _windows(_cumulated(bins)[None, :-1])
    depth, z_score, agreement = depth[0], z_score[0], agreement[centres]
    between = np.abs(centres - BINS / 2) < BINS / 4
    z_score = z_score * (between & (depth >= MIN_DEPTH) & (agreement >= MIN_AGREEMENT))
    trust = ((z_score - DOUBTFUL) / (CERTAIN - DOUBTFUL)).clip(0, 1)
    separation = depth * agreement.clip(0) * trust
    place = centres[z_score.argmax()]  # the middle of the widest gap, not a cluster's edge
    if _is_bridged(bins + 0.5 - place, log_density):
        return DensityGap()
    return DensityGap(float(separation.max()), float(z_score.max()))


def _is_bridged(offsets: Array, log_density: Array) -> bool:
    """Tell whether the rows in a gap are as crowded as those beside it. Then they are few only
    because the line crosses a narrow place, or the middle of an arc."""
    inside = log_density[abs(offsets) < 2]
    sides = log_density[offsets < -2], log_density[offsets > 2]
    if min(map(len, (inside, *sides))) < MIN_BRIDGE:
        return False
    at_least = inside.mean() - 1.5 * inside.std() / np.sqrt(len(inside))
    return bool(at_least - min(side.mean() for side in sides) > np.log(1 - MIN_DEPTH))


def z_scores_by_column(points: Array) -> Array:
    """Return the z-score of the clearest gap in each column alone."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    bins = np.floor((points - low) / np.maximum(high - low, 1e-9) * BINS).clip(-1, BINS) + 1
    cells = bins.astype(np.intp) + (BINS + 2) * np.arange(points.shape[1])
    counts = np.bincount(cells.ravel(), minlength=(BINS + 2) * points.shape[1])
    _, _, z_score = _windows(counts.reshape(-1, BINS + 2).cumsum(axis=1)[:, :-1])
    return np.asarray(z_score.max(axis=1))


def _cumulated(bins: Array) -> Array:
    """Count the rows below each edge of the bins, and then all rows."""
    return np.bincount(bins.astype(np.intp) + 1, minlength=BINS + 2).cumsum()


def _windows(below: Array) -> tuple[Array, Array, Array]:
    """Return each window's centre, and its depth and z-score below the lower of its two peaks."""
    parts = []
    for width, peak_width in WIDTHS:
        starts = np.arange(peak_width, BINS + 1 - width - peak_width)
        heights = below[:, peak_width:] - below[:, :-peak_width]
        left = np.maximum.accumulate(heights, axis=1)[:, starts - peak_width]
        right = np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1][:, starts + width]
        count, peak = below[:, starts + width] - below[:, starts], np.minimum(left, right)
        depth = (1 - count * peak_width / np.maximum(peak * width, 1e-9)).clip(0) * (peak > 0)
        # The likelihood ratio against rows that are as dense in the one window as in the other.
        density = (count + peak) / (width + peak_width)
        deviance = 2 * (rel_entr(count, density * width) + rel_entr(peak, density * peak_width))
        parts.append((starts + width // 2, depth, np.sqrt(np.abs(deviance)) * (depth > 0)))
    centres, depths, z_score = map(np.hstack, zip(*parts, strict=True))
    return centres, depths, z_score
