"""A project folder that is moved, renamed or copied."""

import shutil
import sqlite3
from contextlib import closing

import mlflow
import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.tracking.environment import environment
from automl.tracking.registry import list_versions
from automl.tracking.runs import start_search
from automl.tracking.store import open_store

ROW = pd.DataFrame({"x": [4.0]})


def store_in(folder, create=False):
    return open_store(f"sqlite:///{folder}/mlflow.db", create=create)


def content(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def project(blank_database, tmp_path, register):
    folder = tmp_path / "Zoë's project_1"
    folder.mkdir()
    shutil.copy(blank_database, folder)
    store = store_in(folder, create=True)
    register(store)
    with start_search(store, "houses", params={}, tags={}) as log:
        log.log_results(metrics={}, fold_metrics={}, tags={}, files={"roc.svg": "<svg/>"})
    return folder


def test_a_moved_folder_loads_shows_and_takes_searches(project, tmp_path, register):
    moved = project.rename(tmp_path / "first").rename(tmp_path / "second")
    store = store_in(moved)
    assert automl.load("houses", store.uri).predict(ROW)["prediction"].tolist() == [4]
    latest = store.client.search_runs(["1"])[0]
    assert store.download(f"{latest.info.artifact_uri}/roc.svg", moved).read_text() == "<svg/>"
    register(store)
    assert [version.number for version in list_versions(store)] == [1, 2]
    assert list(tmp_path.iterdir()) == [moved]
    with environment(MLFLOW_TRACKING_URI=store.uri):
        assert len(mlflow.pyfunc.load_model("models:/houses/1").predict(ROW)) == 1


def test_a_copy_neither_changes_nor_needs_the_original(project, tmp_path, register):
    before, copy = content(project), shutil.copytree(project, tmp_path / "copy")
    register(store_in(copy, create=True))
    assert content(project) == before
    shutil.rmtree(project)
    for version in (1, 2):
        assert len(automl.load(f"models:/houses/{version}", store_in(copy).uri).predict(ROW)) == 1


def test_only_paths_into_the_projects_mlruns_follow_it(project, tmp_path):
    own = ["s3://bucket/mlruns/a", f"{project.as_uri()}/mlruns-shared", "/data/mlruns/a"]
    client = store_in(project).client
    ids = [client.create_experiment(path, path) for path in (*own, f"{project}/mlruns/9")]
    client = store_in(project.rename(tmp_path / "moved")).client
    locations = [client.get_experiment(key).artifact_location for key in ids]
    assert locations == [*own, f"{tmp_path}/moved/mlruns/9"]


def test_a_link_to_the_database_is_no_move(project, tmp_path):
    before = content(project)
    (tmp_path / "mlflow.db").symlink_to(project / "mlflow.db")
    assert len(automl.load("houses").predict(ROW)) == 1
    assert content(project) == before


def test_a_moved_folder_that_is_read_only_can_be_read(project, tmp_path, monkeypatch):
    moved = project.rename(tmp_path / "archive")

    def connect(file, *, usual=sqlite3.connect, **options):  # permissions would not stop root
        if file == moved / "mlflow.db":
            return usual(f"{file.as_uri()}?mode=ro", uri=True)
        return usual(file, **options)

    monkeypatch.setattr(sqlite3, "connect", connect)
    before, store = content(tmp_path), store_in(moved)
    assert len(automl.load("houses", store.shown_uri).predict(ROW)) == 1
    with pytest.raises(AutoMLError, match=r"archive.*readonly"), store.writing():
        store.client.delete_registered_model("houses")
    with pytest.raises(AutoMLError, match=r"archive.*readonly"):
        store_in(moved, create=True)
    assert (content(tmp_path), list(tmp_path.iterdir())) == (before, [moved])


def test_no_path_is_rewritten_while_a_search_runs(project, tmp_path, register):
    moved, uri = tmp_path / "moved", f"sqlite:///{tmp_path}/moved/mlflow.db"

    def location():
        with closing(sqlite3.connect(moved / "mlflow.db")) as database:
            query = "SELECT artifact_location FROM experiments WHERE name = 'houses'"
            return database.execute(query).fetchone()[0]

    with (
        pytest.raises(AutoMLError, match="was moved or deleted while in use"),
        start_search(store_in(project), "houses", params={}, tags={}) as log,
    ):
        project.rename(moved)
        assert automl.load("houses", uri).predict(ROW)["prediction"].tolist() == [4]
        promotion = CliRunner().invoke(main, ["promote", "houses", "1", "--tracking-uri", uri])
        assert f"in use under another path, {project}." in promotion.stderr
        with pytest.raises(AutoMLError, match="in use under another path"):
            store_in(moved, create=True)
        assert location() == (project / "mlruns/houses").as_uri()
        log.log_files({"roc.svg": "<svg/>"})

    assert list(tmp_path.iterdir()) == [moved]
    assert register(store_in(moved, create=True)).version == 2
    assert location() == (moved / "mlruns/houses").as_uri()


def test_a_copy_taken_during_a_search_is_free(project, tmp_path, register):
    with start_search(store_in(project), "houses", params={}, tags={}):
        copy = shutil.copytree(project, tmp_path / "copy")
        assert register(store_in(copy, create=True)).version == 2
