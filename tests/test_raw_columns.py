"""A model of lists, durations, zoned times and long codes, in every way of using it."""

import http.client
import json
import threading

import numpy as np
import pandas as pd
import pytest
import uvicorn
from click.testing import CliRunner
from numpy.testing import assert_allclose

import automl
from automl.cli.main import main
from automl.serving.listening import LOOPBACK, listen
from automl.serving.rest import scoring_app

OPTIONS = {"trials": 1, "families": "linear", "outer_folds": 2, "inner_folds": 2, "jobs": 1}


def orders(seed, rows=90):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "tags": [rng.permutation(["red", "big", "old"])[:2] for _ in range(rows)],
            "vec": [tuple(pair) for pair in rng.normal(size=(rows, 2)).round(4).tolist()],
            "wait": pd.to_timedelta(rng.integers(0, 250_000, rows), "s"),
            "at": pd.Timestamp("2024-01-01", tz="America/Los_Angeles")
            + pd.to_timedelta(rng.integers(0, 5_000, rows), "h"),
            "item": 7_300_000_000_000_000_001 + rng.integers(0, 3, rows),
        }
    )
    is_red = frame["tags"].map(lambda tags: "red" in tags)
    return frame.assign(y=np.where(is_red, "keep it", "churn"))


def served(model, body):
    server = uvicorn.Server(uvicorn.Config(scoring_app(model), lifespan="off", log_config=None))
    with listen(LOOPBACK, 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        connection = http.client.HTTPConnection(LOOPBACK, listener.getsockname()[1], timeout=60)
        try:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/invocations", json.dumps(body), headers)
            return json.load(connection.getresponse())
        finally:
            connection.close()
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    uri = f"sqlite:///{tmp_path_factory.mktemp('orders')}/mlflow.db"
    frame = orders(0)
    frame.loc[frame.index[frame["y"] == "keep it"][0], "y"] = "KEEP IT"
    automl.search(frame, target="y", name="orders", tracking_uri=uri, **OPTIONS)
    return uri


def test_every_format_gets_the_same_answer(store, tmp_path):
    new, model = orders(1), automl.load("orders", tracking_uri=store)
    expected = model.predict(new, explain=True)
    assert expected["prediction"].tolist() == new["y"].tolist()
    assert set(expected["reason_1"]) == {"tags[red]"}
    assert set(expected["reason_1_value"]) == {"True", "False"}

    new.to_csv(tmp_path / "new.csv", index=False)
    new.to_parquet(tmp_path / "new.parquet")
    new.to_json(tmp_path / "new.jsonl", orient="records", lines=True, date_format="iso")
    for name in ("new.csv", "new.parquet", "new.jsonl"):
        arguments = [tmp_path / name, "--output", tmp_path / "out.csv", "--tracking-uri", store]
        done = CliRunner().invoke(main, ["predict", "orders", *map(str, arguments)])
        assert done.exit_code == 0, done.output
        answers = pd.read_csv(tmp_path / "out.csv")
        assert_allclose(answers["probability_churn"], expected["probability_churn"])

    records = json.loads(new.to_json(orient="records", date_format="iso"))
    answers = pd.DataFrame(served(model, {"dataframe_records": records})["predictions"])
    assert_allclose(answers["probability_churn"], expected["probability_churn"])


def test_evaluate_matches_retyped_labels_and_sees_drift_in_a_vector(store):
    new = orders(2, rows=200).replace({"y": {"keep it": "Keep_it"}})
    new["vec"] = [[first + 3, second] for first, second in new["vec"]]
    result = automl.evaluate("orders", new, tracking_uri=store)
    assert (result.labelled, result.unknown_labels) == (200, 0)
    assert [drift.column for drift in result.columns if drift.alarms] == ["vec[0]"]


def test_the_gate_knows_the_same_rows_from_a_csv_file(store, tmp_path):
    orders(0).to_csv(tmp_path / "again.csv", index=False)
    again = automl.search(
        tmp_path / "again.csv", target="y", name="orders", tracking_uri=store, **OPTIONS
    )
    assert again.gate.rows == 90


def test_a_metric_for_quantities_makes_ratings_one(store):
    frame = pd.DataFrame({"x": np.arange(30) % 7, "y": np.arange(30) % 5 + 1})
    result = automl.search(frame, target="y", metric="rmse", tracking_uri=store, **OPTIONS)
    assert result.task == "regression"
