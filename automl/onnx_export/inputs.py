"""The file's inputs: one vector for each raw column, which is read as the model reads it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from automl.onnx_export.graph import ML, Graph
from automl.onnx_export.traced import Traced
from automl.runtime.cells import BLANKS, as_text
from automl.runtime.columns import Column
from automl.runtime.features import UNSEEN, Kind
from automl.runtime.task import Array

_WHOLE_NUMBER = re.compile(r"0*(-?\d+)(?:\.0+)?")


def input_type(column: Column) -> type:
    return object if column.kind == Kind.CATEGORY else float


def read_inputs(graph: Graph, columns: Sequence[Column]) -> Any:
    """Return the `Features.values` of a traced row."""
    texts = _stripped(graph, [str(c.name) for c in columns if c.kind == Kind.CATEGORY])
    parts = [_read(graph, column, texts) for column in columns]
    # Stacking the vectors first takes two nodes, where making a column of each would take many.
    values = np.empty((1, len(columns)), int)
    for dtype in (np.float32, np.float64):
        if places := [at for at, part in enumerate(parts) if part[1] == dtype]:
            joined = graph.node("Concat", *(parts[at][0] for at in places), axis=0)
            matrix = graph.node("Transpose", graph.node("Reshape", joined, [len(places), -1]))
            addresses = graph.allocate(matrix, np.zeros(len(places), bool))
            values[0, places] = Traced(graph, addresses, dtype).astype(float).addresses
    row: Any = Traced(graph, values, float)
    row = np.where(np.isfinite(row), row, np.nan)
    for at, column in enumerate(columns):
        for sentinel in getattr(column, "sentinels", ()):
            row[:, at] = np.where(row[:, at] == sentinel, np.nan, row[:, at])
    return row


def _stripped(graph: Graph, names: list[str]) -> dict[str, str]:
    """Take the padding off these inputs, as a split into one word does."""
    if not names:
        return {}
    # A last word keeps the result one cell wide, even where all others are empty.
    joined = graph.node("Concat", *names, np.array(["word"], object), axis=0)
    words = graph.node("Slice", graph.node("StringSplit", joined, outputs=2, maxsplit=0), [0], [-1])
    by_input = graph.node("Reshape", words, [len(names), -1])
    # ONNX Runtime's Gather would copy only the first string of each.
    return {name: graph.node("Slice", by_input, [at], [at + 1]) for at, name in enumerate(names)}


def _read(graph: Graph, column: Column, texts: Mapping[str, str]) -> tuple[str, type]:
    if column.kind != Kind.CATEGORY:
        return str(column.name), np.float64
    spellings, codes = known_spellings(column)
    name = graph.node(
        "LabelEncoder",
        texts[str(column.name)],
        domain=ML,
        keys_strings=spellings,
        values_floats=codes,
        default_float=UNSEEN,
    )
    return name, np.float32


def known_spellings(column: Any) -> tuple[list[str], Array]:
    """List the usual spellings of the levels and of a gap, with the code of each."""
    words = [*filter(None, column.levels), *sorted(BLANKS | column.missing), "NaN"]
    wholes = [found[1] for word in words if (found := _WHOLE_NUMBER.fullmatch(word))]
    words += [*wholes, *(f"{whole}.0" for whole in wholes)]
    cases = (str, str.lower, str.upper, str.title)
    spellings = list(dict.fromkeys(case(word) for case in cases for word in words))
    codes = read_cells(column, spellings)
    kept = np.flatnonzero(codes != UNSEEN)
    return [spellings[at] for at in kept], codes[kept]


def read_cells(column: Any, cells: list[str]) -> Array:
    """Read text as the model does. What it would refuse as ambiguous is an unseen level."""
    with suppress(ValueError):
        return column.read(as_text(cells))
    if len(cells) == 1:
        return np.array([UNSEEN])
    half = len(cells) // 2
    return np.append(read_cells(column, cells[:half]), read_cells(column, cells[half:]))
