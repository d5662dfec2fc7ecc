"""Reads a model's records, and the pickles that hold a library's objects.

Those are a user's own estimator, and all of a model in format 1. scikit-learn's objects in them
are brought up to date for the installed version.
"""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeRegressor

from ..errors import AutoMLError
from .trees import fill_gaps, stump, tree_like

COMPRESSION = "zstd"
PICKLE_SUFFIX = ".pkl.zst"
MAX_CAUSE_LENGTH = 200  # XGBoost's errors go on with a native stack trace


@dataclass(frozen=True)
class SavedFolder:
    """The folder of a saved model's records, and the code and the Python that they belong to."""

    folder: Path  # holds its records, and the files that they name
    copy: str  # the package that holds its code
    original: str  # the package that this was copied from
    python: str  # the version that saved it

    def load(self, name: str) -> Any:
        """Return the object in a pickle, or the content of any other file."""
        with pa.input_stream(str(self.folder / name), compression=COMPRESSION) as stream:
            if not name.endswith(PICKLE_SUFFIX):
                return stream.read()
            unpickler = _Unpickler(stream, self)
            # scikit-learn and XGBoost warn of any other version, for each object.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                loaded = unpickler.load()
        _migrate(list(unpickler.memo.copy().values()))
        return loaded


class _Unpickler(pickle.Unpickler):
    """Finds the runtime's classes in the model's copy of it, whether or not automl is installed."""

    def __init__(self, stream: Any, source: SavedFolder) -> None:
        super().__init__(stream)
        self._source = source

    def persistent_load(self, name: str) -> Any:
        return self._source.load(name)

    def find_class(self, module: str, name: str) -> Any:
        copied = self._source.copy + module.removeprefix(self._source.original)
        if module.startswith(f"{self._source.original}.") and copied in sys.modules:
            module = copied
        elif module.partition(".")[0] in ("automl", "optuna"):
            raise pickle.UnpicklingError(
                f"The model refers to {module}.{name}, which a saved model does not carry"
            )
        elif (module, name) == ("sklearn.tree._tree", "Tree"):
            return _PickledTree
        elif module.startswith("cloudpickle") and name == "_make_function":
            _check_python(self._source.python)
        return super().find_class(module, name)


def _check_python(saved_by: str) -> None:
    """Refuse another version of Python, which would crash on bytecode that cloudpickle copied."""
    needed = ".".join(saved_by.split(".")[:2])
    if needed != "{}.{}".format(*sys.version_info):
        raise AutoMLError(f"it holds a copy of your own code, which runs only on Python {needed}")


class _PickledTree:
    """Stands in for a `tree_`, whose constructor and nodes differ between versions."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state

    def rebuilt(self, template: Any) -> Any:
        nodes, (kind, _, installed) = self.state["nodes"], template.__reduce__()
        if nodes.dtype.names != installed["nodes"].dtype.names:
            fields = {name: nodes[name] for name in nodes.dtype.names}
            return tree_like(template, fields, self.state["values"])
        tree = kind(*self.arguments)
        tree.__setstate__(self.state)
        return tree


def _migrate(loaded: list[Any]) -> None:
    """Rebuild the trees, and give each estimator the attributes that newer versions have added."""

    fitted: Callable[[type, int], Any] = cache(lambda kind, n_features: stump(kind(), n_features))
    for obj in loaded:
        if not isinstance(obj, BaseEstimator):
            continue
        if isinstance(tree := vars(obj).get("tree_"), _PickledTree):
            obj.tree_ = tree.rebuilt(fitted(DecisionTreeRegressor, tree.arguments[0]).tree_)
        if not (module := type(obj).__module__).startswith("sklearn."):
            continue
        if module.startswith(("sklearn.tree.", "sklearn.ensemble._forest")) and (
            n_features := getattr(obj, "n_features_in_", 0)
        ):
            fill_gaps(obj, fitted(type(obj), n_features))
        else:
            with suppress(TypeError):  # it has no defaults, as a pipeline has none for its steps
                fill_gaps(obj, type(obj)())


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    """Turn whatever loading the model in `folder` raises into a message with its remedy."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # libraries fail on another version's files in any way
        cause = str(error).partition("\n")[0][:MAX_CAUSE_LENGTH].rstrip(". ")
        if not isinstance(error, AutoMLError | ImportError):
            cause = f"{type(error).__name__}: {cause}"
        remedy = "Search again to make a new one."
        if changes := changed_libraries(folder):
            remedy = (
                f"It was saved with {', '.join(changes)}. Install the versions in its "
                "requirements.txt, or search again."
            )
        raise AutoMLError(f"The model cannot be used: {cause}. {remedy}") from error


def installed_version(name: str) -> str | None:
    """Return the version of a distribution, counting xgboost and xgboost-cpu as one."""
    base = name.removesuffix("-cpu")
    builds = (metadata.distributions(name=build) for build in (name, base, f"{base}-cpu"))
    return next((found.version.partition("+")[0] for build in builds for found in build), None)


def pinned_versions(folder: Path) -> dict[str, str]:
    file = folder / "requirements.txt"
    pins = (line.partition("==") for line in (file.read_text() if file.exists() else "").split())
    return {name: version for name, _, version in pins if version}


def changed_libraries(folder: Path) -> list[str]:
    """Describe each pinned library of which another version is installed."""
    return [
        f"{name} {version} ({installed or 'none'} is installed)"
        for name, version in pinned_versions(folder).items()
        if (installed := installed_version(name)) != version
    ]
