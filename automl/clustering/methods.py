"""The families of clustering methods. Each fits points, and returns what assigns new ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier

from automl.clustering.sample import untied
from automl.runtime.task import Array
from automl.spaces.tunable import Tunable

MIN_ROWS, MIN_SHARE = 3, 0.01  # a smaller branch of a hierarchy is taken for outliers


@dataclass(frozen=True, eq=False)
class Method(Tunable):
    fit: Callable[..., BaseEstimator]  # (points, seed, **parameters)
    tasks: tuple[str, ...] = field(default=("clustering",), kw_only=True)

    subfolder = "clustering"
    record_modules = (
        "automl.clustering.criterion",
        "automl.clustering.model",
        "automl.clustering.objective",
        "sklearn.cluster._kmeans",
        "sklearn.mixture._gaussian_mixture",
        "sklearn.neighbors._classification",
    )


def _kmeans(points: Array, seed: int, *, n_clusters: int = 2) -> BaseEstimator:
    return KMeans(min(n_clusters, len(points)), n_init=5, random_state=seed).fit(points)


def _gaussian_mixture(
    points: Array,
    seed: int,
    *,
    n_clusters: int = 2,
    covariance_type: str = "full",
    reg_covar: float = 1e-3,
) -> BaseEstimator:
    mixture = GaussianMixture(
        min(n_clusters, len(points)),
        covariance_type=covariance_type,
        reg_covar=reg_covar * (points.var(axis=0).mean() or 1),
        n_init=2,
        tol=2e-5,  # between long, parallel clusters, the fit creeps before it finds its way
        max_iter=max(20, 600 // (points.shape[1] + 1)),
        random_state=seed,
    )
    return mixture.fit(points)


def _hierarchical(
    points: Array, seed: int, *, n_clusters: int = 2, linkage: str = "ward"
) -> BaseEstimator:
    """Cut the tree where it has `n_clusters` large branches, so that outliers take up none."""
    tree = hierarchy.linkage(points, linkage)
    sizes = np.concatenate([np.ones(len(points)), tree[:, 3]])
    min_rows = max(MIN_ROWS, MIN_SHARE * len(points))
    forks = np.flatnonzero(sizes[tree[:, :2].astype(np.intp)].min(axis=1) >= min_rows)
    lowest = forks[::-1][: n_clusters - 1].min(initial=len(tree))
    labels = hierarchy.fcluster(tree, len(points) - lowest, "maxclust")
    return _nearest_members(points, np.where(np.bincount(labels)[labels] >= min_rows, labels, -1))


def _density(
    points: Array, seed: int, *, min_cluster_share: float = 0.03, min_samples: int = 5
) -> BaseEstimator:
    min_rows = max(MIN_ROWS, math.ceil(min_cluster_share * len(points)))
    found = HDBSCAN(min_rows, min(min_samples, min_rows), copy=True).fit(points)
    return _nearest_members(points, found.labels_)


def _nearest_members(points: Array, labels: Array) -> BaseEstimator:
    """Fit an assigner by which members keep their cluster, and other rows join the nearest ones.

    That goes for noise too, which is labelled -1: calling the rows between two clusters noise must
    not make the two look further apart.
    """
    members = labels >= 0 if (labels >= 0).any() else np.ones(len(labels), dtype=bool)
    voters = KNeighborsClassifier(min(5, members.sum()), weights="distance", algorithm="brute")
    return voters.fit(untied(points[members]), labels[members].clip(0))


KMEANS = Method("kmeans", "k-means", _kmeans)
METHODS = {
    method.name: method
    for method in (
        KMEANS,
        Method("gaussian_mixture", "Gaussian mixture", _gaussian_mixture),
        Method("hierarchical", "Agglomerative clustering", _hierarchical, keeps_rows=True),
        Method("density", "HDBSCAN", _density, keeps_rows=True),
    )
}
