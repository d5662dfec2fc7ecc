"""A forecast from search to service."""

import io
import json
import re
import subprocess
import sys

import holidays
import mlflow
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from starlette.testclient import TestClient

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.serving.rest import scoring_app

LEARNERS = {"series": "shop", "known": "price", "families": "ets,linear,lightgbm", "trials": 3}


def with_future(frame, weeks=4):
    return frame.assign(
        units=frame["units"].mask(frame["week"] >= np.sort(frame["week"].unique())[-weeks])
    )


def command(store, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--tracking-uri", store])


@pytest.fixture(scope="module")
def found(forecast, shops):
    return forecast(with_future(shops(74)), name="sales", **LEARNERS)


def test_it_learns_from_a_known_column_and_beats_the_naive_forecast(found, shops):
    both = found.forecast.merge(shops(74), on=["shop", "week"], validate="1:1")
    assert len(both) == 6 * 4
    assert np.mean(np.abs(both["prediction"] / both["units"] - 1)) < 0.15
    assert found.estimate.low < found.estimate.value < min(found.estimate.high, found.baseline / 2)
    assert list(found.forecast) == [
        "shop",
        "week",
        "prediction",
        *(f"quantile_0.{n}" for n in "159"),
    ]


def test_the_estimate_recomputes_from_the_backtest(found, shops):
    history, scores = shops(70), []
    for _, rows in found.backtest.groupby("fold"):
        past = history[history["week"] < rows["week"].min()]
        scales = past.groupby("shop")["units"].apply(lambda y: y.diff().abs().mean())
        errors = (rows["truth"] - rows["prediction"]).abs().groupby(rows["shop"]).mean()
        scores.append((errors / scales).mean())
    assert scores == pytest.approx(found.estimate.folds)
    assert np.mean(scores) == pytest.approx(found.estimate.value)


def test_nothing_after_an_origin_changes_its_study_or_its_forecasts(forecast, found, shops):
    frame, rng = with_future(shops(74)), np.random.default_rng(1)
    is_later = (frame["week"] > found.origins[0]) & frame["units"].notna()
    frame.loc[is_later, ["units", "weather"]] = rng.uniform(-5000, 5000, (is_later.sum(), 2))
    is_beyond = frame["week"] > found.origins[1]
    frame.loc[is_beyond, "price"] = rng.uniform(0, 9, is_beyond.sum())
    scrambled = forecast(frame, **LEARNERS)

    def trials(result, study):
        return [(trial.params, trial.value) for trial in result.studies[study].trials]

    assert trials(scrambled, "fold-1") == trials(found, "fold-1")
    assert trials(scrambled, "fold-2") != trials(found, "fold-2")
    ours, theirs = (r.backtest.query("fold == 1").drop(columns="truth") for r in (found, scrambled))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_every_trial_has_its_run_with_its_plots(found, store):
    client = MlflowClient(store)
    experiment = client.get_run(found.run_id).info.experiment_id
    runs = client.search_runs([experiment], "tags.`automl.role` = 'trial'")
    assert len(runs) == sum(found.trials.values())
    for run in runs:
        files = {file.path for file in client.list_artifacts(run.info.run_id)}
        assert "forecast.svg" in files
        assert ("importance.svg" in files) == (run.data.tags["automl.family"] != "ets")
        assert {"selection_mase", "selection_wape"} <= run.data.metrics.keys()


def test_newer_history_is_forecast_alike_everywhere(found, shops, store, tmp_path):
    history = with_future(shops(90)).sample(frac=1, random_state=0)
    expected = automl.load("sales", store).predict(history)
    assert expected["week"].min() == shops(87)["week"].max()
    history.to_csv(file := tmp_path / "history.csv", index=False)
    printed = pd.read_csv(
        io.StringIO(command(store, "predict", "sales", file).stdout), parse_dates=["week"]
    )
    pd.testing.assert_frame_equal(printed, expected, check_dtype=False)

    assert command(store, "export", "sales", tmp_path / "model").exit_code == 0
    code = """
import sys
sys.modules["automl"] = sys.modules["optuna"] = None
import mlflow, pandas
print(mlflow.pyfunc.load_model("model").predict(pandas.read_csv("history.csv")).to_csv(index=False))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    alone = pd.read_csv(io.StringIO(done.stdout), parse_dates=["week"])
    pd.testing.assert_frame_equal(alone, expected, check_dtype=False)
    assert mlflow.models.Model.load(tmp_path / "model").metadata["kind"] == "forecasting"


def test_a_known_column_without_its_future_is_named_with_its_series_and_time(
    found, shops, forecast, tmp_path
):
    with pytest.raises(AutoMLError, match=r"'price'.*'s0'.*2025-05-05"):
        found.model.predict(shops(70))
    with pytest.raises(AutoMLError, match="'price'"):
        forecast(shops(), series="shop", known="price", output=tmp_path / "out.csv")
    assert forecast(shops(), series="shop", known="price").forecast is None


def test_a_horizon_too_long_for_the_history_names_the_longest_series(forecast, shops):
    with pytest.raises(AutoMLError, match=r"'s0' from 2024-01-01.*horizon=8"):
        forecast(shops(20), series="shop", horizon=12)


def test_the_report_keeps_names_as_text_and_shows_its_charts(forecast, shops, store, tmp_path):
    frame = shops().replace({"shop": {"s2": "<script>s2"}})
    result = forecast(frame, series="shop")
    command(store, "report", result.name, "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;s2" in page
    assert len(re.findall(r'aria-label="The forecasts of', page)) == 6


def test_evaluate_scores_later_origins_and_notices_a_break(found, shops, store):
    later = shops(82)
    evaluation = automl.evaluate("sales", later, tracking_uri=store)
    assert (evaluation.retrain, evaluation.score.rows) == (False, 6 * 12)
    broken = later.assign(
        units=later["units"].where(
            later["week"] <= "2025-04-28", later["units"].max() - later["units"]
        )
    )
    assert automl.evaluate("sales", broken, tracking_uri=store).retrain
    with pytest.raises(AutoMLError, match="2025-04-28"):
        automl.evaluate("sales", shops(70), tracking_uri=store)
    with pytest.raises(AutoMLError, match="2025-04-28"):
        automl.evaluate("sales", later[later["week"] > "2025-07-01"], tracking_uri=store)
    assert not automl.evaluate("sales", shops(71), tracking_uri=store).score.conclusive


def test_rest_answers_as_python_does(found, shops, store):
    history, model = with_future(shops(80)), automl.load("sales", store)
    body, headers = history.to_csv(index=False), {"Content-Type": "text/csv"}
    reply = TestClient(scoring_app(model)).post("/invocations", content=body, headers=headers)
    rows = pd.DataFrame(reply.json()["predictions"]).astype({"week": "datetime64[us]"})
    pd.testing.assert_frame_equal(rows, model.predict(history), check_dtype=False)


def test_one_series_that_runs_on_does_not_decide_the_backtest(forecast, shops):
    frame = shops(90, count=60)
    result = forecast(
        frame[(frame["week"] < "2025-01-01") | (frame["shop"] == "s7")], series="shop"
    )
    assert result.backtest["shop"].nunique() == 60


def test_a_series_that_was_once_negative_may_be_so_again(forecast):
    frame = pd.DataFrame({"week": range(60), "units": np.random.default_rng(0).normal(size=60)})
    recent = pd.DataFrame({"week": range(70, 76), "units": [3, 0.1] * 3})
    assert forecast(frame).model.predict(recent)["quantile_0.1"].max() < 0


def test_the_gate_compares_on_windows_after_the_champions_history(forecast, shops):
    plain = {"name": "gated", "series": "shop", "known": "price"}
    forecast(shops(60), **plain)
    too_soon = forecast(shops(62), **plain | LEARNERS)
    assert (too_soon.promoted, too_soon.gate.metric) == (False, None)
    assert not forecast(shops(70), **plain | LEARNERS, horizon=3).promoted
    better = forecast(shops(70), **plain | LEARNERS)
    assert (better.promoted, better.gate.rows) == (True, 2 * 6 * 4)
    assert 0 < better.gate.low < better.gate.difference
    worse = forecast(shops(80), **plain)
    assert (worse.promoted, worse.gate.difference < 0) == (False, True)


@pytest.mark.parametrize("metric", ["rmsse", "wape", "rmse", "mae", "pinball"])
def test_every_metric_heads_a_search(forecast, shops, metric):
    result = forecast(shops(), **LEARNERS | {"metric": metric, "families": "lightgbm", "trials": 1})
    assert result.estimate.value == result.scores[metric] < result.baseline


def test_quantiles_of_a_random_walk_widen_and_cover_it(forecast):
    walks = np.random.default_rng(0).normal(size=(150, 60)).cumsum(axis=1)
    frame = pd.DataFrame(walks).stack().rename_axis(["walk", "week"]).reset_index(name="units")
    result = forecast(frame, series="walk", families="naive", horizon=6)
    widths = (
        (result.forecast["quantile_0.9"] - result.forecast["quantile_0.1"])
        .to_numpy()
        .reshape(-1, 6)
    )
    assert 0.75 < result.coverage < 0.85
    assert np.median(widths[:, -1] / widths[:, 0]) == pytest.approx(6**0.5, rel=0.2)


def test_holidays_are_learned_and_forecast(forecast):
    days = pd.date_range("2021-01-01", "2024-11-25")
    closed = days.isin(pd.to_datetime(list(holidays.US(years=range(2021, 2025)))))
    noise = np.random.default_rng(0).normal(size=len(days))
    frame = pd.DataFrame({"week": days, "units": np.where(closed, 20, 100) + noise})
    result = forecast(frame, families="linear", holidays="us", horizon=5, metric="rmse")
    assert result.forecast["prediction"].tolist() == pytest.approx([100, 100, 20, 100, 100], abs=10)


def test_the_command_takes_a_config_resumes_and_writes_the_forecast(
    shops, store, tmp_path, monkeypatch, fits_in_this_process
):
    class Interrupting(automl.Progress):
        def trial_ended(self, objective, trial):
            if objective.name == "final":
                raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    shops().to_csv("weekly.csv", index=False)
    options = {
        "target": "units",
        "time": "week",
        "series": "shop",
        "horizon": 4,
        "trials": 2,
        "families": "theta",
    }
    with pytest.raises(KeyboardInterrupt):
        automl.forecast("weekly.csv", **options, tracking_uri=store, progress=Interrupting())
    (tmp_path / "job.yaml").write_text(json.dumps(options))
    done = command(
        store, "forecast", "weekly.csv", "--config", "job.yaml", "--output", "next.csv", "--json"
    )
    assert "Resuming" in done.stderr
    assert json.loads(done.stdout)["version"] == 1
    assert len(pd.read_csv("next.csv")) == 6 * 4
    assert "theta" in command(store, "leaderboard", "weekly").stdout


def test_a_finished_search_is_extended(forecast, shops):
    options = {"name": "longer", "series": "shop", "families": "ets,theta", "trials": 2}
    first, second = forecast(shops(), **options), forecast(shops(), **options, extend=True)
    studies = (result.studies["fold-1"] for result in (first, second))
    before, after = ([t.params for t in study.trials if t.params] for study in studies)
    assert (after[:2], len(after), second.version) == (before, 4, 2)
