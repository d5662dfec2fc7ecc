"""Every command, against a real `mlflow server` and a real PostgreSQL on loopback."""

import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import mlflow
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.tracking.store import open_store

PASSWORD = "hush1@hush2/hush3#:?"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(command, *, until, log, stop=signal.SIGTERM, **options):
    """Starts a server, waits for it to log `until`, and stops it afterwards."""
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        ) as process,
    ):
        try:
            while until not in log.read_text():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.1)
                    pytest.fail(log.read_text())
            yield
        finally:
            if process.poll() is None:
                os.killpg(process.pid, stop)


@dataclass(frozen=True)
class Postgres:
    programs: Path
    port: int

    def uri(self, password):
        return f"postgresql+psycopg2://ann:{password}@127.0.0.1:{self.port}/postgres"

    def dump(self):
        uri = self.uri(quote(PASSWORD, safe="")).replace("+psycopg2", "")
        dumped = subprocess.check_output([self.programs / "pg_dump", uri])
        return re.sub(rb"(?m)^\\(un)?restrict .*", b"", dumped)  # a random key in newer versions


@pytest.fixture
def postgres(tmp_path):
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("PostgreSQL is not installed. On Debian: apt-get install postgresql")
    programs, port = Path(found[0]).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        options = {"cwd": folder}
        Path(folder, "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # as which PostgreSQL refuses to run
            options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "postgres")
        create = "-D data -U ann --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.check_output([programs / "initdb", *create.split()], **options)
        serve = [programs / "postgres", *f"-D data -F -h 127.0.0.1 -p {port}".split(), "-k", ""]
        options["stop"] = signal.SIGQUIT  # after SIGTERM it would wait for our pooled connections
        with running(serve, until="ready to accept", log=tmp_path / "postgres.log", **options):
            yield Postgres(programs, port)


def mlflow_server(postgres, port, folder):
    folder.mkdir()
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--backend-store-uri", postgres.uri(quote(PASSWORD, safe=""))]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    log = folder.with_suffix(".log")
    return running(command, until="Uvicorn running", log=log, cwd=folder, env=environment)


def stored_bytes(folder):
    for file in filter(Path.is_file, folder.rglob("*")):
        with closing(pa.input_stream(str(file))) as stream:  # unpacks a model
            yield stream.read()


def test_a_team_shares_a_server_and_no_password_gets_out(
    postgres, customers, automl_command, race, tmp_path, monkeypatch, caplog, capfd
):
    port, desk, said = free_port(), tmp_path / "desk", []
    uri = f"http://ann:{PASSWORD}@127.0.0.1:{port}"
    desk.mkdir()
    monkeypatch.chdir(desk)
    frame = customers(rows=120)
    frame.to_csv("churn.csv", index=False)

    def run(command):
        done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        said.append(done.output)
        assert done.exit_code == 0, done.output
        return done.stdout

    with pytest.raises(AutoMLError, match="password authentication failed") as refused:
        open_store(postgres.uri("hush0"), create=True)
    with pytest.raises(AutoMLError, match="There is no MLflow store"):
        open_store(postgres.uri(PASSWORD), create=False)
    directly = open_store(postgres.uri(PASSWORD), create=True)

    for logger in (None, "mlflow", "urllib3"):
        caplog.set_level(logging.DEBUG, logger)
    monkeypatch.setenv("MLFLOW_LOGGING_LEVEL", "DEBUG")
    with mlflow_server(postgres, port, tmp_path / "server"):
        search = "search churn.csv --target y --trials 1 --families linear --outer-folds 2 --jobs 1"
        first = automl_command(*search.split(), "--tracking-uri", uri, cwd=desk)
        assert first.returncode == 0, first.stderr
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        run(f"{search} --seed 5")
        run("promote churn 2")
        assert "champion" in run("models churn")
        run("predict churn churn.csv --output scores.csv")
        assert "models:/churn/2" in run("export churn gift")
        assert "models:/churn/2" in run("evaluate churn churn.csv")
        assert "linear" in run("leaderboard churn")
        run("report churn")
        assert f"127.0.0.1:{port}/#/experiments/" in run("ui")
        loaded = automl.load("churn")
        runs = directly.client.search_runs(["1"])
        assert len(list(tmp_path.glob("server/mlartifacts/**/MLmodel"))) == 2
        assert race(open_store(uri, create=True)) == (1, 2)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    scores = pd.read_csv("scores.csv")
    pd.testing.assert_frame_equal(loaded.predict(frame), scores)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model("gift").predict(frame), scores)
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert all(run.info.artifact_uri.startswith("mlflow-artifacts:") for run in runs)
    assert not any(desk.glob("ml*"))

    said += [str(refused.value), first.stdout, first.stderr, caplog.text, *capfd.readouterr()]
    assert f"ann@127.0.0.1:{port}" in first.stdout
    assert [line for line in "\n".join(said).splitlines() if "hush" in line] == []
    stored = [postgres.dump(), *stored_bytes(tmp_path / "server"), *stored_bytes(desk)]
    assert not any(b"hush" in content for content in stored)

    assert race(directly, "direct") == (1, 2)


def test_an_older_mlflows_database_is_left_as_it_is(postgres, as_mlflow_2):
    as_mlflow_2(postgres.uri(quote(PASSWORD, safe="")))
    before = postgres.dump()
    refused = CliRunner().invoke(main, ["models", "--tracking-uri", postgres.uri(PASSWORD)])
    assert "`mlflow db upgrade postgresql+psycopg2://ann@127.0.0.1" in refused.stderr
    with pytest.raises(AutoMLError, match="mlflow db upgrade"):
        open_store(postgres.uri(PASSWORD), create=True)
    assert postgres.dump() == before
