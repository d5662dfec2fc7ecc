"""Changes MLflow's process-wide settings for one block, so that a user's own use is unaffected."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# For each variable in use: the user's own value, and then that of each open block.
_layers: dict[str, dict[object, str | None]] = {}
_layers_lock = threading.Lock()


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set variables for the block. The newest open block decides, and threads end in any order."""
    block = object()
    with _layers_lock:
        for name, value in variables.items():
            _layers.setdefault(name, {None: os.environ.get(name)})[block] = value
            os.environ[name] = value
    try:
        yield
    finally:
        with _layers_lock:
            for name in variables:
                _remove_layer(name, block)


def _remove_layer(name: str, block: object) -> None:
    del _layers[name][block]
    *below, value = _layers[name].values()
    if not below:
        del _layers[name]
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


@contextmanager
def errors_only(logger_name: str) -> Iterator[None]:
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
