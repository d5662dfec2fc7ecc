"""Where costs, exposure, monotone effects and the user's own code meet the gate and each other."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_gamma_deviance
from sklearn.model_selection import FixedThresholdClassifier

import automl

SMALL = {"trials": 1, "families": "linear", "outer_folds": 2}
ONE, TWO = "models:/y/1", "models:/y/2"

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


def policies(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(size=200), "years": rng.uniform(0.5, 3, 200)})
    return frame.assign(y=rng.poisson(frame["years"] * np.exp(frame["age"] / 2)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('pairs') / 'mlflow.db'}"


@pytest.fixture(scope="module")
def versions(store, fits_in_this_process):
    """A champion with both promises, and a version without each."""
    search = partial(automl.search, policies(), "y", metric="poisson", tracking_uri=store, **SMALL)
    return [
        search(exposure="years", monotone="age:+"),
        search(exposure="years"),
        search(monotone="age:+"),
    ]


def test_a_version_that_gives_up_a_promise_is_not_promoted(versions):
    _, free, unscaled = versions
    assert not free.promoted and "monotone='age:+'" in free.gate.reason
    assert not unscaled.promoted and "exposure='years'" in unscaled.gate.reason


def test_no_exposure_means_no_claim_and_a_missing_one_is_explained(versions):
    model, rows = versions[0].model, policies(1)
    assert not model.predict(rows.assign(years=0), interval=0.9).to_numpy().any()
    with pytest.raises(automl.AutoMLError, match="'years' is the exposure: give it as 1"):
        model.predict(rows.drop(columns="years"))


def test_compare_leaves_out_the_outer_rows_that_a_metric_cannot_take(versions, store):
    found = automl.compare(ONE, TWO, metric="gamma", tracking_uri=store)
    rows = versions[1].predictions.query("truth > 0")
    assert found.rows == len(rows) < 200
    assert found.second_score == pytest.approx(mean_gamma_deviance(rows.truth, rows.prediction))


def test_compare_takes_a_function_that_no_search_used(versions, store):
    def shortfall(y_true, y_pred):
        return np.maximum(y_true - y_pred, 0).mean()

    new = policies(1)
    found = automl.compare(ONE, TWO, new, metric=shortfall, tracking_uri=store)
    predicted = versions[1].model.predict(new)["prediction"]
    assert found.second_score == pytest.approx(shortfall(new["y"], predicted))


def test_a_bad_test_file_is_refused_before_a_competitor_is_fitted(store):
    failing = {"ours": PoissonRegressor(alpha=-1)}
    with pytest.raises(automl.AutoMLError, match="Cannot use"):
        automl.search(policies(), "y", test=policies()[:0], competitors=failing, tracking_uri=store)


def test_a_competitor_without_a_threshold_is_given_that_of_the_costs():
    frame = policies()
    competitors = {
        "plain": LogisticRegression(),
        "cut": FixedThresholdClassifier(LogisticRegression(), threshold=1 / 11),
        "eager": FixedThresholdClassifier(LogisticRegression(), threshold=0.001),
    }
    model = automl.AutoMLClassifier(cost={"fn": 10, "fp": 1}, competitors=competitors, **SMALL)
    plain, cut, eager = model.fit(frame.drop(columns="y"), frame["y"] > 3).competitors_
    assert plain.folds == cut.folds != eager.folds
    assert eager.own_threshold and not plain.own_threshold
