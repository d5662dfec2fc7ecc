"""The warnings before a search."""

import numpy as np
import pandas as pd
import pytest

from automl.data.leakage import leaks_among
from automl.data.table import ReadOptions, load_table

ROWS = 400


@pytest.fixture(params=["classes", "numbers"])
def frame(request):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=ROWS)
    y = signal + rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "signal": signal,
            "age": rng.integers(18, 80, ROWS),
            "town": rng.choice(list("abcdefghijklmnopqrst"), ROWS),
            "gappy": np.where(rng.random(ROWS) < 0.3, np.nan, rng.normal(size=ROWS)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(ROWS), "D"),
            "y": y if request.param == "numbers" else (y > 0).astype(int),
        }
    )


def warnings_of(frame, **options):
    return load_table(frame, ReadOptions(target="y", **options)).warnings


def test_an_ordinary_table_raises_none(frame):
    assert warnings_of(frame) == ()


def test_a_column_that_follows_the_target(frame):
    frame["paid out"] = np.exp(3 * frame.y) + frame.age / 1e6
    (warning,) = warnings_of(frame)
    assert "drop=['paid out']" in warning
    assert warnings_of(frame, drop=("paid out",)) == ()


@pytest.mark.parametrize(
    "copy",
    [
        lambda y, noise: np.exp(-4 * (y + 0.25 * noise)),
        lambda y, noise: np.exp(4 * y).where(noise < 0.5),
        lambda y, noise: (y > 1).astype(int),
        lambda y, noise: pd.cut(y, [-9, -1, 1, 9], labels=["low", "fair", "high"]).astype(str),
    ],
    ids=["noisy", "with gaps", "a flag", "bands"],
)
def test_a_monotone_copy_of_the_target(copy, frame):
    noise = np.random.default_rng(1).normal(size=ROWS)
    frame["y"] = np.random.default_rng(2).normal(size=ROWS)
    (warning,) = leaks_among(warnings_of(frame.assign(copy=copy(frame["y"], noise))))
    assert warning.columns == ("copy",)


@pytest.mark.parametrize(
    ("time", "event", "target", "warns"),
    [
        ("survival_months", "died", "survival_months", True),
        ("time", "status", "time", True),
        ("days_to_event", "event", "event", True),
        ("tenure", "churned", "tenure", True),
        ("tenure", "churned", "churned", False),
        ("age_years", "died", "died", False),
        ("duration", "marital_status", "duration", False),
    ],
)
def test_a_time_and_its_event(time, event, target, warns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({time: rng.exponential(size=ROWS), event: rng.integers(2, size=ROWS)})
    warnings = load_table(frame, ReadOptions(target=target)).warnings
    assert any("Censoring" in warning for warning in warnings) == warns


def test_a_column_that_is_missing_by_target(frame):
    (warning,) = warnings_of(frame.assign(closed=frame.signal.where(frame.y > 0)))
    assert "by being missing" in warning
    assert "drop=['closed']" in warning


@pytest.mark.parametrize("name", ["patient_id", "plot"])
def test_a_forgotten_group(name, frame):
    keys = np.random.default_rng(1).integers(0, 60, ROWS)
    frame = frame.assign(y=frame.y.to_numpy()[keys], **{name: keys})
    (warning,) = warnings_of(frame)
    assert f"group={name!r}" in warning
    assert warnings_of(frame, group=name) == ()


def test_rows_in_time_order(frame):
    (warning,) = warnings_of(frame.sort_values("day"))
    assert "time='day'" in warning
    assert warnings_of(frame.sort_values("day"), time="day") == ()


def test_many_noise_columns_raise_none():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 2000))).assign(y=np.arange(40) % 2)
    assert warnings_of(frame) == ()
