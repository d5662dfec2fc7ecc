"""The warnings before a search."""

import numpy as np
import pandas as pd
import pytest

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
