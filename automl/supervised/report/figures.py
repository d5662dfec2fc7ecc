"""The plots and readable models that are logged with a trial or a search, by file name."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from automl.data.table import Table
from automl.data.writing import csv_text, workbook_bytes
from automl.explain.permutation_importance import Patches, PermutationImportance, method_name
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import defined_mean
from automl.model_selection.predictions import LabelledPredictions, Ranking
from automl.report import svg
from automl.report.plots import (
    Curve,
    class_colour,
    confusion_svg,
    importance_svg,
    residuals_svg,
    roc_svg,
)
from automl.report.residual_checks import normal_quantiles, residuals_against_fitted
from automl.report.svg import FAINT, WIDTH, Scale
from automl.runtime.errors import AutoMLError
from automl.runtime.features import is_sequence
from automl.runtime.member import Member
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.report.gains import deciles_of, gains_plot
from automl.text import count_of

# Where curves are read off, to be averaged. They are dense near 0, where a ROC curve is steep.
RATES = np.concatenate([[0], np.linspace(1e-9, 1, 101) ** 2])
FOLDER = "readable"
_TOP = 46
_ROOM = (580, 380)
_NEUTRAL, _RISE, _FALL = np.array([(247, 247, 247), (8, 81, 156), (213, 94, 0)])
_SHADES = 60
_MAX_LABELS = 16


def count_rows(folds: Sequence[Array]) -> int:
    """Count the different rows that the folds hold. Repeats hold the same ones again."""
    return int(np.count_nonzero(np.bincount(np.concatenate(folds))))


def with_row_count(title: str, folds: Sequence[Array]) -> str:
    return f"{title}, {count_of(count_rows(folds), 'row')}"


def outer_figures(search: FinishedSearch) -> dict[str, str]:
    """Plot the outer folds' fit and importances, for the search's run and for a notebook."""
    table, folds, labelled = search.table, search.nested.fold_results, search.outer_folds
    title = with_row_count("Outer folds", [fold.rows.index for fold in folds])
    files = fit_figure(table, labelled, title)
    if deciles_of(labelled):
        files["gains.svg"] = gains_plot(labelled).as_file(f"Cumulative gains, {title.lower()}")
    if labels := [str(label) for label in table.target.classes]:
        matrix = np.sum([fold.confusion for fold in labelled], axis=0)
        files["confusion.svg"] = confusion_svg(matrix / search.plan.splits.repeats, labels, title)
    measured, title = [fold.importance for fold in folds], "Outer models on their outer folds"
    return files | importance_figure(table, search.plan.data, measured, title)


def fit_figure(table: Table, folds: Sequence[LabelledPredictions], title: str) -> dict[str, str]:
    """Plot `roc.svg` for a classifier, or `residuals.svg` for a regressor."""
    if not table.target.classes:
        pooled = LabelledPredictions.pooled(folds)
        return {"residuals.svg": residuals_svg(pooled.predictions[:, 0], pooled.y, title)}
    classes = table.target.classes
    curves = [
        _mean_curve(str(classes[code]), rankings, class_colour(code, len(classes)))
        for code, rankings in rankings_by_class(folds).items()
    ]
    return {"roc.svg": roc_svg(curves, title)}


def rankings_by_class(folds: Sequence[LabelledPredictions]) -> dict[int, list[Ranking]]:
    """Return each class code's rankings, on the folds that have rows both in and outside it."""
    return {
        code: [fold.rankings[place] for fold in folds if fold.rankings[place].defined]
        for place, code in enumerate(folds[0].task.scored_classes)
    }


def true_positive_rates(ranking: Ranking) -> Array:
    """Read the ROC curve off at the false positive rates `RATES`."""
    return np.where(RATES > 0, np.interp(RATES, *ranking.roc), 0)


def _mean_curve(label: str, rankings: Sequence[Ranking], colour: str) -> Curve:
    """Average the folds' curves, as their AUCs are. Pooling would mix different models' scores."""
    if not rankings:
        return Curve(label, np.empty(0), np.empty(0), np.nan, colour)
    heights = np.mean([true_positive_rates(ranking) for ranking in rankings], axis=0)
    return Curve(label, RATES, heights, defined_mean(ranking.auc for ranking in rankings), colour)


def importances_by_name(
    table: Table, data: Dataset, by_fold: Sequence[PermutationImportance]
) -> dict[str, list[float]]:
    """Return each column's importance by fold, which is zero where it was not shuffled alone."""
    found: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(by_fold))
    for fold, measured in enumerate(by_fold):
        names = measured.names(table.schema.names)
        for name, value in zip(names, measured.importances(data), strict=True):
            found[name][fold] = float(value)
    return dict(sorted(found.items(), key=lambda item: -sum(item[1])))


def importance_figure(
    table: Table, data: Dataset, by_fold: Sequence[PermutationImportance], title: str
) -> dict[str, str]:
    title = with_row_count(title, [fold.rows for fold in by_fold])
    if patches := by_fold[0].patches:
        means = np.mean([fold.importances(data) for fold in by_fold], axis=0)
        return {"importance.svg": _importance_map(patches, means, title, method_name(data))}
    found = importances_by_name(table, data, by_fold)
    values = np.array(list(found.values()))
    spread = values.std(axis=1, ddof=1) if len(by_fold) > 1 else None
    axis = method_name(data) + ("" if spread is None else " (± SD over folds)")
    svg = importance_svg(list(found), values.mean(axis=1), title=title, axis=axis, spread=spread)
    return {"importance.svg": svg}


def _importance_map(patches: Patches, values: Array, title: str, legend: str) -> str:
    first, second = map(str.capitalize, patches.axes)
    down, across = Side(first, patches.down), Side(second, patches.across)
    grid = values.reshape(len(down.bands), len(across.bands))
    if is_sequence(patches.shape):  # time runs from left to right
        grid, down, across = grid.T, across, down
    return map_svg(grid, down, across, title=title, legend=legend)


def member_files(table: Table, family: Family, member: Member) -> dict[str, str | bytes]:
    """Return the readable files, by path, of a member that was fitted on all rows of `table`."""
    pages = family.readable(member, table) if family.readable else {}
    files: dict[str, str | bytes] = {}
    for name, page in pages.items():
        write = workbook_bytes if name.endswith(".xlsx") else csv_text
        with suppress(AutoMLError):  # it is too large for a workbook
            files[f"{FOLDER}/{family.name}_{name}"] = page if isinstance(page, str) else write(page)
    return files


def residual_files(search: FinishedSearch) -> dict[str, str]:
    """Plot the checks of a regressor's residuals on the outer folds, which it had not seen."""
    if search.table.target.classes:
        return {}
    rows = LabelledPredictions.pooled(search.outer_folds)
    where = with_row_count("outer folds", [fold.rows.index for fold in search.nested.fold_results])
    plots = {
        "residuals_against_fitted": (residuals_against_fitted, "Residuals against fitted values"),
        "normal_quantiles": (normal_quantiles, "Normal quantiles of the residuals"),
    }
    return {
        f"{FOLDER}/{name}.svg": plot(rows.predictions[:, 0], rows.y).as_file(f"{title}, {where}")
        for name, (plot, title) in plots.items()
    }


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
