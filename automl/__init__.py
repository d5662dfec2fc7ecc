"""AutoML for tables, with a nested cross-validation estimate and every trial in MLflow.

>>> import automl
>>> automl.search("churn.csv", target="churned")
>>> automl.load("churn").predict(new_customers)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from automl.runtime.errors import AutoMLError as AutoMLError

if TYPE_CHECKING:
    from automl.clustering.api import cluster as cluster
    from automl.data.raw_table import RawTable as RawTable
    from automl.data.sources import Source as Source
    from automl.estimators import (
        AutoMLClassifier as AutoMLClassifier,
        AutoMLRegressor as AutoMLRegressor,
    )
    from automl.families.estimators import FitEstimator as FitEstimator
    from automl.families.family import Family as Family, Sample as Sample
    from automl.families.own import make_family as make_family
    from automl.families.stopping import Rounds as Rounds
    from automl.forecasting.api import forecast as forecast
    from automl.model_selection.metrics.metric import Metric as Metric
    from automl.model_selection.predictions import LabelledPredictions as LabelledPredictions
    from automl.model_selection.splitters import Fold as Fold, Splitter as Splitter
    from automl.runtime.encoding.options import Encoding as Encoding
    from automl.runtime.encoding.terms import Term as Term
    from automl.runtime.encoding.transformer import Block as Block, Transformer as Transformer
    from automl.serving.export import export as export
    from automl.serving.loading import LoadedModel
    from automl.spaces.loading import parse_space as parse_space
    from automl.supervised.api import search as search
    from automl.supervised.gate.compare import compare as compare
    from automl.supervised.report.result import SearchResult as SearchResult
    from automl.workflows.evaluate import evaluate as evaluate
    from automl.workflows.life_cycle import run_search as run_search
    from automl.workflows.problem import (
        Findings as Findings,
        Progress as Progress,
        Search as Search,
    )

__version__ = "0.3.0"

# The public names by module. These need seconds of imports, which the command's help cannot afford.
_MODULES = {
    "clustering.api": ["cluster"],
    "data.raw_table": ["RawTable"],
    "data.sources": ["Source"],
    "estimators": ["AutoMLClassifier", "AutoMLRegressor"],
    "families.estimators": ["FitEstimator"],
    "families.family": ["Family", "Sample"],
    "families.own": ["make_family"],
    "families.stopping": ["Rounds"],
    "forecasting.api": ["forecast"],
    "model_selection.metrics.metric": ["Metric"],
    "model_selection.predictions": ["LabelledPredictions"],
    "model_selection.splitters": ["Fold", "Splitter"],
    "runtime.encoding.options": ["Encoding"],
    "runtime.encoding.terms": ["Term"],
    "runtime.encoding.transformer": ["Block", "Transformer"],
    "serving.export": ["export"],
    "spaces.loading": ["parse_space"],
    "supervised.api": ["search"],
    "supervised.gate.compare": ["compare"],
    "supervised.report.result": ["SearchResult"],
    "workflows.evaluate": ["evaluate"],
    "workflows.life_cycle": ["run_search"],
    "workflows.problem": ["Findings", "Progress", "Search"],
}
_LAZY = {name: f"automl.{module}" for module, names in _MODULES.items() for name in names}
__all__ = sorted([*_LAZY, "AutoMLError", "__version__", "load"])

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
    from automl.arguments import check_arguments as check_arguments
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
