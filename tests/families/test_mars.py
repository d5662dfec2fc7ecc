import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl.families import mars
from automl.families.family import Sample
from automl.families.mars_estimators import MarsClassifier, MarsRegressor
from automl.families.mars_passes import gcv, grow, prune
from automl.runtime.classification import Multiclass
from automl.runtime.encoding.encoder import Layout
from automl.runtime.predictors import Hinge, hinge_basis


def columns_in(model):
    return {hinge.column for term in model.terms_ for hinge in term}


def rss(basis, y, weights):
    roots = np.sqrt(weights)[:, None]
    fitted = basis @ np.linalg.lstsq(basis * roots, y * roots)[0]
    return ((y - fitted) ** 2 * roots**2).sum()


@parametrize_with_checks([MarsRegressor(), MarsClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_friedmans_five_columns_and_their_interaction_are_found(seed):
    model = MarsRegressor().fit(*make_friedman1(2000, noise=1, random_state=seed))
    assert columns_in(model) == {0, 1, 2, 3, 4}
    assert {0, 1} in [{hinge.column for hinge in term} for term in model.terms_]
    assert model.score(*make_friedman1(1000, random_state=99)) > 0.99


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_no_term_passes_the_degree(degree):
    X = np.random.default_rng(0).uniform(size=(600, 3))
    model = MarsRegressor(max_degree=degree).fit(X, X.prod(axis=1))
    assert max(map(len, model.terms_)) == degree


def test_a_line_stays_a_line_and_a_bend_gets_its_knot():
    X = np.column_stack([np.arange(320.0), np.random.default_rng(0).normal(size=320) * 1e-9])
    model = MarsRegressor().fit(X, 3 * np.maximum(X[:, 0] - 159, 0) + 2e10 * X[:, 1])
    assert set(model.terms_) == {(), (Hinge(0, 159.0, 1),), (Hinge(1, X[:, 1].min(), 0),)}
    np.testing.assert_allclose(model.predict([[1159, -1e-7]]), [1000])


@pytest.mark.parametrize("outputs", [1, 3])
def test_each_forward_step_is_the_best_that_refitting_every_candidate_finds(outputs):
    rng = np.random.default_rng(outputs)
    X, weights = rng.normal(size=(600, 3)), rng.uniform(0.5, 1.5, 600)
    y = np.abs(X[:, :1] * X[:, 1:2]) * rng.normal(size=outputs) + np.abs(X[:, :outputs])
    knots = np.quantile(X, [0.25, 0.5, 0.75], axis=0, weights=weights, method="inverted_cdf")
    terms = grow(X, y, weights, max_terms=7, max_degree=2, n_knots=4, penalty=0, tol=0)

    for made in (1, 3, 5):
        before = terms[:made]
        candidates = [
            [*before, *((*parent, Hinge(column, knot, side)) for side in (1, -1))]
            for parent in before
            for column in range(3)
            if len(parent) < 2 and all(hinge.column != column for hinge in parent)
            for knot in knots[:, column]
        ]
        best = min(rss(hinge_basis(each, X), y, weights) for each in candidates)
        assert rss(hinge_basis(terms[: made + 2], X), y, weights) == pytest.approx(best)


def test_pruning_keeps_the_true_terms_and_reports_their_gcv():
    rng = np.random.default_rng(0)
    basis, weights = np.column_stack([np.ones(300), rng.normal(size=(300, 8))]), np.ones(300)
    y = basis[:, [2]] - basis[:, [5]] + rng.normal(size=(300, 1))
    kept, score = prune(basis, y, weights, penalty=10)
    assert kept == [0, 2, 5]
    assert score == pytest.approx(gcv(rss(basis[:, kept], y, weights), 3, 300, 10))


@pytest.mark.parametrize("y", [np.zeros(50), np.full(50, 0.1), np.full(50, 1e12)])
def test_a_constant_target_gets_an_intercept_alone(y):
    X = np.random.default_rng(0).normal(size=(50, 4))
    model = MarsRegressor().fit(X, y)
    assert model.terms_ == [()]
    np.testing.assert_allclose(model.predict(X), y)


def test_the_familys_sample_of_a_large_table_holds_every_class(monkeypatch):
    monkeypatch.setattr(mars, "MAX_ROWS", 20)
    X, y = np.random.default_rng(0).normal(size=(1000, 2)), np.append(np.arange(999) % 2, 2)
    sample = Sample(X, y, np.ones(1000), Multiclass((0, 1, 2)), Layout(2, 0), seed=0)
    assert mars.train({}, sample, None)(0)(X).shape == (1000, 3)


def test_classes_that_no_line_separates_are_told_apart():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 4))
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "other")
    assert MarsClassifier().fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.93
