"""`automl serve`: requests in every form, good and bad."""

import http.client
import io
import json
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
import uvicorn
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st

from automl.cli.main import main
from automl.data.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS
from automl.runtime.columns import BooleanColumn, CategoryColumn, DateColumn, NumberColumn
from automl.runtime.schema import Schema
from automl.serving.listening import LOOPBACK, listen
from automl.serving.rest import scoring_app
from automl.supervised.model import Model

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
BIG = 2**60 + 1
SCHEMA = Schema(
    (
        NumberColumn("größe"),
        CategoryColumn("code", levels=("7", "007")),
        CategoryColumn("account", levels=(str(BIG - 1), str(BIG))),
        DateColumn("day"),
        BooleanColumn("member"),
    )
)
NAMES = [*SCHEMA.names]
ROWS = [
    [1.5, "007", BIG, "1970-01-03", True],
    [None, "7", None, None, None],
    [2, None, BIG - 1, "1970-01-02T12:00:00Z", False],
]
READ = [[1.5, 1, 1, 2, 1], [None, 0, None, None, None], [2, None, 0, 1.5, 0]]
RECORD = dict(zip(NAMES, ROWS[0], strict=True))


def call(port, body=b"", kind=JSON, path="/invocations", method="POST", **headers):
    if kind == JSON and isinstance(body, dict | list):
        body = json.dumps(body)
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=60)
    try:
        body = body.encode() if isinstance(body, str) else body
        connection.request(method, path, body, {"Content-Type": kind, **headers} if kind else {})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def port():
    """Serves a model that answers with what it has read, so that any difference shows."""

    def predict(frame, **options):
        return pd.DataFrame(SCHEMA.read(frame).values, columns=NAMES).assign(**options)

    app = scoring_app(SimpleNamespace(schema=SCHEMA, params=Model.params, predict=predict))
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
    with listen(LOOPBACK, 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


FORMS = {
    "split": lambda rows: ({"dataframe_split": rows.to_dict("split")}, JSON),
    "records": lambda rows: ({"dataframe_records": rows.to_dict("records")}, JSON),
    "instances": lambda rows: ({"instances": rows.to_dict("records"), "params": None}, JSON),
    "inputs": lambda rows: ({"inputs": rows.iloc[:, ::-1].assign(extra=1).to_dict("list")}, JSON),
    "json with a mark": lambda rows: (
        "\ufeff" + json.dumps({"inputs": rows.to_dict("list")}),
        JSON,
    ),
    "csv": lambda rows: (csv(rows), "Text/CSV; charset=UTF-8; header=present"),
    "excel": lambda rows: (
        "\ufeff" + csv(rows, sep=";", lineterminator="\r\n").replace(".", ","),
        CSV,
    ),
    "latin": lambda rows: (csv(rows).encode("cp1252"), f"{CSV}; charset=windows-1252"),
    "utf-16": lambda rows: (csv(rows, sep="\t").encode("utf-16"), CSV),
    "parquet": lambda rows: (rows.to_parquet(), PARQUET),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike_for_one_row_and_many(form, port):
    for rows in ([0, 1, 2], [0], [1], [2], []):
        frame = pd.DataFrame([ROWS[row] for row in rows], columns=NAMES, dtype=object)
        status, reply = call(port, *FORMS[form](frame))
        assert status == 200, reply
        answers = json.loads(reply)["predictions"]
        assert [[*answer.values()] for answer in answers] == [READ[row] for row in rows]


def test_params_reach_the_model(port):
    _, reply = call(port, {"inputs": RECORD, "params": {"interval": 0.9, "explain": True}})
    (answer,) = json.loads(reply)["predictions"]
    assert (answer["interval"], answer["explain"]) == (0.9, True)


@pytest.mark.parametrize(
    ("body", "kind", "status", "named"),
    [
        ({"inputs": [{"code": "7"}]}, JSON, 400, "needs: 'größe'"),
        ({"inputs": [ROWS[0]]}, JSON, 400, "needs: 'größe'"),
        ({"inputs": {**RECORD, "größe": "big"}}, JSON, 400, "'größe' holds 'big'"),
        ({"inputs": {**RECORD, "day": "2024-02-30"}}, JSON, 400, "'day' holds"),
        ({"inputs": {**RECORD, "code": 7}}, JSON, 400, "'code' holds '7'"),
        ({"inputs": {**RECORD, "code": ["7"]}}, JSON, 400, "'code' holds a list"),
        ({"inputs": {"code": ["7"], "day": []}}, JSON, 400, "'day' has 0 values"),
        ({"dataframe_split": {"columns": NAMES, "data": [[1]]}}, JSON, 400, "Row 1"),
        ({"dataframe_split": {"columns": ["a", "a"], "data": []}}, JSON, 400, "named 'a'"),
        ({"inputs": RECORD, "instances": [RECORD]}, JSON, 400, "exactly one"),
        ({"inputs": {**RECORD, "cut \ud83d": 1}}, JSON, 400, "not valid Unicode"),
        ([RECORD], JSON, 400, "dataframe_records"),
        ({"inputs": RECORD, "params": {"interval": True}}, JSON, 400, "'interval' is True"),
        ({"inputs": RECORD, "params": {"threshold": "0.2"}}, JSON, 400, "'threshold' is '0.2'"),
        ({"inputs": RECORD, "params": {"intervall": 0.9}}, JSON, 400, "'intervall'"),
        ('{"inputs": ', JSON, 400, "not valid JSON"),
        pytest.param("[" * 100_000, JSON, 400, "not valid JSON", id="deep"),
        (b'{"inputs": "\xff"}', JSON, 400, "UTF-8"),
        ("", CSV, 400, "empty"),
        ("größe,code\n1,2\n1,2,3,4\n1,2\n", CSV, 400, "line 3"),
        ("a", f"{CSV}; charset=klingon", 400, "klingon"),
        ("a,b\n", PARQUET, 400, "Parquet"),
        ("a,b\n", "text/html", 415, "text/html"),
        ("a,b\n", None, 415, "missing"),
    ],
)
def test_a_bad_request_is_told_why(body, kind, status, named, port):
    found, reply = call(port, body, kind)
    assert (found, json.loads(reply)["error_code"]) == (status, "BAD_REQUEST")
    assert named in json.loads(reply)["message"]


def test_parquet_whose_text_is_damaged(port):
    sound = pd.DataFrame([{**RECORD, "code": "sound"}]).to_parquet(compression=None)
    status, reply = call(port, sound.replace(b"sound", b"s\xffund"), PARQUET)
    assert (status, "UTF8" in reply) == (400, True)


def test_limits(port):
    assert call(port, b"", **{"Content-Length": str(10**12)})[0] == 413  # with no byte sent
    assert call(port, b" " * (MAX_REQUEST_BYTES + 1), Connection="close")[0] == 413
    assert call(port, (b" " * (1 << 20) for _ in range(20)))[0] == 413
    assert call(port, {"inputs": [[]] * (MAX_REQUEST_ROWS + 1)})[0] == 413
    assert call(port, {"inputs": [{str(row): 1} for row in range(5_000)]})[0] == 413
    assert call(port, {"inputs": [RECORD] * 1_001, "params": {"explain": True}})[0] == 413


def test_the_other_routes(port):
    paths = ("/ping", "/health", "/version", "/invocations", "/nowhere")
    assert [call(port, path=path, method="GET")[0] for path in paths] == [200, 200, 200, 405, 404]


CELLS = st.one_of(
    st.sampled_from([None, True, "", "7", "\ud83d", "1,234", 10**400, "0001-01-01T00:00+09:00"]),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
)
KEYS = st.sampled_from([*NAMES, "columns", "data", "interval", "explain", "\ud83d"])
ANYTHING = st.recursive(
    CELLS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)
TABLES = st.one_of(
    ANYTHING,
    st.lists(st.fixed_dictionaries(dict.fromkeys(NAMES, st.none() | CELLS)), max_size=3),
    st.fixed_dictionaries(
        {
            "columns": st.lists(CELLS, max_size=2),
            "data": st.lists(st.lists(CELLS, max_size=2), max_size=2),
        }
    ),
)


@settings(max_examples=200)
@given(st.sampled_from(["dataframe_split", "inputs"]), TABLES, st.none() | ANYTHING)
def test_no_json_is_a_server_error(port, layout, table, params):
    assert call(port, {layout: table, "params": params})[0] in (200, 400)


@settings(max_examples=100)
@given(st.booleans(), st.text(',;\t"\n\r\0 17.-e\ufeff').map(str.encode) | st.binary())
def test_no_csv_is_a_server_error(port, has_header, body):
    header = f"{','.join(NAMES)}\n".encode() if has_header else b""
    assert call(port, header + body, CSV)[0] in (200, 400)


def test_a_taken_port():
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        failed = CliRunner().invoke(main, ["serve", "churn", "--port", str(port)])
    assert failed.exit_code == 1
    assert f"Cannot listen on port {port}" in failed.stderr


def test_the_command_answers_as_predict_and_stops_cleanly(searched, tmp_path, monkeypatch):
    model = [searched.name, "--tracking-uri", searched.tracking_uri]
    printed = CliRunner().invoke(main, ["predict", *model, str(searched.file)]).stdout
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "automl", "serve", *model, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            address = urlsplit(server.stdout.readline().split()[-1])
            _, reply = call(address.port, searched.file.read_bytes(), CSV)
            extreme = searched.frame[:2].assign(signal=[1.7e308, -1.7e308], noise=5e-324)
            assert "NaN" not in call(address.port, csv(extreme), CSV)[1]
            assert (address.hostname, psutil.Process(server.pid).children()) == (LOOPBACK, [])
        finally:
            server.terminate()  # the test of `automl ui` has Ctrl-C
        assert server.communicate(timeout=60) == ("", "Press Ctrl-C to stop.\n")
    assert (server.returncode, list(tmp_path.iterdir())) == (0, [])
    served = pd.DataFrame(json.loads(reply)["predictions"])
    pd.testing.assert_frame_equal(served, pd.read_csv(io.StringIO(printed)), rtol=1e-12)
