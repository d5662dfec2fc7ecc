"""Learners whose library takes no weights of rows."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from automl.families.catalog import FAMILIES
from automl.families.family import Sample
from automl.families.stopping import EarlyStopping
from automl.runtime.classification import Multiclass
from automl.runtime.encoding.encoder import Layout

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 90, 4))
Y = np.digitize(X[:, 0] + RNG.normal(size=90), [-0.5, 0.5])
COPIES = RNG.integers(1, 6, 90)


def predictor(family, matrix, y, row_weights, **params):
    sample = Sample(matrix, y, row_weights, Multiclass((0, 1, 2)), Layout(4, 0), 0)
    return FAMILIES[family].train(params, sample, EarlyStopping(None, [], 0, np.inf))(0)


@pytest.mark.parametrize("boundary", ["linear", "quadratic"])
def test_to_discriminant_analysis_a_weight_is_a_number_of_copies(boundary):
    weighted = predictor("lda", X, Y, COPIES / COPIES.mean(), boundary=boundary)
    copied = predictor("lda", X.repeat(COPIES, 0), Y.repeat(COPIES), None, boundary=boundary)
    np.testing.assert_allclose(weighted(NEW), copied(NEW), atol=1e-9)


def test_a_neighbour_votes_with_its_weight():
    nearest = np.argsort(cdist(NEW, X))[:, :7]
    votes = (np.eye(3)[Y] * COPIES[:, None])[nearest].sum(axis=1)
    model = predictor("knn", X, Y, COPIES, n_neighbors=7)
    np.testing.assert_allclose(model(NEW), votes / votes.sum(axis=1, keepdims=True))


def test_by_distance_a_training_row_gets_its_own_class():
    model = predictor("knn", X, Y, COPIES, n_neighbors=7, weights="distance")
    np.testing.assert_allclose(model(X), np.eye(3)[Y], atol=1e-6)
