"""A failure here means that MLflow has changed something that `mlflow_internals.py` relies on."""

import ast
import io
import json
import runpy
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc.scoring_server import predictions_to_json

import automl
from automl.tracking import mlflow_internals as internals
from automl.tracking.store import open_store

DOCUMENTED = {
    "mlflow",
    "mlflow.artifacts",
    "mlflow.entities",
    "mlflow.entities.model_registry",
    "mlflow.exceptions",
    "mlflow.models",
    "mlflow.pyfunc",
    "mlflow.types",
    "mlflow.types.schema",
}
MLFLOW = Path(mlflow.__file__).parent


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("mlflow"):
            yield node.module
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name for name in inner if (MLFLOW.parent / name.replace(".", "/")).is_dir())


def test_only_one_module_imports_what_mlflow_does_not_document():
    reaching = {
        file.name
        for file in Path(automl.__file__).parent.rglob("*.py")
        for module in imported_modules(file)
        if module.partition(".")[0] == "mlflow" and module not in DOCUMENTED
    }
    assert reaching == {"mlflow_internals.py"}


@pytest.fixture(scope="module")
def own_store(tmp_path_factory):
    return open_store(f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db", create=True)


def test_the_engines_are_those_that_a_client_uses(own_store):
    client, uri = own_store.client, own_store.uri
    assert internals.tracking_engine(uri, "mlruns") is client._tracking_client.store.engine
    assert internals.registry_engine(uri) is client._get_registry_client().store.engine


def test_local_artifacts_are_plain_files_in_a_folder(own_store):
    run = own_store.client.create_run("0").info
    repository = internals.get_artifact_repository(run.artifact_uri, tracking_uri=own_store.uri)
    assert isinstance(repository, internals.LocalArtifactRepository)
    own_store.client.log_text(run.run_id, "text", "note.txt")
    assert Path(repository.artifact_dir, "note.txt").read_text() == "text"


def test_the_migrations_are_alembic_scripts():
    assert any((internals.migrations_folder() / "versions").glob("*.py"))


def test_the_server_reads_the_variables_that_we_set():
    # Importing the server would configure it for this whole process. test_cli_ui.py starts it.
    constants = runpy.run_path(str(MLFLOW / "server" / "constants.py"))
    assert internals.server_variables("runs", "registry", "artifacts") == {
        constants["BACKEND_STORE_URI_ENV_VAR"]: "runs",
        constants["REGISTRY_STORE_URI_ENV_VAR"]: "registry",
        constants["ARTIFACT_ROOT_ENV_VAR"]: "artifacts",
    }


def test_replies_follow_the_scoring_protocol():
    reply = internals.scoring_reply(pd.DataFrame({"prediction": [1.5]}))
    assert json.loads(reply) == {"predictions": [{"prediction": 1.5}]}
    dates = pd.to_datetime(["2024-01-31 10:00", "2024-02-01 00:00"])
    labels = pd.Series([np.int64(1), None], dtype=object)
    mixed = pd.DataFrame({"é": dates, "a": labels, 0: [True, False], "b": np.float32([0.1, 2])})
    predictions_to_json(mixed, theirs := io.StringIO())
    assert internals.scoring_reply(mixed) == theirs.getvalue()
    refusal = json.loads(internals.scoring_error("No."))
    assert (refusal["error_code"], refusal["message"]) == ("BAD_REQUEST", "No.")
