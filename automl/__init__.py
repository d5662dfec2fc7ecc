"""AutoML for tables, with a nested cross-validation estimate and every trial in MLflow.

>>> import automl
>>> automl.search("churn.csv", target="churned")
>>> automl.load("churn").predict(new_customers)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from automl.runtime.errors import AutoMLError

if TYPE_CHECKING:
    from automl.clustering.api import cluster
    from automl.estimators import AutoMLClassifier, AutoMLRegressor
    from automl.families.family import Family
    from automl.families.own import make_family
    from automl.serving.loading import LoadedModel
    from automl.supervised.api import search
    from automl.supervised.gate.compare import compare
    from automl.supervised.report.result import SearchResult
    from automl.workflows.evaluate import evaluate
    from automl.workflows.problem import Findings, Search
    from automl.workflows.progress import Progress

__version__ = "0.2.0"
__all__ = [
    "AutoMLClassifier",
    "AutoMLError",
    "AutoMLRegressor",
    "Family",
    "Findings",
    "Progress",
    "Search",
    "SearchResult",
    "__version__",
    "cluster",
    "compare",
    "evaluate",
    "load",
    "make_family",
    "search",
]

# These need seconds of imports, which the command's help must not wait for.
_LAZY = {
    "AutoMLClassifier": "automl.estimators",
    "AutoMLRegressor": "automl.estimators",
    "Family": "automl.families.family",
    "Findings": "automl.workflows.problem",
    "Progress": "automl.workflows.progress",
    "Search": "automl.workflows.problem",
    "SearchResult": "automl.supervised.report.result",
    "cluster": "automl.clustering.api",
    "compare": "automl.supervised.gate.compare",
    "evaluate": "automl.workflows.evaluate",
    "make_family": "automl.families.own",
    "search": "automl.supervised.api",
}

# MLflow reads these as it is imported.
_QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_DISABLE_AGENT_HINT": "1"}
_VARIABLES_SET = [name for name in _QUIET_MLFLOW if name not in os.environ]  # Dask's are undone
os.environ.update({name: _QUIET_MLFLOW[name] for name in _VARIABLES_SET})


def load(name: str, tracking_uri: str | None = None) -> "LoadedModel":
    """Load a registered model.

    Parameters
    ----------
    name : str
        A registered name, which stands for its champion, or a URI such as "models:/churn/3" or
        "models:/churn@challenger".
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else the nearest `mlflow.db`
        in this folder or above it.

    Returns
    -------
    LoadedModel
        Its `predict` takes a DataFrame of raw columns, and answers in the original labels.

    Raises
    ------
    AutoMLError
        If there is no such store or model, or a library that the model needs is missing.

    Examples
    --------
    >>> model = automl.load("churn")
    >>> model.predict(new_customers)
    """
    from automl.arguments import check_arguments
    from automl.serving.loading import load_registered

    check_arguments(load, {"name": name, "tracking_uri": tracking_uri})
    return load_registered(name, tracking_uri)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _LAZY:
            return getattr(import_module(_LAZY[name]), name)
        raise AttributeError(f"module 'automl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
