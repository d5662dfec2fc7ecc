"""Prediction intervals hold their share of each kind of row, and not only on average."""

import numpy as np
import pandas as pd
import pytest


def table(rows, seed, target):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.uniform(size=rows)})
    frame["kind"] = rng.choice(["calm", "wild"], rows)
    return frame.assign(y=target(frame, rng.normal(size=rows)))


def answers(finished, target, rows):
    model = finished(table(rows, 0, target), trials=2, families=("linear",), outer_folds=3).model
    new = table(5000, 1, target)
    found = model.predict(new, interval=0.9)
    pd.testing.assert_frame_equal(model.predict(new[:1], interval=0.9), found[:1])
    held, width = new["y"].between(found["lower"], found["upper"]), found["upper"] - found["lower"]
    return new.assign(held=held, width=width, prediction=found["prediction"])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_width_grows_with_the_prediction(finished, sign):
    new = answers(finished, lambda f, noise: sign * (1 + 20 * f["z"]) * np.exp(0.6 * noise), 800)
    assert new["held"].mean() == pytest.approx(0.9, abs=0.04)
    assert new["held"].groupby(pd.qcut(new["prediction"], 5)).mean().min() > 0.82


def test_the_width_follows_a_column_that_does_not_move_the_prediction(finished):
    new = answers(
        finished, lambda f, noise: f["x"] + np.where(f["kind"] == "wild", 5, 1) * noise, 1500
    )
    assert new.groupby("kind")["held"].mean().to_list() == pytest.approx([0.9, 0.9], abs=0.035)


def test_even_noise_gets_an_even_width(finished):
    new = answers(finished, lambda f, noise: 10 + 2 * f["x"] + noise, 1000)
    assert new["width"].quantile([0.05, 0.95]).to_list() == pytest.approx([3.29] * 2, rel=0.1)


def test_one_calm_period_does_not_set_the_width_for_the_next(finished):
    """Calm and rough periods take turns, and the last one that was seen is calm."""
    day = np.arange(1200)
    x, noise = np.random.default_rng(0).normal(size=(2, len(day)))
    frame = pd.DataFrame({"day": day, "x": x, "y": x + np.where(day // 200 % 2, 1.6, 1) * noise})
    found = finished(frame[:1000], {"time": "day"}, trials=1, families=("linear",), outer_folds=3)
    answers = found.model.predict(frame[1000:], interval=0.9)
    assert found.performance.estimate.drifts
    assert 0.8 < frame["y"][1000:].between(answers["lower"], answers["upper"]).mean() < 0.95
