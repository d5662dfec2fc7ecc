"""The versions of all that a search's result depends on."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import automl

LEARNERS = ("scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "catboost", "keras", "jax")
OTHERS = ("mlflow", "optuna", "numpy", "pandas")


def learner_versions() -> dict[str, str]:
    return _versions(LEARNERS)


def installed_versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "nested-automl": automl.__version__}
    return own | _versions(OTHERS + LEARNERS)


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in libraries:
        with suppress(PackageNotFoundError):  # XGBoost comes under one of two names
            found[name] = version(name)
    return found
