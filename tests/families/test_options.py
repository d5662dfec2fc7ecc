"""Each option of a classical family does what its name says."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Lasso, QuantileRegressor

from automl.families.catalog import FAMILIES
from automl.families.family import Sample
from automl.families.stopping import EarlyStopping
from automl.runtime.classification import Binary
from automl.runtime.encoding.encoder import Layout
from automl.runtime.regression import Regression

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 300, 5)).astype(np.float32)
NOISE = RNG.normal(size=300)


def trained(family, y, row_weights=None, **wanted):
    """The learner at the point of its bundled space that has the `wanted` values."""
    family = FAMILIES[family]
    params = family.space.nearest(wanted, frozenset({"regression"}))
    assert wanted.items() <= params.items()
    params.pop("scaling", None)
    rounds = family.rounds.max_rounds if family.rounds else 0
    sample = Sample(X, y, row_weights, Regression(), Layout(5, 0), 0)
    return family.train(params, sample, EarlyStopping(family.rounds, [], rounds, np.inf))(rounds)


def departure_from_a_plane(values):
    design = np.column_stack([np.ones(len(NEW)), NEW])
    return np.abs(values - design @ np.linalg.lstsq(design, values)[0]).max()


@pytest.mark.parametrize("weights", [None, np.arange(300) % 3 + 0.5])
def test_least_absolute_deviations_reach_the_linear_programmes_optimum(weights):
    y = X[:, 0] + NOISE + 50 * (np.arange(300) % 10 == 0)
    exact = QuantileRegressor(alpha=0).fit(X, y, weights).predict
    ours, squares = (
        trained("linear", y, weights, penalty="none", loss=loss) for loss in ("absolute", "squared")
    )
    least, found, rival = (
        np.average(np.abs(y - model(X)), weights=weights) for model in (exact, ours, squares)
    )
    assert found == pytest.approx(least, rel=1e-3)
    assert rival > 1.3 * least


def test_least_absolute_deviations_shrug_off_one_enormous_outlier():
    y = np.append(X[:-1, 0] + 0.1 * NOISE[:-1], 1e5)
    model = trained("linear", y / y.std(), loss="absolute")
    np.testing.assert_allclose(model(NEW) * y.std(), NEW[:, 0], atol=0.1)


def test_a_lasso_on_absolute_deviations_is_sparse_and_ignores_outliers():
    y = X[:, 0] + 0.1 * NOISE + 50 * (np.arange(300) % 10 == 0)
    model = trained("linear", y, penalty="lasso", sparsity=3, loss="absolute")
    slopes = model(np.eye(5)) - model(np.zeros((1, 5)))
    assert slopes[0] == pytest.approx(1, abs=0.1)
    assert np.abs(slopes[1:]).max() < 1e-3


def as_written(family, y, task, **params):
    """The predictions of a learner whose parameters come from a user's own space."""
    sample = Sample(X, y, None, task, Layout(5, 0), 0)
    return FAMILIES[family].train(params, sample, EarlyStopping(None, [], 0, np.inf))(0)(NEW)


def test_a_lasso_that_is_given_alpha_is_scikit_learns():
    y = X[:, 0] + NOISE
    ours = as_written("linear", y, Regression(), penalty="lasso", alpha=0.4)
    np.testing.assert_allclose(ours, Lasso(0.4).fit(X, y).predict(NEW), atol=1e-3)


@pytest.mark.parametrize(
    ("family", "params", "same"),
    [("linear", {"alpha": 0}, {"penalty": "none"}), ("svm", {"epsilon": 0.3}, {})],
)
def test_a_space_written_for_regression_also_classifies(family, params, same):
    y = (X[:, 0] > NOISE).astype(int)
    np.testing.assert_array_equal(*(as_written(family, y, Binary(), **p) for p in (params, same)))


@pytest.mark.parametrize("weighting", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("metric", "in_scipy"),
    [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("pearson", "correlation")],
)
def test_neighbours_are_found_and_weighted_by_the_distance(metric, in_scipy, weighting):
    distances = cdist(NEW, X, in_scipy)
    nearest = np.argsort(distances)[:, :7]
    weights = np.take_along_axis(distances, nearest, 1) ** (-1 if weighting == "distance" else 0)
    model = trained("knn", NOISE, n_neighbors=7, metric=metric, weights=weighting)
    np.testing.assert_allclose(model(NEW), np.average(NOISE[nearest], 1, weights), atol=1e-7)


@pytest.mark.parametrize(
    ("limit", "holds"),
    [
        ({"max_depth": 3}, lambda tree: tree.max_depth == 3),
        ({"min_samples_leaf": 25}, lambda tree: tree.n_node_samples.min() >= 25),
        (
            {"min_samples_split": 60},
            lambda tree: tree.n_node_samples[tree.feature >= 0].min() >= 60,
        ),
        ({"max_leaf_nodes": 9}, lambda tree: tree.n_leaves == 9),
        ({"max_features": 0.3}, lambda tree: tree.feature[tree.n_node_samples > 20].any()),
        ({"ccp_alpha": 0.03}, lambda tree: tree.n_leaves < 10),
    ],
)
def test_a_tree_keeps_to_each_limit(limit, holds):
    free = {"max_depth": 20, "min_samples_leaf": 1}
    assert not holds(trained("tree", X[:, 0], **free).__self__.tree_)
    assert holds(trained("tree", X[:, 0], **free | limit).__self__.tree_)


def test_each_kernel_fits_its_own_kind_of_function():
    def error(function, **params):
        return np.abs(trained("svm", function(X), **params)(NEW)[:, 0] - function(NEW)).mean()

    def product(x):
        return x[:, 0] * x[:, 1]

    def bump(x):
        return 3 * np.exp(-(x[:, :2] ** 2).sum(axis=1) / 2)

    assert departure_from_a_plane(trained("svm", product(X), kernel="linear")(NEW)) < 1e-6
    assert error(product, kernel="poly", degree=2) < 0.1 < error(product, kernel="linear")
    assert error(bump, kernel="rbf", C=30) < error(bump, kernel="poly", degree=2) / 2


def test_a_perceptron_has_no_hidden_layer_and_finds_the_plane():
    model = trained("mlp", X[:, 0] - X[:, 1] + 0.1 * NOISE, layers=0, weight_decay=0.01)
    assert len(model.margins.dense) == 2
    assert departure_from_a_plane(model(NEW)) < 1e-6
    np.testing.assert_allclose(model(NEW)[:, 0], NEW[:, 0] - NEW[:, 1], atol=0.15)
