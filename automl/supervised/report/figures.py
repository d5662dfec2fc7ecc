"""The plots and readable models that are logged with a trial or a search, by file name."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from automl.data.table import Table
from automl.data.writing import csv_text
from automl.explain.patches import Patches
from automl.explain.permutation_importance import PermutationImportance, method_name
from automl.families.family import Family
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import defined_mean
from automl.model_selection.predictions import LabelledPredictions, Ranking
from automl.report.plots import (
    Curve,
    class_colour,
    importance_svg,
    residuals_svg,
    roc_svg,
)
from automl.report.residual_checks import normal_quantiles, residuals_against_fitted
from automl.runtime.features import is_sequence
from automl.runtime.member import Member
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.report.maps import Side, map_svg
from automl.text import count_of

# Where curves are read off, to be averaged. They are dense near 0, where a ROC curve is steep.
RATES = np.concatenate([[0], np.linspace(1e-9, 1, 101) ** 2])
FOLDER = "readable"


def count_rows(folds: Sequence[Array]) -> int:
    """Count the different rows that the folds hold. Repeats hold the same ones again."""
    return int(np.count_nonzero(np.bincount(np.concatenate(folds))))


def with_row_count(title: str, folds: Sequence[Array]) -> str:
    return f"{title}, {count_of(count_rows(folds), 'row')}"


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


def member_files(table: Table, family: Family, member: Member) -> dict[str, str]:
    """Return the readable files, by path, of a member that was fitted on all rows of `table`."""
    pages = family.readable(member, table) if family.readable else {}
    return {
        f"{FOLDER}/{family.name}_{name}": page if isinstance(page, str) else csv_text(page)
        for name, page in pages.items()
    }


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
