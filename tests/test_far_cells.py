"""A number or a date far from the rest of its column throws nothing, and is named."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import root_mean_squared_error as rmse

import automl
from automl.cli.main import main
from automl.data import limits
from automl.data.table import ReadOptions, load_table
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.families.readable.coefficients import read_linear
from automl.model_selection.splitters import Rows
from automl.runtime.encoding.bounds import Bounds


def linear_table(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "noise"])
    frame["mostly_zero"] = (rng.random(rows) < 0.1) * rng.integers(1, 4, rows).astype(float)
    return frame.assign(y=2 * frame.a + frame.b + frame.mostly_zero + rng.normal(0, 0.1, rows))


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        *(("linear", {"scaling": each}) for each in ("standard", "minmax", "robust", "none")),
        ("linear", {"splines": 3, "powers": 2, "products": 4, "whiten": True, "pca": 0.999}),
        ("linear", {"ratios": 4, "imputation": "regression"}),
        ("linear", {"select": 2}),
        ("extra_trees", {"n_estimators": 20}),
        *((each, {}) for each in ("mars", "knn", "svm", "tree", "lightgbm", "xgboost")),
    ],
    ids=str,
)
def test_no_member_is_thrown_in_training_or_prediction(member_of, family, params):
    clean, spoilt, new = linear_table(), linear_table(), linear_table(seed=1)
    spoilt.loc[[3, 50, 90], "a"] = [1e9, -1e12, 9999]
    spoilt.loc[7, "mostly_zero"] = -1e9
    unspoilt, predict = (member_of(frame, family, **params) for frame in (clean, spoilt))

    assert rmse(new.y, predict(new)) < 1.2 * rmse(new.y, unspoilt(new)) + 0.05
    strange = new[:4].drop(columns="y").mask(np.eye(4, dtype=bool), 1e15)
    for member in (unspoilt, predict):
        assert np.abs(member(pd.concat([strange, -strange]))).max() < 2 * clean.y.abs().max()


@pytest.mark.parametrize(
    ("family", "params"), [("naive_bayes", {"var_smoothing": 0.05}), ("lda", {})], ids=str
)
def test_no_class_is_lost_to_a_far_cell(member_of, family, params):
    clean, new = (each.assign(y=each.y > 0) for each in (linear_table(), linear_table(seed=1)))
    spoilt = clean.assign(a=clean.a.mask(clean.index == 3, 1e9))
    unspoilt, predict = (member_of(frame, family, **params) for frame in (clean, spoilt))
    assert np.mean((predict(new) > 0.5) == (unspoilt(new) > 0.5)) > 0.95


def test_a_trend_in_dates_continues_despite_a_far_one():
    def dated(days):
        dates = np.datetime64("2023-01-01") + days
        return pd.DataFrame({"ends": dates.astype(str), "y": 100 + days / 5})

    frame = dated(np.random.default_rng(0).permutation(600)[:200])
    frame.loc[0] = ["9999-12-31", 160]
    model = automl.AutoMLRegressor(trials=1, outer_folds=2, families="linear", n_jobs=1)
    with pytest.warns(UserWarning, match="'ends'") as caught:
        model.fit(frame[["ends"]], frame.y)

    assert "1 value far from all its others, in row 1." in str(caught[0].message)
    later = dated(np.arange(600, 1500, 30))
    assert rmse(later.y, model.predict(later[["ends"]])) < 10


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.lognormal(0, 2, size),
        lambda rng, size: rng.pareto(1.2, size),
        lambda rng, size: rng.lognormal(size=size) * (rng.random(size) < 0.03),
        lambda rng, size: 1.0 * (rng.random(size) < 0.01),
        lambda rng, size: rng.choice([1.0, 2, 99], size, p=[0.45, 0.45, 0.1]),
    ],
    ids=["log-normal", "Pareto", "sparse", "rare flag", "common code"],
)
def test_real_long_tails_are_left_alone(draw):
    values = draw(np.random.default_rng(0), (400, 200))
    assert (Bounds.fit(values).transform(values) != values).any(axis=0).mean() <= 0.02


def test_a_readable_model_says_what_a_far_cell_counts_as(planned):
    frame = linear_table()
    frame.loc[3, "a"] = 1e9
    plan, table = planned(frame, families=("linear",), trials=1)
    request = EvaluationRequest(Rows.of(np.arange(len(frame))), None)
    [outcome] = run_job(plan.data, Job(Config.of(FAMILIES["linear"], {}), (request,), 0, np.inf))
    terms = read_linear(outcome.member, table)["coefficients.csv"].set_index("term")

    assert terms.coefficient["a"] == pytest.approx(2, abs=0.05)
    assert re.match(r"Above [\d.]+, a counts as missing", terms.meaning["a"])


def test_a_far_cell_hides_no_leak():
    frame = linear_table()
    frame["leak"] = (frame.y + frame.noise / 2).mask(frame.y == frame.y.max(), 1e9)
    warnings = load_table(frame, ReadOptions(target="y")).warnings
    assert any("'leak' alone gives the target away" in each for each in warnings)


def test_a_far_target_is_named_by_its_row_in_the_input():
    frame = linear_table()
    frame.loc[[2, 7], "y"] = [np.nan, 1e9]
    [warning] = load_table(frame, ReadOptions(target="y")).warnings
    assert warning.startswith("'y' has 1 value far from all its others, in row 8.")


def test_far_cells_do_not_merge_clusters(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(150) % 2
    frame = pd.DataFrame({"a": 10.0 * truth + rng.normal(size=150), "b": rng.normal(size=150)})
    spoilt = frame.assign(a=frame.a.mask(frame.index < 4, 1e9))
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    result = automl.cluster(spoilt, name="blobs", trials=4, families="kmeans", tracking_uri=uri)

    found = automl.load("blobs", uri).predict(frame).prediction
    assert abs(np.corrcoef(found, truth)[0, 1]) == pytest.approx(1)
    assert "'a' has 4 values far from all its others" in result.warnings[0]
    assert {cluster.traits[0] for cluster in result.clusters} == {"high a", "low a"}


def test_the_search_shows_the_value_and_logs_only_its_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = linear_table()
    frame.loc[7, "noise"] = 987654321
    frame.to_csv("table.csv", index=False)
    options = "--target y --trials 1 --outer-folds 2 --families linear --jobs 1"
    done = run("search", "table.csv", *options.split())
    (tmp_path / "table.csv").unlink()

    assert "Far in 'noise': 987654321 in row 8." in done.stderr
    assert "'noise' has 1 value far from all its others, in row 8." in done.stdout
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"far from all its others" in stored
    assert b"987654321" not in stored


def test_predict_counts_far_values_and_unknown_categories(searched, tmp_path, monkeypatch):
    def notes(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        done = run(
            "predict", searched.name, tmp_path / "new.csv", "--tracking-uri", searched.tracking_uri
        )
        return done.stderr.splitlines()

    monkeypatch.setattr(limits, "CHUNK_ROWS", 100)
    frame = searched.frame.copy()
    assert notes(frame) == []
    frame.loc[[0, 150, 230], "signal"] = [1e9, -1e9, 500]
    frame.loc[0, "noise"] = 1e9
    frame.loc[5, "plan"] = "gold"
    assert notes(frame) == [
        "3 rows hold a value far outside the training range, in 'signal' (3), 'noise' (1).",
        "1 row holds a category that training did not have, in 'plan' (1).",
    ]
