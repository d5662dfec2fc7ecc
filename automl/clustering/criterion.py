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
PROOF, PROOF_IF_STEADY, STEADY = 4.5, 3.8, 0.9
LEAST_STABILITY = 0.6  # below this mean Jaccard index, clusters are commonly held to be spurious
NEIGHBOURS = 3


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

        self.labels, self.seen = labels[held], named[held]
        self._common = sample.common[held]
        self._moments = {each: _Moments.of(sample.common[rows]) for each, rows in members.items()}
        space = refit.projection(sample.blurred)
        self._distances = {each: _distance(space[held], space[r]) for each, r in members.items()}

    def has(self, cluster: int) -> bool:
        return cluster in self._moments

    def positions(self, left: int, right: int) -> Array:
        """Two ways to place the held-out rows between two clusters: straight, and winding.

        The first is Fisher's discriminant in the shared space, which no scaling can change. The
        second, for shapes such as rings, is how much nearer a row is to one than to the other.
        """
        straight = _discriminant(self._moments[left], self._moments[right], self._common)
        return np.array([straight, self._distances[left] - self._distances[right]])


def _valley(folds: Sequence[_Fold], left: int, right: int) -> Valley:
    parts = []
    for fold in folds:
        if fold.has(left) and fold.has(right):
            side = np.select([fold.labels == left, fold.labels == right], [0, 1], np.nan)
            rows = np.vstack([fold.positions(left, right), fold.seen == right, side])
            parts.append(rows[:, (fold.seen == left) | (fold.seen == right)])
    if not parts:
        return Valley()
    *lines, seen, side = np.hstack(parts)
    straight, winding = (valley_between(line, seen == 1, side) for line in lines)
    # A winding line can follow chance gaps, so it gets no benefit of the doubt.
    return max(straight, winding) if winding.evidence >= PROOF else straight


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


def _distance(points: Array, members: Array) -> Array:
    """The mean distance from each point to its nearest few members."""
    nearest = min(NEIGHBOURS, len(members))
    squares = euclidean_distances(points, members, squared=True)
    return np.asarray(np.sqrt(np.partition(squares, nearest - 1)[:, :nearest]).mean(axis=1))
