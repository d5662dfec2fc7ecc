"""The versions of all that a search's result depends on."""

import platform
from collections.abc import Iterable

import automl
from automl.families.libraries import installed_builds, running_build

LEARNERS = ("scikit-learn", "lightgbm", "xgboost", "catboost", "keras", "jax")
OTHERS = ("mlflow", "optuna", "numpy", "pandas")


def learner_versions() -> dict[str, str]:
    return _versions(LEARNERS)


def installed_versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "nested-automl": automl.__version__}
    return own | _versions(OTHERS + LEARNERS)


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in libraries:
        builds = installed_builds(name)
        found.update([running_build(name)] if len(builds) > 1 else builds)  # importing is slow
    return found
