"""A command changes no store but the one that it was given, and none that it could damage."""

import shutil
import sqlite3
from contextlib import closing

import mlflow.db
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.tracking.store import open_store


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@pytest.fixture
def production(blank_database, tmp_path, monkeypatch, register):
    """A store with a champion of `houses`, which MLFLOW_REGISTRY_URI names."""
    (tmp_path / "production").mkdir()
    shutil.copy(blank_database, tmp_path / "production")
    store = open_store(f"sqlite:///{tmp_path}/production/mlflow.db", create=True)
    register(store, target="y")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", store.uri)
    return store


def search(customers, **options):
    quick = {"trials": 1, "families": "linear", "outer_folds": 2, "jobs": 1}
    return automl.search(customers("regression", 60), "y", name="houses", **quick, **options)


def test_a_given_uri_names_the_registry_too(production, store, customers):
    before = production.file.read_bytes()
    result = search(customers, tracking_uri=store.uri)
    assert (result.version, result.promoted, result.registry_uri) == (1, True, None)
    assert f"It is in {store.uri}, not in MLFLOW_REGISTRY_URI, {production.uri}." in str(result)
    assert "signal" in automl.load("houses", store.uri).schema.names
    assert production.file.read_bytes() == before


def test_the_default_store_is_its_own_registry(production, store, register):
    before = production.file.read_bytes()
    assert register(open_store(None, create=True), target="y").version == 1
    assert production.file.read_bytes() == before


def test_the_two_variables_name_two_places(production, store, customers, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    result = search(customers)
    assert (result.version, result.to_dict()["registry_uri"]) == (2, production.uri)
    assert f"It is in {production.uri}, and its runs are in {store.uri}." in str(result)
    assert "--tracking-uri" not in str(result)  # which would name the wrong registry
    assert "signal" in automl.load(result.model_uri).schema.names
    assert "linear" in run("leaderboard houses").stdout


def test_an_older_mlflows_database_is_left_as_it_is(as_mlflow_2, tmp_path, monkeypatch):
    file, uri = tmp_path / "mlflow.db", f"sqlite:///{tmp_path}/mlflow.db"
    as_mlflow_2(uri)
    before = file.read_bytes()
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    refusals = [run("models"), run(f"cluster example:iris --jobs 1 --tracking-uri {uri}")]
    with monkeypatch.context() as variables:
        variables.setenv("MLFLOW_TRACKING_URI", "sqlite:///new.db")
        variables.setenv("MLFLOW_REGISTRY_URI", uri)
        refusals.append(run("models"))
    for refused in refusals:
        assert refused.exit_code != 0
        assert f"`mlflow db upgrade {uri}`" in refused.stderr
    assert file.read_bytes() == before
    assert {path.name for path in tmp_path.rglob("*")} == {"mlflow.db", "below"}

    assert CliRunner().invoke(mlflow.db.commands, ["upgrade", uri]).exit_code == 0
    assert run("models").exit_code == 0


def test_a_newer_mlflows_database_is_left_as_it_is(blank_database, tmp_path):
    file = tmp_path / "mlflow.db"
    shutil.copy(blank_database, file)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    before = file.read_bytes()
    assert "If a newer MLflow made it" in run("models").stderr
    assert file.read_bytes() == before
