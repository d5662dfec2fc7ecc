"""`nca` and `gaussian_process`, whose gradients are written out."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from automl.families import gaussian_process, nca
from automl.families.catalog import FAMILIES
from automl.families.family import Sample
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.encoder import Layout
from automl.runtime.learned_spaces import distances_to, kernel
from automl.runtime.regression import Regression

RNG = np.random.default_rng(0)
POINTS, WEIGHTS = RNG.normal(size=(30, 3)), RNG.uniform(0.5, 2, 30)
TARGETS = {"numbers": RNG.normal(size=(30, 1)), "classes": np.eye(3)[RNG.integers(3, size=30)]}
ROWS = np.arange(30)


def assert_is_gradient(gradient, loss):
    numerical = approx_fprime(POINTS.ravel(), lambda flat: loss(flat.reshape(POINTS.shape)))
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-2 * numerical.std())


def test_distances_by_one_product_are_the_euclidean_ones():
    np.testing.assert_allclose(distances_to(POINTS)(POINTS[:5] + 1), cdist(POINTS[:5] + 1, POINTS))


@pytest.mark.parametrize("smoothness", [0, 0.5, 1])
def test_the_kernel_is_positive_definite(smoothness):
    assert np.linalg.eigvalsh(kernel(cdist(POINTS, POINTS), smoothness)).min() > 0


@pytest.mark.parametrize("kind", TARGETS)
def test_nca_follows_the_gradient_of_its_leave_one_out_loss(kind):
    y = TARGETS[kind]

    def loss(points):
        votes = kernel(cdist(points, points)) * WEIGHTS * (1 - np.eye(30))
        predicted = votes @ y / votes.sum(axis=1, keepdims=True)
        if kind == "numbers":
            return WEIGHTS @ np.square(predicted - y).sum(axis=1) / 2
        return WEIGHTS @ (-y * np.log(predicted + nca.MIN_PROBABILITY)).sum(axis=1)

    assert_is_gradient(nca.gradient(y, WEIGHTS, ROWS, POINTS), loss)


@pytest.mark.parametrize("kind", TARGETS)
def test_the_gaussian_process_follows_the_gradient_of_its_leave_one_out_error(kind):
    y = TARGETS[kind]
    objective = gaussian_process.LeaveOneOut(y, WEIGHTS)
    noise, smoothness = objective.noise, objective.smoothness

    def loss(points):
        """By really leaving each row out."""
        covariance = kernel(cdist(points, points), smoothness) + np.diag(noise / WEIGHTS)
        predicted = [
            covariance[row, rest] @ np.linalg.solve(covariance[np.ix_(rest, rest)], y[rest])
            for row, rest in enumerate(~np.eye(30, dtype=bool))
        ]
        return np.log(WEIGHTS @ np.square(predicted - y).sum(axis=1)) / 2

    assert_is_gradient(objective.step(ROWS, POINTS), loss)


def trained(family, matrix, y):
    sample = Sample(matrix.astype(np.float32), y, None, Regression(), Layout(matrix.shape[1], 0), 0)
    return FAMILIES[family].train({}, sample, EarlyStopping(None, [], 0, np.inf))(0)


@pytest.mark.parametrize("family", ["nca", "gaussian_process"])
def test_the_space_mutes_the_columns_that_mislead_plain_neighbours(family):
    x = np.random.default_rng(0).normal(size=(800, 12))
    y = np.sin(2 * x[:, 0]) * x[:, 1]

    def error(name):
        predictions = trained(name, x[:500], y[:500])(x[500:].astype(np.float32))
        return np.std(np.ravel(predictions) - y[500:])

    assert error(family) < 0.6 * error("knn")


@pytest.mark.parametrize("family", ["nca", "gaussian_process"])
def test_equal_training_rows_and_far_new_ones_get_finite_answers(family):
    x = np.repeat(POINTS[:4], 50, axis=0)
    predictions = trained(family, x, x[:, 0])(np.vstack([POINTS[:4], [[1e6, -1e6, 0]]]))
    np.testing.assert_allclose(predictions[:4, 0], POINTS[:4, 0], atol=0.1)
    assert abs(predictions[4, 0]) <= abs(x[:, 0]).max()


def test_predictions_use_one_thread_and_leave_the_callers_setting(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    predict, seen = trained("nca", POINTS, POINTS[:, 0]), set()
    monkeypatch.setattr(
        "automl.runtime.learned_spaces.kernel",
        lambda *given: seen.update(threads()) or kernel(*given),
    )
    with threadpool_limits(2, "blas"):
        before = threads()
        predict(POINTS)
        assert (seen, threads()) == ({1}, before)
