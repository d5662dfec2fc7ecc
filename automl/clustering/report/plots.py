"""The plots of a clustering: its rows as dots in a plane, and the scores of its trials."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from automl.clustering.report.result import Candidate
from automl.report import panels, svg
from automl.report.panels import Axis, Mark, Series, panel
from automl.report.plots import COLOURS
from automl.report.svg import FAINT, GRID, WIDTH, Scale
from automl.runtime.task import Array

MAX_DOTS = 800

_LEFT, _RIGHT, _TOP, _BOTTOM = 40, WIDTH - 150, 46, 446
_LEGEND_ROWS = 18


def colour_of(cluster: int) -> str:
    """Return a cluster's colour. Colours repeat beyond ten clusters, whose numbers then differ."""
    return COLOURS[cluster % len(COLOURS)]


def clusters_svg(plane: Array, labels: Array, title: str) -> str:
    """Plot the first rows, which should be in random order. The axes have no scale, so that no dot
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
    """Plot the rows for a report, narrowly enough for a phone. The table below is the legend."""
    side = panels.WIDTH
    return panels.frame(description, _map(plane, labels, 28, side - 2, 2, side - 48), side - 18)


def scores_by_count(ranking: Sequence[Candidate], families: Sequence[str]) -> str:
    """Plot each family's best score for each number of pieces."""
    best: dict[str, dict[int, float]] = {family: {} for family in families}
    for candidate in ranking:
        best[candidate.family].setdefault(candidate.pieces, candidate.score)
    shifts = np.linspace(-0.2, 0.2, len(families) + 2)[1:-1]  # so that equal scores all show
    series = [
        Series(np.array(list(scores)) + shift, list(scores.values()), Mark.DOTS, colour_of(at))
        for at, (scores, shift) in enumerate(zip(best.values(), shifts, strict=True))
    ]
    x = Axis("Pieces that the method cut", 0, max(6, *(candidate.pieces for candidate in ranking)))
    return panel("Score by number of clusters", x, _score_axis(ranking), series)


def scores_by_trial(ranking: Sequence[Candidate], trials: int) -> str:
    numbers, scores = np.array(sorted((found.trial, found.score) for found in ranking)).T
    series = [Series(numbers, scores, Mark.CLOUD), Series(numbers, np.maximum.accumulate(scores))]
    return panel("Score by trial", Axis("Trial", 0, max(trials, 6)), _score_axis(ranking), series)


def _score_axis(ranking: Sequence[Candidate]) -> Axis:
    return Axis("Score, in bits", 0, max(ranking[0].score, 1))


def _map(plane: Array, labels: Array, left: int, right: int, top: int, bottom: int) -> list[str]:
    plane, shown = plane[:MAX_DOTS].astype(float), labels[:MAX_DOTS]
    x, y = _scale(plane[:, 0], left, right), _scale(plane[:, 1], bottom, top)
    xs, ys = x(plane[:, 0]).clip(left, right), y(plane[:, 1]).clip(top, bottom)
    clusters = {at: (xs[shown == at], ys[shown == at]) for at in np.unique(shown).tolist()}
    dots = partial(svg.dots, size=5.5, opacity=0.65, decimals=0)
    return [
        f'<path d="M{left} {top}H{right}V{bottom}H{left}z" fill="none" stroke="{GRID}"/>',
        svg.text((left + right) / 2, bottom + 18, f"First direction ({len(xs):,} rows shown)"),
        svg.text(left - 18, (top + bottom) / 2, "Second direction", turn=-90),
        *(dots(*points, colour_of(cluster)) for cluster, points in clusters.items()),
        *(_badge(*points, cluster) for cluster, points in clusters.items()),
    ]


def _scale(values: Array, start: float, end: float) -> Scale:
    """Return a scale that leaves far outliers on the frame, where they do not squeeze the rest."""
    low, high = np.quantile(values, [0.01, 0.99])
    margin = (high - low) / 4 or np.ptp(values)
    return Scale.around(
        max(values.min(), low - margin), min(values.max(), high + margin), start, end
    )


def _badge(xs: Array, ys: Array, cluster: int) -> str:
    """Draw a cluster's number on the dot nearest its middle, since a ring's middle is not in it."""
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
