"""MLflow's own server, `evaluate` and Spark UDF, on a model that a search registered."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from itertools import product
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from click.testing import CliRunner
from sklearn.metrics import recall_score, roc_auc_score

import automl
from automl.cli.main import main
from automl.data.table import ReadOptions, load_table
from automl.serving.saving import inputs_of
from automl.tracking.environment import environment

MANUAL = Path(__file__).parents[2] / "docs" / "mlflow-tools.md"


def example_under(heading):
    section = MANUAL.read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture(scope="module")
def model(searched):
    return automl.load(searched.name, searched.tracking_uri)


@pytest.fixture(scope="module")
def exported(searched, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "churn-model"
    arguments = ["export", searched.name, str(folder), "--tracking-uri", searched.tracking_uri]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def post(exported):
    """Calls MLflow's own server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["mlflow", "models", "serve", "--model-uri", exported, "--env-manager", "local"]
    command += ["--host", "127.0.0.1", "--port", port]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=exported.parent, env=os.environ | path, **options) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            url = f"http://127.0.0.1:{port}/invocations"
            yield lambda body: requests.post(url, json=body, timeout=120)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def rows(customers):
    frame = customers(rows=5, seed=1).drop(columns="y")
    frame.loc[1, ["plan", "age [years]"]] = None
    return frame


def as_json(frame):
    return frame.astype(object).where(frame.notna(), None)


@pytest.mark.parametrize(
    ("key", "layout"),
    [*product(["instances", "inputs"], ["records", "list"]), ("inputs", "one row")],
)
def test_the_server_takes_each_layout(key, layout, post, model, rows):
    is_single = layout == "one row"
    body = as_json(rows).to_dict("records")[1] if is_single else as_json(rows).to_dict(layout)
    reply = post({key: body})
    assert reply.ok, reply.text
    expected = model.predict(rows[1:2] if is_single else rows).reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.DataFrame(reply.json()["predictions"]), expected)


def test_the_server_gives_the_same_reasons(post, model, rows):
    reply = post({"inputs": as_json(rows).to_dict("records"), "params": {"explain": True}})
    assert "NaN" not in reply.text
    answers = pd.DataFrame(reply.json()["predictions"])
    expected = model.predict(as_json(rows), explain=True)
    assert as_json(answers).to_dict("list") == as_json(expected).to_dict("list")


def test_the_server_passes_on_what_is_wrong(post, rows):
    reply = post({"instances": as_json(rows.assign(signal="a lot")).to_dict("records")})
    assert reply.status_code == 400
    assert "Column 'signal' holds 'a lot'" in reply.json()["message"]


def test_the_saved_example_is_served(post, exported):
    body = json.loads((exported / "serving_input_example.json").read_text())
    assert post(body).json()["predictions"][0]["prediction"] in ("yes", "no")


def test_the_signature_types_the_answers_and_turns_no_table_away(exported, model, rows):
    pyfunc = mlflow.pyfunc.load_model(exported)
    types = [column.type.name for column in pyfunc.metadata.get_output_schema()]
    assert types == ["string", "double", "double"]
    pd.testing.assert_frame_equal(
        pyfunc.predict(rows.rename(columns=str.upper)), model.predict(rows)
    )
    with pytest.raises(ValueError, match=r"udf\(struct"):
        pyfunc.predict(rows.set_axis([*"01234"], axis=1))


def test_each_type_has_an_example_that_it_reads():
    rng, days = np.random.default_rng(0), np.arange(60) % 28 + 1
    words = np.array([f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"])
    columns = {
        "number": [f"{day},5 kg" for day in days],
        "boolean": np.where(days % 2, "yes", "no"),
        "category": rng.choice(["a", "b", "c"], 60),
        "date": [f"{day}/03/2021" for day in days],
        "text": [" ".join(rng.choice(words, 9)) for _ in days],
        "time of day": [f"{day % 12 + 1}:15 pm" for day in days],
        "duration": pd.to_timedelta(days * 5, unit="h"),
        "list of tags": [list(rng.choice(words[:4], 2)) for _ in days],
        "list of numbers": list(rng.normal(size=(60, 3))),
    }
    schema = load_table(pd.DataFrame(columns).assign(y=days % 3), ReadOptions(target="y")).schema
    inputs = inputs_of(schema.columns)
    assert {column.name: column.type for column in inputs} == {name: name for name in columns}
    example = pd.DataFrame([{column.name: column.example for column in inputs}])
    assert not np.isnan(schema.read(example).values).any()


def test_the_manuals_way_to_evaluate(exported, model, customers, store, monkeypatch):
    frame = customers(rows=60, seed=1).rename(columns={"y": "churned"})
    shutil.copytree(exported, "churn-model")
    frame.to_csv("labelled.csv", index=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    names = {}
    exec(example_under("Evaluating"), names)
    metrics, answers, truth = names["result"].metrics, model.predict(frame), frame["churned"]
    assert metrics["recall_score"] == recall_score(truth, answers["prediction"], pos_label="yes")
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(truth, answers["probability_yes"]))


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    with (
        environment(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1"),
        session.config("spark.sql.execution.arrow.maxRecordsPerBatch", 64).getOrCreate() as spark,
    ):
        yield spark


@pytest.mark.spark
def test_spark_scores_a_table_as_the_manual_says(spark, exported, model, customers, monkeypatch):
    frame = customers(rows=300, seed=1).assign(id=range(300))
    frame.loc[::7, "plan"] = None
    monkeypatch.chdir(exported.parent)
    frame.to_parquet("customers.parquet")
    code = example_under("Spark").replace(
        "customers.parquet", str(Path("customers.parquet").absolute())
    )
    exec(code, names := {"spark": spark})
    answers = pd.DataFrame([row.asDict() for row in names["scored"].sort("id").collect()])
    expected = model.predict(frame)
    pd.testing.assert_frame_equal(answers[expected.columns], expected)


@pytest.mark.spark
def test_spark_gives_a_registered_regressions_intervals(spark, store, register, monkeypatch):
    from pyspark.sql.functions import struct

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    uri, table = register(store).model_uri, spark.createDataFrame([(5.0,)], "x double")
    columns = "prediction double, lower double, upper double"
    plain = mlflow.pyfunc.spark_udf(spark, uri)
    wide = mlflow.pyfunc.spark_udf(spark, uri, columns, params={"interval": 0.9})
    assert tuple(table.select(plain(struct("x")), wide(struct("x"))).first()) == (5, (5, 3, 7))
