"""Tables on which a plausible shortcut gives a wrong prediction, estimate or interval."""

import numpy as np
import pandas as pd
import pytest

import automl

QUICK = {"trials": 3, "outer_folds": 3, "families": "linear,lightgbm", "jobs": 1}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('numbers')}/mlflow.db"


def costs(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    y = np.exp(3 + 0.6 * x[:, 0] + 1.2 * rng.normal(size=rows)) * (rng.random(rows) > 0.2)
    return pd.DataFrame(x, columns=["a", "b"]), y


@pytest.mark.parametrize(
    ("family", "parameter", "metric"),
    [
        ("linear", "log_target: true", "rmse"),
        ("lightgbm", "log_target: true", "rmse"),
        ("linear", "loss: absolute", "rmse"),
        ("linear", "loss: squared", "mae"),
    ],
)
def test_predictions_aim_at_what_the_metric_asks_for(tmp_path, family, parameter, metric):
    space = tmp_path / f"{family}.yaml"
    space.write_text(parameter)
    x, y = costs(2000, seed=0)
    options = {"trials": 1, "outer_folds": 3, "families": family, "space": space, "metric": metric}
    predicted = automl.AutoMLRegressor(**options, n_jobs=1).fit(x, y).predict(x)
    assert predicted.min() >= 0
    if metric == "rmse":
        assert predicted.sum() / y.sum() == pytest.approx(1, abs=0.08)
    else:
        assert np.mean(y > predicted) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_of_one_sign_gets_predictions_and_bounds_of_that_sign(store, sign):
    x = np.arange(-20.0, 20)
    frame = pd.DataFrame({"x": x, "y": sign * 1.5 * np.maximum(x, 0)})
    options = QUICK | {"families": "linear", "trials": 1}
    result = automl.search(frame, "y", name=f"sign{sign}", tracking_uri=store, **options)
    answers = automl.load(result.model_uri, store).predict(frame.assign(x=2 * x), interval=0.8)
    assert (sign * answers).min(axis=None) == 0
    assert (sign * result.predictions["prediction"]).min() == 0


@pytest.mark.parametrize(("metric", "worst"), [("roc_auc", 0.85), ("sensitivity", 0.65)])
def test_six_positives_give_no_certainty(store, metric, worst):
    y = (np.arange(600) % 100 == 0).astype(int)
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=600) + 12 * y, "y": y})
    options = QUICK | {"families": "linear", "trials": 1, "metric": metric}
    result = automl.search(frame, "y", name=metric, tracking_uri=store, **options)
    assert result.estimate.value == 1
    assert result.estimate.low < worst
    assert "rests on only 6 rows of class 1" in str(result)


def shops(months):
    """Eight shops, whose sales and whose noise grow by 2.5% a month."""
    rng = np.random.default_rng(0)
    month, shop = np.divmod(np.arange(months * 8), 8)
    sales = (100 + 20 * shop) * 1.025**month * rng.lognormal(0, 0.02, len(month))
    dates = pd.date_range("2015-01-01", periods=months, freq="MS")[month]
    return pd.DataFrame({"date": dates, "shop": [f"shop {each}" for each in shop], "y": sales})


def test_under_drift_the_estimate_and_the_intervals_speak_for_the_next_period(store):
    past, future = shops(96)[: 84 * 8], shops(96)[84 * 8 :]
    options = QUICK | {"outer_folds": 5}
    result = automl.search(past, "y", name="shops", time="date", tracking_uri=store, **options)
    answers = result.model.predict(future, interval=0.9)
    rmse = np.sqrt(np.mean((answers["prediction"] - future["y"]) ** 2))
    assert result.estimate.value == result.estimate.folds[-1]
    assert result.estimate.low < rmse < result.estimate.high
    assert future["y"].between(answers["lower"], answers["upper"]).mean() > 0.8
    assert result.baseline_guess == "the last value of each 'shop'"
    assert "drifts over time" in str(result)


@pytest.mark.parametrize("time", ["date", "step"])
def test_a_booster_carries_a_trend_on(store, time):
    step = np.arange(360)
    frame = pd.DataFrame({"x": np.sin(step * 7.0), "y": 2 * step + 10 * np.sin(step * 7.0)})
    frame[time] = step if time == "step" else pd.date_range("2020-01-01", periods=360)
    options = QUICK | {"families": "lightgbm", "trials": 2}
    result = automl.search(frame[:300], "y", name=time, time=time, tracking_uri=store, **options)
    predicted = automl.load(time, store).predict(frame[300:])["prediction"]
    assert predicted.to_numpy() == pytest.approx(frame["y"][300:].to_numpy(), abs=15)
    assert result.beats_baseline
    evaluation = automl.evaluate(time, frame[300:].drop(columns="y"), tracking_uri=store)
    assert not evaluation.retrain


def test_a_model_that_the_last_value_beats_is_called_worse(store):
    options = QUICK | {"families": "knn", "trials": 1, "drop": "date"}  # so it cannot follow growth
    result = automl.search(shops(84), "y", name="knn", time="date", tracking_uri=store, **options)
    assert result.worse_than_baseline
    assert not result.beats_baseline
    assert "worse than this baseline" in str(result)


def test_lightgbm_learns_a_category_from_a_small_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": list("pqrs") * 30, "noise": rng.normal(size=120)})
    y = np.tile([10, 40, 20, 30], 30) + 0.5 * rng.normal(size=120)
    model = automl.AutoMLRegressor(
        trials=1, outer_folds=3, repeats=1, families="lightgbm", n_jobs=1
    )
    assert model.fit(X, y).predict(X[:4]) == pytest.approx([10, 40, 20, 30], abs=2)
