"""The parts that plots are made of. All of a user's text passes through `text`, to be escaped.

Matplotlib takes 60 to 90 ms for each of these plots, several times the cost of many a trial.
"""

import html
import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from automl.runtime.task import Array
from automl.text import printable

WIDTH = 720
INK = "#222"
FAINT = "#666"
GRID = "#e6e6e6"
DASHED = 'stroke-dasharray="5 4"'

LINE_HEIGHT = 14

_FONT_SIZE = 13
_FARTHEST = 1e290  # of a scale's ends, so that their difference is a number
_NARROW = frozenset("fijlrt.,:;'|!()[] ")
_BROAD = frozenset("mwMW@%")
_UP_TO_LAST_BREAK = re.compile(r".+[ _/,-]")


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    @classmethod
    def around(cls, low: float, high: float, start: float, end: float) -> "Scale":
        """Return a scale with a margin beyond both values, even when they are equal."""
        low, high = (min(max(value, -_FARTHEST), _FARTHEST) for value in (low, high))
        size = max(abs(low), abs(high))
        if not size > 1 / _FARTHEST:  # zero, undefined, or too small to divide by
            return cls(-1.0, 1.0, start, end)
        margin = 0.04 * (high - low) if high - low > 1e-12 * size else 0.05 * size
        return cls(low - margin, high + margin, start, end)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the pixels and labels of up to seven round values."""
        min_step = (self.high - self.low) / 6
        exponent = math.floor(math.log10(min_step))
        multiple = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**exponent >= min_step)
        step, exponent = multiple * 10.0**exponent, exponent + (multiple == 10)
        magnitude = math.floor(math.log10(max(abs(self.low), abs(self.high))))
        if -4 <= magnitude < 8:
            style = f"{',' * (magnitude > 3)}.{max(0, -exponent)}f"  # a year has no comma
        else:
            style = f".{max(1, magnitude - exponent + 1)}g"
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [(self(n * step), format(n * step, style)) for n in steps]


def document(title: str, height: float, parts: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}" '
        f'viewBox="0 0 {WIDTH} {height:.0f}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="{_FONT_SIZE}" fill="{INK}" role="img">'
        f"<title>{html.escape(printable(title))}</title>"
        '<rect width="100%" height="100%" fill="#fff"/>'
        f'<g font-size="15" font-weight="bold">{text(WIDTH / 2, 24, title, room=560)}</g>'
        f"{''.join(parts)}</svg>"
    )


def text(
    x: float,
    y: float,
    content: object,
    *,
    anchor: str = "middle",
    room: float = WIDTH - 40,
    lines: int = 1,
    turn: int = 0,
    fill: str = INK,
) -> str:
    """Write text centred vertically on `y`, in up to `lines` lines of about `room` pixels."""
    rows = [html.escape(row, quote=False) for row in wrapped(printable(content), room, lines)]
    if len(rows) > 1:
        top = y - LINE_HEIGHT * (len(rows) - 1) / 2
        rows = [
            f'<tspan x="{x:.0f}" y="{top + LINE_HEIGHT * at:.0f}" dy=".35em">{row}</tspan>'
            for at, row in enumerate(rows)
        ]
    turned = f' transform="rotate({turn} {x:.0f} {y:.0f})"' if turn else ""
    coloured = "" if fill == INK else f' fill="{fill}"'
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" dy=".35em" text-anchor="{anchor}"{turned}{coloured}>'
        f"{''.join(rows)}</text>"
    )


def line(x1: float, y1: float, x2: float, y2: float, stroke: str, style: str = "") -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{stroke}" {style}/>'


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{fill}"/>'
    )


def polyline(
    xs: Array, ys: Array, stroke: str, style: str = 'stroke-width="2"', fill: str = "none"
) -> str:
    return (
        f'<polyline points="{_coordinates(xs, ys, "%.1f,%.1f ")}" fill="{fill}" '
        f'stroke="{stroke}" stroke-linejoin="round" {style}/>'
    )


def dots(
    xs: Array, ys: Array, colour: str, size: float, opacity: float = 1, decimals: int = 1
) -> str:
    """Draw dots as one path of short round strokes, which is far smaller than a circle for each."""
    path = _coordinates(xs, ys, f"M%.{decimals}f %.{decimals}fh.1")
    return (
        f'<path d="{path}" stroke="{colour}" stroke-opacity="{opacity}" stroke-width="{size}" '
        'stroke-linecap="round"/>'
    )


def _coordinates(xs: Array, ys: Array, template: str) -> str:
    """Fill in a template, such as "%.1f,%.1f ", for every point."""
    return (template * len(xs)) % tuple(np.column_stack([xs, ys]).ravel().tolist())


def x_axis(x: Scale, top: float, bottom: float, label: str) -> str:
    parts = [
        line(pixel, top, pixel, bottom, GRID) + text(pixel, bottom + 14, tick)
        for pixel, tick in x.ticks()
    ]
    middle = (x.start + x.end) / 2
    parts.append(line(x.start, bottom, x.end, bottom, FAINT))
    parts.append(text(middle, bottom + 38, label, room=2 * min(middle, WIDTH - middle) - 10))
    return "".join(parts)


def y_axis(y: Scale, left: float, right: float, label: str) -> str:
    parts = [
        line(left, pixel, right, pixel, GRID) + text(left - 6, pixel, tick, anchor="end")
        for pixel, tick in y.ticks()
    ]
    parts.append(line(left, y.start, left, y.end, FAINT))
    parts.append(text(18, (y.start + y.end) / 2, label, turn=-90))
    return "".join(parts)


def text_width(content: str) -> float:
    """Estimate a text's width in pixels, generously, since the viewer chooses the font."""
    return sum(map(_character_width, content))


def _character_width(character: str) -> float:
    if character in _NARROW:
        return 0.35 * _FONT_SIZE
    if character in _BROAD or unicodedata.east_asian_width(character) in "WF":
        return _FONT_SIZE
    if character.isascii() and not character.isupper():
        return 0.57 * _FONT_SIZE
    return 0 if unicodedata.combining(character) else 0.72 * _FONT_SIZE


def wrapped(content: str, room: float, lines: int) -> list[str]:
    """Break the text into lines, between words where it can. Only the last line may be cut."""
    rows: list[str] = []
    while len(rows) < lines - 1 and text_width(content) > room:
        fitting = max(bisect(list(accumulate(map(_character_width, content))), room), 1)
        words = _UP_TO_LAST_BREAK.match(content[:fitting])
        rows.append(words[0] if words else content[:fitting])
        content = content[len(rows[-1]) :]
    return [*rows, _shortened(content, room)]


def text_height(contents: Iterable[object], room: float, lines: int) -> float:
    """Return the height in pixels of the tallest of these texts, as `text` would wrap them."""
    counts = (len(wrapped(printable(content), room, lines)) for content in contents)
    return LINE_HEIGHT * max(counts, default=1)


def _shortened(content: str, room: float) -> str:
    """Cut a text in the middle, because long names tend to differ at one end or the other."""
    if len(content) * _FONT_SIZE <= room or (width := text_width(content)) <= room:
        return content
    kept = max(1, int(len(content) * (room - _FONT_SIZE) / width / 2))
    return f"{content[:kept]}…{content[-kept:]}"
