"""A family and a metric from outside automl need only be registered."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import HuberRegressor

from automl import AutoMLRegressor
from automl.families.catalog import FAMILIES
from automl.families.estimators import FitEstimator, estimator_of
from automl.families.family import Family
from automl.model_selection.metrics import METRICS, Metric
from automl.runtime.losses import SQUARED
from automl.spaces.loading import load_space


def test_a_new_family_is_searched_on_workers_by_a_new_metric(customers, tmp_path, monkeypatch):
    (tmp_path / "huber.yaml").write_text("epsilon: {type: float, low: 1.1, high: 3}")
    huber = Family(
        "huber",
        "Robust linear regression",
        train=FitEstimator(lambda params, sample: HuberRegressor(**params)),
        tasks=("regression",),
        own_space=load_space(tmp_path / "huber.yaml"),
    )
    mse = Metric(
        "mse",
        "MSE",
        "The mean squared error.",
        kind="regression",
        score=lambda fold: fold.mean((fold.predictions[:, 0] - fold.y) ** 2),
        loss=SQUARED,
        code="metrics.mean_squared_error(truth, prediction)",
    )
    monkeypatch.setitem(FAMILIES, "huber", huber)
    monkeypatch.setitem(METRICS, "mse", mse)

    frame = customers("regression")
    X, y = frame.drop(columns="y"), frame["y"]
    model = AutoMLRegressor(metric="mse", families=["huber"], trials=2, n_jobs=1).fit(X, y)

    assert isinstance(estimator_of(model.model_.members[0]), HuberRegressor)
    assert model.estimate_.value == pytest.approx(6**2, rel=0.3)  # the noise's variance
    assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(6**2, rel=0.3)


def test_a_bundled_family_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(FAMILIES["catboost"])) is FAMILIES["catboost"]
