"""Refuses a database whose tables are those of another version of MLflow.

MLflow migrates an older database as soon as it opens it, even to read, and the version that made
it can never open it again. That step is for the database's owner to take.
"""

import shlex
from functools import cache

import mlflow
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect

from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.tracking.environment import errors_only
from automl.tracking.mlflow_internals import migrations_folder


def check_is_current(connection: Connection, shown_uri: str) -> None:
    """Only reads. A database with no MLflow tables and no schema version passes."""
    with errors_only("alembic.runtime.migration"):
        found = MigrationContext.configure(connection).get_current_heads()
    latest, *earlier = _revisions()
    if found == (latest,) or not (found or inspect(connection).has_table("experiments")):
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
    """The schema versions that the installed MLflow knows, the latest first."""
    scripts = ScriptDirectory(migrations_folder())
    return [script.revision for script in scripts.walk_revisions()]
