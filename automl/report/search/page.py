"""`report.html`: a search, told to someone who was not there."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Real
from typing import Any

import numpy as np

from automl.data.table import Table
from automl.explain.partial_dependence import FEWEST_UNITS, MOST_BANDS
from automl.families.catalog import FAMILIES
from automl.model_selection.intervals import WIDENING
from automl.model_selection.metrics import mean_scores
from automl.recording.settings import Repeat
from automl.report.page import render
from automl.report.search.columns import describe_columns
from automl.report.search.families import describe_families
from automl.report.search.fit import ClassFit, ValueFit, describe_classes, describe_values
from automl.report.search.metrics import GLOSSES, recomputation
from automl.report.search.progress import describe_course
from automl.report.search.result import SearchResult
from automl.tuning.nested import Brief, Findings, Verdict
from automl.tuning.performance import Appraisal
from automl.tuning.trials import Origin

_SOURCES = {
    Origin.PORTFOLIO: "a fixed portfolio of configurations",
    Origin.RANDOM: "random draws",
    Origin.TPE: "a tree-structured Parzen estimator",
}


@dataclass(frozen=True)
class Design:
    """What the splits and scores had to respect."""

    columns: dict[str, object]  # the names of the group, time and weight columns, by role
    units: int
    scored_rows: int
    inner_folds: tuple[int, int]  # the fewest and the most
    sources: list[str]  # of the outer studies' configurations
    families: list[str]  # that an outer study scored
    sampled: dict[str, int]  # the winner's families that learn from fewer rows, and how many


def search_report(
    table: Table,
    brief: Brief,
    findings: Findings,
    appraisal: Appraisal,
    result: SearchResult,
    repeat: Repeat,
) -> str:
    data, metric, labels = brief.data, brief.metric, _labels(table.target.classes)
    return render(
        "search.html",
        table=table,
        brief=brief,
        result=result,
        repeat=repeat,
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
        design=_design(table, brief, findings),
        glosses=GLOSSES,
        descriptions={name: family.description for name, family in FAMILIES.items()},
        scores=mean_scores([verdict.answers for verdict in appraisal.verdicts], data.task),
        labels=list(labels.values()),
        fit=_fit(findings, labels, brief.nest.repeats),
        families=describe_families(findings, appraisal, metric),
        columns=describe_columns(table, data, findings, labels),
        course=describe_course(brief, findings, result.seconds.total),
        recomputation=recomputation(table, metric.name, appraisal.estimate),
        fewest_units=FEWEST_UNITS,
        most_bands=MOST_BANDS,
        widening=WIDENING,
        versions={name: version(name) for name in ("optuna", "scikit-learn")},
    )


def _design(table: Table, brief: Brief, findings: Findings) -> Design:
    roles = ("group", "time", "weight")
    inner = [len(level.inner) for level in brief.nest.outer]
    trials = [t for verdict in findings.verdicts for t in verdict.study.trials if t.evidence]
    origins = {trial.origin for trial in trials}
    members = (FAMILIES[member.config.family] for member in findings.refitted.members)
    return Design(
        {each.role: each.name for each in table.readings if each.role in roles},
        int(np.count_nonzero(np.bincount(brief.data.units))),
        sum(len(verdict.rows) for verdict in _first_repeat(findings)),
        (min(inner), max(inner)),
        [words for origin, words in _SOURCES.items() if origin in origins],
        sorted({trial.family for trial in trials if trial.origin is not Origin.ENSEMBLE}),
        {f.name: f.most_rows for f in members if f.most_rows and f.most_rows < len(brief.data)},
    )


def _labels(classes: Sequence[Any]) -> dict[int, str]:
    """By code. Of two classes the positive one comes last, and more are sorted."""
    codes = list(range(len(classes)))
    if len(classes) > 2:
        are_numbers = all(isinstance(label, Real) for label in classes)
        codes.sort(key=lambda code: classes[code] if are_numbers else str(classes[code]))
    return {code: str(classes[code]) for code in codes}


def _fit(findings: Findings, labels: dict[int, str], repeats: int) -> ClassFit | ValueFit:
    verdicts = findings.verdicts
    if labels:
        return describe_classes([verdict.answers for verdict in verdicts], labels, repeats)
    return describe_values([verdict.answers for verdict in _first_repeat(findings)])


def _first_repeat(findings: Findings) -> list[Verdict]:
    return [verdict for verdict in findings.verdicts if verdict.study.bench.level.repeat == 1]
