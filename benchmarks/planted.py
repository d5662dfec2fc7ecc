"""Simulated tables for clustering. Each gives its rows, and their true clusters or None."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles, make_moons


def scaled(rng, points):
    """The points as a table whose columns differ in scale by up to a hundred million."""
    scales = 10.0 ** rng.permutation(np.linspace(-3, 5, points.shape[1]))
    return pd.DataFrame((points + rng.uniform(-20, 20, len(scales))) * scales).add_prefix("x")


def blobs(rng, count, *, rows=600, columns=5, noise=0, gap=7.0, shares=None):
    """Normal clusters, of which the closest two are `gap` standard deviations apart."""
    layouts = (rng.normal(size=(count, columns)) for _ in range(20))
    centres = max(layouts, key=lambda layout: pdist(layout).min() / pdist(layout).max())
    truth = rng.choice(count, rows, p=shares)
    points = rng.normal(size=(rows, columns + noise))
    points[:, :columns] += centres[truth] * gap / pdist(centres).min()
    return scaled(rng, points), truth


def elongated(rng, rows=600):
    truth = rng.integers(3, size=rows)
    along, across = 12 * rng.normal(size=rows), rng.normal(size=rows) + 7 * truth
    return scaled(rng, np.column_stack([along + across, along - across])), truth


def rings(rng, rows=600):
    points, truth = make_circles(rows, factor=0.4, noise=0.06, random_state=rng.integers(2**31))
    return scaled(rng, points), truth


def moons(rng, rows=600):
    points, truth = make_moons(rows, noise=0.06, random_state=rng.integers(2**31))
    return scaled(rng, points), truth


def unrelated_categories(rng, rows):
    return pd.DataFrame(
        {
            "plan": rng.choice(["basic", "plus", "max"], rows),
            "member": rng.random(rows) < 0.5,
            "rare": rng.random(rows) < 0.05,
            "rating": rng.integers(1, 6, rows),
            "term": rng.choice([12, 24, 36, 60], rows),
        }
    )


def mixed(rng, rows=600):
    """Four clusters, beside categories that have nothing to do with them, and with gaps."""
    frame, truth = blobs(rng, 4, rows=rows, gap=9)
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    return frame.join(unrelated_categories(rng, rows)), truth


def answers(rng, rows=600):
    """Three kinds of people, who give their kind's answer to eight questions nine times in ten."""
    truth = rng.integers(3, size=rows)
    given = np.where(rng.random((rows, 8)) < 0.85, truth[:, None], rng.integers(3, size=(rows, 8)))
    return pd.DataFrame(np.array(["a", "b", "c"])[given]).add_prefix("q"), truth


def with_outliers(rng, table):
    frame, truth = table
    frame.iloc[:4] += 60 * frame.std().to_numpy() * rng.normal(size=(4, frame.shape[1]))
    return frame, truth


def correlated(rng, rows=600):
    return scaled(rng, rng.normal(size=(rows, 6)) + 3 * rng.normal(size=(rows, 1))), None


def discrete(rng, rows=600):
    frame = unrelated_categories(rng, rows).assign(age=rng.normal(40, 10, rows).round())
    regions = pd.get_dummies(rng.choice(["north", "south", "east"], rows), dtype=int)
    return frame.join(regions), None


PLANTED = {
    "2 clusters": lambda rng: blobs(rng, 2),
    "5 clusters": lambda rng: blobs(rng, 5),
    "10 clusters": lambda rng: blobs(rng, 10),
    "4 clusters, of 70% to 5% of the rows": lambda rng: blobs(
        rng, 4, shares=[0.7, 0.15, 0.1, 0.05]
    ),
    "4 clusters in 3 of 23 columns": lambda rng: blobs(rng, 4, columns=3, noise=20),
    "3 clusters and far outliers": lambda rng: with_outliers(rng, blobs(rng, 3)),
    "4 clusters, with categories and gaps": mixed,
    "3 long, parallel clusters": elongated,
    "2 rings": rings,
    "2 moons": moons,
    "3 clusters in categories alone": answers,
}
UNCLUSTERED = {
    "Uniform": lambda rng: (scaled(rng, rng.random((600, 2))), None),
    "Normal": lambda rng: (scaled(rng, rng.normal(size=(600, 5))), None),
    "Correlated": correlated,
    "Skewed": lambda rng: (scaled(rng, rng.lognormal(size=(600, 3))), None),
    "Heavy tails": lambda rng: (scaled(rng, rng.standard_t(2, (600, 3))), None),
    "Unrelated categories, ratings and indicators": discrete,
}
