"""Rows that are images or sequences: the `shape` parameter, and the columns that must fill it."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence

from automl.data.notation import Notation
from automl.data.type_inference import Inferred, infer
from automl.messages import message, parameter
from automl.runtime.cells import Cells, UnreadableCell, shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind, Shape
from automl.runtime.names import listing
from automl.runtime.numbers import NumberFormat
from automl.text import count_of

_SEPARATOR = re.compile(r"\s*[x\u00d7*,]\s*|\s+", re.IGNORECASE)
_SIZE = re.compile(r"0*[1-9][0-9]{0,8}")


def parse_shape(given: object) -> Shape:
    """Parse `28x28`, `32x32x3` or a tuple. One number is that many steps of one feature."""
    if given is None:
        return ()
    sizes = _SEPARATOR.split(str(given).strip().strip("()[], "))
    if isinstance(given, tuple | list):
        sizes = [str(size) for size in given]
    if not 1 <= len(sizes) <= 3 or not all(map(_SIZE.fullmatch, sizes)):
        raise AutoMLError(
            parameter("shape") + f" cannot be {shorten(repr(given))}. Write HEIGHTxWIDTH or "
            "HEIGHTxWIDTHxCHANNELS for images (28x28, 32x32x3), or STEPSxFEATURES for sequences."
        )
    shape = tuple(map(int, sizes))
    return shape if len(shape) > 1 else (*shape, 1)


def written(shape: Shape) -> str:
    return "x".join(map(str, shape))


def check_fills(shape: Shape, names: Sequence[Hashable]) -> None:
    """Require as many feature columns as the shape has cells."""
    if len(names) != math.prod(shape):
        needed = count_of(math.prod(shape), "feature column")
        raise AutoMLError(
            parameter("shape", written(shape))
            + f" needs {needed}, and the table has {len(names):,}. "
            + _remedy(shape, names)
        )


def _remedy(shape: Shape, names: Sequence[Hashable]) -> str:
    extra, side = len(names) - math.prod(shape), math.isqrt(len(names))
    if extra > 0 and len(odd := _named_unlike_others(names)) == extra:
        advice = message("pass {drop}.", drop=odd[:8])
        return f"If {listing(odd)} {'is' if extra == 1 else 'are'} no part of it, " + advice
    if len(shape) == 2 and len(names) == 3 * math.prod(shape):
        return message("For images in colour, pass {shape}.", shape=written((*shape, 3)))
    if side > 1 and side * side == len(names):
        return message("For square images, pass {shape}.", shape=written((side, side)))
    if extra > 0:
        return message(
            "Correct the shape, or pass {drop} for each other column, such as an identifier."
        )
    return "Correct the shape. The target and the columns given to other options do not count."


def _named_unlike_others(names: Sequence[Hashable]) -> list[Hashable]:
    """Return the names that are not numbered like others, such as `id` among `pixel1`, `pixel2`."""
    stems = [re.sub(r"[0-9]+", "", str(name)) for name in names]
    counts = Counter(stems)
    return [name for name, stem in zip(names, stems, strict=True) if counts[stem] == 1]


def read_cell_column(name: Hashable, cells: Cells, notation: Notation) -> Inferred:
    """Read one cell of the shape in every row as numbers, even if empty or padded as 007."""
    found = infer(name, cells, notation, declared=False)
    if found.column.kind in (Kind.NUMBER, Kind.BOOLEAN):
        return found
    column = notation.number_column(name, NumberFormat())
    try:
        return Inferred(column, column.read(cells))
    except UnreadableCell as error:
        raise AutoMLError(
            message("With {shape} every feature column holds numbers, ")
            + f"but {name!r} holds {error}. Kinds of event go in columns of 0 and 1, "
            "one for each kind at each step."
        ) from None
