"""An S3 artifact store, and the stores that are refused before the first fit."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from click.testing import CliRunner
from mlflow.store.artifact import s3_artifact_repo

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.supervised import search as workflow
from automl.tracking import store as stores

QUICK = {"name": "houses", "trials": 1, "families": "linear", "outer_folds": 2, "jobs": 1}


@pytest.fixture
def s3(endpoint, local_aws, monkeypatch):
    """Points boto3 at the local server, and away from any real account."""
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    forget_clients()
    yield boto3.Session().client("s3", "us-east-1")
    forget_clients()


def forget_clients():
    boto3.DEFAULT_SESSION = None
    s3_artifact_repo._cached_get_s3_client.cache_clear()


@pytest.fixture
def refusal(customers, monkeypatch):
    """The message with which a search stops. A fit fails the test."""
    monkeypatch.setattr(workflow, "run_nested", lambda *_, **__: pytest.fail("It began to fit."))

    def search(**options):
        with pytest.raises(AutoMLError) as caught:
            automl.search(customers("regression", 60), "y", **QUICK, **options)
        return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])

    return search


def test_a_bucket_holds_the_plots_the_report_and_the_model(s3, store, customers, monkeypatch):
    s3.create_bucket(Bucket="models")
    store.client.create_experiment("houses", "s3://models/houses")
    frame = customers("regression", 60)
    automl.search(frame, "y", **QUICK)

    keys = {file["Key"].rpartition("/")[2] for file in s3.list_objects(Bucket="models")["Contents"]}
    assert {"residuals.svg", "report.html", "MLmodel"} <= keys
    assert automl.load("houses").predict(frame)["prediction"].corr(frame["y"]) > 0.9
    assert CliRunner().invoke(main, ["report", "houses"]).exit_code == 0

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    forget_clients()
    for command in (["report", "houses", "--output", "again.html"], ["export", "houses", "out"]):
        assert "s3://models: no credentials" in CliRunner().invoke(main, command).stderr


def test_a_missing_bucket(s3, store, refusal):
    store.client.create_experiment("houses", "s3://absent/houses")
    message = refusal()
    assert "s3://absent: the bucket does not exist" in message
    assert "fits are kept" not in message


def test_a_missing_profile(s3, store, refusal, monkeypatch):
    store.client.create_experiment("houses", "s3://models/houses")
    monkeypatch.setenv("AWS_PROFILE", "absent")
    assert "AWS_PROFILE names does not exist" in refusal()


def test_missing_credentials(s3, store, refusal, monkeypatch):
    store.client.create_experiment("houses", "s3://models/houses")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "Set AWS_ACCESS_KEY_ID" in refusal()


def test_a_missing_package(s3, store, refusal, monkeypatch):
    store.client.create_experiment("houses", "s3://models/houses")
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "pip install boto3" in refusal()


class Mlflow2(BaseHTTPRequestHandler):
    """Answers as MLflow 2.22 does: it has experiments, and a web page for what it lacks."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        is_known = self.path == "/api/2.0/mlflow/experiments/search"
        self.send_response(200 if is_known else 404)
        self.end_headers()
        self.wfile.write(b"{}" if is_known else b"<!doctype html>\n<title>404 Not Found</title>")

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("path", "said"), [("", "older than MLflow 3"), ("/wiki", "a web page")])
def test_a_server_that_could_not_take_the_model(path, said, refusal):
    with HTTPServer(("127.0.0.1", 0), Mlflow2) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            message = refusal(tracking_uri=f"http://127.0.0.1:{server.server_port}{path}")
        finally:
            server.shutdown()
    assert said in message
    assert "<" not in message


@pytest.mark.parametrize(
    ("runs", "registry"),
    [
        ("databricks", ""),
        ("databricks://profile", ""),
        ("https://example.cloud.databricks.com/", ""),
        ("sqlite:///runs.db", "databricks-uc"),
    ],
)
def test_databricks_is_refused_without_a_connection(runs, registry, monkeypatch, tmp_path):
    monkeypatch.setattr(stores, "Remote", lambda *_, **__: pytest.fail("It tried to connect."))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", runs)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry)
    with pytest.raises(AutoMLError, match="Databricks"):
        stores.open_store(None, create=True)
    assert list(tmp_path.iterdir()) == []
