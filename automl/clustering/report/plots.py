"""The rows of a clustering as dots in a plane."""

import numpy as np

from automl.report import panels, svg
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
    parts = [
        *_map(plane, labels, _LEFT, _RIGHT, _TOP, _BOTTOM),
        *(_legend(cluster, share) for cluster, share in enumerate(shares[:_LEGEND_ROWS])),
    ]
    if (rest := len(shares) - _LEGEND_ROWS) > 0:
        parts.append(svg.text(_RIGHT + 70, _BOTTOM - 6, f"and {rest} more", fill=FAINT))
    return svg.document(title, _BOTTOM + 38, parts)


def clusters_panel(plane: Array, labels: Array, description: str) -> str:
    """The same map for a report, narrow enough for a phone. The table below it is its legend."""
    side = panels.WIDTH
    return panels.frame(description, _map(plane, labels, 28, side - 2, 2, side - 48), side - 18)


def _map(plane: Array, labels: Array, left: int, right: int, top: int, bottom: int) -> list[str]:
    plane, shown = plane[:MAX_DOTS].astype(float), labels[:MAX_DOTS]
    x, y = _scale(plane[:, 0], left, right), _scale(plane[:, 1], bottom, top)
    xs, ys = x(plane[:, 0]).clip(left, right), y(plane[:, 1]).clip(top, bottom)
    clusters = np.unique(shown).tolist()
    return [
        f'<path d="M{left} {top}H{right}V{bottom}H{left}z" fill="none" stroke="{GRID}"/>',
        svg.text((left + right) / 2, bottom + 18, f"First direction ({len(xs):,} rows shown)"),
        svg.text(left - 18, (top + bottom) / 2, "Second direction", turn=-90),
        *(_dots(xs[shown == each], ys[shown == each], colour_of(each)) for each in clusters),
        *(_badge(xs[shown == each], ys[shown == each], each) for each in clusters),
    ]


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
