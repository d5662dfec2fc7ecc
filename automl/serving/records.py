"""Writes a model as our own records, arrays and each booster's native file.

The records are a pickle that names only the runtime and the standard library, so any class of the
runtime can be in a model. An object that has no such form, which should only ever be a user's own
estimator, gets a pickle of its own. `automl.runtime.storage` reads it all back.
"""

import pkgutil
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from numbers import Integral
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, TypeAlias

import cloudpickle
import numpy as np
import pyarrow as pa

from automl import pickling
from automl.runtime.storage import estimators
from automl.runtime.storage.boosters import in_stages
from automl.runtime.storage.estimators import MODULES, Recipe
from automl.runtime.storage.trees import Forest
from automl.runtime.storage.unpickling import COMPRESSION, PICKLE_SUFFIX

RECORDS_FILE = f"model{PICKLE_SUFFIX}"
_PROTOCOL = 5
_MODULE_NAME = re.compile(rb"automl(?:\.\w+)+")

Reduction: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]  # as `__reduce__` gives it


def write_model(model: object, folder: Path, own: Iterable[object] = ()) -> set[str]:
    """Write a model's files into `folder`, and return the modules of automl that they mention.

    `own` are the user's estimators, which stay as they are.
    """
    writer = _Writer(records := BytesIO(), folder, own)
    writer.dump(model)
    writer.write(RECORDS_FILE, records.getvalue())
    return writer.modules


@dataclass(frozen=True)
class _File:
    """Bytes that go into a file of their own, which the records name."""

    stem: str
    suffix: str
    content: bytes


class _Writer(cloudpickle.Pickler):
    def __init__(self, records: BytesIO, folder: Path, own: Iterable[object]) -> None:
        super().__init__(records, _PROTOCOL)
        self._folder, self._files = folder, 0
        self._own = {id(estimator): estimator for estimator in own}
        self.modules: set[str] = set()

    def write(self, name: str, content: bytes) -> None:
        if name.endswith(PICKLE_SUFFIX):
            self.modules.update(map(bytes.decode, _MODULE_NAME.findall(content)))
        with pa.output_stream(str(self._folder / name), compression=COMPRESSION) as stream:
            stream.write(content)

    def persistent_id(self, obj: object) -> str | None:
        if not isinstance(obj, _File):
            return None
        self._files += 1
        name = f"{obj.stem}-{self._files}{obj.suffix}"
        self.write(name, obj.content)
        return name

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, MethodType) and hasattr(obj.__self__, obj.__name__):
            return obj.__reduce__()  # by name, so that a `Forest` can take its estimator's place
        if _is_lightgbm_sum(obj):
            return in_stages, (obj.func, obj.keywords)
        is_named = isinstance(obj, type | FunctionType | BuiltinFunctionType)
        library = str((obj if is_named else type(obj)).__module__).partition(".")[0]
        if library == "automl" or library in sys.stdlib_module_names:
            return super().reducer_override(obj)
        reducer = None if id(obj) in self._own else _REDUCERS.get(library)
        return (reducer and reducer(obj)) or _same(
            _File("estimator", PICKLE_SUFFIX, pickling.dumps(obj))
        )


def _same(value: object) -> Reduction:
    return estimators.same, (value,)


def _numpy(obj: Any) -> Reduction | None:
    if isinstance(obj, np.generic):
        return estimators.scalar, (obj.item(), obj.dtype.str)
    if type(obj) is np.ndarray and obj.dtype == object:
        return estimators.objects, (obj.ravel().tolist(), obj.shape)
    if type(obj) is np.ndarray and not obj.dtype.hasobject:
        np.save(npy := BytesIO(), obj, allow_pickle=False)
        return estimators.array, (npy.getvalue(),)
    if isinstance(obj, np.dtype) and obj.names is None:
        return np.dtype, (obj.str,)
    if getattr(np, name := getattr(obj, "__name__", ""), None) is obj:
        return pkgutil.resolve_name, (f"numpy:{name}",)
    return None


def _scikit_learn(estimator: Any) -> Reduction | None:
    name = type(estimator).__name__
    if name not in MODULES:
        return None
    if MODULES[name] in ("ensemble", "tree"):
        return _same(Forest.of(estimator))
    recipe = Recipe.of(estimator, without=("labels_",))
    if hasattr(estimator, "_fit_X"):  # neighbours, which are their rows
        labels = [estimator.classes_[estimator._y]] if hasattr(estimator, "classes_") else []
        recipe = replace(recipe, attributes={}, rows=(estimator._fit_X, *labels))
    elif hasattr(estimator, "vocabulary_"):
        params = recipe.params | {"vocabulary": estimator.get_feature_names_out().tolist()}
        weights = {"idf_": estimator.idf_} if hasattr(estimator, "idf_") else {}
        recipe = Recipe(name, params, weights)
    elif hasattr(estimator, "cluster_centers_"):  # which predicts only after a real fit
        recipe = replace(recipe, rows=(estimator.cluster_centers_,))
    return Recipe.build, (recipe,)


def _lightgbm(booster: Any) -> Reduction | None:
    if type(booster).__name__ != "Booster":
        return None
    native = booster.model_to_string(num_iteration=-1).encode()
    return estimators.lightgbm_booster, (_File("lightgbm", ".txt.zst", native),)


def _is_lightgbm_sum(call: Any) -> bool:
    """Tell whether this is a LightGBM booster's `predict`, bound to sum its first rounds."""
    return (
        type(call) is partial
        and getattr(call.func, "__qualname__", "") == "Booster.predict"
        and call.keywords.keys() == {"raw_score", "num_iteration"}
        and call.keywords["raw_score"]
        and isinstance(call.keywords["num_iteration"], Integral)
    )


def _xgboost(booster: Any) -> Reduction | None:
    if type(booster).__name__ != "Booster":
        return None
    return estimators.xgboost_booster, (
        _File("xgboost", ".ubj.zst", bytes(booster.save_raw("ubj"))),
    )


def _catboost(model: Any) -> Reduction | None:
    if type(model).__name__ != "CatBoost":
        return None
    with tempfile.TemporaryDirectory() as scratch:
        model.save_model(str(file := Path(scratch, "model.cbm")))
        return estimators.catboost_model, (_File("catboost", ".cbm.zst", file.read_bytes()),)


# By the library that an object comes from. Each gives None for an object that it does not know.
_REDUCERS: dict[str, Callable[[Any], Reduction | None]] = {
    "numpy": _numpy,
    "sklearn": _scikit_learn,
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "catboost": _catboost,
}
