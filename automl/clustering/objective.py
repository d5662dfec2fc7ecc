"""What a worker does for one trial: cluster the sample, cluster it again by fold, and score it."""

import time
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_selection import f_classif
from sklearn.utils.extmath import randomized_svd

from automl.clustering.criterion import Quality, by_size, score_clustering
from automl.clustering.density_gaps import CERTAIN, z_scores_by_column
from automl.clustering.methods import Method
from automl.clustering.model import LinearMap, Partition
from automl.clustering.sample import FOLDS, MAX_DIMENSIONS, PointSample
from automl.execution.jobs import Config
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

CELLS = 8  # into which the lumpy columns are cut, to see which others differ between them
RELATED = 0.001  # the chance of taking in any column that does not
MAX_CLUSTERS = 50
EMPHASIS = 20  # of differences between clusters over those within, in choosing the plane


@dataclass(frozen=True)
class Preparation:
    """A trial's own space. Every step is linear, so none opens a gap that the table lacks."""

    columns: Literal["all", "numbers", "lumpy"] = "all"
    scaling: Literal["standard", "robust", "minmax", "none"] = "standard"
    pca: int = 0  # components to keep; 0 for no PCA
    whiten: bool = False

    def fit(self, sample: PointSample, rows: Array) -> LinearMap:
        columns = self._columns(sample, rows)
        points = sample.points[np.ix_(rows, columns)]
        numbers = ~sample.indicators[columns]
        weights = np.ones(len(columns))
        if numbers.any():
            units = sample.coordinates.spread[columns[numbers]]
            weights[numbers] = self._weights(points[:, numbers], units)
        return LinearMap(columns, weights, self._axes(points * weights))

    def _columns(self, sample: PointSample, rows: Array) -> Array:
        if self.columns == "lumpy":
            return _lumpy(sample.jittered[rows])
        if self.columns == "numbers" and not sample.indicators.all():
            return np.flatnonzero(~sample.indicators)
        return np.arange(len(sample.indicators))

    def _weights(self, standardised: Array, units: Array) -> Array:
        """Scale the numbers so that a typical one keeps its weight against the indicators."""
        if self.scaling == "standard":
            return np.ones(len(units))
        if self.scaling == "none":
            return np.asarray(units / units.max())
        tail = 0.25 if self.scaling == "robust" else 0
        low, high = np.quantile(standardised, [tail, 1 - tail], axis=0)
        spreads = np.where(high > low, high - low, 1.0)
        return np.asarray(np.median(spreads) / spreads)

    def _axes(self, points: Array) -> Array | None:
        kept = min(self.pca or MAX_DIMENSIONS, MAX_DIMENSIONS, points.shape[1])
        if kept == points.shape[1] and not self.whiten:
            return None
        _, spreads, axes = randomized_svd(points - points.mean(axis=0), kept, random_state=0)
        if self.whiten:
            axes *= np.sqrt(len(points)) / (spreads[:, None] + 0.01 * spreads[0] + 1e-9)
        return np.asarray(axes.T)


def _lumpy(points: Array) -> Array:
    """Choose the columns with a density gap of their own, or else the two nearest to having one,
    and those that vary with them."""
    z_score = z_scores_by_column(points)
    lumpy = z_score >= CERTAIN
    if not lumpy.any():
        lumpy[np.argsort(-z_score, kind="stable")[:2]] = True
    cells = KMeans(min(CELLS, len(points) // 3), random_state=0).fit_predict(points[:, lumpy])
    _, chance = f_classif(points, cells)
    return np.flatnonzero(lumpy | (chance < RELATED / len(chance)))


PREPARATION_PARAMETERS = frozenset(field.name for field in fields(Preparation))


@dataclass(frozen=True)
class ClusterFit:
    """The result of one trial of a clustering."""

    partition: Partition
    labels: Array  # of the sample's rows
    quality: Quality
    plane: Array  # two coordinates for each of those rows
    column_shares: Array
    seconds: float

    @property
    def score(self) -> float:
        return self.quality.score


def fit_and_score(sample: PointSample, config: Config[Method], seed: int) -> ClusterFit:
    started = time.perf_counter()
    partition = fit_partition(sample, config, seed, np.arange(len(sample)))
    labels = partition(sample.points)
    if labels.max() >= MAX_CLUSTERS:
        raise ValueError(f"{labels.max() + 1} clusters, and the limit is {MAX_CLUSTERS}")
    others = (np.flatnonzero(sample.folds != fold) for fold in range(FOLDS))
    refits = [fit_partition(sample, config, seed, rows) for rows in others]
    quality = score_clustering(sample, labels, refits)
    if quality.clusters > 1:  # else the plots at least show what the method did
        partition = replace(partition, numbers=quality.joined[partition.numbers])
        labels = quality.joined[labels]
    return ClusterFit(
        partition,
        labels,
        quality,
        plane(partition.projection(sample.points), labels),
        column_shares(sample.features, labels),
        time.perf_counter() - started,
    )


def fit_partition(sample: PointSample, config: Config[Method], seed: int, rows: Array) -> Partition:
    params = config.params
    preparation = {name: params.pop(name) for name in PREPARATION_PARAMETERS & set(params)}
    projection = Preparation(**preparation).fit(sample, rows)
    points = projection(sample.points[rows])
    assigner = config.learner.fit(points, seed, **params)
    return Partition(projection, assigner, by_size(assigner.predict(points), MAX_CLUSTERS))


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
