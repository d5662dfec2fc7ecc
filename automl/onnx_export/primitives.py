"""The runtime's primitives for traced arrays: look-ups, hashes, curves and the calendar."""

from typing import Any

import numpy as np
from onnx import TensorProto

from automl.onnx_export.graph import ML
from automl.onnx_export.traced import Traced, implements
from automl.runtime.encoding import cycles
from automl.runtime.task import Array

MANTISSA_BITS, EXPONENT_BIAS = 52, 1023  # of a float64
# pandas hashes a number's bits by SplitMix64's finaliser: each step is a shift and a factor.
MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
DAYS_IN_400_YEARS = 146_097
DAYS_BEFORE_1970 = 719_162  # since 1 January of the year 1
MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@implements
def entries_at(table: Array, positions: Traced) -> Traced:
    if table.dtype == object:  # labels, which are text unless all are of one other type
        is_uniform = len(set(map(type, table))) == 1 and np.array(list(table)).dtype.kind in "bif"
        table = np.array(list(table)) if is_uniform else np.array(list(map(str, table)), object)
    graph, shape = positions.graph, (*positions.shape, *table.shape[1:])
    name = graph.node("Gather", table, positions.tensor)
    return positions.new(
        graph.node("Flatten", name) if table.ndim > 1 else name, shape, table.dtype
    )


@implements
def level_positions(known: Array, keys: Traced) -> Traced:
    if not len(known):
        return keys.lifted(np.zeros(keys.shape), int)
    name = keys.graph.node(
        "LabelEncoder",
        keys.tensor,
        domain=ML,
        keys_int64s=known.astype(np.int64).tolist(),
        values_int64s=list(range(len(known))),
        default_int64=len(known),
    )
    return keys.new(name, keys.shape, int)


@implements
def level_keys(values: Traced) -> Traced:
    keys, node = _bits(values), values.graph.node
    for shift, factor in MIXING:
        unsigned = node("Cast", keys.tensor, to=TensorProto.UINT64)
        shifted = node("BitShift", unsigned, _unsigned(values, shift), direction="RIGHT")
        mixed = node("BitwiseXor", keys.tensor, node("Cast", shifted, to=TensorProto.INT64))
        keys = values.new(mixed, values.shape, np.uint64) * np.uint64(factor)
    return keys


def _unsigned(like: Traced, number: int) -> str:
    return like.graph.node("Cast", [number], to=TensorProto.UINT64)


def _bits(values: Any) -> Any:
    """Compute the bits of each float64, or those of infinity for NaN. ONNX cannot view them."""
    is_missing, is_zero = np.isnan(values), values == 0
    sizes = np.where(is_missing | is_zero, 1.0, np.abs(values)).clip(1e-300, 1e300)
    exponents = np.floor(np.log(sizes) / np.log(2) + 0.5)
    exponents = exponents - (sizes < 2.0**exponents)
    mantissas = (sizes / 2.0**exponents - 1) * 2**MANTISSA_BITS
    biased = np.where(is_missing, 2 * EXPONENT_BIAS + 1, exponents + EXPONENT_BIAS)
    signed = np.where(is_zero, 0, biased) - (values < 0) * 2.0 * (EXPONENT_BIAS + 1)
    return signed.astype(int) * 2**MANTISSA_BITS + mantissas.astype(int)


@implements
def mixed_records(values: Traced, is_category: Array) -> Traced:
    return values


@implements
def interpolate_columns(values: Any, knots: Array, heights: Array) -> Any:
    if not values.size:
        return values
    values, knots = values.clip(np.nextafter(knots[0], -np.inf), knots[-1]), knots.T
    widths = np.diff(knots)
    slopes = np.diff(heights) / np.where(widths > 0, widths, np.inf)
    # A column has a piece from each knot on, and a level one before the first.
    starts = np.pad(knots, [(0, 0), (1, 0)], mode="edge")
    bases = np.broadcast_to(np.pad(heights, (1, 0), mode="edge"), starts.shape)
    pieces = (values[..., None] >= knots).sum(axis=-1) + np.arange(len(knots)) * starts.shape[1]
    start, base, slope = (
        entries_at(table.ravel(), pieces)
        for table in (starts, bases, np.pad(slopes, [(0, 0), (1, 1)]))
    )
    return slope * (values - start) + base


@implements
def in_each_form(places: Any) -> Any:
    """Look up the cycles of whole days in a table of NumPy's results, to have their last bits."""
    lengths = cycles.LONGEST_TURNS[1:, None]
    shares = np.arange(lengths.max()) / lengths
    table = cycles.in_each_form(np.append(shares, np.nan)).T
    days = (
        np.floor(places[:, 1:] * lengths + 0.5) + np.arange(len(lengths))[:, None] * lengths.max()
    )
    by_day = entries_at(table, np.where(np.isnan(days), shares.size, days).astype(int))
    of_time = np.stack(cycles.forms_of(places[:, :1]))
    return np.concatenate([of_time, np.moveaxis(by_day, -1, 0)], axis=2)


@implements
def days_into_month_and_year(days: Any) -> Any:
    days = (days + DAYS_BEFORE_1970) % DAYS_IN_400_YEARS
    # The last century of 400 years, and the last year of four, are a day longer.
    centuries = np.minimum(np.floor(days / 36_524), 3)
    days = days - 36_524 * centuries
    fours = np.floor(days / 1461)
    days = days - 1461 * fours
    years = np.minimum(np.floor(days / 365), 3)
    in_year = days - 365 * years
    is_leap = (years == 3) & ((fours < 24) | (centuries == 3))
    usual = np.concatenate([np.arange(length, dtype=float) for length in MONTH_LENGTHS])
    leap = np.insert(usual, sum(MONTH_LENGTHS[:2]), MONTH_LENGTHS[1])
    in_month = entries_at(np.append(usual, leap), (in_year + is_leap * len(usual)).astype(int))
    return np.stack([in_month, in_year])
