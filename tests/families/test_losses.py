"""Each family under the losses of counts, amounts and quantiles, in one fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import QuantileRegressor, TweedieRegressor

from automl.data.table import ReadOptions, load_table
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Failure, Job
from automl.families.catalog import FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import choose_metric
from automl.model_selection.splitters import Rows

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.uniform(-1, 1, 1200), "years": RNG.uniform(0.1, 3, 1200)})
RATE = np.exp(1 + FRAME["x"].to_numpy())
NOISE = RNG.exponential(size=1200)
TRAIN, TEST = Rows.of(np.arange(800)), Rows.of(np.arange(800, 1200))
LEARNERS = ["linear", "lightgbm", "xgboost", "catboost", "mlp", "realmlp"]
SMALL = {
    "lightgbm": {"num_leaves": 3, "learning_rate": 0.2, "min_child_samples": 50},
    "xgboost": {"max_depth": 1, "learning_rate": 0.3},
    "catboost": {"depth": 1, "learning_rate": 0.3},
    "mlp": {"layers": 1, "width": 8, "learning_rate": 0.02},
    "realmlp": {"layers": 1, "width": 8},
}


def predictions(family, y, metric=None, params=None, **reading):
    """Uncalibrated, for the test rows."""
    dropped = () if "exposure" in reading else ("years",)
    options = ReadOptions(target="y", task="regression", drop=dropped)
    table = load_table(FRAME.assign(y=y), replace(options, **reading))
    data = Dataset.of(table, choose_metric(metric, table.target.task).loss)
    config = Config.of(FAMILIES[family], params or SMALL.get(family, {}))
    outcomes = run_job(data, Job(config, (EvaluationRequest(TRAIN, TEST),), 0, np.inf))
    assert not isinstance(outcomes, Failure), outcomes.cause
    return outcomes[0].predictions


@pytest.mark.parametrize(
    ("family", "metric", "ratio"),
    [
        *[(family, metric, 1) for family in LEARNERS[:4] for metric in ("gamma", "tweedie")],
        *[(family, "wape", np.log(2)) for family in LEARNERS[:4]],
        ("lightgbm", "rmsle", 0.8),
    ],
)
def test_a_learner_aims_where_its_metric_does(family, metric, ratio):
    found = predictions(family, RATE * NOISE, metric)[:, 0] / RATE[TEST.index]
    assert np.median(found) == pytest.approx(ratio, rel=0.13)


def test_a_booster_that_stops_early_still_predicts_the_total():
    y = RATE**2 * NOISE**3
    found = predictions("lightgbm", y, "tweedie")[:, 0]
    assert found.mean() == pytest.approx(y[TRAIN.index].mean(), rel=0.08)


def test_mape_aims_below_the_median():
    y = RATE * np.exp(0.7 * np.random.default_rng(1).normal(size=1200))
    found = predictions("lightgbm", y, "mape")[:, 0] / RATE[TEST.index]
    assert np.median(found) == pytest.approx(np.exp(-(0.7**2)), rel=0.12)


@pytest.mark.parametrize("family", [*LEARNERS, "mars"])
def test_a_rate_is_learned_from_counts_and_exposures(family):
    means = RATE * FRAME["years"].to_numpy()
    found = predictions(family, np.random.default_rng(1).poisson(means), exposure="years")
    assert np.abs(np.log(found[:, 0] / means[TEST.index])).mean() < 0.12


@pytest.mark.parametrize("family", LEARNERS)
def test_each_quantile_is_learned(family):
    y = RATE * NOISE
    median, low, high = predictions(family, y, quantiles="0.2,0.9").T
    assert (low <= median).all()
    assert (median <= high).all()
    shares = [np.mean(y[TEST.index] <= each) for each in (low, median, high)]
    assert shares == pytest.approx([0.2, 0.5, 0.9], abs=0.07)


@pytest.mark.parametrize(
    ("options", "exact"),
    [
        ({"metric": "poisson"}, TweedieRegressor(power=1, alpha=0, tol=1e-8)),
        ({"metric": "gamma"}, TweedieRegressor(power=2, alpha=0, tol=1e-8)),
        ({"quantiles": "0.8"}, QuantileRegressor(quantile=0.8, alpha=0)),
    ],
)
def test_the_linear_model_is_scikit_learns(options, exact):
    x, y = FRAME[["x"]].to_numpy(), RATE * NOISE**2
    expected = exact.fit(x[TRAIN.index], y[TRAIN.index]).predict(x[TEST.index])
    found = predictions("linear", y, params={"penalty": "none"}, **options)[:, 0]
    assert found == pytest.approx(expected, rel=0.02, abs=0.05)
