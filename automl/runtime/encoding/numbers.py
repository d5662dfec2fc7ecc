"""Scaling and imputation of numbers, and indicators of where they were missing."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from ..task import Array
from ..tracing import interpolate_columns
from .restraint import is_nearly_constant, value_range
from .screening import column_quantiles, subsample
from .terms import Term, derived_term, rounded, sources_of
from .transformer import Block, Training, Transformer

QUANTILES = np.linspace(0, 1, 33)
MAX_MAGNITUDE = 1e6  # in units of a column's spread; keeps float32 learners from overflowing
REGRESSED_COLUMNS = 128
RANKED_AT_ONCE = 32  # columns, so that a large table is not copied whole
RIDGE = 0.05  # in units of a column's variance


@dataclass(frozen=True)
class Imputer:
    """Fills gaps with a constant, and in the first columns by a regression on one another.

    It is one matrix inversion, where `IterativeImputer` fits a model per column and round.
    """

    constants: Array
    spreads: Array  # of the regressed columns
    slopes: Array  # between the standardised regressed columns, with a diagonal of zeros

    @classmethod
    def fit(cls, values: Array, median: Array, unit: Array, method: str) -> "Imputer":
        """Fit by `method`. `unit` is each column's range, which keeps extreme sums finite."""
        if method == "median":
            return cls(median, np.empty(0), np.empty((0, 0)))
        sample = np.ma.masked_invalid((values[subsample(len(values))] - median) / unit)
        means = median + sample.mean(axis=0).filled(0) * unit
        if method == "mean":
            return cls(means, np.empty(0), np.empty((0, 0)))

        sample = sample[:, :REGRESSED_COLUMNS]
        spreads = sample.std(axis=0).filled(0)
        spreads[spreads == 0] = 1.0
        standard = ((sample - sample.mean(axis=0)) / spreads).filled(0)
        identity = np.eye(len(spreads))
        precision = np.linalg.inv(standard.T @ standard / len(standard) + RIDGE * identity)
        slopes = identity - precision / precision.diagonal()
        return cls(means, spreads * unit[: len(spreads)], slopes)

    def transform(self, values: Array) -> Array:
        missing, regressed = np.isnan(values), len(self.spreads)
        filled = np.where(missing, self.constants, values)
        if regressed:
            with np.errstate(over="ignore"):  # the clip brings an infinity back
                standard = (filled[:, :regressed] - self.constants[:regressed]) / self.spreads
            shifts = np.clip(standard, -6, 6) @ self.slopes * self.spreads
            filled[:, :regressed] += missing[:, :regressed] * shifts
        return filled


@dataclass
class Scaler(Transformer):
    """Imputes, then scales. A nearly constant column is clipped to its training range.

    Even under "none" columns are centred and divided, which costs trees nothing and keeps the
    digits of very large or very small numbers in float32. scikit-learn's `StandardScaler`
    overflows on such numbers, and its `RobustScaler` loops over the columns of a wide table.
    """

    scaling: Literal["none", "standard", "minmax", "robust", "quantile"] = "standard"
    impute: bool = True
    imputation: Literal["median", "mean", "regression"] = "median"

    reads, writes = Block.NUMBERS, (Block.SCALED, Block.MATRIX)

    def fit(self, X: Array, training: Training | None = None) -> None:
        quantiles = column_quantiles(X, QUANTILES)
        lowest, lower, median, upper, highest = quantiles[::8]
        centre, spread = median, np.where(upper > lower, upper - lower, highest - lowest)
        unit = np.where(highest > lowest, highest - lowest, 1.0)
        if self.scaling == "minmax":
            centre, top = value_range(X)
            spread = top - centre
        if self.scaling == "standard":
            sample = np.nan_to_num((X[subsample(len(X))] - median) / unit)
            centre, spread = median + sample.mean(axis=0) * unit, sample.std(axis=0) * unit
        flat = X[:, spread == 0]  # in the sample of rows, which may have missed a rare value
        spread[spread == 0] = np.fmax.reduce(flat, axis=0) - np.fmin.reduce(flat, axis=0)
        self.centre_, self.spread_ = centre, np.where(spread > 0, spread, 1.0)
        self.quantiles_ = quantiles if self.scaling == "quantile" else None
        self.imputer_ = Imputer.fit(X, median, unit, self.imputation)
        self.imputed_ = np.asarray(np.isnan(X).any(axis=0) & self.impute)
        self.clipped_ = np.flatnonzero(is_nearly_constant(X, median))
        self.range_ = value_range(X[:, self.clipped_])

    def transform(self, X: Array) -> Array:
        if len(self.clipped_):
            X = X.copy()
            X[:, self.clipped_] = X[:, self.clipped_].clip(*self.range_)
        if self.impute:
            X = self.imputer_.transform(X)
        if self.quantiles_ is not None:
            return _normal_scores(X, self.quantiles_)
        scaled = X - self.centre_
        with np.errstate(over="ignore"):  # the next line brings an infinity back
            scaled /= self.spread_
        np.clip(scaled, -MAX_MAGNITUDE, MAX_MAGNITUDE, out=scaled)
        if self.scaling == "robust":
            scaled /= np.sqrt(1 + (scaled / 3) ** 2)
        return scaled.astype(np.float32, copy=False)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms, lines = [], self._two_valued(input_features)
        regressed = len(self.imputer_.spreads) if self.impute else 0
        predictors = sources_of(*input_features[:regressed])
        for j, term in enumerate(input_features):
            centre, spread = term.value(self.centre_[j]), float(term.spread * self.spread_[j])
            sources = predictors if j < regressed else term.sources
            scaled = replace(term, centre=centre, spread=spread, sources=sources)
            if self.imputed_[j]:
                fill = f"counts as {rounded(term.value(self.imputer_.constants[j]), spread)}"
                how = "is predicted from the other numbers" if j < regressed else fill
                scaled = scaled.with_note(f"A missing {term.factor} {how}.")
            if line := lines.get(j):
                terms.append(replace(scaled, centre=line[0], spread=line[1]))
                continue
            if j in self.clipped_:
                scaled = scaled.with_note(
                    f"Few rows vary in {term.factor}, and beyond their range it stays level."
                )
            terms.append(self._nonlinear_term(scaled))
        return terms

    def _two_valued(self, terms: list[Term]) -> dict[int, tuple[float, float]]:
        """Return the centre and spread of each two-valued column, where any scaling is linear."""
        own = [term.values for term in terms if len(term.values)]  # the table's columns come first
        if not own:
            return {}
        values = np.column_stack(own)
        if self.imputation == "median":  # which is one of the two
            values = np.where(np.isnan(values), self.imputer_.constants[: len(own)], values)
        ends = np.zeros((2, len(terms)))
        low, high = ends[:, : len(own)] = values.min(axis=0), values.max(axis=0)
        bottom, top = self.transform(ends)[:, : len(own)].astype(float)
        columns = np.flatnonzero(((values == low) | (values == high)).all(axis=0) & (top > bottom))
        spreads = {j: (high[j] - low[j]) / (top[j] - bottom[j]) for j in columns.tolist()}
        return {j: (low[j] - bottom[j] * spread, spread) for j, spread in spreads.items()}

    def _nonlinear_term(self, term: Term) -> Term:
        """Show a scaling that is not a straight line in the term's name."""
        if self.scaling == "quantile":
            name = f"rank_score({term.name})"
            note = f"{name} is its rank among the training rows, as a standard normal score."
            return derived_term(name, note, term)
        if self.scaling == "robust":
            name, limit = f"damped({term.name})", rounded(3 * term.spread)
            note = (
                f"{name} is {term.factor} with outliers pulled in: "
                f"{term.written(0)} + d / sqrt(1 + (d / {limit})^2), where d = {term.minus(0)}."
            )
            return derived_term(name, note, term, centre=term.centre, spread=term.spread)
        return term


@dataclass
class MissingIndicator(Transformer):
    """Marks imputed numbers. scikit-learn's own takes seven times as long on 1,000 rows."""

    impute: bool = True

    reads, writes = Block.NUMBERS, (Block.MATRIX,)
    enabled_by = "impute"

    def fit(self, X: Array, training: Training) -> None:
        self.columns_ = np.flatnonzero(np.isnan(X).any(axis=0))

    def transform(self, X: Array) -> Array:
        return np.isnan(X[:, self.columns_])

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        return [input_features[j].indicator("missing") for j in self.columns_]


def _normal_scores(values: Array, quantiles: Array) -> Array:
    scores = ndtri(np.clip(QUANTILES, 0.005, 0.995))
    result = np.empty(values.shape, dtype=np.float32, like=values)
    for start in range(0, values.shape[1], RANKED_AT_ONCE):
        columns = slice(start, start + RANKED_AT_ONCE)
        part, knots = values[:, columns], quantiles[:, columns]
        # Where knots tie, the two directions give the two ends of the tie.
        rising = interpolate_columns(part, knots, scores)
        falling = interpolate_columns(-part, -knots[::-1], scores[::-1])
        result[:, columns] = (rising + falling) / 2
    return result
