import logging
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

import automl
from automl import AutoMLError
from automl.tracking import store as stores
from automl.tracking.store import open_store


@pytest.fixture(autouse=True)
def stores_are_built_anew(real_empty_store, monkeypatch):
    monkeypatch.setattr(stores, "_empty_store", real_empty_store)


def test_two_processes_create_one_store(tmp_path):
    code = (
        "import sys; from automl.tracking.store import open_store; print(flush=True); input();"
        "open_store(None, create=True).client.create_experiment(sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    racers = [subprocess.Popen([sys.executable, "-c", code, name], **pipes) for name in "ab"]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.flush()

    assert [racer.communicate(timeout=120)[0] for racer in racers] == [b"", b""]
    assert [path.name for path in tmp_path.iterdir()] == ["mlflow.db"]
    experiments = open_store(None, create=False).client.search_experiments()
    assert {experiment.name for experiment in experiments} == {"Default", "a", "b"}


def test_an_interrupted_creation_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(SqlAlchemyStore, "_initialize_store_state", interrupt)
    with pytest.raises(KeyboardInterrupt):
        open_store(None, create=True)
    assert list(tmp_path.iterdir()) == []


def test_reading_looks_in_parent_folders(store, tmp_path, monkeypatch):
    below = tmp_path / "notebooks" / "old"
    below.mkdir(parents=True)
    monkeypatch.chdir(below)
    found = open_store(None, create=False)
    assert (found.file, found.shown_uri) == (store.file, None)
    assert list(below.iterdir()) == []


@pytest.mark.parametrize("uri", [None, "sqlite:///absent/runs.db"])
def test_reading_creates_no_store(uri, tmp_path):
    with pytest.raises(AutoMLError, match="There is no"):
        open_store(uri, create=False)
    assert list(tmp_path.iterdir()) == []


def test_the_argument_beats_the_variable_which_beats_the_default(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///elsewhere.db")
    with pytest.raises(AutoMLError, match=r"elsewhere\.db"):
        open_store(None, create=False)
    assert open_store("sqlite:///mlflow.db", create=False).shown_uri == store.uri


def test_odd_characters_in_the_folder(tmp_path, monkeypatch, register):
    folder = tmp_path / '50%41 of Zoë\'s "data" :a #1?'
    folder.mkdir()
    monkeypatch.chdir(folder)
    store = open_store(None, create=True)
    register(store)
    assert automl.load("houses", store.uri).target.name == "price"
    assert list(tmp_path.iterdir()) == [folder]
    assert {path.name for path in folder.iterdir()} == {"mlflow.db", "mlruns"}


def test_artifacts_go_beside_the_database(store, tmp_path, monkeypatch, register):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    register(open_store(store.uri, create=True))
    assert len(list((tmp_path / "mlruns" / "houses").rglob("MLmodel"))) == 1
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_another_database_is_left_alone(tmp_path):
    file = tmp_path / "mlflow.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE invoices (amount)")
    before = file.read_bytes()
    with pytest.raises(AutoMLError, match="is not an MLflow store"):
        open_store(None, create=True)
    assert file.read_bytes() == before


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "mlflow.db").write_text("a,b\n" * 100)
    with pytest.raises(AutoMLError, match=r"Cannot open .*not a database"):
        open_store(None, create=True)


@pytest.mark.parametrize("uri", ["runs.db", "sqlite://", "sqlite:///:memory:", "gopher://x"])
def test_a_malformed_uri(uri, tmp_path):
    with pytest.raises(AutoMLError, match="URI"):
        open_store(uri, create=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("moment", ["settle", "Path.hardlink_to", "Path.unlink"])
def test_a_kill_during_creation_leaves_no_half_store(moment, blank_database, tmp_path):
    """A fork dies as kill -9 would have it, without tidying up."""
    if not (child := os.fork()):
        try:
            stores._empty_store = lambda artifacts: blank_database.read_bytes()
            owner, _, name = moment.rpartition(".")
            setattr(Path if owner else stores, name, lambda *_, **__: os._exit(9))
            open_store(None, create=True)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    if (tmp_path / "mlflow.db").exists():
        assert open_store(None, create=False).client.create_experiment("next")
    assert (tmp_path / "mlflow.db").exists() == (moment == "Path.unlink")


def test_a_database_that_fails_gives_one_message_and_logs_no_traceback(store, monkeypatch):
    logged = []
    monkeypatch.setattr(logging.getLogger("mlflow.store.db.utils"), "callHandlers", logged.append)
    with closing(sqlite3.connect(store.file)) as connection:
        connection.execute("DROP TABLE runs")
    with pytest.raises(AutoMLError, match="Cannot write"), store.writing():
        store.client.create_run("0")
    assert not logged
