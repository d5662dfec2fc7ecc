"""AutoML for tables, with a nested cross-validation estimate and every trial in MLflow.

>>> import automl
>>> automl.search("churn.csv", target="churned")
>>> automl.load("churn").predict(new_customers)
"""

import os
from typing import TYPE_CHECKING

from automl.runtime.errors import AutoMLError

if TYPE_CHECKING:
    from automl.tracking.saved_model import LoadedModel
    from automl.workflows.search import search

__version__ = "0.1.0"
__all__ = ["AutoMLError", "__version__", "load", "search"]

# MLflow reads these as it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")


def load(name: str, tracking_uri: str | None = None) -> "LoadedModel":
    """Load a registered model: the champion of `name`, or whatever a `models:/` URI points to.

    Without `tracking_uri`, the store is the one in `MLFLOW_TRACKING_URI`, or else the nearest
    `mlflow.db` in this folder or above it.
    """
    from automl.tracking.registry import load_model

    return load_model(name, tracking_uri)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # A search needs seconds of imports, which `automl --help` must not wait for.
        if name == "search":
            from automl.workflows.search import search

            return search
        raise AttributeError(f"module 'automl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
