"""Counts, amounts, exposures and quantiles, through the public names."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from mlflow.pyfunc import load_model
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import automl
from automl.cli.main import main

QUICK = {"trials": 2, "outer_folds": 3, "families": "linear,lightgbm", "jobs": 1}


def policies(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"years": rng.uniform(0.05, 2, rows), "power": rng.normal(size=rows)})
    frame["region"] = rng.choice(["town", "country"], rows)
    rate = np.exp(0.5 * frame["power"] + 0.4 * (frame["region"] == "town"))
    return frame.assign(y=rng.poisson(rate * frame["years"])), rate


def waits(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"load": rng.uniform(0, 2, rows), "other": rng.normal(size=rows)})
    return frame.assign(y=np.exp(frame["load"]) * rng.exponential(size=rows))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('counts')}/mlflow.db"


@pytest.fixture(scope="module")
def claims(store):
    frame, _ = policies(900, 0)
    frame.loc[:2, "years"] = 0
    return automl.search(frame, "y", exposure="years", name="claims", tracking_uri=store, **QUICK)


@pytest.fixture(scope="module")
def quantiles(store):
    options = QUICK | {"trials": 3, "quantiles": [0.9, 0.1], "tracking_uri": store}
    return automl.search(waits(600, 0), "y", name="waits", **options)


def described(name, store):
    """The version's description, and the words of its report."""
    version = MlflowClient(store, store).get_model_version(name, "1")
    page = CliRunner().invoke(main, ["report", name, "--output", "-", "--tracking-uri", store])
    words = " ".join(re.sub("<[^>]*>", "", page.stdout).split())
    return html.unescape(version.description), html.unescape(words)


def test_the_registry_and_the_report_name_the_exposure(claims, store):
    description, report = described("claims", store)
    assert "It predicts 'y', a number, in proportion to 'years'." in description
    assert "predicts the value of y, in proportion to years." in report


def test_the_registry_and_the_report_name_the_quantiles(quantiles, store):
    description, report = described("waits", store)
    rows = quantiles.predictions.query("repeat == 1")
    held = rows["truth"].between(rows["quantile_0.1"], rows["quantile_0.9"]).mean()
    assert "It predicts the quantiles 0.1, 0.9 of 'y'." in description
    assert "predicts the 0.1 and 0.9 quantiles of y." in report
    assert f"to its 0.9 quantile for {held:.0%} of the rows. The aim is 80%." in report


def test_mlflow_alone_predicts_exposures_and_quantiles(claims, quantiles, store, tmp_path):
    for result, rows in ((claims, policies(5, 1)[0]), (quantiles, waits(5, 1))):
        folder = str(tmp_path / result.name)
        CliRunner().invoke(main, ["export", result.name, folder, "--tracking-uri", store])
        model = load_model(folder)
        answers = model.predict(rows.to_dict("records"), params={"interval": 0.8})
        pd.testing.assert_frame_equal(answers, result.model.predict(rows, interval=0.8))
        declared = model.metadata.get_output_schema().input_names()
        assert model.predict(model.input_example).columns.tolist() == declared


def test_the_prediction_is_the_rate_times_the_exposure(claims, store):
    model, (frame, rate) = automl.load("claims", store), policies(500, 1)
    once, twice, none = (
        model.predict(frame.assign(years=frame["years"] * factor))["prediction"]
        for factor in (1, 2, 0)
    )
    assert twice.to_numpy() == pytest.approx(2 * once.to_numpy(), rel=1e-12)
    assert not none.any()
    assert np.abs(np.log(once / frame["years"] / rate)).mean() < 0.1
    assert "Set aside 3 rows with an exposure of zero." in claims.notes


def test_an_exposure_brings_the_poisson_deviance_and_a_baseline_rate(claims):
    rows, frame = claims.predictions, policies(900, 0)[0][3:]
    scores = [
        mean_poisson_deviance(fold["truth"], fold["prediction"])
        for _, fold in rows.groupby(["repeat", "fold"])
    ]
    assert claims.metric == "poisson"
    assert claims.estimate.value == pytest.approx(np.mean(scores))
    assert rows["prediction"].sum() == pytest.approx(rows["truth"].sum(), rel=0.03)
    flat = frame["years"] * frame["y"].sum() / frame["years"].sum()
    assert claims.baseline == pytest.approx(mean_poisson_deviance(frame["y"], flat), rel=0.01)


@pytest.mark.parametrize(("cell", "shown"), [(None, "an empty cell"), (-1, "-1")])
def test_a_new_row_needs_its_exposure(claims, store, cell, shown):
    frame = policies(3, 1)[0].assign(years=[1, cell, 1])
    with pytest.raises(automl.AutoMLError, match=f"'years' is the exposure, and holds {shown}"):
        automl.load("claims", store).predict(frame)


def test_a_file_of_several_chunks_is_predicted(claims, store, tmp_path, monkeypatch):
    monkeypatch.setattr("automl.data.limits.CHUNK_ROWS", 100)
    frame = policies(120, 1)[0]
    frame.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    arguments = ["predict", "claims", str(tmp_path / "new.csv"), "--tracking-uri", store]
    done = CliRunner().invoke(main, [*arguments, "--output", str(tmp_path / "out.csv")])
    assert done.exit_code == 0, done.output
    found = pd.read_csv(tmp_path / "out.csv")["prediction"].to_numpy()
    assert found == pytest.approx(claims.model.predict(frame)["prediction"].to_numpy())


def test_evaluate_leaves_out_rows_that_the_metric_cannot_score(claims, store):
    frame = policies(300, 1)[0]
    frame.loc[0, "y"], frame.loc[1, ["years", "y"]] = -1, (0, 2)
    evaluation = automl.evaluate("claims", frame, tracking_uri=store)
    predicted = claims.model.predict(frame[2:])["prediction"]
    assert evaluation.score.value == pytest.approx(mean_poisson_deviance(frame["y"][2:], predicted))
    assert "Left out 1 row, since poisson needs a target that is zero or more." in evaluation.notes


def test_quantiles_hold_their_share_and_never_cross(quantiles, store):
    model, frame = automl.load("waits", store), waits(3000, 1)
    found = model.predict(frame)
    assert list(found) == ["prediction", "quantile_0.1", "quantile_0.9"]
    below = found.ge(frame["y"], axis=0).mean()
    assert below.to_list() == pytest.approx([0.5, 0.1, 0.9], abs=0.05)
    far = model.predict(frame.assign(load=np.linspace(-9, 9, 3000), other=9 * frame["other"]))
    assert (np.diff(far[["quantile_0.1", "prediction", "quantile_0.9"]]) >= 0).all()
    assert far.min(axis=None) >= 0


def test_quantiles_are_scored_by_pinball_loss_everywhere(quantiles, store, monkeypatch):
    def loss(truth, rows):
        return np.mean([mean_pinball_loss(truth, rows[f"quantile_{q}"], alpha=q) for q in levels])

    levels, folds = (0.1, 0.9), quantiles.predictions.groupby(["repeat", "fold"])
    assert quantiles.estimate.value == pytest.approx(np.mean([loss(f.truth, f) for _, f in folds]))
    assert quantiles.beats_baseline
    frame = waits(300, 1)
    evaluation = automl.evaluate("waits", frame, tracking_uri=store)
    assert evaluation.score.value == pytest.approx(loss(frame["y"], quantiles.model.predict(frame)))
    explained = automl.load("waits", store).predict(frame[:3], interval=0.8, explain=True)
    effects = explained.filter(regex="base_value|effect").sum(axis=1)
    assert effects.to_list() == pytest.approx(explained["prediction"].to_list())

    runs = Path(store.removeprefix("sqlite:///")).parent / "mlruns"
    [page] = runs.glob(f"**/{quantiles.run_id}/**/report.html")
    assert "quantiles: 0.1,0.9" in page.with_name("config.yaml").read_text(encoding="utf-8")
    [script] = re.findall(r'id="recompute"><code>(.*?)</code>', page.read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(page.parent)
    exec(html.unescape(script), {"print": (printed := []).append})
    assert printed == [pytest.approx(quantiles.estimate.value)]
    assert "At or below it" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("levels", "compared"), [("[0.1, 0.9]", True), ("0.8", False)])
def test_the_gate_compares_only_the_same_quantiles(quantiles, store, tmp_path, levels, compared):
    waits(600, 0).to_csv(tmp_path / "waits.csv", index=False)
    (tmp_path / "waits.yaml").write_text(f"target: y\nquantiles: {levels}\nfamilies: knn")
    arguments = ["search", str(tmp_path / "waits.csv"), "--config", str(tmp_path / "waits.yaml")]
    arguments += ["--trials", "1", "--outer-folds", "5", "--jobs", "1", "--tracking-uri", store]
    done = CliRunner().invoke(main, [*arguments, "--json"])
    gate = json.loads(done.stdout)["gate"]
    assert not gate["passed"]
    assert ("scores worse" if compared else "the quantiles 0.8 and the champion") in gate["reason"]


def test_the_estimator_predicts_quantiles():
    frame = waits(300, 0)
    options = {"trials": 1, "outer_folds": 3, "families": "linear", "n_jobs": 1}
    model = automl.AutoMLRegressor(quantiles=0.8, **options).fit(frame[["load"]], frame["y"])
    assert model.predict_quantiles(frame[["load"]])[:, 0] == pytest.approx(
        model.predict(frame[["load"]])
    )
    assert np.mean(frame["y"] <= model.predict(frame[["load"]])) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("options", [{"metric": "poisson"}, {"quantiles": (0.2, 0.8)}])
def test_a_booster_carries_growth_on(finished, options):
    month = np.arange(480) // 4
    means = 200 * 1.01**month if "metric" in options else 200 + 3 * month
    frame = pd.DataFrame({"month": month, "y": np.random.default_rng(0).poisson(means)})
    reading = {"time": "month", "quantiles": "0.2,0.8" if "quantiles" in options else None}
    model = finished(
        frame[:400],
        reading,
        metric=options.get("metric"),
        trials=2,
        outer_folds=1,
        families=("lightgbm",),
    ).model
    assert model.predict(frame[400:])["prediction"].to_numpy() == pytest.approx(
        means[400:], rel=0.06
    )


@pytest.mark.parametrize(
    ("options", "cells", "words"),
    [
        ({"metric": "poisson"}, {"y": -1}, "zero or more, but 'y' is -1 in row 8"),
        ({"metric": "tweedie"}, {"y": -1}, "in row 8"),
        ({"metric": "rmsle"}, {"y": -1}, "in row 8"),
        ({"metric": "gamma"}, {"y": 0}, "above zero, but 'y' is 0 in row 8.*tweedie"),
        ({"metric": "mape"}, {"y": 0}, "not zero, but 'y' is 0 in row 8.*wape"),
        ({"exposure": "load"}, {"load": -2}, "'load' holds '?-2.0'? in row 8"),
        ({"exposure": "load"}, {"load": np.nan}, "in row 8"),
        ({"exposure": "load", "weight": "load"}, {}, "is the exposure, so it cannot also"),
        ({"exposure": "load", "metric": "rmsle"}, {}, "not both"),
        ({"exposure": "load", "quantiles": 0.5}, {}, "not both"),
        ({"exposure": "load", "shape": "2x1"}, {}, "not both"),
        ({"quantiles": 0.5, "metric": "rmse"}, {}, "not both"),
        ({"quantiles": "10,90"}, {}, "holds '10'. Give levels between 0 and 1"),
        ({"quantiles": ["median"]}, {}, "holds 'median'"),
        ({"metric": "pinball"}, {}, "needs quantiles"),
    ],
)
def test_refusals(tmp_path, options, cells, words):
    frame = waits(60, 0)
    frame.loc[0, "y"] = np.nan
    for column, cell in cells.items():
        frame.loc[7, column] = cell
    with pytest.raises(automl.AutoMLError, match=words):
        automl.search(frame, "y", tracking_uri=f"sqlite:///{tmp_path}/mlflow.db", **options)
    assert not list(tmp_path.iterdir())
