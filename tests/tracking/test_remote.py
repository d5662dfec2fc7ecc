"""A tracking server that falters, and the passwords in its address."""

import base64
import json
import logging
import os
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given, strategies as st

from automl import AutoMLError
from automl.text import with_password_encoded, without_password
from automl.tracking import remote
from automl.tracking.environment import environment
from automl.tracking.store import open_store


class Faltering(BaseHTTPRequestHandler):
    """Fails as its server's `faults` say, one for each request, and then answers."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(self.path)
        self.server.login = self.headers["Authorization"]
        fault = self.server.faults.pop(0) if self.server.faults else 200
        if fault != "hang up":
            self.send_response(fault)
            self.end_headers()
            self.wfile.write(json.dumps({"experiment_id": "7"}).encode() if fault == 200 else b"No")

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(remote, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(remote, "OPENING_SECONDS", 0)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Faltering) as server:
        server.faults, server.calls, server.address = [], [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["hang up", 502, 503, 429])
def test_a_hiccup_is_survived(fault, server):
    store = open_store(f"http://{server.address}", create=True)
    server.faults = [fault] * 6
    assert store.client.create_experiment("churn") == "7"


def test_a_refusal_is_not_repeated(server):
    server.faults = [401]
    with pytest.raises(AutoMLError, match="401"):
        open_store(f"http://{server.address}", create=True)
    assert len(server.calls) == 1


def test_a_version_is_never_asked_for_twice(server):
    store = open_store(f"http://{server.address}", create=True)
    server.faults = [200, "hang up"]
    with pytest.raises(AutoMLError, match="Cannot write"), store.writing():
        store.client.create_model_version("churn", "s3://bucket/model", await_creation_for=0)
    assert sum("model-versions/create" in call for call in server.calls) == 1


def test_a_run_whose_reply_was_lost_is_not_made_twice(server, store, monkeypatch):
    client, create = (
        open_store(f"http://{server.address}", create=True).client,
        store.client.create_run,
    )

    def unanswered(*arguments):
        monkeypatch.setattr(store.client, "create_run", create)
        create(*arguments)
        raise ConnectionResetError

    twin = create("0", 1000, {"automl.search": "another"}, "trial")
    monkeypatch.setattr(client, "_client", store.client)
    monkeypatch.setattr(store.client, "create_run", unanswered)
    run = client.create_run("0", 1000, {"automl.search": "ours"}, "trial")
    found = [run.info.run_id for run in store.client.search_runs(["0"])]
    assert sorted(found) == sorted([twin.info.run_id, run.info.run_id])


def test_a_server_that_stays_away_is_waited_for_once(server, monkeypatch):
    store = open_store(f"http://{server.address}", create=True)
    server.faults = [503] * 1_000
    monkeypatch.setattr(remote, "PATIENCE_SECONDS", 0)
    with pytest.raises(AutoMLError, match=f"{server.address} has not answered"):
        store.client.create_experiment("churn")
    monkeypatch.setattr(remote, "PATIENCE_SECONDS", 30)
    server.calls.clear()
    with pytest.raises(AutoMLError, match="has not answered"):
        store.client.set_terminated("run")
    assert server.calls == []


def test_a_password_reaches_the_server_as_it_was_typed(server):
    open_store(f"http://ann:p@ss/w#r?d: 1%40@{server.address}", create=True)
    assert base64.b64decode(server.login.split()[1]) == b"ann:p@ss/w#r?d: 1@"


@pytest.mark.parametrize("in_variable", [False, True])
@pytest.mark.parametrize(
    "uri",
    [
        "http://ann:hush1@{}",
        "https://ann@corp.example:hush1/hush2#hush3@hush4 hush5@{}/mlflow",
        "http://ann:hush1%40hush2@{}x",
        "http://{}?user=ann&password=hush1@hush2",
        "postgresql+psycopg2://ann:hush1@hush2/hush3@{}/runs",
        "postgresql+psycopg2://{}/runs?user=ann&password=hush1 hush2&sslmode=bogus",
        "postgres://ann:hush1@{}/runs",
        "mysql+nodriver://ann:hush1@{}/runs",
        "http:/ann:hush1@{}",
        "ann:hush1@{}",
        "sqlite://ann:hush1@{}",
    ],
)
def test_no_failure_shows_a_password(uri, in_variable, monkeypatch, caplog, capfd):
    for logger in (None, "mlflow", "urllib3", "sqlalchemy"):
        caplog.set_level(logging.DEBUG, logger)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        if in_variable:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(address))
        with pytest.raises(AutoMLError, match=address) as raised:
            open_store(None if in_variable else uri.format(address), create=True)
    said = [*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()]
    assert "hush" not in "".join(said)


def test_other_libraries_log_no_password(server, caplog):
    store = open_store(f"http://ann:hush@{server.address}", create=True)
    try:
        raise OSError(f"No route to {store.uri}")
    except OSError:
        logging.getLogger("urllib3.new").exception("Retrying %s at 100%%", store.uri)
    assert "hush" not in caplog.text
    assert f"Retrying {store.shown_uri} at 100%" in caplog.text
    assert f"OSError: No route to {store.shown_uri}" in caplog.text


@given(st.text("ab1@:/?#&;= \n[]é\\", min_size=1), st.booleans())
def test_any_password_is_found(password, is_encoded):
    uri = f"postgresql://ann:{quote(password) if is_encoded else password}@db:5432/runs"
    assert without_password(uri) == "postgresql://ann@db:5432/runs"
    assert unquote(urlsplit(with_password_encoded(uri)).password) == password


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("mysql://db:1/runs?password=p@w&ssl=1", "mysql://db:1/runs?password=&ssl=1"),
        ("mssql:///?odbc_connect=UID%3Da%3BPWD%3Dpw", "mssql:///?odbc_connect=UID%3Da%3BPWD%3D"),
        ("ann:pw@scheduler:8786", "ann@scheduler:8786"),
        ("http://[::1]:5000", "http://[::1]:5000"),
        ("sqlite:///C:/me@work/runs.db", "sqlite:///C:/me@work/runs.db"),
    ],
)
def test_without_password(uri, shown):
    assert without_password(uri) == shown


def test_settings_of_two_threads_may_end_in_any_order():
    first, second = environment(AUTOML_TEST="1"), environment(AUTOML_TEST="2")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert os.environ["AUTOML_TEST"] == "2"
    second.__exit__(None, None, None)
    assert "AUTOML_TEST" not in os.environ
