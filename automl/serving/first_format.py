"""Loads a model of format 1, which is one pickle of the libraries' own objects.

Its copy of the runtime would unpickle those as they are. So MLflow is given a copy of its folder
that names this module as the loader, and the stored files stay unchanged.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any

from mlflow.models import Model as MlflowModel

from automl.runtime.entry import open_source
from automl.runtime.errors import AutoMLError
from automl.runtime.storage.unpickling import installed_version, pinned_versions, refusing

# From this version, XGBoost stores its intercept as a list. An older one reads that as 0.5.
XGBOOST_WITH_LISTED_INTERCEPT = (3, 1)


@contextmanager
def migrated(folder: Path) -> Iterator[Path]:
    """Yield a temporary copy of the model's folder, which loads under the installed libraries."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "model")
        shutil.copytree(folder, copy, copy_function=shutil.copyfile)
        saved = MlflowModel.load(copy)
        flavor = saved.flavors["python_function"]
        flavor |= {"loader_module": __name__, "data": PureWindowsPath(flavor["data"]).as_posix()}
        saved.save(str(copy / "MLmodel"))
        yield copy


def _load_pyfunc(path: str) -> Any:
    file = Path(path)
    folder = file.parents[1]
    with refusing(folder):
        _check_xgboost(folder)
        [runtime] = (copy.name for copy in folder.glob("code/automl_runtime_*"))
        model = open_source(file.parent, runtime, "automl.runtime").load(file.name)
        return import_module(f"{runtime}.entry")._Pyfunc(model)


def _check_xgboost(folder: Path) -> None:
    """Refuse an XGBoost that would misread the model, which stores no answers to show that."""
    for name, saved in pinned_versions(folder).items():
        installed = installed_version(name) if name.startswith("xgboost") else None
        if installed and _minor(installed) < XGBOOST_WITH_LISTED_INTERCEPT <= _minor(saved):
            raise AutoMLError("the installed XGBoost is too old for it, and would predict wrongly")


def _minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))
