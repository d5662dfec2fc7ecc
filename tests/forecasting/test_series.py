"""Series as people have them: any frequency, gaps, time zones, and mistakes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from automl import AutoMLError
from automl.forecasting.local import LocalForecaster, croston, ets, naive, seasonal_naive, theta
from automl.forecasting.model import ForecastModel, floored
from automl.forecasting.reading import load_series
from automl.forecasting.settings import ForecastSettings
from automl.forecasting.spread import Spread
from automl.runtime.blend import Blend, Calibration


def read(frame, **options):
    return load_series(frame, ForecastSettings.of(target="y", time="t", horizon=1, **options))


def model_of(frame, horizon, method=seasonal_naive, **options):
    spread = Spread((0.1, 0.9), np.array([-1.0, 1.0]), np.zeros(7))
    members = (LocalForecaster(method, {}),)
    blend = Blend((1.0,), (Calibration(),))
    return ForecastModel(read(frame, **options).layout, horizon, members, blend, spread, 0)


@pytest.mark.parametrize(
    "freq", ["15min", "h", "D", "B", "W-SUN", "14D", "MS", "ME", "QE", "QS", "YE"]
)
def test_the_next_times_continue_the_series(freq):
    times = pd.date_range("1990-01-31", periods=64, freq=freq)
    frame = pd.DataFrame({"t": times[:60], "y": np.arange(60.0)}).sample(frac=1, random_state=0)
    assert model_of(frame, 4).predict(frame)["t"].tolist() == times[60:].tolist()


@pytest.mark.parametrize(
    ("texts", "following"),
    [
        ([f"{2000 + n // 4} Q{n % 4 + 1}" for n in range(12)], "2003-01-01"),
        ([f"2020-W{n}" for n in range(40, 54)], "2021-01-04"),
        ([f"{day:02}.03.2024" for day in range(10, 32)], "2024-04-01"),
    ],
)
def test_periods_written_as_text_are_continued(texts, following):
    frame = pd.DataFrame({"t": texts, "y": 1.5 * np.arange(len(texts))})
    assert model_of(frame, 1).predict(frame)["t"].tolist() == [pd.Timestamp(following)]


def test_years_stay_numbers():
    frame = pd.DataFrame({"t": range(1990, 2010), "y": np.arange(20.0)})
    assert model_of(frame, 2).predict(frame)["t"].tolist() == [2010, 2011]


def test_opening_hours_are_continued_on_the_next_morning():
    times = pd.date_range("2024-01-01", "2024-02-01", freq="h")
    times = times[(times.hour >= 9) & (times.hour < 17)]
    frame = pd.DataFrame({"t": times, "y": times.hour * 1.0})
    forecast = model_of(frame, 10).predict(frame)
    assert forecast["prediction"].tolist() == pytest.approx(forecast["t"].dt.hour.tolist())
    assert forecast["t"][0] == pd.Timestamp("2024-02-01 09:00")


@pytest.mark.parametrize("end", ["2024-03-31 12:00", "2024-10-27 12:00", "2024-03-30 20:00"])
def test_a_daily_pattern_survives_daylight_saving(end):
    times = pd.date_range(end=end, periods=300, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"t": times, "y": times.hour * 1.0})
    forecast = model_of(frame, 12).predict(frame)
    assert forecast["t"][0] == times[-1] + pd.Timedelta(hours=1)
    assert forecast["prediction"].tolist() == pytest.approx(forecast["t"].dt.hour.tolist())


def test_a_missing_time_shifts_no_lag():
    times = pd.date_range("2024-01-01", periods=60)
    frame = pd.DataFrame({"t": times, "y": times.day_of_week * 1.0}).drop(index=[20, 57])
    forecast = model_of(frame, 4).predict(frame)
    assert forecast["prediction"].tolist() == pytest.approx(forecast["t"].dt.day_of_week.tolist())
    assert any("2 gaps" in note for note in read(frame).notes)


def test_a_missing_row_may_mean_zero_up_to_the_latest_time_of_any_series():
    days = pd.date_range("2024-01-01", periods=30)
    frame = pd.DataFrame({"s": ["a"] * 30 + ["b"] * 2, "t": [*days, days[0], days[9]], "y": 2.0})
    forecast = model_of(frame, 1, naive, series="s", gaps="zero").predict(frame)
    assert forecast["prediction"].tolist() == [2, 0]
    assert set(forecast["t"]) == {pd.Timestamp("2024-01-31")}


@pytest.mark.parametrize("method", [naive, seasonal_naive, ets, theta, croston])
def test_short_and_new_series_get_a_forecast(method):
    months = pd.date_range("2020-01-01", periods=40, freq="MS")
    old = pd.DataFrame({"s": "old", "t": months, "y": 5 + np.sin(np.arange(40))})
    new = pd.DataFrame({"s": ["one", "none"], "t": months[-1], "y": [7.0, None]})
    forecast = model_of(old, 3, method, series="s").predict(pd.concat([old, new]))
    assert forecast.notna().all(axis=None)
    assert forecast.query("s == 'one'")["prediction"].tolist() == pytest.approx([7] * 3)
    assert forecast["s"].value_counts().to_dict() == {"old": 3, "one": 3, "none": 3}


@pytest.mark.parametrize("method", [ets, theta])
def test_smoothers_follow_a_growing_seasonal_series(method):
    steps = np.arange(108)
    y = (100 + steps) * (1 + 0.3 * np.sin(steps * np.pi / 6))
    frame = pd.DataFrame({"t": pd.date_range("2010-01-01", periods=96, freq="MS"), "y": y[:96]})
    assert model_of(frame, 12, method).predict(frame)["prediction"].tolist() == pytest.approx(
        y[96:], rel=0.05
    )


@pytest.mark.parametrize("method", [ets, theta])
def test_a_sparse_seasonal_series_does_not_run_away(method):
    rng = np.random.default_rng(0)
    sales = rng.exponential(5, (200, 60)) * (
        rng.random((200, 60)) < np.tile([0.05, 0.3, 0.3, 0.9], 15)
    )
    quarters = pd.date_range("2000-01-01", periods=60, freq="QS")
    frame = (
        pd.DataFrame(sales, columns=quarters).stack().rename_axis(["s", "t"]).reset_index(name="y")
    )
    highest = model_of(frame, 8, method, series="s").predict(frame).groupby("s")["prediction"].max()
    assert (highest <= sales.max(axis=1)).all()


@given(
    st.lists(st.one_of(st.just(0.0), st.floats(1e-6, 1e9)), min_size=2, max_size=60),
    st.sampled_from([naive, seasonal_naive, ets, theta, croston]),
)
def test_every_method_gives_finite_ordered_forecasts_that_are_never_negative(values, method):
    frame = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=len(values)), "y": values})
    forecast = model_of(frame, 9, method).predict(frame)
    columns = forecast[["quantile_0.1", "prediction", "quantile_0.9"]].to_numpy()
    assert np.isfinite(columns).all()
    assert (np.diff(columns, prepend=0) >= 0).all()
    alone = floored(LocalForecaster(method, {}), read(frame.assign(y=frame["y"] * 1000)).panel, 9)
    assert alone[0] == pytest.approx(1000 * columns[:, 1], rel=1e-6, abs=1e-6 * max(values))


def test_absent_rows_are_not_given_away_by_a_known_column_and_end_at_the_future():
    days = pd.date_range("2024-01-01", periods=22)
    rows = pd.DataFrame(
        {"s": "a", "t": days, "price": np.arange(22.0), "y": [1.0] * 20 + [None] * 2}
    )
    frame = pd.concat([rows, rows.assign(s="b").drop(index=[3, 4, 17, 18, 19])])
    options = {"series": "s", "known": "price", "gaps": "zero"}
    assert not np.isnan(read(frame, **options).panel.values[:, -1]).any()
    assert model_of(frame, 2, **options).predict(frame)["t"].tolist() == days[20:].tolist() * 2


def test_a_known_column_of_events_may_be_blank_but_needs_its_rows():
    days = pd.date_range("2024-01-01", periods=22)
    frame = pd.DataFrame(
        {"t": days, "event": ["fair", *[None] * 10] * 2, "y": [1.0] * 20 + [None] * 2}
    )
    model = model_of(frame, 2, known="event")
    assert len(model.predict(frame)) == 2
    with pytest.raises(AutoMLError, match="2024-01-22"):
        model.predict(frame[:-1])


DAYS = pd.date_range("2024-01-01", periods=30)
DAILY = pd.DataFrame({"s": "north", "t": DAYS, "y": np.arange(30.0)})


@pytest.mark.parametrize(
    ("frame", "options", "named"),
    [
        (pd.concat([DAILY, DAILY[4:5]]), {}, ["5 and 31", "north", "2024-01-05"]),
        (DAILY, {"freq": "W"}, ["north", "2024-01-0"]),
        (DAILY, {"freq": "fortnightly"}, ["freq"]),
        (
            DAILY.assign(t=DAYS + pd.to_timedelta(np.arange(30) ** 2 * 7, "min")),
            {},
            ["north", "freq"],
        ),
        (DAILY.assign(t=DAYS.where(DAYS.day != 3)), {}, ["Row 3", "'t'"]),
        (DAILY.assign(s=[None, *["north"] * 29]), {}, ["Row 1", "'s'"]),
        (DAILY.assign(y="many"), {}, ["'y'", "numbers"]),
        (DAILY.assign(y=np.nan), {}, ["'y'"]),
        (DAILY, {"known": "y"}, ["target", "known"]),
        (DAILY, {"holidays": "Atlantis"}, ["holidays"]),
        (DAILY[:0], {}, ["no rows"]),
        (
            pd.DataFrame(
                {
                    "s": "north",
                    "t": [*pd.bdate_range("2024-01-01", periods=200), pd.Timestamp("2024-02-03")],
                    "y": 1.0,
                }
            ),
            {},
            ["Row 201", "2024-02-03"],
        ),
        (DAILY.rename(columns={"s": "scale"}), {"series": "scale"}, ["'scale'"]),
    ],
)
def test_bad_input_is_refused_by_name(frame, options, named):
    with pytest.raises(AutoMLError) as refusal:
        read(frame, **{"series": "s"} | options)
    assert [word for word in named if word not in str(refusal.value)] == []


@pytest.mark.parametrize("freq", ["h", "W"])
def test_history_of_another_frequency_is_refused_with_its_series_and_time(freq):
    other = DAILY.assign(t=pd.date_range("2024-01-07", periods=30, freq=freq))
    with pytest.raises(AutoMLError, match=r"north.*2024-01-07"):
        model_of(DAILY, 2, series="s").predict(other)
