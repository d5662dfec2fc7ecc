"""An ONNX graph under construction, in which every value of a row has an address."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from automl import __version__
from automl.runtime.task import Array

ML = "ai.onnx.ml"
# The oldest sets of operators that have all that is needed, so that more runtimes load the file.
OPSETS, IR_VERSION = {"": 20, ML: 3}, 9
ROWS = "rows"  # the name of the first axis of each input and output


class Untraceable(Exception):
    """Something has no form in ONNX. The message is a phrase that names it."""


def stored(dtype: Any) -> np.dtype:
    """Return the type in which the graph holds this one. All integers become signed, of 64 bits."""
    dtype = np.dtype(dtype)
    return np.dtype({"i": np.int64, "u": np.int64, "U": object}.get(dtype.kind, dtype))


def tensor_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(stored(dtype))


class Graph:
    """Collects nodes, each only once, so that members share the preprocessing that is the same.

    A tensor that is `allocate`d has the shape (rows, cells), and its cells get consecutive
    addresses. Rearranging cells then costs nothing until `gather` needs them in one tensor.
    """

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        """`inputs` has the type of each input vector, by name."""
        self._inputs = inputs
        self._prefix = "~" * (1 + max(len(name) - len(name.lstrip("~")) for name in inputs))
        self._names: dict[bytes, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._starts: dict[str, int] = {}
        self._is_inexact = bytearray()

    def constant(self, values: Any) -> str:
        values = np.asarray(values)
        tensor = numpy_helper.from_array(values.astype(stored(values.dtype)))
        name, is_new = self._name(tensor)
        if is_new:
            tensor.name = name
            self._constants.append(tensor)
        return name

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and return its first output. An input that is no name is a constant."""
        names = [part if isinstance(part, str) else self.constant(part) for part in inputs]
        arrays = {key: part for key, part in attributes.items() if isinstance(part, np.ndarray)}
        others: dict[str, Any] = {key: attributes[key] for key in attributes if key not in arrays}
        node = helper.make_node(operator, names, [], **others)
        for key, values in arrays.items():  # the helper would take seconds to check each item
            field = {"i": "ints", "f": "floats", "O": "strings"}[values.dtype.kind]
            attribute = node.attribute.add(name=key, type=field.upper())
            getattr(attribute, field).extend(values.tolist())
        name, is_new = self._name(node)
        if is_new:
            node.output.extend([name, *(f"{name}.{at}" for at in range(1, outputs))])
            self._nodes.append(node)
        return name

    def for_each_row(self, values: Array) -> str:
        """Return a tensor that has these values in every row."""
        rows = self.node("Shape", next(iter(self._inputs)))
        return self.node("Expand", values.reshape(1, -1), self.node("Concat", rows, [1], axis=0))

    def allocate(self, name: str, is_inexact: Array) -> Array:
        """Return the addresses of a tensor's cells, in the shape of `is_inexact`."""
        if name not in self._starts:
            self._starts[name] = len(self._is_inexact)
            self._is_inexact += is_inexact.tobytes()
        return self._starts[name] + np.arange(is_inexact.size).reshape(is_inexact.shape)

    def is_inexact(self, addresses: Array) -> Array:
        """Tell which of these cells may differ from NumPy's in their last bits."""
        return np.frombuffer(self._is_inexact, bool)[addresses]

    def gather(self, addresses: Array) -> str:
        """Return a tensor of (rows, cells) that holds the cells at these addresses."""
        addresses, names = addresses.ravel(), list(self._starts)
        starts = np.array([*self._starts.values(), len(self._is_inexact)])
        owners = np.searchsorted(starts, addresses, side="right") - 1
        used = list(dict.fromkeys(owners.tolist()))
        sizes, offsets = np.diff(starts)[used], np.zeros(len(names), int)
        offsets[used] = np.cumsum(sizes) - sizes
        parts = [names[owner] for owner in used]
        joined = self.node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        places = addresses - starts[owners] + offsets[owners]
        if np.array_equal(places, np.arange(sizes.sum())):
            return joined
        if len(places) > 1 and (np.diff(places) == 1).all():
            return self.node("Slice", joined, places[:1], places[-1:] + 1, [1])
        return self.node("Gather", joined, places, axis=1)

    def model(self, outputs: Mapping[str, tuple[str, Any]]) -> onnx.ModelProto:
        """Finish the graph. Each output is a tensor of one cell a row, with its type."""
        flat = self.constant([-1])
        nodes = [helper.make_node("Reshape", [outputs[name][0], flat], [name]) for name in outputs]
        needed = {name for node in nodes for name in node.input}
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        model = helper.make_model(
            helper.make_graph([], "model", [], []),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="automl",
            producer_version=__version__,
        )
        model.graph.node.extend(reversed(nodes))
        model.graph.initializer.extend(part for part in self._constants if part.name in needed)
        model.graph.input.extend(_vectors(self._inputs.items()))
        model.graph.output.extend(_vectors((name, kind) for name, (_, kind) in outputs.items()))
        return model

    def _name(self, part: onnx.NodeProto | onnx.TensorProto) -> tuple[str, bool]:
        key = hashlib.sha256(part.SerializeToString()).digest()
        is_new = key not in self._names
        return self._names.setdefault(key, f"{self._prefix}{len(self._names)}"), is_new


def _vectors(types: Iterable[tuple[str, Any]]) -> Sequence[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, tensor_type(kind), [ROWS]) for name, kind in types]
