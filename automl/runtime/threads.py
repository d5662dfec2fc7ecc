"""Spreads a prediction over the cores by parts of its rows, and keeps each library to one thread.

A library's own threads take longer to wake than one row takes to predict, and on many rows they
compete with those of the other members.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from .features import Features
from .task import Array

ROWS_WORTH_THREADS = 500
# A part takes many times as long as a call's overhead. Its size is the same on any number of
# cores, since a matrix product's last digit may depend on it.
PART_ROWS = 4096

Predict: TypeAlias = Callable[[Features], Array]


def predict_each(predictors: Sequence[Predict], features: Features) -> list[Array]:
    """Return each predictor's output for the rows, of which there is at least one."""
    with one_thread():
        if len(features) < ROWS_WORTH_THREADS:
            return [predict(features) for predict in predictors]
        starts = range(0, len(features), PART_ROWS)
        parts = [features.take(slice(start, start + PART_ROWS)) for start in starts]
        threads = ThreadPoolExecutor(cpu_count())
        try:
            # OpenMP keeps a limit for each thread that calls it, so every task sets its own.
            outputs = [threads.map(one_thread()(predict), parts) for predict in predictors]
            return [np.concatenate(list(output)) for output in outputs]
        finally:
            threads.shutdown(cancel_futures=True)  # so that Ctrl-C waits for no further part


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread.

    `threadpool_limits` would restore the 1 that an overlapping call had set, and so leave the
    whole process with it. This leaves alone a library that is limited already.
    """
    counts = [(library, library.get_num_threads()) for library in _libraries(len(sys.modules))]
    limited = [(library, count) for library, count in counts if (count or 1) > 1]
    for library, _ in limited:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in limited:
            library.set_num_threads(count)


@lru_cache(maxsize=1)
def _libraries(imported_modules: int) -> list[Any]:
    """Find the loaded libraries, which is slow, and so is done again only after an import."""
    return list(ThreadpoolController().lib_controllers)
