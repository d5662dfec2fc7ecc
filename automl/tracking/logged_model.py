"""Uploads a saved model as the one logged model of a run."""

import json
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion

from automl.tracking.store import Store


def upload(store: Store, folder: Path, run_id: str) -> LoggedModel:
    """Finishes what a killed process began, if there is any, and so can be repeated."""
    client, run = store.client, store.client.get_run(run_id)
    logged = _logged_by(store, run.info.experiment_id, run_id) or client.create_logged_model(
        run.info.experiment_id, "model", source_run_id=run_id
    )
    client.log_model_artifacts(logged.model_id, str(folder))
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return client.finalize_logged_model(logged.model_id, "READY")


def link(store: Store, version: ModelVersion) -> None:
    """Tell the web interface which version the logged model has become."""
    run = store.client.get_run(str(version.run_id)).info
    if logged := _logged_by(store, run.experiment_id, run.run_id):
        versions = json.dumps([{"name": version.name, "version": version.version}])
        store.client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": versions})


def _logged_by(store: Store, experiment_id: str, run_id: str) -> LoggedModel | None:
    found = store.client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    return next(iter(found), None)
