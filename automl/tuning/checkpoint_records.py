"""A checkpoint's values as bytes: a line of JSON, followed by the arrays that it mentions.

A checkpoint lies in the project's folder, so it may have come from anyone. Unlike a pickle, these
bytes can name no function to call and no module to import.
"""

import io
import json
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from automl.spaces.tunable import Tunable

# The modules whose classes may be stored, besides each family's `record_modules`. They are loaded
# by the time a search reads its fits.
_RECORD_MODULES = (
    "automl.execution.jobs",
    "automl.explain.patches",
    "automl.explain.permutation_importance",
    "automl.model_selection.nesting",
    "automl.model_selection.splits",
    "automl.tuning.checkpoint",
    "automl.tuning.proposals",
    "automl.tuning.trials",
)
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, frozenset)}


class NotARecord(TypeError):
    """The value holds something other than plain data, such as a fitted model."""


def to_bytes(value: object, learners: Mapping[str, Tunable]) -> bytes:
    arrays: list[Any] = []
    stream = io.BytesIO()
    stream.write(json.dumps(_encode(value, arrays, _modules(learners))).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def from_bytes(content: bytes, learners: Mapping[str, Tunable]) -> Any:
    """Decode a value. A learner is stored as its name, which is looked up in `learners`."""
    stream, modules = io.BytesIO(content), _modules(learners)

    def decode(node: Any) -> Any:
        match node:
            case ["array"]:
                return np.load(stream, allow_pickle=False)
            case ["scalar"]:
                return np.load(stream, allow_pickle=False)[()]
            case ["bytes", array]:
                return decode(array).tobytes()
            case ["learner", name]:
                return learners[name]
            case ["range", *bounds]:
                return range(*bounds)
            case ["dict", *pairs]:
                return {decode(key): decode(item) for key, item in pairs}
            case ["enum", module, name, member]:
                return _record_class(module, name, modules).__members__[member]
            case ["record", module, name, state]:
                record = object.__new__(_record_class(module, name, modules))
                vars(record).update(decode(state))
                return record
            case [kind, *items]:
                return _COLLECTIONS[kind](map(decode, items))
        return node

    return decode(json.loads(stream.readline()))


def _modules(learners: Mapping[str, Tunable]) -> set[str]:
    return set(_RECORD_MODULES).union(*(learner.record_modules for learner in learners.values()))


def _encode(value: Any, arrays: list[Any], modules: set[str]) -> Any:
    """Return the value as JSON can hold it, and append its arrays to `arrays` in reading order."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array" if isinstance(value, np.ndarray) else "scalar"]
    if isinstance(value, Tunable):
        return ["learner", value.name]
    if kind.__module__ in modules:
        if isinstance(value, Enum):
            return ["enum", kind.__module__, kind.__name__, value.name]
        names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
        state = {name: getattr(value, name) for name in names}
        return ["record", kind.__module__, kind.__name__, _encode(state, arrays, modules)]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return ["bytes", _encode(np.frombuffer(value, np.uint8), arrays, modules)]
    if isinstance(value, range):
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, dict):
        pairs = [[_encode(part, arrays, modules) for part in pair] for pair in value.items()]
        return ["dict", *pairs]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *(_encode(item, arrays, modules) for item in value)]
    raise NotARecord(f"A checkpoint cannot hold a {kind.__module__}.{kind.__name__}.")


def _record_class(module: str, name: str, modules: set[str]) -> Any:
    found = vars(sys.modules[module])[name] if module in modules else None
    if not isinstance(found, type) or found.__module__ != module:
        raise NotARecord(f"A checkpoint cannot hold a {module}.{name}.")
    return found
