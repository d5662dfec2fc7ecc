"""Small plots, sized so that two fit side by side in a report, and one on a phone.

The page gives them their headings and legends, where long names can wrap.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from automl.report import svg
from automl.report.plots import COLOURS
from automl.report.svg import FAINT, GRID, Scale
from automl.runtime.task import Array
from automl.text import printable

WIDTH, HEIGHT = 360, 270

_TOP, _BOTTOM, _RIGHT = 8, HEIGHT - 44, WIDTH - 10
_NAME_ROOM, _NAME_LINES = 170, 4


class Mark(Enum):
    LINE = auto()
    KNOTS = auto()  # a line with a dot at each point
    DOTS = auto()
    CLOUD = auto()  # many faint dots
    THIN = auto()
    AREA = auto()
    BAND = auto()  # an area without an outline
    DASHES = auto()
    GUIDE = auto()  # a dashed line to compare with


@dataclass(frozen=True)
class Series:
    xs: Array | Sequence[float]
    ys: Array | Sequence[float]
    mark: Mark = Mark.LINE
    colour: str = COLOURS[0]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float = 0.0
    high: float = 1.0
    dates: bool = False  # whether its values are days since 1970
    names: Sequence[str] = ()  # for 0, 1, 2 and so on, in place of numbers

    @classmethod
    def listing(cls, names: Sequence[str]) -> "Axis":
        return cls("", -0.4, len(names) - 0.6, names=names)

    def ticks(self, scale: Scale) -> list[tuple[float, str]]:
        if self.names:
            return [(scale(at), printable(name)) for at, name in enumerate(self.names)]
        return _date_ticks(scale) if self.dates else scale.ticks()


class Plot(NamedTuple):
    """A plot that can be a panel of a report, or a file with its own title and caption."""

    x: Axis
    y: Axis
    series: list[Series]
    caption: str

    def as_panel(self, description: str) -> str:
        return panel(description, self.x, self.y, self.series)

    def as_file(self, title: str) -> str:
        top, bottom, left, right = 66, 416, 104, svg.WIDTH - 36
        x = Scale.around(self.x.low, self.x.high, left, right)
        y = Scale.around(self.y.low, self.y.high, bottom, top)
        parts = [
            svg.text(svg.WIDTH / 2, 46, self.caption, fill=FAINT),
            svg.x_axis(x, top, bottom, self.x.label),
            svg.y_axis(y, left, right, self.y.label),
            *(draw(series, x, y) for series in self.series),
        ]
        return svg.document(title, bottom + 56, parts)


def panel(description: str, x: Axis, y: Axis, series: Sequence[Series]) -> str:
    """Plot the series, with a `description` for those who cannot see the plot.

    Names on `y` run downwards, and the plot grows taller where they wrap. Points beyond the axes
    are left out.
    """
    pitch = svg.text_height(y.names, _NAME_ROOM, _NAME_LINES) + 8
    bottom = max(_BOTTOM, _TOP + round(pitch * len(y.names)))
    ys = Scale.around(y.low, y.high, *((_TOP, bottom) if y.names else (bottom, _TOP)))
    y_ticks = y.ticks(ys)
    room = min(max((svg.text_width(label) for _, label in y_ticks), default=0), _NAME_ROOM)
    left = room + (30 if y.label else 10)
    xs = Scale.around(x.low, x.high, left, _RIGHT)
    footer = round(svg.text_height([x.label], _RIGHT - left, _NAME_LINES))
    name = partial(svg.text, lines=_NAME_LINES)
    parts = [
        *(svg.line(left, at, _RIGHT, at, GRID) for at, _ in y_ticks),
        *(name(left - 6, at, label, anchor="end", room=room) for at, label in y_ticks),
        *(_x_tick(at, label, bottom) for at, label in _spaced(x.ticks(xs))),
        svg.line(left, bottom, _RIGHT, bottom, FAINT),
        name((left + _RIGHT) / 2, bottom + 28 + footer / 2, x.label, room=_RIGHT - left),
        svg.text(8, (_TOP + bottom) / 2, y.label, room=bottom, turn=-90),
        *(draw(marks, xs, ys) for marks in series),
    ]
    return frame(description, parts, bottom + 30 + footer)


def frame(description: str, parts: Sequence[str], height: int = HEIGHT) -> str:
    return (
        f'<svg width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" '
        f'aria-label="{html.escape(printable(description))}" font-size="12" fill="#5a6672">'
        f"{''.join(parts)}</svg>"
    )


def _x_tick(at: float, label: str, bottom: float) -> str:
    inside = min(at, WIDTH - svg.text_width(label) / 2)
    return svg.line(at, _TOP, at, bottom, GRID) + svg.text(inside, bottom + 13, label)


def _spaced(ticks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """Keep every tick, or every second or third, so that no two labels touch."""
    if len(ticks) < 2:
        return ticks
    widest = max(svg.text_width(label) for _, label in ticks)
    return ticks[:: int((widest + 8) // (ticks[1][0] - ticks[0][0])) + 1]


def _date_ticks(scale: Scale) -> list[tuple[float, str]]:
    """Place ticks at the starts of years, or else of months, days, hours or minutes."""
    ends = np.array([scale.low, scale.high]) * 86400
    for unit in "YMDhm":
        first, last = ends.astype("datetime64[s]").astype(f"datetime64[{unit}]")
        if (count := (last - first).astype(int)) >= 2:
            break
    moments = np.arange(first + 1, last + 1, count // 6 + 1)
    days = moments.astype("datetime64[s]").astype(float) / 86400
    labels = np.datetime_as_string(moments, "m" if unit == "h" else unit)  # type: ignore[call-overload]
    return [(scale(day), label.split("T")[-1]) for day, label in zip(days, labels, strict=True)]


def draw(series: Series, x: Scale, y: Scale) -> str:
    xs, ys = np.asarray(series.xs, dtype=float), np.asarray(series.ys, dtype=float)
    inside = (x.low <= xs) & (xs <= x.high) & (y.low <= ys) & (ys <= y.high)
    xs, ys = x(xs[inside]), y(ys[inside])
    colour = series.colour
    match series.mark:
        case Mark.LINE:
            return svg.polyline(xs, ys, colour)
        case Mark.KNOTS:
            return svg.polyline(xs, ys, colour) + svg.dots(xs, ys, colour, size=6)
        case Mark.DOTS:
            return svg.dots(xs, ys, colour, size=9)
        case Mark.CLOUD:
            return svg.dots(xs, ys, colour, size=4.5, opacity=0.5)
        case Mark.AREA:
            return svg.polyline(xs, ys, colour, 'fill-opacity=".25"', fill=colour)
        case Mark.BAND:
            return svg.polyline(xs, ys, "none", 'fill-opacity=".25"', fill=colour)
        case Mark.THIN:
            return svg.polyline(xs, ys, colour, 'stroke-width="1.2"')
        case Mark.DASHES:
            return svg.polyline(xs, ys, colour, f'stroke-width="2" {svg.DASHED}')
        case Mark.GUIDE:
            return svg.polyline(xs, ys, FAINT, svg.DASHED)
