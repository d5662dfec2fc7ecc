"""The score of a clustering, which means the same for every method, number of clusters and space.

It is the information in the clusters, in bits, with each split counted only as far as rows that
were held out thin out across it, and only as far as other rows give the same clusters. Leaving
the table whole scores 0.

So neither too few clusters, nor one giant cluster with outliers, nor a skewed peak scores well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import euclidean_distances

from automl.clustering.density_gaps import DensityGap, gap_between
from automl.clustering.model import LinearMap, Partition
from automl.clustering.sample import FOLDS, PointSample
from automl.runtime.task import Array

FALSE_SPLIT = 0.7  # the factor on the score for each split with no density gap
# A gap's depth, in standard errors, that hundreds of trials seldom reach by chance. Few of those
# trials are stable and free of false splits, so one that is needs less: still less if it has
# several splits, each of which had to show a gap. They were set on simulated tables.
MIN_Z, MIN_Z_OF_TWO, MIN_Z_OF_MORE = 5.5, 3.8, 3.2
STABLE = 0.9
MIN_STABILITY = 0.6  # below this mean Jaccard index, clusters are commonly held to be spurious
MIN_MATCH = 0.4  # the Jaccard index at which a fold has found a piece, if only half of it
NEIGHBOURS = 3
LOCAL_DIMENSIONS = 5  # in more, a row's neighbours reach right across a gap
WINDING_Z = 4.5  # a winding line can follow chance gaps, so it gets no benefit of the doubt

Gaps: TypeAlias = dict[tuple[int, int], DensityGap]


@dataclass(frozen=True)
class Quality:
    """The scores of a clustering, whose pieces are one cluster where no density gap parts them."""

    score: float
    z_score: float  # of the clearest split, in standard errors
    stability: float  # the mean Jaccard index of a piece with its best match in each fold
    joined: Array  # the cluster of each piece; 0 is the largest
    separations: Array  # of each cluster, from the least separate other one
    stabilities: Array  # of each cluster

    @property
    def clusters(self) -> int:
        return len(self.separations)

    @property
    def separation(self) -> float:
        return float(self.separations.min())

    @property
    def convincing(self) -> bool:
        """Whether this clustering shows that the table has clusters."""
        if self.stability >= STABLE and self.clusters == len(self.joined):
            return self.z_score >= (MIN_Z_OF_TWO if self.clusters == 2 else MIN_Z_OF_MORE)
        return self.stability >= MIN_STABILITY and self.z_score >= MIN_Z

    @property
    def rank(self) -> tuple[float, float]:
        return self.score, self.z_score


def score_clustering(sample: PointSample, labels: Array, refits: Sequence[Partition]) -> Quality:
    """Score `labels`. `refits[i]` is the configuration that gave them, fitted without fold i."""
    refit_labels = [refit(sample.points) for refit in refits]
    overlaps = [_jaccard(own, labels) for own in refit_labels]
    stability = float(np.mean([overlap.max(axis=0) for overlap in overlaps]))
    merged = _merge_unstable(overlaps)
    named = [
        merged[overlap.argmax(axis=1)][own]
        for overlap, own in zip(overlaps, refit_labels, strict=True)
    ]
    pieces = merged[labels]
    folds = [_Fold(sample, refits[at].projection, pieces, named[at], at) for at in range(FOLDS)]
    gaps = {pair: _gap(folds, *pair) for pair in combinations(np.unique(merged).tolist(), 2)}

    splits, groups = _splits(gaps, np.bincount(pieces) / len(labels))
    joined = by_size(groups[pieces])[groups[merged]]
    count = joined.max() + 1
    bits = sum(gap.separation * information for gap, information in splits)
    return Quality(
        score=float(bits * FALSE_SPLIT ** (len(joined) - count) * stability),
        z_score=max((gap.z_score for gap, _ in splits), default=0.0),
        stability=stability,
        joined=joined,
        separations=np.array([_separation(gaps, joined == cluster) for cluster in range(count)]),
        stabilities=np.mean(
            [_jaccard(joined[own], joined[labels]).max(axis=0) for own in named], axis=0
        ),
    )


def by_size(labels: Array, count: int = 0) -> Array:
    """Number the labels from the commonest. One that holds no row gets the commonest's number."""
    sizes = np.bincount(labels, minlength=count)
    return np.where(sizes > 0, np.argsort(np.argsort(-sizes, kind="stable")), 0)


def _jaccard(rows: Array, columns: Array) -> Array:
    """Return the Jaccard index of each cluster of one labelling with each of another."""
    both = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(both, (rows, columns), 1)
    either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
    return np.asarray(both / either.clip(1))


def _merge_unstable(overlaps: Sequence[Array]) -> Array:
    """Return the piece that each piece is merged into: itself, if most folds find it again, or else
    the one to which those folds give its rows."""
    count = overlaps[0].shape[1]
    taken, found = np.zeros((count, count)), np.zeros(count)
    for overlap in overlaps:
        names = overlap.argmax(axis=1)
        np.add.at(taken, names, overlap)
        found[np.unique(names)] += 1
    merged = np.arange(count)
    for piece in np.argsort(found, kind="stable"):
        members = merged == piece
        if found[members].sum() <= len(overlaps) / 2:
            merged[members] = merged[np.where(members, -1, taken[:, members].sum(axis=1)).argmax()]
    return merged


def _splits(gaps: Gaps, shares: Array) -> tuple[list[tuple[DensityGap, float]], Array]:
    """Join the least separate pieces until one is left. Return each join's gap and its bits, and
    how the pieces were grouped once all joins without a gap were made."""
    groups = clusters = np.arange(len(shares))
    splits = []
    for pair in sorted(gaps, key=gaps.__getitem__):
        left, right = (groups == groups[piece] for piece in pair)
        if not (left & right).any():
            sizes = [shares[left].sum(), shares[right].sum()]
            splits.append((gaps[pair], sum(sizes) * entropy(sizes, base=2)))
            groups = np.where(right, groups[pair[0]], groups)
            clusters = clusters if gaps[pair].separation else groups
    return splits, clusters


def _separation(gaps: Gaps, inside: Array) -> float:
    around = (gap for (left, right), gap in gaps.items() if inside[left] != inside[right])
    return min(around, default=DensityGap()).separation


class _Fold:
    """A clustering of the other folds, and what it makes of this fold's rows."""

    def __init__(
        self, sample: PointSample, projection: LinearMap, labels: Array, named: Array, fold: int
    ) -> None:
        """Take the refit's clusters in `named`, numbered as their best matches in `labels`."""
        held = sample.folds == fold
        members = {int(piece): (named == piece) & ~held for piece in np.unique(named[~held])}

        matches = _jaccard(named[~held], labels[~held]).max(axis=1)
        self._found = {piece for piece in members if matches[piece] >= MIN_MATCH}
        self._labels, self._seen = labels[held], named[held]
        self._common = sample.common[held]
        self._moments = {piece: _Moments.of(sample.common[members[piece]]) for piece in members}
        space = projection(sample.jittered)
        near = {piece: _nearest(space[held], space[rows]) for piece, rows in members.items()}
        self._distances = {piece: distances.mean(axis=1) for piece, distances in near.items()}
        reach = np.sort(np.hstack(list(near.values())))[:, :NEIGHBOURS].mean(axis=1)
        dimensions = space.shape[1] if space.shape[1] <= LOCAL_DIMENSIONS else np.nan
        self._log_density = -dimensions * np.log(reach + 1e-12)

    def has(self, cluster: int) -> bool:
        """Tell whether it found a cluster. A miss has cost stability, and says nothing of gaps."""
        return cluster in self._found

    def between(self, left: int, right: int) -> Array:
        """Return, for the held-out rows of two clusters, their positions on two lines, the density
        at each, the cluster that it is given here, and the one that it has.

        The straight line is Fisher's discriminant in the shared space, which no scaling can change.
        The winding one, for shapes such as rings, is how much nearer a row is to the one cluster.
        """
        rows = (self._seen == left) | (self._seen == right)
        straight = _discriminant(self._moments[left], self._moments[right], self._common[rows])
        winding = (self._distances[left] - self._distances[right])[rows]
        return np.array(
            [straight, winding, self._log_density[rows], self._seen[rows], self._labels[rows]]
        )


def _gap(folds: Sequence[_Fold], left: int, right: int) -> DensityGap:
    parts = [fold.between(left, right) for fold in folds if fold.has(left) and fold.has(right)]
    if not parts:
        return DensityGap()
    *lines, log_density, seen, labels = np.hstack(parts)
    sides = np.select([labels == left, labels == right], [0, 1], np.nan)
    straight, winding = (gap_between(line, seen == right, sides, log_density) for line in lines)
    return max(straight, winding) if winding.z_score >= WINDING_Z else straight


@dataclass(frozen=True)
class _Moments:
    rows: int
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, points: Array) -> "_Moments":
        centred = points - points.mean(axis=0)
        return cls(len(points), points.mean(axis=0), centred.T @ centred)


def _discriminant(left: _Moments, right: _Moments, points: Array) -> Array:
    """Place the points from 0 at the left mean to 1 at the right. With few rows for its dimensions,
    the covariance is shrunk towards its diagonal."""
    scatter, gap = left.scatter + right.scatter, right.mean - left.mean
    shrinkage = len(gap) / (left.rows + right.rows)
    line = np.linalg.solve(scatter + np.diag(shrinkage * np.diag(scatter) + 1e-9), gap)
    return np.asarray((points - left.mean) @ line / max(gap @ line, 1e-300))


def _nearest(points: Array, members: Array) -> Array:
    """Return the distances from each point to its nearest few members."""
    nearest = min(NEIGHBOURS, len(members))
    squares = euclidean_distances(points, members, squared=True)
    return np.asarray(np.sqrt(np.partition(squares, nearest - 1)[:, :nearest]))
