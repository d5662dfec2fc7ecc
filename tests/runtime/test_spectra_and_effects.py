"""Filters for spectra and random effects for sparse codes, as a search finds and uses them."""

import numpy as np
import pandas as pd
import pytest

from automl.runtime.encoding.spectra import find_bands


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


def test_a_failed_scan_does_not_flatten_the_other_spectra(member_of):
    frame, fresh = spectra(200, 0), spectra(300, 1)
    frame.iloc[3, :120:5] = 1e9
    predicted = member_of(frame, "svm", smoothing=11, derivative=2, scaling="standard")(fresh)
    assert np.std(predicted - fresh["y"]) < 0.7 * fresh["y"].std()


@pytest.mark.parametrize(("filled", "other"), [(1, 0), (0.06, 0), (0.06, np.nan)])
def test_unrelated_columns_are_no_spectrum(planned, filled, other):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 60))).add_prefix("x")
    frame = frame.where(rng.random(frame.shape) < filled, other).assign(y=rng.normal(size=400))
    assert not len(find_bands(planned(frame, trials=1)[0].data.features))


def test_correlated_columns_beside_a_spectrum_are_not_among_its_bands(planned):
    height, age, dose = np.random.default_rng(2).normal(size=(3, 200))
    people = pd.DataFrame({"height": height, "weight": height + age / 9, "age": age, "dose": dose})
    features = planned(people.join(spectra(200, 0)), trials=1)[0].data.features
    assert find_bands(features).tolist() == list(range(4, 124))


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


def test_rows_of_little_weight_do_not_hide_the_trends(finished):
    rng = np.random.default_rng(0)
    codes, (years, other) = rng.integers(60, size=3000), rng.uniform(-1, 1, (2, 3000))
    slope, is_light = rng.normal(size=60)[codes], np.arange(3000) < 1000
    y = np.where(is_light, 30 * slope * other, slope * years)
    frame = pd.DataFrame({"code": [f"c{c}" for c in codes], "year": years, "other": other, "y": y})
    frame["w"] = np.where(is_light, 1e-6, 1)
    search = finished(frame[:2600], {"weight": "w"}, families=("linear",), trials=2, outer_folds=3)
    assert rmse(search, frame[2600:]) < 0.3  # without the trends it is 0.6
