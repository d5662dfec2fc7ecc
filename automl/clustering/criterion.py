"""The score of a clustering, which means the same for every method, number of clusters and space.

It is the information in the clusters, in bits, with each split counted only as far as rows that
were held out thin out across it, and only as far as other rows give the same clusters. Leaving
the table whole scores 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import euclidean_distances

from automl.clustering.density_gaps import DensityGap, valley_between
from automl.clustering.sample import FOLDS, Sample
from automl.runtime.clusters import Partition, Projection
from automl.runtime.task import Array

FALSE_SPLIT = 0.7  # the factor on the score for each split that has no valley
# The standard errors of a valley that hundreds of trials seldom reach by chance. Few of those
# trials are steady and free of false splits, so one that is needs less: still less if it has
# several splits, each of which had to show a valley.
PROOF, PROOF_OF_TWO, PROOF_OF_MORE = 5.5, 3.8, 3.2
STEADY = 0.9
LEAST_STABILITY = 0.6  # below this mean Jaccard index, clusters are commonly held to be spurious
LEAST_MATCH = 0.4  # the Jaccard index at which a fold has found a piece, if only half of it
NEIGHBOURS = 3
LOCAL_DIMENSIONS = 5  # in more, a row's neighbours reach right across a valley
WINDING_PROOF = 4.5  # a winding line can follow chance gaps, so it gets no benefit of the doubt

Valleys: TypeAlias = dict[tuple[int, int], DensityGap]


@dataclass(frozen=True)
class Judgement:
    """A method cuts the rows into pieces. Pieces with no valley between them are one cluster."""

    score: float
    trial_result: float  # of the clearest split, in standard errors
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
        """Whether this shows that the table has clusters."""
        if self.stability >= STEADY and self.clusters == len(self.joined):
            return self.trial_result >= (PROOF_OF_TWO if self.clusters == 2 else PROOF_OF_MORE)
        return self.stability >= LEAST_STABILITY and self.trial_result >= PROOF

    @property
    def rank(self) -> tuple[float, float]:
        return self.score, self.trial_result


def judge(sample: Sample, labels: Array, refits: Sequence[Partition]) -> Judgement:
    """`refits[i]` is the configuration that gave `labels`, fitted without fold i."""
    answers = [refit(sample.points) for refit in refits]
    overlaps = [_jaccard(own, labels) for own in answers]
    stability = float(np.mean([overlap.max(axis=0) for overlap in overlaps]))
    hosts = _hosts(overlaps)
    named = [hosts[each.argmax(axis=1)][own] for each, own in zip(overlaps, answers, strict=True)]
    folds = [_Fold(sample, refits[i].projection, hosts[labels], named[i], i) for i in range(FOLDS)]
    valleys = {pair: _valley(folds, *pair) for pair in combinations(np.unique(hosts).tolist(), 2)}

    splits, groups = _splits(valleys, np.bincount(hosts[labels]) / len(labels))
    joined = by_size(groups[hosts[labels]])[groups[hosts]]
    count = joined.max() + 1
    bits = sum(valley.separation * information for valley, information in splits)
    return Judgement(
        score=float(bits * FALSE_SPLIT ** (len(joined) - count) * stability),
        trial_result=max((valley.trial_result for valley, _ in splits), default=0.0),
        stability=stability,
        joined=joined,
        separations=np.array([_separation(valleys, joined == each) for each in range(count)]),
        stabilities=np.mean(
            [_jaccard(joined[n], joined[labels]).max(axis=0) for n in named], axis=0
        ),
    )


def by_size(labels: Array, count: int = 0) -> Array:
    """New numbers for labels, from the commonest. One that holds no row gives way to that one."""
    sizes = np.bincount(labels, minlength=count)
    return np.where(sizes > 0, np.argsort(np.argsort(-sizes, kind="stable")), 0)


def _jaccard(rows: Array, columns: Array) -> Array:
    """Of each cluster of one labelling with each of another."""
    both = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(both, (rows, columns), 1)
    either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
    return np.asarray(both / either.clip(1))


def _hosts(overlaps: Sequence[Array]) -> Array:
    """The piece as part of which each is judged: itself, if most folds find it again, or else
    the one that takes its rows there."""
    count = overlaps[0].shape[1]
    taken, found = np.zeros((count, count)), np.zeros(count)
    for overlap in overlaps:
        names = overlap.argmax(axis=1)
        np.add.at(taken, names, overlap)
        found[np.unique(names)] += 1
    hosts = np.arange(count)
    for piece in np.argsort(found, kind="stable"):
        guests = hosts == piece
        if found[guests].sum() <= len(overlaps) / 2:
            hosts[guests] = hosts[np.where(guests, -1, taken[:, guests].sum(axis=1)).argmax()]
    return hosts


def _splits(valleys: Valleys, shares: Array) -> tuple[list[tuple[DensityGap, float]], Array]:
    """Join the least separate pieces until one is left. Gives each join's valley and its bits, and
    how the pieces were grouped once all joins without a valley were made."""
    groups = clusters = np.arange(len(shares))
    splits = []
    for pair in sorted(valleys, key=valleys.__getitem__):
        left, right = (groups == groups[piece] for piece in pair)
        if not (left & right).any():
            sizes = [shares[left].sum(), shares[right].sum()]
            splits.append((valleys[pair], sum(sizes) * entropy(sizes, base=2)))
            groups = np.where(right, groups[pair[0]], groups)
            clusters = clusters if valleys[pair].separation else groups
    return splits, clusters


def _separation(valleys: Valleys, inside: Array) -> float:
    around = (valley for (left, right), valley in valleys.items() if inside[left] != inside[right])
    return min(around, default=DensityGap()).separation


class _Fold:
    """A clustering of the other folds, and what it makes of this fold's rows."""

    def __init__(
        self, sample: Sample, projection: Projection, labels: Array, named: Array, fold: int
    ) -> None:
        """`named` has its clusters, under the numbers of their best matches among `labels`."""
        held = sample.folds == fold
        members = {int(each): (named == each) & ~held for each in np.unique(named[~held])}

        matches = _jaccard(named[~held], labels[~held]).max(axis=1)
        self._found = {each for each in members if matches[each] >= LEAST_MATCH}
        self._labels, self._seen = labels[held], named[held]
        self._common = sample.common[held]
        self._moments = {each: _Moments.of(sample.common[rows]) for each, rows in members.items()}
        space = projection(sample.blurred)
        near = {each: _nearest(space[held], space[rows]) for each, rows in members.items()}
        self._distances = {each: distances.mean(axis=1) for each, distances in near.items()}
        reach = np.sort(np.hstack(list(near.values())))[:, :NEIGHBOURS].mean(axis=1)
        dimensions = space.shape[1] if space.shape[1] <= LOCAL_DIMENSIONS else np.nan
        self._crowding = -dimensions * np.log(reach + 1e-12)

    def has(self, cluster: int) -> bool:
        """A fold that missed a cluster has cost stability already, and knows nothing of valleys."""
        return cluster in self._found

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


def _valley(folds: Sequence[_Fold], left: int, right: int) -> DensityGap:
    parts = [fold.between(left, right) for fold in folds if fold.has(left) and fold.has(right)]
    if not parts:
        return DensityGap()
    *lines, crowding, seen, labels = np.hstack(parts)
    sides = np.select([labels == left, labels == right], [0, 1], np.nan)
    straight, winding = (valley_between(line, seen == right, sides, crowding) for line in lines)
    return max(straight, winding) if winding.trial_result >= WINDING_PROOF else straight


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
