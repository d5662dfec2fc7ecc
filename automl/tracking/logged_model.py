"""Uploads a saved model as the one logged model of a run, and makes it a registered version."""

import json
from collections.abc import Hashable
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from automl.tracking.registry import TARGET_TAG, check_name
from automl.tracking.store import Store


def upload(store: Store, name: str, target: Hashable, folder: Path, run_id: str) -> LoggedModel:
    """Safe to repeat: it finishes an upload that a killed process began."""
    _claim_name(store, name, target)
    client, run = store.client, store.client.get_run(run_id)
    logged = _logged_by(store, run.info.experiment_id, run_id) or client.create_logged_model(
        run.info.experiment_id, "model", source_run_id=run_id
    )
    client.log_model_artifacts(logged.model_id, str(folder))
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return client.finalize_logged_model(logged.model_id, "READY")


def create_version(
    store: Store, name: str, logged: LoggedModel, tags: dict[str, str]
) -> ModelVersion:
    # Given models:/<id> as the source, a database store looks it up in the process's default store.
    source, run_id = logged.artifact_location, logged.source_run_id
    return store.client.create_model_version(
        name, source, run_id, tags, await_creation_for=0, model_id=logged.model_id
    )


def link(store: Store, version: ModelVersion) -> None:
    """Tell the web interface which version the logged model has become."""
    run = store.client.get_run(str(version.run_id)).info
    if logged := _logged_by(store, run.experiment_id, run.run_id):
        versions = json.dumps([{"name": version.name, "version": version.version}])
        store.client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": versions})


def _claim_name(store: Store, name: str, target: Hashable) -> None:
    try:
        store.client.create_registered_model(name, {TARGET_TAG: str(target)})
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        check_name(store, name, target)  # it may have been taken meanwhile


def _logged_by(store: Store, experiment_id: str, run_id: str) -> LoggedModel | None:
    found = store.client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    return next(iter(found), None)
