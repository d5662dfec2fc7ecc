"""Filters for spectra and random effects for sparse codes, as a search finds and uses them."""

import numpy as np
import pandas as pd
import pytest


def rmse(search, frame):
    return np.sqrt(np.mean((search.model.predict(frame)["prediction"] - frame["y"]) ** 2))


def spectra(rows, seed):
    """A small peak, whose height is the target, on a baseline that is far larger."""
    rng, bands = np.random.default_rng(seed), np.linspace(-1, 1, 120)
    height, baseline = rng.uniform(size=(rows, 1)), rng.normal(size=(rows, 2)) @ [bands**0, bands]
    curves = 5 * baseline + height * np.exp(-((bands / 0.15) ** 2))
    frame = pd.DataFrame(curves + rng.normal(0, 0.005, curves.shape)).add_prefix("nm")
    return frame.assign(batch=rng.normal(size=rows), y=np.sin(3 * height[:, 0]))


def test_a_kernel_finds_a_peak_on_a_wandering_baseline(finished):
    search = finished(spectra(200, 0), families=("svm",), trials=1, outer_folds=3)
    fresh = spectra(300, 1)
    assert search.winner.members[0].params["derivative"] == 2
    assert rmse(search, fresh) < 0.5 * fresh["y"].std()
    assert np.isfinite(search.model.predict(fresh.assign(nm50=np.nan))["prediction"]).all()


def test_unrelated_columns_are_no_spectrum(finished):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 60))).add_prefix("x")
    search = finished(frame.eval("y = x0 + x1"), families=("svm",), trials=1, outer_folds=3)
    assert "smoothing" not in search.winner.members[0].params


def test_rows_of_one_day_share_its_effect(finished):
    rng = np.random.default_rng(0)
    days, x = rng.integers(100, size=1500), rng.normal(size=1500)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"day": dates, "x": x, "y": x + rng.normal(size=100)[days]})
    search = finished(frame[:1200], families=("linear",), trials=2, outer_folds=3)
    assert rmse(search, frame[1200:]) < 0.3  # without the day's effect it is 1


@pytest.mark.parametrize("reading", [{}, {"weight": "w"}])
def test_each_code_gets_a_trend_of_its_own(finished, reading):
    rng = np.random.default_rng(0)
    codes, years = rng.integers(100, size=3000), rng.uniform(-1, 1, 3000)
    level, slope = rng.normal(size=(2, 100))
    y = level[codes] + slope[codes] * years + rng.normal(0, 0.1, 3000)
    frame = pd.DataFrame({"code": [f"c{code}" for code in codes], "year": years, "y": y})
    frame["w"] = rng.integers(1, 4, 3000)
    search = finished(frame[:2400], reading, families=("linear",), trials=2, outer_folds=3)
    assert rmse(search, frame[2400:]) < 0.25  # a level's mean alone leaves 0.6
    unseen = search.model.predict(frame[:5].assign(code="new"))["prediction"]
    assert unseen.abs().max() < 0.5
