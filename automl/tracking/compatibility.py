"""Refuses the stores that a search could not register its model in, or that opening would harm."""

import re
import shlex
from functools import cache

import mlflow
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import Connection

from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.text import without_password
from automl.tracking.environment import errors_only
from automl.tracking.mlflow_internals import has_tables, migrations_folder

# MLflow's own schemes for Databricks and Unity Catalog, and the hosts of Databricks' workspaces.
_DATABRICKS = re.compile(
    r"(?i)(databricks(-uc)?|uc)(:|$)"
    r"|https?://[^/]*\.(databricks\.(com|us)|azuredatabricks\.net)(:\d+)?([/?#]|$)"
)


def check_is_not_databricks(uri: str) -> None:
    """Refuse Databricks and Unity Catalog by their addresses, without contacting them."""
    if _DATABRICKS.match(shown := without_password(uri)):
        raise AutoMLError(
            f"{shown} is Databricks or Unity Catalog, which automl does not support: they have "
            "their own rules for names and signatures. Use a SQLite file or an open-source MLflow "
            "server, and take the model there with `automl export`."
        )


def check_can_log_models(client: MlflowClient, shown_uri: str) -> None:
    """Refuse a server without logged models, which came with MLflow 3 and hold our uploads."""
    try:
        client.search_logged_models(["0"], "source_run_id = ''", max_results=1)
    except MlflowException as error:
        # Any other failure, such as no right to experiment 0, says nothing of the version.
        if error.error_code == "ENDPOINT_NOT_FOUND":
            raise AutoMLError(
                f"The server at {shown_uri} has no logged models, so it is older than MLflow 3 and "
                "could not take the winner. Upgrade it, or use another store."
            ) from None


def check_is_current(connection: Connection, shown_uri: str) -> None:
    """Refuse a database whose tables are those of another version of MLflow.

    MLflow migrates an older database as soon as it opens it, even to read, and the version that
    made it can never open it again. That step is for the database's owner to take. So this only
    reads. A database with no MLflow tables and no schema version passes.
    """
    with errors_only("alembic.runtime.migration"):
        found = MigrationContext.configure(connection).get_current_heads()
    latest, *earlier = _revisions()
    if found == (latest,) or not (found or has_tables(connection)):
        return
    if set(found) <= set(earlier):
        raise AutoMLError(
            f"The store at {shown_uri} was made by an older MLflow than this one "
            f"({mlflow.__version__}), and is left as it is. "
            + message("Name another store with {tracking_uri}, or back this one up and run ")
            + f"`mlflow db upgrade {shlex.quote(shown_uri)}`, after which the older MLflow "
            "cannot open it."
        )
    raise AutoMLError(
        f"The database at {shown_uri} has a schema that MLflow {mlflow.__version__} does not know, "
        "and is left as it is. If a newer MLflow made it, install that version. Otherwise name "
        + message("another store with {tracking_uri}.")
    )


@cache
def _revisions() -> list[str]:
    """List the schema versions that the installed MLflow knows, the latest first."""
    scripts = ScriptDirectory(migrations_folder())
    return [script.revision for script in scripts.walk_revisions()]
