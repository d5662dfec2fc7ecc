"""The versions of all that a search's result depends on."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import automl

LIBRARIES = (
    "mlflow",
    "optuna",
    "scikit-learn",
    "numpy",
    "pandas",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
    "keras",
    "jax",
)


def installed_versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "nested-automl": automl.__version__}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):  # XGBoost comes under one of two names
            found[name] = version(name)
    return found
