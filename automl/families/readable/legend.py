"""Names every column of an encoder's matrix, block by block in the encoder's own order."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from automl.data.table import Table
from automl.families.readable.terms import Response, Term, rounded, signed
from automl.runtime.columns import CategoryColumn, ClockColumn, DurationColumn
from automl.runtime.encoding.categories import TargetMeans, level_keys
from automl.runtime.encoding.derived import PRODUCT_REACH, PRODUCT_SPREAD
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.options import FEWEST_ROWS, commonest_classes
from automl.runtime.features import Kind
from automl.runtime.member import Member
from automl.runtime.task import Array
from automl.text import printable

TURNS = {
    "time_of_day": "the share of the day gone",
    "weekday": "days since Monday / 7",
    "day_of_month": "days since the first of the month / 31",
    "day_of_year": "days since 1 January / 366",
}
LOADINGS = 5  # of a mixture of columns, how many are named


def encoder_of(member: Member) -> Encoder:
    assert isinstance(member.encoder, Encoder), "a readable family learns from a matrix"
    return member.encoder


class FeatureNames:
    def __init__(self, encoder: Encoder, table: Table, response: Response) -> None:
        self._encoder, self._table, self._response = encoder, table, response
        self._names = [printable(name) for name in table.schema.names]

    @cached_property
    def terms(self) -> list[Term]:
        """The columns that the learner sees."""
        terms, reduction = [*self._whitened, *self._later_blocks], self._encoder.reduction_
        if not reduction:
            return terms
        kept = [terms[column] for column in reduction.kept]
        if reduction.projection:
            kind = "discriminant" if self._encoder.encoding.lda_projection else "component"
            axes = enumerate(reduction.projection.axes.T, start=1)
            kept = [Term(f"{kind}_{number}", _mixture(axis, kept)) for number, axis in axes]
        return [*kept, *terms[len(terms) - self._encoder.layout_.coded :]]

    def unmixed(self, slopes: Array, intercepts: Array) -> tuple[list[Term], Array, Array]:
        """Linear functions of the learner's columns, one for each column of `slopes`, as functions
        of the terms before any whitening, projection or scaling."""
        encoder, terms = self._encoder, [*self._scaled, *self._later_blocks]
        slopes, used = slopes.astype(float), np.arange(len(terms))
        if reduction := encoder.reduction_:
            slopes, codes = np.vsplit(slopes, [len(slopes) - encoder.layout_.coded])
            if projection := reduction.projection:
                slopes = projection.axes @ slopes
                intercepts = intercepts - projection.centre @ slopes
            used = np.concatenate([reduction.kept, used[len(used) - len(codes) :]])
            slopes = np.vstack([slopes, codes])
        every = np.zeros((len(terms), slopes.shape[1]))
        every[used] = slopes
        if whitener := encoder.whitener_:
            mixed = np.arange(len(whitener.matrix))
            every[mixed], used = whitener.matrix @ every[mixed], np.union1d(used, mixed)

        terms = [terms[column] for column in used]
        slopes = every[used] / np.array([[term.spread] for term in terms])
        return terms, slopes, intercepts - np.array([term.centre for term in terms]) @ slopes

    @cached_property
    def _numbers(self) -> list[Term]:
        """The numbers before they are scaled. A target mean's spread leads to the target's unit."""
        encoder = self._encoder
        terms = [self._bounded(column) for column in encoder.numeric_]
        for text in encoder.texts_:
            terms += _text_terms(
                self._names[text.column], text.projection.shape[1], encoder.outputs_
            )
        for means in encoder.means_:
            terms += self._mean_terms(means)
        terms += _date_terms([self._names[column] for column in encoder.dates_])
        if ratios := encoder.ratios_:
            pairs = zip(ratios.left, ratios.right, ratios.operation, ratios.balance, strict=True)
            terms += [
                _ratio_term(self._bounded(left), self._bounded(right), operation, balance)
                for left, right, operation, balance in pairs
            ]
        return terms

    @cached_property
    def _scaled(self) -> list[Term]:
        scaler, terms = self._encoder.scaler_, []
        for column, term in enumerate(self._numbers):
            centre, spread = term.value(scaler.centre[column]), term.spread * scaler.spread[column]
            scaled = replace(term, centre=centre, spread=float(spread))
            if column in scaler.flagged:
                fill = rounded(term.value(scaler.imputer.constants[column]), spread)
                regressed = column < len(scaler.imputer.spreads)
                counts = "is predicted from the other numbers" if regressed else f"counts as {fill}"
                scaled = _noting(scaled, f"A missing {term.factor} {counts}.")
            if line := self._two_valued.get(column):
                terms.append(replace(scaled, centre=line[0], spread=line[1]))
            else:
                terms.append(_reshaped(scaled, scaler.encoding.scaling))
        return terms

    @cached_property
    def _two_valued(self) -> dict[int, tuple[float, float]]:
        """On a column of two values any scaling is a straight line: its centre and spread."""
        scaler = self._encoder.scaler_
        values = self._table.features.values[:, self._encoder.numeric_]
        if scaler.encoding.imputation == "median":  # which is one of the two
            values = np.where(np.isnan(values), scaler.imputer.constants[: values.shape[1]], values)
        ends = np.zeros((2, len(scaler.centre)))
        low, high = ends[:, : values.shape[1]] = values.min(axis=0), values.max(axis=0)
        bottom, top = scaler.transform(ends)[:, : values.shape[1]].astype(float)
        columns = np.flatnonzero(((values == low) | (values == high)).all(axis=0) & (top > bottom))
        spreads = {j: (high[j] - low[j]) / (top[j] - bottom[j]) for j in columns.tolist()}
        return {j: (low[j] - bottom[j] * spread, spread) for j, spread in spreads.items()}

    @cached_property
    def _whitened(self) -> list[Term]:
        if not (whitener := self._encoder.whitener_):
            return self._scaled
        head = self._scaled[: len(whitener.matrix)]
        whitened = [
            Term(f"whitened({term.name})", _mixture(axis, head))
            for term, axis in zip(head, whitener.matrix.T, strict=True)
        ]
        return [*whitened, *self._scaled[len(head) :]]

    @cached_property
    def _later_blocks(self) -> list[Term]:
        encoder, scaled = self._encoder, self._scaled
        paired = self._whitened[: encoder.encoding.products]
        pairs = zip(*np.triu_indices(len(paired)), strict=True)
        terms = [_product_term(paired[left], paired[right]) for left, right in pairs]
        if splines := encoder.splines_:
            pieces = zip(splines.columns, splines.starts, splines.widths, strict=True)
            terms += [_ramp_term(scaled[column], start, width) for column, start, width in pieces]
        if powers := encoder.powers_:
            raised = zip(powers.columns, powers.exponents, powers.spreads, strict=True)
            terms += [_power_term(scaled[column], power, size) for column, power, size in raised]
        terms += [_statement(self._numbers[j].factor, "missing") for j in encoder.scaler_.flagged]
        for place, keys in zip(encoder.levels_.columns, encoder.levels_.levels, strict=True):
            terms += self._level_terms(encoder.discrete_[place], keys)
        return terms

    def _column(self, position: int) -> Term:
        column, name = self._table.schema.columns[position], self._names[position]
        if column.kind is Kind.BOOLEAN:
            return Term(f"{name} is true", opposite=f"{name} is false")
        if column.kind is Kind.DATE:
            return Term(name, f"{name} as a number is the days since 1970-01-01.", is_date=True)
        if isinstance(column, DurationColumn):
            return Term(name, f"{name} is in hours.")
        clock = isinstance(column, ClockColumn)
        return Term(name, f"{name} is in hours since midnight." if clock else "")

    def _bounded(self, position: int) -> Term:
        """The column, and what its far values count as if the training rows hold any."""
        term, bounds = self._column(position), self._encoder.bounds_
        if bounds is None:
            return term
        values, low, high = (
            self._table.features.values[:, position],
            bounds.low[position],
            bounds.high[position],
        )
        for side, limit, replacement, is_far in (
            ("Below", low, bounds.low_replacement[position], values < low),
            ("Above", high, bounds.high_replacement[position], values > high),
        ):
            if is_far.any():
                counts = "missing" if np.isnan(replacement) else rounded(replacement, high - low)
                beyond = f"{side} {rounded(limit, high - low)}"
                term = _noting(term, f"{beyond}, {term.factor} counts as {counts}.")
        return term

    def _mean_terms(self, means: TargetMeans) -> list[Term]:
        source = ", ".join(self._names[self._encoder.discrete_[place]] for place in means.columns)
        level = "level" if len(means.columns) == 1 else "pair of levels"
        subjects = {"": f"mean of {self._response.names[0]}"}
        if classes := self._table.target.classes:
            labels = [printable(classes[code]) for code in commonest_classes(self._table.y)]
            subjects = {f"; {label}": f"share of {label}" for label in labels}
        effects = [
            Term(
                f"target_mean({source}{suffix})",
                f"The {subject} among the training rows of this {level}, less that among all "
                f"rows, shrunk towards 0 where they are few, and 0 under {FEWEST_ROWS} rows.",
                spread=self._response.spread,
            )
            for suffix, subject in subjects.items()
        ]
        counted = f"log(1 + the training rows of this {level}), and 0 under {FEWEST_ROWS} rows."
        return [*effects, Term(f"log_count({source})", counted)]

    def _level_terms(self, position: int, keys: Array) -> list[Term]:
        column, name = self._table.schema.columns[position], self._names[position]
        values = np.unique(self._table.features.values[:, position])
        by_key = dict(zip(level_keys(values).tolist(), values.tolist(), strict=True))

        def label(value: float) -> str:
            if np.isnan(value):
                return "missing"
            if isinstance(column, CategoryColumn):
                level = printable(column.levels[int(value)])
                return '"missing"' if level == "missing" else level  # the word, and not a gap
            return f"{value:.15g}"

        labels = [label(by_key[key]) for key in keys.tolist()]
        if self._encoder.encoding.categories != "native":
            return [_statement(name, each) for each in labels]
        codes = ", ".join(f"{code} for {each}" for code, each in enumerate(labels))
        return [Term(f"code({name})", f"{codes}, and {len(labels)} for any other level.")]


def _noting(term: Term, note: str) -> Term:
    return replace(term, meaning=f"{term.meaning} {note}".strip())


def _meaning(note: str, *sources: Term) -> str:
    """A derived term's meaning, which must stand without its sources' own entries."""
    return " ".join(dict.fromkeys([note, *(term.meaning for term in sources if term.meaning)]))


def _statement(subject: str, value: str) -> Term:
    return Term(f"{subject} is {value}", opposite=f"{subject} is not {value}")


def _reshaped(term: Term, scaling: str) -> Term:
    """The term after a scaling that is not a straight line."""
    if scaling == "quantile":
        name = f"rank_score({term.name})"
        note = f"{name} is its rank among the training rows, as a standard normal score."
        return Term(name, _meaning(note, term))
    if scaling == "robust":
        name, reach = f"damped({term.name})", rounded(3 * term.spread)
        note = (
            f"{name} is {term.factor} with outliers pulled in: "
            f"{term.written(0)} + d / sqrt(1 + (d / {reach})^2), where d = {term.minus(0)}."
        )
        return Term(name, _meaning(note, term), term.centre, term.spread)
    return term


def _mixture(weights: Array, terms: list[Term]) -> str:
    heaviest = np.argsort(-np.abs(weights), kind="stable")[:LOADINGS]
    parts = " ".join(
        f"{signed(weights[j] / terms[j].spread)} * {terms[j].factor}" for j in heaviest
    )
    rest = f" + {len(terms) - LOADINGS} lighter terms" if len(terms) > LOADINGS else ""
    return f"A mixture of columns: a constant {parts}{rest}."


def _product_term(left: Term, right: Term) -> Term:
    factors = [f"({term.minus(0)})" for term in (left, right)]
    limits = dict.fromkeys(
        f"{factor} within +-{rounded(PRODUCT_REACH * term.spread)}"
        for factor, term in zip(factors, (left, right), strict=True)
    )
    name = f"{factors[0]}^2" if left is right else " * ".join(factors)
    meaning = _meaning(f"The product holds {' and '.join(limits)}.", left, right)
    return Term(name, meaning, spread=PRODUCT_SPREAD * left.spread * right.spread)


def _power_term(term: Term, power: int, size: float) -> Term:
    meaning = _meaning(f"Beyond the training range of {term.factor}, it stays level.", term)
    return Term(
        f"({term.minus(0)})^{power}", meaning, spread=size * np.float64(term.spread) ** power
    )


def _ramp_term(term: Term, start: float, width: float) -> Term:
    low, high = term.written(start), term.written(start + width)
    note = f"A piece of a spline: 0 up to {low}, rising in a straight line to 1 from {high} on."
    return Term(f"ramp({term.name}, {low}, {high})", _meaning(note, term))


def _ratio_term(left: Term, right: Term, operation: int, balance: float) -> Term:
    other = f"{rounded(balance)} * {right.factor}"
    if operation == 0:
        note = "An angle that rises with the ratio of the two."
        return Term(f"atan2({left.factor}, {other})", _meaning(note, left, right))
    name = f"({left.factor} {'+' if operation == 1 else '-'} {other})"
    return Term(name, _meaning("", left, right).strip())


def _date_terms(names: list[str]) -> list[Term]:
    turns = [
        Term(f"{part}({name})", f"{part} is {how}.")
        for part, how in TURNS.items()
        for name in names
    ]
    waves = [
        Term(f"{wave}(2 * pi * {turn.name})", turn.meaning)
        for wave in ("sin", "cos")
        for turn in turns
    ]
    return [*turns, *waves]


def _text_terms(name: str, columns: int, outputs: int) -> list[Term]:
    score = "A ridge regression's prediction of the target from the text's words and word pairs."
    topic = "The text's place on a main direction of its words' TF-IDF."
    return [
        *(Term(f"text_score_{k + 1}({name})", score) for k in range(outputs)),
        *(Term(f"topic_{k + 1}({name})", topic) for k in range(columns - outputs)),
    ]
