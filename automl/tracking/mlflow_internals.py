"""Holds all that we import from MLflow beyond its documented interface, and patches nothing.

Any release of MLflow may change these. tests/tracking/test_mlflow_internals.py then says which.
Imports that take a second or more wait inside their functions.

Only `relocation`, which updates MLflow's tables, also depends on how MLflow works inside. Other
modules know the names of its loggers, and the addresses, tags and browser settings of its web
interface. Those are undocumented too, but they decide only what is shown, never a result.
"""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE
from mlflow.utils.proto_json_utils import NumpyEncoder
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH, MAX_TAG_VAL_LENGTH
from sqlalchemy import Connection, Engine, inspect

__all__ = [
    "MAX_PARAM_VAL_LENGTH",
    "MAX_TAG_VAL_LENGTH",
    "MLFLOW_PARENT_RUN_ID",
    "MLFLOW_RUN_NOTE",
    "LocalArtifactRepository",
    "get_artifact_repository",
]


def tracking_engine(uri: str, artifact_root: str) -> Engine:
    """Return the engine that all clients of `uri` share for runs. An empty store gets tables."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    return SqlAlchemyStore(uri, artifact_root).engine


def registry_engine(uri: str) -> Engine:
    """Return the engine that all clients of `uri` share for registered models."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

    return SqlAlchemyStore(uri).engine


def has_tables(connection: Connection) -> bool:
    """Tell whether any version of MLflow has made its tables in this database."""
    return inspect(connection).has_table("experiments")


def migrations_folder() -> Path:
    """Return the folder of the Alembic scripts that define each version of the schema."""
    from mlflow.store import db_migrations

    return Path(db_migrations.__file__).parent


def server_variables(tracking_uri: str, registry_uri: str, artifact_root: str) -> dict[str, str]:
    """Return the environment variables through which `mlflow server` configures its app."""
    return {
        "_MLFLOW_SERVER_FILE_STORE": tracking_uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": registry_uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": artifact_root,
    }


def import_server() -> Path:
    """Import MLflow's server, and return the file of its web page.

    It turns on its host checks only if uvicorn was imported before it.
    """
    import mlflow.server

    return Path(str(mlflow.server.app.static_folder), "index.html")


def server_app() -> Any:
    """Return the ASGI application of `mlflow server`. Call this with `server_variables` set."""
    logging.getLogger("mlflow.server").setLevel(logging.WARNING)
    logging.getLogger("mlflow.server.handlers").addFilter(
        # Every preview asks for a presigned download first, and does well without one.
        lambda record: "Presigned download is not supported" not in record.getMessage()
    )
    with warnings.catch_warnings(action="ignore"):  # of deprecations within MLflow
        from mlflow.server.fastapi_app import app

    return app


def scoring_reply(predictions: Any) -> str:
    """Return a DataFrame of predictions as the JSON that `mlflow models serve` replies with."""
    # MLflow's `predictions_to_json` writes the same through `json.dump`, which never uses C.
    names = predictions.columns.tolist()
    rows = zip(*(column.tolist() for _, column in predictions.items()), strict=True)
    records = [dict(zip(names, row, strict=True)) for row in rows]
    return json.dumps({"predictions": records}, cls=NumpyEncoder)


def scoring_error(text: str) -> str:
    """Return the JSON with which `mlflow models serve` refuses a request."""
    return str(MlflowException(text, error_code=BAD_REQUEST).serialize_as_json())
