"""The functions by which a model's records name their arrays and their boosters."""

from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from ..task import Array


def same(value: Any) -> Any:
    """Return the value. The records call this where one object was saved as another."""
    return value


def array(npy: bytes) -> Any:
    return np.load(BytesIO(npy), allow_pickle=False)


def objects(items: list[Any], shape: tuple[int, ...]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def scalar(value: Any, dtype: str) -> Any:
    return np.array(value, dtype)[()]


def lightgbm_booster(native: bytes) -> Any:
    return import_module("lightgbm").Booster(model_str=native.decode())


def xgboost_booster(native: bytes) -> Any:
    return import_module("xgboost").Booster(model_file=bytearray(native))


def catboost_model(native: bytes) -> Any:
    return import_module("catboost").CatBoost().load_model(blob=native)
