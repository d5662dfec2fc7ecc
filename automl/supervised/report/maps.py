"""Importances as a map over an image or a sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from automl.report import svg
from automl.report.svg import FAINT, WIDTH, Scale
from automl.runtime.task import Array

_TOP = 46
_ROOM = (580, 380)
_NEUTRAL, _RISE, _FALL = np.array([(247, 247, 247), (8, 81, 156), (213, 94, 0)])
_SHADES = 60
_MAX_LABELS = 16


@dataclass(frozen=True)
class Side:
    """One direction of a map: its name, and the cells, counted from 0, that each band covers."""

    name: str
    bands: Sequence[range]

    @property
    def length(self) -> int:
        return self.bands[-1].stop


def map_svg(values: Array, down: Side, across: Side, *, title: str, legend: str) -> str:
    """Draw one row of `values` for each band of `down`, in blue above zero and orange below."""
    values = np.where(np.isfinite(values), values, 0.0)
    cell = min(_ROOM[0] / across.length, _ROOM[1] / down.length)
    # Cells are square, unless a long thin shape would leave too little room for the labels.
    width, height = (
        min(max(cell * side.length, 34 * len(side.bands)), room)
        for side, room in zip((across, down), _ROOM, strict=True)
    )
    left = (WIDTH - width) / 2 + 20
    x, y = Scale(0, across.length, left, left + width), Scale(0, down.length, _TOP, _TOP + height)
    largest = float(np.abs(values).max()) or 1.0
    parts = [
        _patch(columns, rows, x, y, _shade(value / largest))
        for rows, band_values in zip(down.bands, values, strict=True)
        for columns, value in zip(across.bands, band_values, strict=True)
    ]
    parts += [svg.text(x.start - 6, at, label, anchor="end") for at, label in _labels(down, y)]
    parts += [svg.text(at, y.end + 12, label) for at, label in _labels(across, x)]
    parts.append(svg.text(x.start - 56, (y.start + y.end) / 2, down.name, turn=-90))
    parts.append(svg.text((x.start + x.end) / 2, y.end + 34, across.name))
    low, high = min(values.min(), 0), max(values.max(), 0)
    parts.append(_key(low, high if high > low else 1, largest, y.end + 58, legend))
    return svg.document(title, y.end + 126, parts)


def _patch(columns: range, rows: range, x: Scale, y: Scale, fill: str) -> str:
    left, top = x(columns.start), y(rows.start)
    return svg.box(left, top, x(columns.stop) - left - 1, y(rows.stop) - top - 1, fill)


def _shade(share: float) -> str:
    colour = _NEUTRAL + abs(share) * ((_RISE if share > 0 else _FALL) - _NEUTRAL)
    return "#{:02x}{:02x}{:02x}".format(*colour.round().astype(int))


def _labels(side: Side, scale: Scale) -> list[tuple[float, str]]:
    """Label some of the bands by their first cell, counted from 1."""
    bands = side.bands[:: -(-len(side.bands) // _MAX_LABELS)]
    return [(scale(band.start + 0.5), f"{band.start + 1:,}") for band in bands]


def _key(low: float, high: float, largest: float, top: float, legend: str) -> str:
    x = Scale(low, high, 160, WIDTH - 120)
    parts = [
        svg.box(x(start), top, x(end) - x(start) + 0.5, 12, _shade((start + end) / 2 / largest))
        for start, end in pairwise(np.linspace(low, high, _SHADES + 1))
    ]
    for at, label in x.ticks():
        parts += [svg.line(at, top + 12, at, top + 16, FAINT), svg.text(at, top + 26, label)]
    return "".join([*parts, svg.text((x.start + x.end) / 2, top + 48, legend)])
