"""Refuses the MLflow servers in which a search could not register its model."""

import re

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from automl.runtime.errors import AutoMLError
from automl.text import without_password

# MLflow's own schemes for Databricks and Unity Catalog, and the hosts of Databricks' workspaces.
_DATABRICKS = re.compile(
    r"(?i)(databricks(-uc)?|uc)(:|$)"
    r"|https?://[^/]*\.(databricks\.(com|us)|azuredatabricks\.net)(:\d+)?([/?#]|$)"
)


def check_is_not_databricks(uri: str) -> None:
    """Judged by the address alone, so nothing is contacted."""
    if _DATABRICKS.match(shown := without_password(uri)):
        raise AutoMLError(
            f"{shown} is Databricks or Unity Catalog, which automl does not support: they have "
            "their own rules for names and signatures. Use a SQLite file or an open-source MLflow "
            "server, and take the model there with `automl export`."
        )


def check_can_log_models(client: MlflowClient, shown_uri: str) -> None:
    """A model is uploaded as a logged model, which came with MLflow 3."""
    try:
        client.search_logged_models(["0"], "source_run_id = ''", max_results=1)
    except MlflowException as error:
        # Any other failure, such as no right to experiment 0, says nothing of the version.
        if error.error_code == "ENDPOINT_NOT_FOUND":
            raise AutoMLError(
                f"The server at {shown_uri} has no logged models, so it is older than MLflow 3 and "
                "could not take the winner. Upgrade it, or use another store."
            ) from None
