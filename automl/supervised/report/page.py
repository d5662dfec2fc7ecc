"""`report.html`: the report of a search, for readers who did not run it."""

import csv
import io
import math
import pprint
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.data.writing import csv_text
from automl.explain.partial_dependence import MAX_BANDS, MIN_GROUPS
from automl.model_selection.decisions import recall_and_precision
from automl.model_selection.intervals import WIDENING, Estimate
from automl.model_selection.metrics import mean_scores, metrics_for
from automl.model_selection.metrics.metric import WEIGHTED, Metric
from automl.model_selection.slices import MIN_ROWS, RATES
from automl.report.command import Repeat
from automl.report.page import render
from automl.report.svg import Scale
from automl.supervised.finished import FinishedSearch
from automl.supervised.report.coefficients import describe_coefficients
from automl.supervised.report.columns import describe_columns
from automl.supervised.report.families import describe_families
from automl.supervised.report.fit import (
    ClassFit,
    ValueFit,
    describe_classes,
    describe_thresholds,
    describe_values,
)
from automl.supervised.report.gains import gains_plot, lift_plot
from automl.supervised.report.progress import describe_history
from automl.supervised.report.result import SearchResult
from automl.tuning.nested import NestedResult, OuterFoldResult
from automl.tuning.trials import Origin

NOTABLE_RECALL = 0.1  # a smaller difference would not change what a reader makes of the model
_SOURCES = {
    Origin.PORTFOLIO: "a fixed portfolio of configurations",
    Origin.FOLLOW_UP: "longer fits of the best ones",
    Origin.RANDOM: "random draws",
    Origin.TPE: "a tree-structured Parzen estimator",
}


@dataclass(frozen=True)
class Design:
    """The facts about a search's design that the report's methods section states."""

    columns: dict[str, object]  # the names of the group, time, weight and exposure columns, by role
    groups: int  # of rows that stayed together; as many as the rows if there were none
    scored_rows: int
    inner_folds: tuple[int, int]  # the fewest and the most
    sources: list[str]  # of the outer studies' configurations
    families: list[str]  # that an outer study scored
    sampled: dict[str, int]  # the winner's families that learn from fewer rows, and how many


def search_report(search: FinishedSearch, result: SearchResult, repeat: Repeat) -> str:
    table, plan, performance = search.table, search.plan, search.performance
    labels = _labels(table.target.classes)
    return render(
        __package__,
        "report.html",
        table=table,
        plan=plan,
        result=result,
        repeat=repeat,
        design=_design(search),
        metrics=metrics_for(plan.data.task) | {plan.metric.name: plan.metric},
        descriptions={name: family.description for name, family in plan.families.items()},
        scores=mean_scores([fold.labelled for fold in performance.fold_results], plan.metric),
        labels=list(labels.values()),
        at_kept_threshold=_at_kept_threshold(search, result),
        fit=_fit(search, labels),
        thresholds=describe_thresholds(search),
        gains=result.deciles and (gains_plot(search.outer_folds), lift_plot(result.deciles)),
        families=describe_families(search),
        coefficients=describe_coefficients(search),
        columns=describe_columns(search, labels),
        history=describe_history(search, result.seconds.total),
        recomputation=recomputation(table, plan.metric, performance.estimate),
        slice_scales={name: _scale(result, name) for name in search.slices},
        rates=RATES,
        min_slice_rows=MIN_ROWS,
        min_groups=MIN_GROUPS,
        max_bands=MAX_BANDS,
        widening=WIDENING,
    )


def _design(search: FinishedSearch) -> Design:
    table, plan, nested = search.table, search.plan, search.nested
    roles = ("group", "time", "weight", "exposure")
    inner = [len(split.inner) for split in plan.splits.outer]
    trials = [trial for fold in nested.fold_results for trial in fold.study.trials if trial.result]
    origins = {trial.origin for trial in trials}
    refits = zip(nested.refitted.members, nested.refitted.outcomes, strict=True)
    rows_used = [
        (member.config.family, member.config.learner.rows_used(len(plan.data), fit.completeness))
        for member, fit in refits
    ]
    return Design(
        {column.role: column.name for column in table.readings if column.role in roles},
        len(np.unique(plan.data.groups)),
        sum(len(fold.rows) for fold in _first_repeat(nested)),
        (min(inner), max(inner)),
        [words for origin, words in _SOURCES.items() if origin in origins],
        sorted({trial.family for trial in trials if trial.origin is not Origin.ENSEMBLE}),
        {family: rows for family, rows in rows_used if rows < len(plan.data)},
    )


def _at_kept_threshold(search: FinishedSearch, result: SearchResult) -> tuple[float, float] | None:
    """Return recall and precision at the registered model's threshold, if the outer folds' own
    thresholds give quite another recall."""
    if result.recall is None:
        return None
    folds = (replace(fold, threshold=result.threshold) for fold in search.outer_folds)
    recall, precision = recall_and_precision(folds)
    return (recall, precision) if abs(recall - result.recall) > NOTABLE_RECALL else None


def _scale(result: SearchResult, column: str) -> Scale:
    """Return one scale for a column's levels on the outer folds and on any test rows."""
    scored = [(result.estimate.value, result.slices or {})]
    if result.test:
        scored.append((result.test.value, result.test.slices))
    levels = [level for _, slices in scored if column in slices for level in slices[column].levels]
    ends = [value for value, _ in scored] + [
        end for level in levels for end in (level.low, level.high)
    ]
    return Scale.around(np.nanmin(ends), np.nanmax(ends), 0, 100)


def _labels(classes: Sequence[Any]) -> dict[int, str]:
    """Name the class codes in the order to show them: the positive of two last, or else sorted."""
    codes = list(range(len(classes)))
    if len(classes) > 2:
        are_numbers = all(isinstance(label, Real) for label in classes)
        codes.sort(key=lambda code: classes[code] if are_numbers else str(classes[code]))
    return {code: str(classes[code]) for code in codes}


def _fit(search: FinishedSearch, labels: dict[int, str]) -> ClassFit | ValueFit:
    if labels:
        return describe_classes(search.outer_folds, labels, search.plan.splits.repeats)
    return describe_values([fold.labelled for fold in _first_repeat(search.nested)])


def _first_repeat(nested: NestedResult) -> list[OuterFoldResult]:
    return [fold for fold in nested.fold_results if fold.repeat == 1]


def recomputation(table: Table, metric: Metric, estimate: Estimate) -> str:
    """Write a script that prints the estimate from `predictions.csv`."""
    classes = len(table.target.classes)
    code = (metric.multiclass_code if classes > 2 else None) or metric.code
    reading, unpacking = _class_lines(table, code) if classes else _VALUE_LINES
    weighted = table.weights is not None
    skips = metric.needs_variety and any(map(math.isnan, estimate.folds))
    summary = f"iloc[{estimate.latest}]" if estimate.drifts else "mean()"
    statements, _, expression = code.replace(WEIGHTED, WEIGHTED * weighted).rpartition("\n\n")
    lines = [
        *["import numpy as np"] * ("np." in code),
        "import pandas as pd",
        "from sklearn import metrics",
        "",
        *reading,
        "",
        "def score(fold):",
        *["    if fold['truth'].nunique() == 1:", "        return float('nan')"] * skips,
        *unpacking,
        *["    weight = fold['weight']"] * weighted,
        *[f"    {statements}"] * bool(statements),
        f"    return {expression}",
        "",
        f"print(rows.groupby(['repeat', 'fold']).apply(score).{summary})  # {estimate.value:.6g}",
    ]
    return "\n".join(lines)


_VALUE_LINES = (
    ["rows = pd.read_csv('predictions.csv')"],
    ["    truth, prediction = fold['truth'], fold['prediction']"],
)


def _class_lines(table: Table, code: str) -> tuple[list[str], list[str]]:
    """Return the script's lines that read the file, and those that unpack a fold.

    Labels are read as the file spells them, so that 007 and NA stay what they are, and numbered.
    """
    task = table.target.task
    written = csv_text(pd.DataFrame({"truth": task.labels(np.arange(len(task.classes)))}))
    labels = [label for [label] in csv.reader(io.StringIO(written, newline=""))][1:]
    reading = [
        _assignment("classes", labels),
        *["k = len(classes)"] * ("range(k)" in code),
        "rows = pd.read_csv(",
        "    'predictions.csv', converters={'truth': classes.index, 'prediction': classes.index}",
        ")",
    ]
    if "probability" not in code:
        return reading, _VALUE_LINES[1]
    if task.output_names == [f"probability_{label}" for label in labels]:
        reading.insert(1, "columns = ['probability_' + label for label in classes]")
    else:
        reading.insert(1, _assignment("columns", task.output_names))
    return reading, ["    truth, probability = fold['truth'], fold[columns].to_numpy()"]


def _assignment(name: str, texts: list[str]) -> str:
    listed = pprint.pformat(texts, width=88 - len(name), compact=True)
    return f"{name} = " + listed.replace("\n", "\n" + " " * (len(name) + 3))
