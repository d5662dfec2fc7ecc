"""A GLM as a table of coefficients, from which a spreadsheet gets the very same predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.families.estimators import estimator_of
from automl.families.family import Pages
from automl.families.readable.coefficients import INTERCEPT
from automl.families.readable.terms import Response, class_labels, column_term, page
from automl.runtime.columns import CategoryColumn
from automl.runtime.encoding.categories import level_keys, level_positions
from automl.runtime.encoding.design import DesignEncoder
from automl.runtime.encoding.transformer import MIN_ROWS, Block
from automl.runtime.features import Kind
from automl.runtime.member import FLOOR, ClassCoding, LogLinkCoding, Member, ValueCoding
from automl.runtime.task import Array, Task
from automl.text import printable

SUM = """\
A row's score is the sum of coefficient * value over the terms. A term's value depends on its kind:
  intercept  1
  number     MEDIAN(low, cell, high), or 0 for an empty cell
  level      1 if the cell is this level, else 0. Capitals and spaces around it do not matter.
  other      1 if the cell is not empty and is no level of its column, else 0
  missing    1 for an empty cell, or one such as N/A or null, else 0
Yes counts as 1 and no as 0. A date counts as cell - DATE(1970,1,1).
In a spreadsheet, open the .xlsx file, in which levels such as 007 stay text. In the .csv file,
a level that could be run as a formula has an apostrophe before it.
"""
BASELINE = "The baseline."
EXACT = "The coefficients are those of maximum likelihood, without a penalty."
PENALISED = (
    "The coefficients have a ridge penalty as light as a hundredth of a row. A GLM keeps it if it "
    "has hundreds of terms, fits a quantile, or can predict some rows almost without error."
)


class Count(NamedTuple):
    """The training rows that a term applies to, and how many groups they make."""

    rows: int
    groups: int

    @classmethod
    def of(cls, table: Table, applies: Array) -> "Count":
        rows = int(applies.sum())
        return cls(rows, rows if table.groups is None else len(pd.unique(table.groups[applies])))


@dataclass(frozen=True)
class Coefficient:
    """One line of the table."""

    term: str
    values: Array  # one for each score
    kind: str
    count: Count
    column: str = ""
    level: str = ""
    low: float = np.nan
    high: float = np.nan
    meaning: str = ""

    @property
    def is_baseline(self) -> bool:
        return self.meaning.startswith(BASELINE)


@dataclass(frozen=True)
class Equation:
    """A fitted GLM in the user's columns and units."""

    scores: list[str]  # what each of a coefficient's values adds to
    labels: list[str]  # a short name for each score: its class or its quantile
    coefficients: list[Coefficient]
    ratio: str  # what exp(coefficient) is called, if it means anything
    formula: str  # from the scores to the predictions, as a spreadsheet writes it
    notes: list[str]

    @classmethod
    def of(cls, member: Member, table: Table) -> "Equation":
        model, response = estimator_of(member), Response.of(member, table)
        slopes = response.spread * np.atleast_2d(model.coef_).T
        intercept = response.spread * np.atleast_1d(model.intercept_) + response.centre
        scores = labels = response.names
        if len(scores) > 1:  # the first class is the baseline
            order = _class_order(table.target.task)
            slopes, intercept = slopes[:, order] - slopes[:, order[:1]], intercept[order]
            intercept -= intercept[0]
            scores, labels = np.array([scores, class_labels(member, table)])[:, order].tolist()
        elif len(intercept) > 1:
            levels = sorted({0.5, *table.target.task.quantiles})
            labels = [f"quantile {level}" for level in levels]
            scores = [f"{label} of {scores[0]}" for label in labels]
        assert isinstance(member.encoder, DesignEncoder)
        effects = _Effects(member.encoder, table, slopes)
        by_column = dict(sorted([*effects.of_numbers(), *effects.of_categories()]))
        intercept = intercept + sum(offset for offset, _ in by_column.values())
        count = Count.of(table, np.full(len(table.y), True))
        coefficients = [Coefficient(INTERCEPT, intercept, "intercept", count)]
        coefficients += [line for _, lines in by_column.values() for line in lines]

        ratios = {ClassCoding: "Odds ratio", LogLinkCoding: "Ratio of means"}
        notes = [EXACT if getattr(model, "is_unpenalised_", False) else PENALISED]
        if texts := [table.schema.names[j] for j in table.features.columns_of(Kind.TEXT)]:
            notes.append(f"Free text is left out: {', '.join(map(printable, texts))}.")
        if held := [printable(table.schema.names[j]) for j in member.encoder.columns]:
            notes.append(
                f"These were held to a sign, which may have made one 0: {', '.join(held)}."
            )
        formula, ratio = _formula(member, table, len(scores)), ratios.get(type(member.coding), "")
        return cls(scores, labels, coefficients, ratio, formula, notes)


def read_glm(member: Member, table: Table) -> Pages:
    equation = Equation.of(member, table)
    lines, scores = equation.coefficients, equation.scores
    names = ["coefficient"] if len(scores) == 1 else scores
    frame = pd.DataFrame([vars(line) | {"rows": line.count.rows} for line in lines])
    frame[names] = np.array([line.values for line in lines]) + 0.0
    frame = frame[["term", *names, "kind", "column", "level", "low", "high", "rows", "meaning"]]
    meaning = f"The score is {scores[0]}." if len(scores) == 1 else "Each column gives one score."
    notes = [SUM, f"{meaning} Then:", f"  {equation.formula}", "", *equation.notes]
    return {"coefficients.csv": frame, "coefficients.xlsx": frame, "notes.txt": page(notes)}


def _class_order(task: Task) -> list[int]:
    """List the classes' codes in the order of the model's columns of probabilities."""
    codes = {name: code for code, name in enumerate(task.output_names)}
    return [codes[name] for name in task.columns(np.eye(len(codes)), 0.5) if name in codes]


def _formula(member: Member, table: Table, scores: int) -> str:
    """Write how the member decodes its scores."""
    coding, floor = member.coding, f"{FLOOR:.7f}"
    if isinstance(coding, ClassCoding):
        share = "1 / (1 + EXP(-score))" if scores == 1 else "EXP(score) / SUMPRODUCT(EXP(scores))"
        return f"probability = ({share} + {floor}) / (1 + {coding.classes} * {floor})"
    # Quantiles that cross are put in order.
    formula = "score" if scores == 1 else "SMALL(scores, position_of_the_quantile)"
    if isinstance(coding, LogLinkCoding):
        low, high = (np.log(coding.mean) + coding.limits).tolist()
        formula = f"EXP(MEDIAN({low!r}, score, {high!r}))"
    elif isinstance(coding, ValueCoding) and coding.shift is not None:
        formula = f"(EXP(MIN(score, {coding.highest + coding.spread!r})) - {coding.shift!r})"
    return f"prediction = {formula}{' * exposure' * table.schema.has_exposure}"


@dataclass(frozen=True)
class _Effects:
    """Yields each column's position, with what it adds to the intercept and its lines."""

    encoder: DesignEncoder
    table: Table
    slopes: Array  # by column of the design matrix, and by score

    def of_numbers(self) -> Iterator[tuple[int, tuple[Array, list[Coefficient]]]]:
        scaler, bounds = self.encoder.scaler_, self.encoder.selector_.bounds_
        columns = self.encoder.selector_.columns_[Block.NUMBERS].tolist()
        gaps = self.encoder.gaps_.columns_.tolist() if columns else []
        of_gaps = dict(zip(gaps, self.slopes[len(columns) :], strict=False))
        for at, j in enumerate(columns):
            column, cells = self.table.schema.columns[j], self.table.features.values[:, j]
            name, slope = (
                printable(self.table.schema.names[j]),
                self.slopes[at] / scaler.spread_[at],
            )
            term, low, high = column_term(column, name), bounds.low[j], bounds.high[j]
            if column.kind is Kind.BOOLEAN:
                low, high = np.nan_to_num(low, nan=0.0), np.nan_to_num(high, nan=1.0)
            if clipped := np.count_nonzero((cells < low) | (cells > high)):
                term = term.with_note(f"Training rows beyond its limits: {clipped}.")
            fill, is_gap = scaler.imputer_.constants[at], np.isnan(cells)
            limits = {"low": low, "high": high, "meaning": term.meaning}
            when_missing = slope * fill + of_gaps.get(at, 0.0)
            meaning = "" if at in of_gaps else "It counts as the median."
            lines = [
                Coefficient(
                    term.name, slope, "number", Count.of(self.table, ~is_gap), name, **limits
                ),
                self._missing(j, when_missing, is_gap, meaning),
            ]
            yield j, (-slope * scaler.centre_[at], lines)

    def of_categories(self) -> Iterator[tuple[int, tuple[Array, list[Coefficient]]]]:
        columns = self.encoder.selector_.columns_[Block.LEVELS].tolist()
        keys = self.encoder.levels_.levels_.levels if columns else []
        start = len(self.slopes) - sum(map(len, keys))
        for j, known in zip(columns, keys, strict=True):
            slopes = np.pad(self.slopes[start : start + len(known)], [(0, 1), (0, 0)])
            start += len(known)
            yield j, self._of_category(j, known, slopes)

    def _of_category(self, j: int, known: Array, slopes: Array) -> tuple[Array, list[Coefficient]]:
        """Measure the levels from the commonest. The last of `slopes` is for any other level."""
        column, cells = self.table.schema.columns[j], self.table.features.values[:, j]
        assert isinstance(column, CategoryColumn)
        name, is_gap = printable(self.table.schema.names[j]), np.isnan(cells)
        codes, counts = np.unique(cells, return_counts=True)
        positions = level_positions(known, level_keys(np.append(codes, column.blank)))
        commonest = int(np.argmax(counts))
        baseline = slopes[positions[commonest]]
        lines, is_listed = [], is_gap.copy()
        for at in np.argsort(-counts, kind="stable").tolist():
            has_own = positions[at] < len(known) or (at == commonest and counts[at] >= MIN_ROWS)
            if has_own and codes[at] >= 0:
                level, rows = printable(column.levels[int(codes[at])]), cells == codes[at]
                effect, meaning = slopes[positions[at]] - baseline, BASELINE * (at == commonest)
                term = f"{name} is " + ('"missing"' if level == "missing" else level)
                count = Count.of(self.table, rows)
                lines.append(
                    Coefficient(term, effect, "level", count, name, level, meaning=meaning)
                )
                is_listed |= rows
        other = f"{name} is any other level"
        meaning = BASELINE if np.isnan(codes[commonest]) else ""
        return baseline, [
            *lines,
            Coefficient(
                other, slopes[-1] - baseline, "other", Count.of(self.table, ~is_listed), name
            ),
            self._missing(j, slopes[positions[-1]] - baseline, is_gap, meaning),
        ]

    def _missing(self, j: int, values: Array, is_gap: Array, meaning: str) -> Coefficient:
        column, name = self.table.schema.columns[j], printable(self.table.schema.names[j])
        markers = [*sorted(column.missing), *(f"{x:g}" for x in getattr(column, "sentinels", ()))]
        if markers:
            meaning += f" These count as empty too: {', '.join(map(printable, markers))}."
        term, count = f"{name} is missing", Count.of(self.table, is_gap)
        return Coefficient(term, values, "missing", count, name, meaning=meaning.strip())
