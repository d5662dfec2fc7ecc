"""A stand-in for one row's array, which records in a graph what NumPy is asked to do with it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from automl.onnx_export.graph import Graph, Untraceable, stored, tensor_type
from automl.runtime.task import Array

# By the name of a ufunc, a NumPy function or a primitive. `operations` and `primitives` fill it.
IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}


def implements(function: Callable[..., Any]) -> Callable[..., Any]:
    """Register a function under its name, less the underscore that keeps it from a builtin's."""
    IMPLEMENTATIONS[function.__name__.rstrip("_")] = function
    return function


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *arguments, **options: IMPLEMENTATIONS[name](self, *arguments, **options)


def _rearranging(name: str) -> Callable[..., "Traced"]:
    return lambda self, *arguments, **options: self.at(
        getattr(self.addresses, name)(*arguments, **options)
    )


class Traced(NDArrayOperatorsMixin):
    """An array that the model computes for a table of one row. The graph does so for every row.

    It holds the graph's address of each cell. So indexing, views, assignment and broadcasting are
    done by NumPy itself, on the addresses, and only arithmetic adds nodes.
    """

    def __init__(self, graph: Graph, addresses: Array, dtype: Any) -> None:
        self.graph, self.addresses, self.dtype = graph, np.asarray(addresses), np.dtype(dtype)

    def at(self, addresses: Array) -> "Traced":
        return Traced(self.graph, addresses, self.dtype)

    def new(self, name: str, shape: tuple[int, ...], dtype: Any, inexact: Any = False) -> "Traced":
        """Wrap a tensor of the same graph, whose rows each hold an array of this shape."""
        is_inexact = np.broadcast_to(inexact, shape) & (np.dtype(dtype).kind == "f")
        return Traced(self.graph, self.graph.allocate(name, is_inexact), dtype)

    def lifted(self, values: Any, dtype: Any) -> "Traced":
        """Return traced or constant values as traced ones of this type."""
        if isinstance(values, Traced):
            return values.astype(dtype)
        values = np.asarray(values).astype(dtype)
        if not values.size:
            return Traced(self.graph, np.zeros(values.shape, int), dtype)
        return self.new(self.graph.for_each_row(values), values.shape, dtype)

    @property
    def tensor(self) -> str:
        """The name of a tensor of (rows, cells) that holds it."""
        return self.graph.gather(self.addresses)

    @property
    def is_inexact(self) -> Array:
        return self.graph.is_inexact(self.addresses)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.addresses.shape

    @property
    def ndim(self) -> int:
        return self.addresses.ndim

    @property
    def size(self) -> int:
        return self.addresses.size

    @property
    def T(self) -> "Traced":
        return self.at(self.addresses.T)

    copy, reshape, take, transpose = map(_rearranging, ("copy", "reshape", "take", "transpose"))
    argmax, argmin, clip, mean, sum = map(_method, ("argmax", "argmin", "clip", "mean", "sum"))

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if stored(dtype) == stored(self.dtype) or not self.size:
            return Traced(self.graph, self.addresses.copy(), dtype)
        name = self.graph.node("Cast", self.tensor, to=tensor_type(dtype))
        return self.new(name, self.shape, dtype, self.is_inexact)

    def any(self) -> bool:
        """Say yes, since some row may hold a true cell. So a shortcut for none is never taken."""
        return True

    def __len__(self) -> int:
        return len(self.addresses)

    def __iter__(self) -> Iterator["Traced"]:
        return map(self.at, self.addresses)

    def __getitem__(self, key: Any) -> "Traced":
        """Index the cells. Of records, only the field that differs between rows is traced."""
        return self if isinstance(key, str) else self.at(self.addresses[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        self.addresses[key] = self.lifted(values, self.dtype).addresses

    def __bool__(self) -> bool:
        raise Untraceable("code that branches on a cell")

    def __array__(self, *arguments: Any, **options: Any) -> Array:
        raise Untraceable("code that needs the cells themselves")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        [out] = options.pop("out", [None])
        if method != "__call__" or options or not isinstance(out, Traced | None):
            raise Untraceable(f"this use of the function {ufunc.__name__}")
        result = self.__array_function__(ufunc, (), inputs, {})
        if out is None:
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ not in IMPLEMENTATIONS:
            raise Untraceable(f"the function {function.__name__}")
        if function.__name__ in ("empty", "full", "ones", "zeros"):  # NumPy withholds `like`
            arguments = (self, *arguments)
        return IMPLEMENTATIONS[function.__name__](*arguments, **options)
