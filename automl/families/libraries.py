"""Tells which installed distribution a learner's library really comes from."""

from importlib import import_module, metadata

# xgboost-cpu holds the same files as xgboost. With both installed, the later has overwritten the
# other, whose metadata stays behind with a version that no longer runs.
_CPU_BUILD = "-cpu"


def installed_builds(name: str) -> dict[str, str]:
    """The version of the distribution `name` and of its CPU build, by their metadata."""
    name = name.removesuffix(_CPU_BUILD)
    found = {
        each: next(iter(metadata.distributions(name=each)), None)
        for each in (name, name + _CPU_BUILD)
    }
    return {each: distribution.version for each, distribution in found.items() if distribution}


def running_build(library: str) -> tuple[str, str]:
    """The distribution and the version of the code that `import library` runs."""
    version = str(import_module(library).__version__)
    # The full answer reads the file list of every installed package, so it is asked for last.
    builds = installed_builds(library) or {metadata.packages_distributions()[library][0]: version}
    matching = [name for name, each in builds.items() if each == version]
    return (matching or list(builds))[0], version
