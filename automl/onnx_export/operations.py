"""NumPy's functions for traced arrays, with NumPy's types and, where possible, its rounding."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from automl.onnx_export.graph import Untraceable
from automl.onnx_export.traced import IMPLEMENTATIONS, Traced, implements

# ONNX's operator for each ufunc. IEEE 754 fixes the results of the first ones to the last bit.
EXACT = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "sqrt": "Sqrt"},
    **{"negative": "Neg", "absolute": "Abs", "floor": "Floor", "ceil": "Ceil"},
    **{"maximum": "Max", "minimum": "Min", "isnan": "IsNaN", "equal": "Equal"},
    **{"less": "Less", "less_equal": "LessOrEqual"},
    **{"greater": "Greater", "greater_equal": "GreaterOrEqual"},
    **{"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"},  # of booleans
}
INEXACT = {"exp": "Exp", "log": "Log", "sin": "Sin", "cos": "Cos", "tanh": "Tanh", "power": "Pow"}
# As a second operand, these change nothing.
NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Max": -np.inf, "Min": np.inf}
MAX_ADDED_IN_TURN = 7  # NumPy adds up to this many numbers in order, so the rounding is the same
REARRANGING = "array_split atleast_1d hsplit moveaxis reshape sliding_window_view split"
JOINING = "column_stack concatenate hstack stack vstack"


def _first(operands: Sequence[Any]) -> Traced:
    return next(operand for operand in operands if isinstance(operand, Traced))


def _common_type(*operands: Any) -> np.dtype:
    return np.result_type(*(part.dtype if isinstance(part, Traced) else part for part in operands))


def _cellwise(operator: str, operands: Sequence[Any], types: Sequence[Any], dtype: Any) -> Traced:
    """Apply an operator to operands of these `types`, broadcast together."""
    first, names = _first(operands), []
    shape = np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))
    if 0 in shape:
        return first.lifted(np.empty(shape), dtype)
    is_inexact = np.full(shape, operator in INEXACT.values())
    for operand, kind in zip(operands, types, strict=True):
        if isinstance(operand, Traced):
            is_inexact |= operand.is_inexact
            operand = operand.astype(kind)
            if operand.size > 1:
                operand = operand.at(np.broadcast_to(operand.addresses, shape))
            names.append(operand.tensor)
        else:
            operand = np.asarray(operand).astype(kind)
            cells = np.broadcast_to(operand, shape).ravel() if operand.size > 1 else operand.ravel()
            names.append(first.graph.constant(cells))
    return first.new(first.graph.node(operator, *names), shape, dtype, is_inexact)


def _ufunc(name: str, *operands: Any) -> Traced:
    operator = (EXACT | INEXACT)[name]
    if operator in ("Add", "Mul") and not isinstance(operands[0], Traced):
        operands = operands[::-1]
    kinds = [getattr(operand, "dtype", type(operand)) for operand in operands]
    *types, dtype = getattr(np, name).resolve_dtypes((*kinds, None))
    first, last = operands[0], operands[-1]
    if not isinstance(last, Traced) and np.ndim(last) == 0:
        if last == NEUTRAL.get(operator):
            return first.astype(dtype)
        if operator == "Pow" and last == 2:
            return np.square(first.astype(dtype))
    return _cellwise(operator, operands, types, dtype)


def _rearranged(name: str, array: Traced, *arguments: Any, **options: Any) -> Any:
    function = getattr(np, name, None) or getattr(np.lib.stride_tricks, name)
    result = function(array.addresses, *arguments, **options)
    return list(map(array.at, result)) if isinstance(result, list) else array.at(result)


def _joined(name: str, parts: Any, dtype: Any = None, out: Any = None, **options: Any) -> Traced:
    """Join arrays. An array that is given as `out` only sets the type."""
    dtype = out.dtype if out is not None else dtype or _common_type(*parts)
    first = _first(parts)
    addresses = [first.lifted(part, dtype).addresses for part in parts]
    return Traced(first.graph, getattr(np, name)(addresses, **options), dtype)


def _filled(name: str, like: Traced, *arguments: Any, **options: Any) -> Traced:
    values = getattr(np, name.replace("empty", "zeros"))(*arguments, **options)
    return like.lifted(values, values.dtype)


for _names, _function in (
    (EXACT | INEXACT, _ufunc),
    (REARRANGING.split(), _rearranged),
    (JOINING.split(), _joined),
    (("empty", "full", "ones", "zeros"), _filled),
):
    IMPLEMENTATIONS.update({name: partial(_function, name) for name in _names})


@implements
def zeros_like(array: Traced) -> Traced:
    return array.lifted(np.zeros(array.shape), array.dtype)


@implements
def ones_like(array: Traced) -> Traced:
    return array.lifted(np.ones(array.shape), array.dtype)


@implements
def pad(array: Traced, widths: Any) -> Traced:
    zero = array.lifted(0, array.dtype).addresses
    return array.at(np.pad(array.addresses, widths, constant_values=zero))


@implements
def choose(selector: Any, choices: Sequence[Traced]) -> Traced:
    """Choose by a selector that is the same for all rows."""
    dtype = _common_type(*choices)
    addresses = np.choose(selector, [choice.astype(dtype).addresses for choice in choices])
    return Traced(choices[0].graph, addresses, dtype)


@implements
def where(condition: Any, yes: Any, no: Any) -> Traced:
    dtype = _common_type(yes, no)
    return _cellwise("Where", [condition, yes, no], [bool, dtype, dtype], dtype)


@implements
def clip(values: Any, low: Any, high: Any, out: Any = None) -> Any:
    return np.minimum(np.maximum(values, low), high, out=out)


@implements
def square(values: Any) -> Any:
    return values * values


@implements
def not_equal(left: Any, right: Any) -> Any:
    return ~(left == right)


@implements
def isfinite(values: Any) -> Any:
    return np.abs(values) < np.inf


@implements
def nan_to_num(values: Any, nan: float = 0.0) -> Any:
    largest = np.finfo(values.dtype).max
    return np.where(np.isnan(values), nan, values).clip(-largest, largest)


@implements
def remainder(values: Any, divisor: Any) -> Any:
    return values - np.floor(values / divisor) * divisor


@implements
def logaddexp(left: Any, right: Any) -> Any:
    return np.maximum(left, right) + np.log(1 + np.exp(-np.abs(left - right)))


@implements
def arctan2(y: Any, x: Any) -> Any:
    """Refine the angle by a step of Newton's method, since runtimes have it only in float32."""
    is_origin = (x == 0) & (y == 0)
    x = np.where(is_origin, 1.0, x)
    slope = np.abs(y / x).astype(np.float32)
    rough: Any = _cellwise("Atan", [slope], [np.float32], np.float32).astype(float)
    rough = np.where(x < 0, np.pi - rough, rough)
    rough = np.where(y < 0, -rough, rough)
    sine, cosine = np.sin(rough), np.cos(rough)
    return rough + (y * cosine - x * sine) / (x * cosine + y * sine)


@implements
def matmul(left: Traced, right: Any) -> Traced:
    """Multiply by a constant vector, a matrix or a stack of matrices."""
    if isinstance(right, Traced):
        raise Untraceable("a product of two matrices that both depend on the row")
    dtype, graph = _common_type(left, right), left.graph
    shape = (*left.shape[:-1], *right.shape[max(right.ndim - 1, 1) :])
    right = right.reshape(len(right), -1) if right.ndim == 1 else right
    name = left.astype(dtype).tensor
    if left.size == left.shape[-1] and right.ndim == 2:
        return left.new(graph.node("MatMul", name, right.astype(dtype)), shape, dtype, True)
    name = graph.node("MatMul", graph.node("Reshape", name, [-1, *left.shape]), right.astype(dtype))
    return left.new(graph.node("Flatten", name), shape, dtype, True)


def _along(array: Traced, axis: int, apply: Callable[[str], str], width: int, dtype: Any) -> Traced:
    """Apply operators that turn the last axis of a tensor into one of this `width`."""
    moved, graph = array.at(np.moveaxis(array.addresses, axis, -1)), array.graph
    outer, length = moved.size // moved.shape[-1], moved.shape[-1]
    if outer == 1:
        name = apply(moved.tensor)
    else:
        name = graph.node(
            "Flatten", apply(graph.node("Reshape", moved.tensor, [-1, outer, length]))
        )
    result = array.new(name, (*moved.shape[:-1], width), dtype, True)
    return result.at(np.moveaxis(result.addresses, -1, axis))


def _dropped(array: Traced, axis: int) -> Traced:
    return array.at(array.addresses.squeeze(axis))


@implements
def sum_(array: Traced, axis: int, keepdims: bool = False) -> Traced:
    array = array.astype(int) if array.dtype == bool else array
    if array.shape[axis] <= MAX_ADDED_IN_TURN:
        total = reduce(np.add, _rearranged("split", array, array.shape[axis], axis))
    else:
        node = array.graph.node
        total = _along(array, axis, lambda name: node("ReduceSum", name, [-1]), 1, array.dtype)
    return total if keepdims else _dropped(total, axis)


@implements
def prod(array: Traced, axis: int) -> Any:
    return reduce(np.multiply, _rearranged("moveaxis", array, axis, 0))


@implements
def mean(array: Traced, axis: int) -> Any:
    return array.sum(axis) / array.shape[axis]


@implements
def argmax(array: Traced, axis: int) -> Traced:
    position = partial(array.graph.node, "ArgMax", axis=-1)
    return _dropped(_along(array, axis, position, 1, int), axis)


@implements
def argmin(array: Traced, axis: int) -> Any:
    return (-array).argmax(axis)


@implements
def sort(array: Traced, axis: int) -> Traced:
    def rising(name: str) -> str:
        return array.graph.node("TopK", name, [length], outputs=2, largest=0)

    length = array.shape[axis]
    return _along(array, axis, rising, length, array.dtype) if length > 1 else array.copy()


@implements
def softmax(logits: Traced) -> Traced:
    normalise = partial(logits.graph.node, "Softmax", axis=-1)
    return _along(logits, 1, normalise, logits.shape[1], logits.dtype)
