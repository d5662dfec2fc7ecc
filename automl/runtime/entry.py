"""Writes a model to one file, and is the module through which MLflow loads it again."""

import pickle
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

_ORIGINAL = "automl.runtime"  # this package's name when the model was pickled
_CURRENT = __name__.rpartition(".")[0]
_COMPRESSION = "zstd"


def dump(model: object, path: Path) -> None:
    with pa.output_stream(str(path), compression=_COMPRESSION) as stream:
        pickle.dump(model, stream, protocol=5)


class _RenamingUnpickler(pickle.Unpickler):
    """Finds the runtime's classes in this copy of it, whether or not automl is installed."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.".startswith(f"{_ORIGINAL}."):
            module = _CURRENT + module.removeprefix(_ORIGINAL)
        elif module.partition(".")[0] in ("automl", "optuna"):
            raise pickle.UnpicklingError(
                f"The model refers to {module}.{name}, which a saved model does not carry."
            )
        return super().find_class(module, name)


@dataclass(frozen=True)
class _Pyfunc:
    """The two methods that MLflow's generic model calls."""

    model: Any

    def predict(self, data: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict(data, interval=(params or {}).get("interval"))

    def get_raw_model(self) -> Any:
        return self.model


def _load_pyfunc(path: str) -> _Pyfunc:
    # Models with the same runtime share its first import, whose folder may be a temporary one.
    for module in pkgutil.walk_packages(sys.modules[_CURRENT].__path__, f"{_CURRENT}."):
        import_module(module.name)
    with pa.input_stream(path, compression=_COMPRESSION) as stream:
        return _Pyfunc(_RenamingUnpickler(stream).load())
