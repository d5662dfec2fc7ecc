"""The versions of all that a search's result depends on."""

import platform
from collections.abc import Iterable
from importlib import import_module, metadata

import automl

LEARNERS = ("scikit-learn", "lightgbm", "xgboost", "catboost", "keras", "jax")
OTHERS = ("mlflow", "optuna", "numpy", "pandas")
# xgboost-cpu holds the same files as xgboost. With both installed, the later has overwritten the
# other, whose metadata stays behind with a version that is not the one in use.
_CPU_BUILD = "-cpu"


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


def installed_builds(name: str) -> dict[str, str]:
    """Return the versions of the distribution `name` and of its CPU build, by their metadata."""
    name = name.removesuffix(_CPU_BUILD)
    builds = {build: [*metadata.distributions(name=build)] for build in (name, name + _CPU_BUILD)}
    return {build: found[0].version for build, found in builds.items() if found}


def running_build(library: str) -> tuple[str, str]:
    """Return the distribution and the version of the code that `import library` runs."""
    if not hasattr(module := import_module(library), "__version__"):
        name = metadata.packages_distributions()[library][0]
        return name, metadata.version(name)
    version = str(module.__version__)
    # The full answer reads the file list of every installed package, so it is asked for last.
    builds = installed_builds(library) or {metadata.packages_distributions()[library][0]: version}
    matching = [name for name, installed in builds.items() if installed == version]
    return (matching or list(builds))[0], version
