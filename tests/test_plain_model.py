"""The plain linear model scores as an unpenalised GLM does on the same outer folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

from automl.supervised.search import search_without_store

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
ROWS = 2400
EXACT = {"solver": "newton-cholesky", "tol": 1e-8}


def policies():
    """Give rows that reward all that a GLM lacks: a jagged score, a season and many levels."""
    rng = np.random.default_rng(0)
    score, region, day = (rng.integers(0, count, ROWS) for count in (25, 40, 1200))
    frame = pd.DataFrame({"score": score, "x": rng.normal(size=ROWS)})
    frame["region"] = [f"region {code}" for code in region]
    frame["start"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    effects = rng.normal(size=25)[score] + rng.normal(size=40)[region] + np.sin(day / 58.1)
    design = pd.get_dummies(frame.assign(start=day / 1200), drop_first=True, dtype=float)
    return frame, design, 0.4 * (effects + frame["x"]), rng


def assert_scores_as(glm_score, frame, **options):
    search = search_without_store(frame, "y", trials=1, families="tree", outer_folds=3, **options)
    folds = [split.outer for split in search.plan.splits.outer if split.outer]
    expected = [glm_score(fold.train.index, fold.test.index) for fold in folds]
    found = search.nested.comparison.scores["plain linear model"]
    assert found == pytest.approx(expected, rel=1e-3)


def test_it_is_least_squares_for_a_number():
    frame, design, margin, rng = policies()
    y = margin + 0.2 * rng.normal(size=ROWS)

    def score(train, test):
        glm = LinearRegression().fit(design.iloc[train], y[train])
        return root_mean_squared_error(y[test], glm.predict(design.iloc[test]))

    assert_scores_as(score, frame.assign(y=y))


def test_it_is_a_poisson_regression_with_an_offset_for_an_exposure():
    frame, design, margin, rng = policies()
    years = rng.uniform(0.2, 2, ROWS)
    y = rng.poisson(years * np.exp(margin))

    def score(train, test):
        glm = PoissonRegressor(alpha=0, **EXACT)
        glm.fit(design.iloc[train], (y / years)[train], years[train])
        return mean_poisson_deviance(y[test], years[test] * glm.predict(design.iloc[test]))

    assert_scores_as(score, frame.assign(years=years, y=y), exposure="years")


@pytest.mark.parametrize("cuts", [[0], [-0.7, 0.7]])
def test_it_is_a_logistic_regression_for_classes(cuts):
    frame, design, margin, rng = policies()
    y = np.array(["a", "b", "c"])[np.digitize(margin + rng.logistic(size=ROWS), cuts)]

    def score(train, test):
        glm = LogisticRegression(C=np.inf, **EXACT).fit(design.iloc[train], y[train])
        return log_loss(y[test], glm.predict_proba(design.iloc[test]))

    assert_scores_as(score, frame.assign(y=y), metric="log_loss")
