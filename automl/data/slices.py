"""The columns by which scores are broken down: each row's level, or its band of values."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from automl.data.notation import Notation
from automl.data.raw_table import RawTable
from automl.data.type_inference import Inferred, infer, with_exact_codes
from automl.messages import message
from automl.runtime.cells import Cells, text_of, tidy
from automl.runtime.columns import CategoryColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.names import locate
from automl.runtime.task import Array

MISSING = "(missing)"
MAX_VALUES = 12  # numbers with no more different values, such as months or grades, are levels
MAX_BANDS = 5
ROWS_PER_BAND = 60  # twice what a score needs, since ties and rounded edges make bands uneven

Edges = Sequence[float]


@dataclass(frozen=True)
class SliceColumn:
    name: str
    levels: tuple[str, ...]
    codes: Array  # each row's position in `levels`
    edges: Edges | None  # between the bands; None if the levels are the column's own values

    def take(self, rows: Array) -> "SliceColumn":
        return replace(self, codes=self.codes[rows])


def find_slices(raw: RawTable, names: Sequence[Hashable], target: int | None) -> list[int]:
    """Return the positions of the named columns, each once."""
    positions = list(dict.fromkeys(raw.find(name, "slices") for name in names))
    if target is not None and target in positions:
        raise AutoMLError(
            f"{raw.names[target]!r} is the target, so it cannot also go to "
            + message("{slices}. Name another column.")
        )
    return positions


def read_searched_slices(
    raw: RawTable,
    rows: Array,
    markers: frozenset[str],
    searched: Mapping[str, Edges | None],
    names: Sequence[Hashable],
    notes: list[str],
) -> list[SliceColumn]:
    """Read the named columns of new rows, or with no names those that were `searched`.

    A column that was searched keeps its bands, or its levels, so that the scores compare.
    """
    edges: dict[int, Edges | None] = {}
    for name in searched:
        if (position := locate([name], raw.names)[0]) is not None:
            edges[position] = searched[name]
        elif not names:
            notes.append(f"The search gave scores by {name!r}, which these rows lack.")
    if not (positions := find_slices(raw, names, None) or list(edges)):
        return []
    notation, as_levels = Notation.of(raw, markers), {at for at in edges if edges[at] is None}
    return [
        read_slice(raw, at, rows, notation, as_levels=at in as_levels, edges=edges.get(at))
        for at in positions
    ]


def read_slice(
    raw: RawTable,
    position: int,
    rows: Array,
    notation: Notation,
    *,
    as_levels: bool = False,
    edges: Edges | None = None,
) -> SliceColumn:
    """Read levels, or cut numbers and dates into bands (at any `edges`) unless `as_levels`."""
    name, cells = raw.names[position], raw.cells(position, rows)
    found = with_exact_codes(infer(name, cells, notation, declared=False), cells)
    is_known, is_date = pd.notna(found.values), found.column.kind is Kind.DATE
    if as_levels or found.column.kind not in (Kind.NUMBER, Kind.DATE):
        edges = None
    elif edges is None and len(np.unique(found.values[is_known])) > MAX_VALUES:
        edges = _edges(found.values[is_known], is_date)
    if edges is None:
        levels, codes = _levels(found, cells)
    else:
        levels = _band_names([_day(edge) if is_date else _number(edge) for edge in edges])
        codes = np.searchsorted(edges, np.floor(found.values) if is_date else found.values)
    return SliceColumn(str(name), (*levels, MISSING), np.where(is_known, codes, len(levels)), edges)


def _levels(found: Inferred, cells: Cells) -> tuple[list[str], Array]:
    """Return the column's sorted values as the table writes them, and each row's code."""
    values = found.values
    if isinstance(found.column, CategoryColumn):
        values = np.array([*found.column.levels, None])[np.nan_to_num(values, nan=-1).astype(int)]
    codes, levels = pd.factorize(values, sort=True)
    if values.dtype == object:
        return list(levels), codes
    present, firsts = np.unique(codes, return_index=True)
    return [tidy(text_of(cell)) for cell in cells.take(firsts[present >= 0]).to_pylist()], codes


def _edges(values: Array, is_date: bool) -> list[float]:
    """Return quantiles, rounded to whole days or to as few digits as keep them apart."""
    bands = int(np.clip(len(values) // ROWS_PER_BAND, 2, MAX_BANDS))
    quantiles = np.unique(np.quantile(values, np.arange(1, bands) / bands, method="lower"))
    if is_date:
        return np.unique(np.floor(quantiles)).tolist()
    marks = np.unique([*np.quantile(values, [0.01, 0.99]), *quantiles])
    gaps = (np.abs(marks[marks != edge] - edge).min(initial=np.ptp(values)) for edge in quantiles)
    decimals = (-int(np.floor(np.log10(gap / 4))) for gap in gaps)
    pairs = zip(quantiles, decimals, strict=True)
    return sorted({round(float(edge), digits) + 0.0 for edge, digits in pairs})


def _band_names(edges: Sequence[str]) -> list[str]:
    middle = (f"over {low} to {high}" for low, high in pairwise(edges))
    return [f"up to {edges[0]}", *middle, f"over {edges[-1]}"]


def _number(edge: float) -> str:
    return f"{edge:,.15g}" if abs(edge) >= 10_000 else f"{edge:.15g}"  # a year has no comma


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
