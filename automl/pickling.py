"""Pickles a user's own code with their objects, for processes that could not import it.

cloudpickle does so for a notebook or a script. Here the modules beside it, which no package
installs, are treated alike.
"""

import hashlib
import io
import pickle
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

_PROTOCOL = 5
# cloudpickle has one registry of modules for all threads, and Dask pickles in several.
_registry_lock = threading.RLock()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, registrations: ExitStack) -> None:
        super().__init__(file, _PROTOCOL)
        self._registrations = registrations
        self.modules: set[str] = set()

    def reducer_override(self, obj: object) -> Any:
        if (name := _module_of(obj)) and name not in self.modules:
            self.modules.add(name)
            if _is_uninstalled(name) and name not in cloudpickle.list_registry_pickle_by_value():
                self._registrations.enter_context(_by_value(sys.modules[name]))
        if isinstance(obj, MethodType) and hasattr(obj.__self__, obj.__name__):
            return obj.__reduce__()  # by name, where cloudpickle might copy a library's code
        return super().reducer_override(obj)


class _Outliner(pickle.Pickler):
    """Pickles only what a user's code says. cloudpickle adds its path, and an id to a class."""

    def reducer_override(self, obj: Any) -> Any:
        name = _module_of(obj)
        is_own = name is not None and (name == "__main__" or _is_uninstalled(name))
        if isinstance(obj, CodeType):
            return _outline(obj.co_code, obj.co_consts, obj.co_names)
        if isinstance(obj, FunctionType) and (is_own or "<" in obj.__qualname__):
            used = [obj.__globals__.get(variable) for variable in _names_in(obj.__code__)]
            cells = [cell.cell_contents for cell in obj.__closure__ or ()]
            return _outline(obj.__code__, obj.__defaults__, obj.__kwdefaults__, used, cells)
        if isinstance(obj, type) and is_own:
            plain = FunctionType | int | float | str | tuple
            members = {key: value for key, value in vars(obj).items() if isinstance(value, plain)}
            return _outline(obj.__name__, obj.__bases__, sorted(members.items()))
        return _outline(name) if isinstance(obj, ModuleType) else NotImplemented


def dumps(value: object) -> bytes:
    """Pickle the value for any process that has the same Python and the same packages."""
    return _dump(value)[0]


def libraries_of(value: object) -> list[str]:
    """Return the import names of the installed packages that unpickling the value needs."""
    tops = {name.partition(".")[0] for name in _dump(value)[1] if not _is_uninstalled(name)}
    return sorted((tops - sys.stdlib_module_names - {"automl"}) & _installed())


def fingerprint(value: object) -> str:
    """Return a hash that changes with the value's settings, and with the user's code in it."""
    file = io.BytesIO()
    try:
        _Outliner(file, _PROTOCOL).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        file = io.BytesIO(dumps(value))  # which at worst differs for the same code
    return hashlib.sha256(file.getvalue()).hexdigest()[:16]


def _dump(value: object) -> tuple[bytes, set[str]]:
    with _registry_lock, ExitStack() as registrations:
        pickler = _Pickler(file := io.BytesIO(), registrations)
        pickler.dump(value)
    return file.getvalue(), pickler.modules


@contextmanager
def _by_value(module: ModuleType) -> Iterator[None]:
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _outline(*parts: object) -> tuple[Any, ...]:
    """Reduce to a state, which pickle writes after its object, so that the parts may refer back."""
    return list, (), parts


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _module_of(obj: object) -> str | None:
    if isinstance(obj, ModuleType):
        return obj.__name__
    return obj.__module__ if isinstance(obj, type | FunctionType) else None


def _is_uninstalled(name: str) -> bool:
    file, top = getattr(sys.modules.get(name), "__file__", None) or "", name.partition(".")[0]
    if not file.endswith(".py") or top in ("__main__", "automl", *sys.stdlib_module_names):
        return False
    # The full list of packages is slow to read, so it is asked for last.
    return not Path(file).is_relative_to(sysconfig.get_path("purelib")) and top not in _installed()


@cache
def _installed() -> frozenset[str]:
    return frozenset(metadata.packages_distributions())
