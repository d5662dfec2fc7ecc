"""ROC curves, residuals, importances and confusion matrices, each as the text of an SVG file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from automl.report import svg
from automl.report.svg import DASHED, FAINT, INK, WIDTH, Scale
from automl.runtime.encoding.screening import subsample
from automl.runtime.task import Array
from automl.text import printable

MAX_BARS = 15
MAX_CLASSES = 20  # in a confusion matrix
MAX_POINTS = 500

_TOP = 46
_NAME_LINES = 3
_LEGEND_ROOM = 160  # for a class, beside its AUC
_GOLDEN_ANGLE = 137.5  # between hues, which keeps any number of them apart
_GREY = "#c4c4c4"
COLOURS = (  # Okabe and Ito's, which colour-blind readers tell apart, then four of Paul Tol's
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#000000"),
)


@dataclass(frozen=True)
class Curve:
    """The ROC curve of one class against the rest. `auc` is NaN where it is undefined."""

    label: str
    fpr: Array
    tpr: Array
    auc: float
    colour: str = COLOURS[0]


def class_colour(code: int, classes: int) -> str:
    """Return a class's colour in all plots. Of two classes, only the positive one is drawn."""
    if code < len(COLOURS):
        return COLOURS[code if classes > 2 else 0]
    return f"hsl({code * _GOLDEN_ANGLE % 360:.0f},60%,{35 + code % 3 * 8}%)"


def roc_svg(curves: Sequence[Curve], title: str) -> str:
    """Plot ROC curves. If the colours run out, only the classes of lowest AUC are named."""
    x, y = Scale(0, 1, 64, 434), Scale(0, 1, _TOP + 370, _TOP)
    named, others = list(curves), []
    if len(curves) > len(COLOURS):
        ranked = sorted(curves, key=lambda curve: np.nan_to_num(curve.auc, nan=2))
        named, others = ranked[: len(COLOURS)], ranked[len(COLOURS) :]
    points = max(16, MAX_POINTS // max(4, len(curves)))
    parts = [
        svg.x_axis(x, y.end, y.start, "False positive rate (1 − specificity)"),
        svg.y_axis(y, x.start, x.end, "True positive rate (sensitivity)"),
        svg.line(x(0), y(0), x(1), y(1), FAINT, DASHED),
        *(_roc_line(curve, x, y, _GREY, points) for curve in others),
    ]
    pitch = svg.text_height((curve.label for curve in named), _LEGEND_ROOM, _NAME_LINES) + 8
    top = _TOP + pitch / 2
    for row, curve in enumerate(named):
        auc = "undefined" if math.isnan(curve.auc) else f"{curve.auc:.3f}"
        parts.append(_roc_line(curve, x, y, curve.colour, points))
        parts.append(_legend(top + pitch * row, curve.colour, curve.label, f"AUC {auc}"))
    if others:
        parts.append(_legend(top + pitch * len(named), _GREY, f"{len(others)} other classes", ""))
    if not curves:
        parts.append(svg.text(x(0.5), y(0.6), "No curve is defined on these rows", fill=FAINT))
    return svg.document(title, max(y.start + 56, _TOP + pitch * (len(named) + 1)), parts)


def _roc_line(curve: Curve, x: Scale, y: Scale, colour: str, points: int) -> str:
    if math.isnan(curve.auc):
        return ""
    fpr, tpr = np.asarray(curve.fpr), np.asarray(curve.tpr)
    if len(fpr) > 2 * points:
        # Evenly along the curve, with both ends of each segment that is hit so that corners stay.
        ends = np.searchsorted(fpr + tpr, np.linspace(0, 2, points)).clip(1, len(fpr) - 1)
        kept = np.column_stack([ends - 1, ends]).ravel()
        kept = np.maximum.accumulate(kept)
        fpr, tpr = fpr[kept], tpr[kept]
    return svg.polyline(x(fpr), y(tpr), colour)


def _legend(y: float, colour: str, label: str, score: str) -> str:
    return (
        svg.line(450, y, 468, y, colour, 'stroke-width="3"')
        + svg.text(474, y, label, anchor="start", room=_LEGEND_ROOM, lines=_NAME_LINES)
        + svg.text(WIDTH - 10, y, score, anchor="end", fill=FAINT)
    )


def residuals_svg(predicted: Array, truth: Array, title: str) -> str:
    """Plot the residuals against the predictions, for an even sample of the rows."""
    rows = subsample(len(predicted), MAX_POINTS)
    xs = np.ravel(predicted)[rows].astype(float)
    ys = np.ravel(truth)[rows] - xs
    xs, ys = xs[np.isfinite(ys)], ys[np.isfinite(ys)]
    low, high = (xs.min(), xs.max()) if len(xs) else (0, 0)
    x = Scale.around(low, high, 104, WIDTH - 36)
    y = Scale.around(ys.min(initial=0), ys.max(initial=0), _TOP + 370, _TOP)
    parts = [
        svg.x_axis(x, y.end, y.start, f"Predicted value{rows_shown(len(xs), len(predicted))}"),
        svg.y_axis(y, x.start, x.end, "Residual (actual − predicted)"),
        svg.line(x.start, y(0), x.end, y(0), INK, DASHED),
        svg.dots(x(xs), y(ys), COLOURS[0], size=5, opacity=0.7),
    ]
    return svg.document(title, y.start + 56, parts)


def rows_shown(shown: int, rows: int) -> str:
    """Return the note for an axis's label, if only some of the rows are plotted."""
    return "" if shown == rows else f" ({shown:,} of {rows:,} rows shown)"


def importance_svg(
    names: Sequence[str], values: Array, *, title: str, axis: str, spread: Array | None = None
) -> str:
    """Plot the largest values as bars with whiskers of ± `spread`. `axis` names the method."""
    values = np.asarray(values, dtype=float)
    values = np.where(np.isfinite(values), values, np.nan)
    top = np.argsort(-values, kind="stable")[:MAX_BARS]  # NaN sorts last
    whiskers = np.zeros(len(top)) if spread is None else np.nan_to_num(np.asarray(spread)[top])
    known = np.nan_to_num(values[top])
    low, high = (known - whiskers).min(initial=0), (known + whiskers).max(initial=0)
    room = min(240, max((svg.text_width(printable(names[i])) for i in top), default=0))
    x = Scale.around(low, high if high > low else 1, room + 46, WIDTH - 36)
    tallest = svg.text_height((names[i] for i in top), room, _NAME_LINES)
    bottom = _TOP + max((tallest + 8) * len(top) + 8, 150)
    pitch = (bottom - _TOP - 8) / max(1, len(top))
    which = "Column" if len(top) == len(values) else f"Column (top {len(top)} of {len(values):,})"
    parts = [svg.x_axis(x, _TOP, bottom, axis), svg.text(18, (_TOP + bottom) / 2, which, turn=-90)]
    for row, (column, whisker) in enumerate(zip(top.tolist(), whiskers.tolist(), strict=True)):
        y = _TOP + 4 + pitch * (row + 0.5)
        parts.append(
            svg.text(x.start - 6, y, names[column], anchor="end", room=room, lines=_NAME_LINES)
        )
        parts.append(_bar(x, y, float(values[column]), whisker))
    parts.append(svg.line(x(0), _TOP, x(0), bottom, FAINT))
    return svg.document(title, bottom + 56, parts)


def _bar(x: Scale, y: float, value: float, whisker: float) -> str:
    if math.isnan(value):
        return svg.text(x(0) + 4, y, "undefined", anchor="start", fill=FAINT)
    start, end = sorted((x(0), x(value)))
    bar = svg.box(start, y - 8, end - start, 16, COLOURS[5] if value >= 0 else COLOURS[4])
    return bar + (svg.line(x(value - whisker), y, x(value + whisker), y, INK) if whisker else "")


def confusion_svg(matrix: Array, labels: Sequence[str], title: str) -> str:
    """Plot a row for each true class, shaded by shares of that row so that rare classes show."""
    matrix, labels = commonest_classes(np.asarray(matrix, dtype=float), labels)
    count = len(labels)
    room = min(170, max(svg.text_width(printable(label)) for label in labels))
    width = min(130, (WIDTH - room - 66) / count)
    height = max(svg.text_height(labels, room, _NAME_LINES) + 8, min(80, 320 / count))
    across = min(max(int(width // svg.LINE_HEIGHT), 1), _NAME_LINES)  # lines under a column
    name = partial(svg.text, anchor="end", room=room)
    left = (WIDTH + room + 40 - width * count) / 2
    bottom = _TOP + height * count
    turned = room > width - 6
    footer = bottom + (room if turned else 14) + 26
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    parts = [
        svg.text(left - room - 26, (_TOP + bottom) / 2, "True class", turn=-90),
        svg.text(left + width * count / 2, footer, "Predicted class (shade: share of the row)"),
        svg.box(left, _TOP, width * count, height * count, "#f4f7fa"),
    ]
    for i, label in enumerate(labels):
        x, y = left + width * (i + 0.5), _TOP + height * (i + 0.5)
        parts.append(name(left - 6, y, label, lines=_NAME_LINES))
        if turned:
            parts.append(name(x, bottom + 6, label, lines=across, turn=-90))
        else:
            parts.append(svg.text(x, bottom + 14, label))
    parts.append(f'<g font-size="{13 if width > 44 else 9}">')
    for (i, j), amount in np.ndenumerate(matrix):
        if amount or count <= 10:
            x, y = left + width * j, _TOP + height * i
            parts.append(_cell(x, y, width, height, amount, shares[i, j]))
    return svg.document(title, footer + 22, [*parts, "</g>"])


def commonest_classes(matrix: Array, labels: Sequence[str]) -> tuple[Array, Sequence[str]]:
    """Pool the rarest classes, so that the matrix stays legible."""
    if len(labels) <= MAX_CLASSES:
        return matrix, labels
    kept = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[: MAX_CLASSES - 1])
    places = np.full(len(labels), len(kept))
    places[kept] = np.arange(len(kept))
    pooling = np.eye(MAX_CLASSES)[places]
    names = [*(labels[i] for i in kept), f"{len(labels) - len(kept)} others"]
    return pooling.T @ matrix @ pooling, names


def amount_text(amount: float) -> str:
    """Write a count of rows, which weights or repeats may have made a fraction."""
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def _cell(x: float, y: float, width: float, height: float, amount: float, share: float) -> str:
    number = f"{amount / 1000:.0f}k" if width <= 44 and amount >= 1000 else amount_text(amount)
    shade = f"rgb({244 - 236 * share:.0f},{247 - 166 * share:.0f},{250 - 94 * share:.0f})"
    return svg.box(x, y, width, height, shade) + svg.text(
        x + width / 2, y + height / 2, number, fill="#fff" if share > 0.55 else INK
    )
