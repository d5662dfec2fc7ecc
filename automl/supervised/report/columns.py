"""The report's section on which columns the model relies on, and how."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import fmean

import numpy as np

from automl.data.table import Table
from automl.explain.partial_dependence import (
    MAX_BANDS,
    MIN_ROWS,
    PartialDependence,
    partial_dependence,
)
from automl.explain.permutation_importance import PermutationImportance, method_name
from automl.model_selection.dataset import Dataset
from automl.report.panels import Axis, Mark, Series, panel
from automl.report.plots import MAX_BARS, class_colour
from automl.report.svg import Scale
from automl.runtime.columns import CategoryColumn
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.report.figures import count_rows, importance_figure, importances_by_name
from automl.supervised.report.fit import MAX_CURVES
from automl.tuning.nested import NestedResult

HOLDOUT_PARTS = 5  # a single holdout is cut into these, for a standard error
MAX_EFFECTS = 6
# For partial dependence: the usual time, and a limit that is used only to fit in every column.
USUAL_SECONDS, MAX_SECONDS = 0.5, 1.3
MAX_CELLS = 10_000_000  # 80 MB of changed rows


@dataclass(frozen=True)
class Importance:
    name: str
    mean: float
    spread: float  # the standard deviation over the outer folds, or a holdout's standard error


@dataclass(frozen=True)
class EffectPlot:
    name: Hashable
    svg: str
    when_missing: list[float]  # for each curve along a number or a date, if rows enough lack it


@dataclass(frozen=True)
class Columns:
    map: str | None = None  # in place of all the rest, for rows that are images or sequences
    importances: Sequence[Importance] = ()
    leading: Sequence[str] = ()  # the first few, as far as they are clearly above zero
    pooled: bool = False  # whether some columns were only shuffled together
    scale: Scale | None = None
    method: str = ""
    effects: Sequence[EffectPlot] = ()
    legend: Sequence[tuple[str, str]] = ()  # for more than two classes
    importance_rows: int = 0
    effect_rows: int = 0
    has_gaps: bool = False  # whether an effect is given for a missing value
    has_words: bool = False  # whether the table has categories or free text


def describe_columns(search: FinishedSearch, labels: Mapping[int, str]) -> Columns:
    table, data, nested = search.table, search.plan.data, search.nested
    by_fold = [fold.importance for fold in nested.fold_results]
    if table.schema.shape:
        [picture] = importance_figure(table, data, by_fold, "Importance").values()
        return Columns(map=picture)

    importances = _importances(table, data, by_fold)
    ends = [0, *(column.mean + sign * column.spread for column in importances for sign in (-1, 1))]
    positions = {str(name): at for at, name in enumerate(table.schema.names)}
    single, top = [column for column in importances if column.name in positions], max(ends)
    useful = [positions[column.name] for column in single if column.mean > top / 100]
    effects = _effects(data, nested, useful)
    outputs = _outputs(effects, list(labels))
    colours = {at: class_colour(at, len(labels)) for at in outputs}
    clear = takewhile(lambda column: column.mean > max(column.spread, top / 10), single[:3])
    return Columns(
        importances=importances,
        leading=[column.name for column in clear],
        pooled=any(len(group) > 1 for group in by_fold[0].groups),
        scale=Scale.around(min(ends), top, 0, 100),
        method=method_name(data),
        effects=_plots(table, effects, colours),
        legend=[(labels[at], colour) for at, colour in colours.items() if len(labels) > 2],
        importance_rows=count_rows([fold.rows for fold in by_fold]),
        effect_rows=effects[0].rows if effects else 0,
        has_gaps=any(np.isnan(effect.places).any() for effect in effects),
        has_words=len(data.features.columns_of(Kind.CATEGORY, Kind.TEXT)) > 0,
    )


def _importances(
    table: Table, data: Dataset, by_fold: Sequence[PermutationImportance]
) -> list[Importance]:
    found = importances_by_name(table, data, by_fold)
    samples, root = found, 1.0
    if len(by_fold) == 1:
        [whole] = by_fold
        count = min(HOLDOUT_PARTS, len(whole.rows))
        parts = [
            replace(whole, rows=whole.rows[at::count], predictions=whole.predictions[:, at::count])
            for at in range(count)
        ]
        samples, root = importances_by_name(table, data, parts), count**0.5
    return [
        Importance(name, fmean(found[name]), _deviation(samples[name]) / root)
        for name in list(found)[:MAX_BARS]
        if np.isfinite([*found[name], _deviation(samples[name])]).all()
    ]


def _deviation(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def _effects(data: Dataset, nested: NestedResult, ranked: Sequence[int]) -> list[PartialDependence]:
    refitted, seconds = nested.refitted, nested.seconds_per_row

    def predict(features: Features) -> Array:
        members = (outcome.member for outcome in refitted.outcomes if outcome.member)
        return refitted.blend([member.predict(features) for member in members])

    wanted = max(USUAL_SECONDS / seconds, MAX_EFFECTS * MAX_BANDS * MIN_ROWS)
    rows = min(wanted, MAX_SECONDS / seconds, MAX_CELLS / len(data.features.kinds))
    return partial_dependence(predict, data, ranked[:MAX_EFFECTS], int(rows))


def _outputs(effects: Sequence[PartialDependence], classes: list[int]) -> list[int]:
    """Choose what to plot: the value, the positive class, or the classes that move the most."""
    if len(classes) <= 2 or not effects:
        return classes[-1:] or [0]
    movement = np.sum([np.ptp(effect.predictions, axis=0) for effect in effects], axis=0)
    return [at for at in classes if at in np.argsort(-movement, kind="stable")[:MAX_CURVES]]


def _plots(
    table: Table, effects: Sequence[PartialDependence], colours: Mapping[int, str]
) -> list[EffectPlot]:
    """Plot the effects on one scale, so that their sizes compare."""
    if not effects:
        return []
    outputs = list(colours)
    heights = np.concatenate([effect.predictions[:, outputs] for effect in effects])
    label = "Mean probability" if table.target.classes else "Mean prediction"
    axis = Axis(label, heights.min(), heights.max())
    return [_plot(table, effect, colours, axis) for effect in effects]


def _plot(
    table: Table, effect: PartialDependence, colours: Mapping[int, str], axis: Axis
) -> EffectPlot:
    column = table.schema.columns[effect.column]
    places, heights = effect.places, effect.predictions[:, list(colours)]
    description, known = f"Effect of {column.name}", ~np.isnan(places)
    curves = list(zip(heights.T, colours.values(), strict=True))
    if column.kind in (Kind.CATEGORY, Kind.BOOLEAN):
        levels = column.levels if isinstance(column, CategoryColumn) else ("no", "yes")
        names = ["(missing)" if np.isnan(at) else levels[round(at)] for at in places]
        order = np.argsort(-heights[:, 0], kind="stable")
        dots = [Series(ys[order], range(len(order)), Mark.DOTS, colour) for ys, colour in curves]
        listed = Axis.listing([names[at] for at in order])
        return EffectPlot(column.name, panel(description, axis, listed, dots), [])

    xs = places[known]
    along = Axis(str(column.name), xs.min(), xs.max(), dates=column.kind is Kind.DATE)
    lines = [Series(xs, ys[known], Mark.KNOTS, colour) for ys, colour in curves]
    when_missing = heights[~known].ravel().tolist()
    return EffectPlot(column.name, panel(description, along, axis, lines), when_missing)
