"""Neighbourhood components analysis, as a predictor: soft neighbours in a learned space.

It follows Goldberger and others (2004), with the plain distance, the log loss and the sampled
neighbours of ModernNCA (Ye and others, 2024). scikit-learn's version compares all pairs of rows
at every step, and takes neither weights nor a numeric target.
"""

from functools import partial

import numpy as np

from automl.families import metric_learning
from automl.families.family import Sample, Trained
from automl.families.metric_learning import learn_space, schedule, targets_of, through_distances
from automl.families.stopping import EarlyStopping
from automl.runtime.learned_spaces import (
    KernelSum,
    SoftNeighbours,
    distances_to,
    kernel,
    local_rate,
)
from automl.runtime.task import Array
from automl.spaces.space import Params

QUERIES, CANDIDATES = 256, 1750  # the rows that a step predicts, and those it predicts them from
USUAL_DISTANCE = 4.0
MIN_PROBABILITY = 1e-3  # so that a mislabelled row cannot take over a step


def gradient(targets: Array, weights: Array, rows: Array, points: Array) -> Array:
    """Return the points' gradient of the first rows' loss, each predicted from all the others."""
    y, weights = targets[rows], weights[rows]
    distances = distances_to(points)(points[:QUERIES])
    np.fill_diagonal(distances, np.inf)
    votes = kernel(distances) * weights
    votes /= votes.sum(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    truth, predicted = y[:QUERIES], votes @ y
    errors = predicted - truth if y.shape[1] == 1 else -truth / (predicted + MIN_PROBABILITY)
    errors *= weights[:QUERIES, None]
    slopes = votes * ((errors * predicted).sum(axis=1, keepdims=True) - errors @ y.T)
    return through_distances(slopes * local_rate(distances), distances, points)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    targets, weights = targets_of(sample)
    factors = schedule(params, len(targets), stopping, share=0.8)  # the rest is for predicting
    of_points = partial(gradient, targets, weights)
    space = learn_space(params, sample, of_points, factors, CANDIDATES, USUAL_DISTANCE)
    votes = np.column_stack([targets, np.ones(len(targets))]) * weights[:, None]
    neighbours = SoftNeighbours(KernelSum(space, space(sample.matrix), votes))
    return lambda rounds: neighbours


NCA = metric_learning.family(
    name="nca",
    description="Neighbourhood components analysis: soft neighbours in a learned space",
    train=train,
    time_growth=0.8,
    max_rows=20_000,
)
