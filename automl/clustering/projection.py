"""What a clustering looks like: its rows in a plane, and the columns that explain it."""

import numpy as np

from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

EMPHASIS = 20  # of differences between clusters over those within, in choosing the plane


def plane(points: Array, labels: Array) -> Array:
    """Project the points on the two directions in which the clusters' centres differ most. What the
    centres leave open, as with rings or with only two of them, the widest spread decides."""
    centred = points - points.mean(axis=0)
    members = np.eye(labels.max() + 1)[labels]
    centres = members @ (members.T @ centred / members.sum(axis=0)[:, None])
    _, axes = np.linalg.eigh(centred.T @ centred + EMPHASIS * centres.T @ centres)
    flat = centred @ axes[:, ::-1][:, :2]
    if flat.shape[1] == 1:
        flat = np.column_stack([flat, np.random.default_rng(0).random(len(flat))])
    return np.asarray(flat, dtype=np.float32)


def column_shares(features: Features, labels: Array) -> Array:
    """Return how much of the uncertainty about a row's cluster each column removes alone.

    This is Goodman and Kruskal's tau, less what chance would give, with numbers in bins. Unlike a
    difference of means, it treats all kinds of column alike, and it sees a ring.
    """
    rows, count = len(labels), labels.max() + 1
    if count == 1:
        return np.zeros(features.values.shape[1])
    bins = _binned(features, int(np.clip(np.sqrt(rows), 3, 24)))
    sizes = bins.max(axis=0) + 1
    starts = sizes.cumsum() - sizes
    cells = (bins + starts) * count + labels[:, None]
    table = np.bincount(cells.ravel(), minlength=sizes.sum() * count).reshape(-1, count)
    totals = table.sum(axis=1)
    impurity = totals - (table**2).sum(axis=1) / np.maximum(totals, 1)
    freedom = rows - np.add.reduceat(totals > 0, starts, dtype=np.intp)
    within = np.add.reduceat(impurity, starts) / np.maximum(freedom, 1)
    overall = (rows - (np.bincount(labels) ** 2).sum() / rows) / (rows - 1)
    return np.where(freedom > 0, 1 - within / overall, 0).clip(0, 1)


def _binned(features: Features, count: int) -> Array:
    """Code each column by its levels, or in bins of equally many rows. Gaps have their own code."""
    values = features.values
    bins = np.zeros(values.shape, dtype=np.intp)
    for edge in np.sort(values, axis=0)[np.arange(1, count) * len(values) // count]:
        bins += values > edge
    for column in features.columns_of(Kind.CATEGORY, Kind.BOOLEAN):
        bins[:, column] = np.unique(values[:, column], return_inverse=True)[1]
    return np.where(np.isnan(values), 0, bins + 1)
