"""A fit that is short of time does less work, and still gives a whole model.

The clocks are simulated: each reading is a fixed time after the one before.
"""

import itertools
import math
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import automl
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.families.stopping import Rounds
from automl.model_selection.splitters import Rows

TRAIN, TEST = Rows.of(np.arange(2400)), Rows.of(np.arange(2400, 3000))
MODULES = ("boosting", "catboost", "trees", "dense_training")
MODULES += ("metric_learning", "gaussian_process")


@pytest.fixture(scope="module")
def data(planned):
    x = np.random.default_rng(0).normal(size=(3000, 3))
    frame = pd.DataFrame(x).assign(y=np.sin(x[:, 0]) + x[:, 1])
    return planned(frame, trials=1, families=("linear",))[0].data


@pytest.fixture
def fit(data, monkeypatch):
    """Fits on a clock that goes on by a second whenever it is read."""

    def fit_within(family, limit, **params):
        clock = map(float, itertools.count()).__next__
        for module in MODULES:  # first, or a module that this imports would keep the false clock
            monkeypatch.setattr(f"automl.families.{module}.perf_counter", clock)
        monkeypatch.setattr("automl.execution.fitting.perf_counter", clock)
        monkeypatch.setattr(time, "perf_counter", clock)
        config = Config.of(FAMILIES[family], params)
        [outcome] = run_job(data, Job(config, (EvaluationRequest(TRAIN, TEST),), 0, limit))
        errors = outcome.predictions[:, 0] - data.y[TEST.index]
        return outcome, math.sqrt(np.mean(errors**2))

    return fit_within


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_takes_larger_steps_rather_than_stop_half_way(fit, family):
    outcome, error = fit(family, limit=60, learning_rate=0.002)
    assert outcome.completeness < 0.2
    assert error < 0.3  # the hundred trees that there is time for would leave 1.0 at that rate


def test_a_forest_grows_the_trees_that_it_has_time_for(fit):
    outcome, error = fit("extra_trees", limit=12, n_estimators=100)
    assert 0.1 < outcome.completeness < 0.3
    assert error < 0.1


def test_a_network_runs_its_whole_schedule_in_fewer_steps(fit):
    outcome, error = fit("mlp", limit=70, epochs=600, learning_rate=0.02)
    assert outcome.completeness < 0.5
    assert outcome.rounds > 10
    assert error < 0.1


@pytest.mark.parametrize("family", ["nca", "gaussian_process"])
def test_a_space_is_learned_in_fewer_steps(fit, family):
    outcome, error = fit(family, limit=100, steps=300)
    assert outcome.completeness < 0.6
    assert error < 0.15


def test_another_learner_gets_fewer_rows(fit):
    (short, rough), (whole, fine) = fit("knn", limit=10), fit("knn", limit=1000)
    assert short.completeness < 0.2
    assert whole.completeness == 1
    assert fine < rough < 0.4


def test_a_learner_that_needs_more_rows_than_are_timed_first_gets_them_all(data):
    family = automl.make_family("wide", KNeighborsRegressor(), {"n_neighbors": [500]})
    config = Config.of(family, {"n_neighbors": 500})
    [outcome] = run_job(data, Job(config, (EvaluationRequest(TRAIN, TEST),), 0, limit=60))
    assert outcome.completeness == 1


def test_a_learner_with_rounds_spends_none_of_them_on_being_timed(data):
    rows_seen = set()

    def train(params, sample, stopping):
        while not stopping.done:
            rows_seen.add(len(sample.y))
            stopping.record(1, [1.0])
        return lambda rounds: lambda matrix: matrix[:, 0]

    family = automl.Family("own", "", train, rounds=Rounds(max_rounds=9, patience=2, growth=0))
    run_job(data, Job(Config.of(family, {}), (EvaluationRequest(TRAIN, TEST),), 0, limit=60))
    assert rows_seen == {len(TRAIN)}


def test_many_small_classes_are_fitted_once_and_whole(planned, monkeypatch):
    rng, classes = np.random.default_rng(0), np.arange(3000) % 250
    frame = pd.DataFrame({"x": classes + rng.normal(size=3000), "y": [f"c{c}" for c in classes]})
    data = planned(frame, trials=1, families=("knn",))[0].data
    monkeypatch.setattr("automl.execution.fitting.perf_counter", itertools.count(step=100).__next__)
    job = Job(Config.of(FAMILIES["knn"], {}), (EvaluationRequest(TRAIN, TEST),), 0, limit=200)
    [outcome] = run_job(data, job)
    assert outcome.completeness == 1


@pytest.mark.parametrize("family", ["lightgbm", "xgboost"])
def test_many_classes_end_a_booster_that_is_still_improving(planned, monkeypatch, family):
    monkeypatch.setattr("automl.families.boosting.MAX_TREES", 400)
    classes = np.arange(3000) % 8
    data = planned(pd.DataFrame({"x": classes, "y": [f"c{c}" for c in classes]}), trials=1)[0].data
    config = Config.of(FAMILIES[family], {"learning_rate": 0.5, "reg_lambda": 1000})
    [outcome] = run_job(data, Job(config, (EvaluationRequest(TRAIN, TEST),), 0, math.inf))
    assert outcome.rounds == 50
