"""Keeps fitted preprocessing steps in each worker, for later fits on the same training rows."""

import pickle
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import joblib
from cachetools import LRUCache

from automl.runtime.features import Features

# For each table in each worker. Chosen to be small beside the libraries that a worker imports.
MAX_BYTES = 128 * 2**20


class _Entry(NamedTuple):
    value: Any
    seconds: float
    size: int


_caches: dict[int, LRUCache[Hashable, _Entry]] = {}  # by the id of a table's features
_lock = threading.Lock()  # a Dask worker may run several fits at once


class StepCache:
    """One fit's access to the cache. `inputs` must determine all that a step can learn from."""

    def __init__(self, features: Features, *inputs: object) -> None:
        self._inputs = joblib.hash(inputs)
        self.saved_seconds = 0.0
        with _lock:
            if id(features) not in _caches:
                _caches[id(features)] = LRUCache(MAX_BYTES, getsizeof=lambda entry: entry.size)
                weakref.finalize(features, _caches.pop, id(features))
            self._entries = _caches[id(features)]

    def __call__(self, key: Hashable, fit: Callable[[], Any]) -> Any:
        with _lock:
            entry = self._entries.get((self._inputs, key))
        if entry:
            self.saved_seconds += entry.seconds
            return entry.value
        started = time.perf_counter()
        value = fit()
        entry = _Entry(value, time.perf_counter() - started, _pickled_size(value))
        with _lock, suppress(ValueError):  # it is larger than the whole cache
            self._entries[self._inputs, key] = entry
        return value


def _pickled_size(value: object) -> int:
    buffers: list[pickle.PickleBuffer] = []  # so that arrays are counted without being copied
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)
