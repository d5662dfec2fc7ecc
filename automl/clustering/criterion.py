"""The score of a clustering, which means the same for every method, number of clusters and space.

It is the information in the clusters, in bits, with each split counted only as far as rows that
were held out thin out across it, and only as far as other rows give the same clusters. Leaving
the table whole scores 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import euclidean_distances

from automl.clustering.sample import Sample
from automl.clustering.valleys import Valley, valley_between
from automl.runtime.clusters import Partition
from automl.runtime.task import Array

FALSE_SPLIT = 0.7  # the factor on the score for each split that has no valley
# The standard errors of a valley that hundreds of trials seldom reach by chance. Few of those
# trials are steady and free of false splits, so one that is needs less.
PROOF, PROOF_IF_STEADY, STEADY = 5.5, 3.8, 0.9
LEAST_STABILITY = 0.6  # below this mean Jaccard index, clusters are commonly held to be spurious
NEIGHBOURS = 3
LOCAL_DIMENSIONS = 5  # in more, a row's neighbours reach right across a valley
WINDING_PROOF = 4.5  # a winding line can follow chance gaps, so it gets no benefit of the doubt


@dataclass(frozen=True)
class Judgement:
    score: float
    evidence: float  # of the clearest split, in standard errors
    groups: int  # the clusters that remain when those with no valley between them are joined
    shares: Array  # of the rows, by cluster
    separations: Array  # from the least separate other cluster
    stabilities: Array  # the mean Jaccard index with its best match in each fold's clustering

    @property
    def separation(self) -> float:
        return float(self.separations.min())

    @property
    def stability(self) -> float:
        return float(self.stabilities.mean())

    @property
    def convincing(self) -> bool:
        """Whether this shows that the table has clusters."""
        if self.stability >= STEADY and self.groups == len(self.shares):
            return self.evidence >= PROOF_IF_STEADY
        return self.stability >= LEAST_STABILITY and self.evidence >= PROOF

    @property
    def rank(self) -> tuple[float, float]:
        return self.score, self.evidence


def judge(sample: Sample, labels: Array, refits: Sequence[Partition]) -> Judgement:
    """`refits[i]` is the same configuration as gave `labels`, fitted without fold i."""
    count = labels.max() + 1
    folds = [_Fold(sample, labels, refit, sample.folds == i) for i, refit in enumerate(refits)]
    valleys = {pair: _valley(folds, *pair) for pair in combinations(range(count), 2)}
    shares = np.bincount(labels) / len(labels)
    splits = _splits(valleys, shares)
    false = sum(not valley.separation for valley, _ in splits)
    bits = sum(valley.separation * information for valley, information in splits)
    stabilities = np.mean([fold.jaccard for fold in folds], axis=0)
    separations = [
        min((valley.separation for pair, valley in valleys.items() if cluster in pair), default=0)
        for cluster in range(count)
    ]
    return Judgement(
        score=float(bits * FALSE_SPLIT**false * stabilities.mean()),
        evidence=max((valley.evidence for valley, _ in splits), default=0),
        groups=int(count - false),
        shares=shares,
        separations=np.array(separations, dtype=float),
        stabilities=stabilities,
    )


def _splits(valleys: dict[tuple[int, int], Valley], shares: Array) -> list[tuple[Valley, float]]:
    """Join the least separate clusters until one is left. Gives each join's valley and its bits."""
    groups, splits = np.arange(len(shares)), []
    for pair in sorted(valleys, key=valleys.__getitem__):
        left, right = (groups == groups[cluster] for cluster in pair)
        if not (left & right).any():
            sizes = [shares[left].sum(), shares[right].sum()]
            splits.append((valleys[pair], sum(sizes) * entropy(sizes, base=2)))
            groups[right] = groups[pair[0]]
    return splits


class _Fold:
    """A clustering of the other folds, and what it makes of this fold's rows."""

    def __init__(self, sample: Sample, labels: Array, refit: Partition, held: Array) -> None:
        own = refit(sample.points)
        overlap = np.zeros((own.max() + 1, labels.max() + 1))
        np.add.at(overlap, (own, labels), 1)
        jaccard = overlap / (overlap.sum(axis=0) + overlap.sum(axis=1, keepdims=True) - overlap)
        self.jaccard = jaccard.max(axis=0)
        named = jaccard.argmax(axis=1)[own]
        members = {int(each): (named == each) & ~held for each in np.unique(named[~held])}

        self._labels, self._seen = labels[held], named[held]
        self._common = sample.common[held]
        self._moments = {each: _Moments.of(sample.common[rows]) for each, rows in members.items()}
        space = refit.projection(sample.blurred)
        near = {each: _nearest(space[held], space[rows]) for each, rows in members.items()}
        self._distances = {each: distances.mean(axis=1) for each, distances in near.items()}
        reach = np.sort(np.hstack(list(near.values())))[:, :NEIGHBOURS].mean(axis=1)
        dimensions = space.shape[1] if space.shape[1] <= LOCAL_DIMENSIONS else np.nan
        self._crowding = -dimensions * np.log(reach + 1e-12)

    def has(self, cluster: int) -> bool:
        return cluster in self._moments

    def between(self, left: int, right: int) -> Array:
        """Of the held-out rows of two clusters: their positions on two lines, how crowded each
        is, the cluster that it is given here, and the one that it has.

        The straight line is Fisher's discriminant in the shared space, which no scaling can change.
        The winding one, for shapes such as rings, is how much nearer a row is to the one cluster.
        """
        rows = (self._seen == left) | (self._seen == right)
        straight = _discriminant(self._moments[left], self._moments[right], self._common[rows])
        winding = (self._distances[left] - self._distances[right])[rows]
        return np.array(
            [straight, winding, self._crowding[rows], self._seen[rows], self._labels[rows]]
        )


def _valley(folds: Sequence[_Fold], left: int, right: int) -> Valley:
    parts = [fold.between(left, right) for fold in folds if fold.has(left) and fold.has(right)]
    if not parts:
        return Valley()
    *lines, crowding, seen, labels = np.hstack(parts)
    sides = np.select([labels == left, labels == right], [0, 1], np.nan)
    straight, winding = (valley_between(line, seen == right, sides, crowding) for line in lines)
    return max(straight, winding) if winding.evidence >= WINDING_PROOF else straight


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
    """Positions from 0 at the left mean to 1 at the right. With few rows for its dimensions, the
    covariance is shrunk towards its diagonal."""
    scatter, gap = left.scatter + right.scatter, right.mean - left.mean
    shrinkage = len(gap) / (left.rows + right.rows)
    line = np.linalg.solve(scatter + np.diag(shrinkage * np.diag(scatter) + 1e-9), gap)
    return np.asarray((points - left.mean) @ line / max(gap @ line, 1e-300))


def _nearest(points: Array, members: Array) -> Array:
    """The distances from each point to its nearest few members."""
    nearest = min(NEIGHBOURS, len(members))
    squares = euclidean_distances(points, members, squared=True)
    return np.asarray(np.sqrt(np.partition(squares, nearest - 1)[:, :nearest]))
