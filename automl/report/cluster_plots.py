"""The rows of a clustering as dots in a plane."""

import numpy as np

from automl.report import svg
from automl.report.plots import COLOURS
from automl.report.svg import FAINT, GRID, WIDTH, Scale
from automl.runtime.task import Array

MAX_DOTS = 800

_LEFT, _RIGHT, _TOP, _BOTTOM = 40, WIDTH - 150, 46, 446
_LEGEND_ROWS = 18


def colour_of(cluster: int) -> str:
    """Colours repeat beyond ten clusters, which their numbers then tell apart."""
    return COLOURS[cluster % len(COLOURS)]


def clusters_svg(plane: Array, labels: Array, title: str) -> str:
    """The first rows, which should be in random order. The axes have no scale, so that no dot
    gives a row's values away."""
    shares = np.bincount(labels) / len(labels)
    plane, shown = plane[:MAX_DOTS].astype(float), labels[:MAX_DOTS]
    x, y = _scale(plane[:, 0], _LEFT, _RIGHT), _scale(plane[:, 1], _BOTTOM, _TOP)
    xs, ys = x(plane[:, 0]).clip(_LEFT, _RIGHT), y(plane[:, 1]).clip(_TOP, _BOTTOM)
    clusters = np.unique(shown).tolist()
    parts = [
        f'<path d="M{_LEFT} {_TOP}H{_RIGHT}V{_BOTTOM}H{_LEFT}z" fill="none" stroke="{GRID}"/>',
        svg.text((_LEFT + _RIGHT) / 2, _BOTTOM + 18, f"First direction ({len(xs):,} rows shown)"),
        svg.text(22, (_TOP + _BOTTOM) / 2, "Second direction", turn=-90),
        *(_dots(xs[shown == each], ys[shown == each], colour_of(each)) for each in clusters),
        *(_badge(xs[shown == each], ys[shown == each], each) for each in clusters),
        *(_legend(cluster, share) for cluster, share in enumerate(shares[:_LEGEND_ROWS])),
    ]
    if (rest := len(shares) - _LEGEND_ROWS) > 0:
        parts.append(svg.text(_RIGHT + 70, _BOTTOM - 6, f"and {rest} more", fill=FAINT))
    return svg.document(title, _BOTTOM + 38, parts)


def _scale(values: Array, start: float, end: float) -> Scale:
    """Far outliers end up on the frame, where they do not squeeze the rest."""
    low, high = np.quantile(values, [0.01, 0.99])
    margin = (high - low) / 4 or np.ptp(values)
    return Scale.around(
        max(values.min(), low - margin), min(values.max(), high + margin), start, end
    )


def _dots(xs: Array, ys: Array, colour: str) -> str:
    return svg.dots(xs, ys, colour, size=5.5, opacity=0.65, decimals=0)


def _badge(xs: Array, ys: Array, cluster: int) -> str:
    """The cluster's number, on the dot nearest its middle, since a ring's middle is not in it."""
    at = np.hypot(xs - np.median(xs), ys - np.median(ys)).argmin()
    return (
        f'<circle cx="{xs[at]:.0f}" cy="{ys[at]:.0f}" r="10" fill="#fff" fill-opacity=".85" '
        f'stroke="{colour_of(cluster)}"/>{svg.text(xs[at], ys[at], cluster)}'
    )


def _legend(cluster: int, share: float) -> str:
    y = _TOP + 10 + 21 * cluster
    return (
        f'<circle cx="{_RIGHT + 20}" cy="{y}" r="5" fill="{colour_of(cluster)}"/>'
        + svg.text(_RIGHT + 32, y, f"Cluster {cluster}", anchor="start")
        + svg.text(WIDTH - 10, y, f"{share:.0%}", anchor="end", fill=FAINT)
    )
