"""Numbers computed from the table's columns: arithmetic on pairs."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..task import Array
from .screening import binned_shares, column_quantiles, subsample
from .terms import Term, derived_term, rounded
from .transformer import Block, Training, Transformer

PAIRED_COLUMNS = 10
DIVIDE, ADD, SUBTRACT = OPERATIONS = range(3)


@dataclass
class Ratios(Transformer):
    """Ratios, sums and differences of two columns, which trees can only reach by many splits."""

    ratios: int = 0  # how many to add

    reads, writes = Block.QUANTITIES, (Block.NUMBERS,)

    @property
    def enabled(self) -> bool:
        return bool(self.ratios)

    def fit(self, X: Array, training: Training) -> None:
        """Keep those that explain the most variance beyond the better of their two columns."""
        rows = subsample(len(X), 4000)
        X, centred = X[rows], training.targets[rows] - training.targets[rows].mean(axis=0)
        lowest, lower, upper, _ = column_quantiles(X, np.array([0, 0.25, 0.75, 1]))
        usable = np.flatnonzero(upper > lower)[:PAIRED_COLUMNS]
        choices = [
            (left, right, operation)
            for left, right in combinations(usable, 2)
            for operation in OPERATIONS
            if operation != DIVIDE or min(lowest[left], lowest[right]) >= 0
        ]
        self.pairs_ = np.array(choices, dtype=np.intp).reshape(-1, 3)
        left, right, _ = self.pairs_.T
        # These bring the right column to the left one's spread.
        self.factors_ = (upper - lower)[left] / (upper - lower)[right]

        alone = np.zeros(X.shape[1])
        alone[usable] = binned_shares(X[:, usable], centred)
        gains = binned_shares(self.transform(X), centred) - np.maximum(alone[left], alone[right])
        best = np.argsort(-gains, kind="stable")[: self.ratios]
        self.pairs_, self.factors_ = self.pairs_[best], self.factors_[best]

    def transform(self, X: Array) -> Array:
        left, right = X[:, self.pairs_[:, 0]], X[:, self.pairs_[:, 1]] * self.factors_
        # The angle orders rows as the ratio does, and is defined where the denominator is zero.
        return np.choose(self.pairs_[:, 2], [np.arctan2(left, right), left + right, left - right])

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        for (i, j, operation), factor in zip(self.pairs_, self.factors_, strict=True):
            left, right = input_features[i], input_features[j]
            form = {DIVIDE: "atan2({}, {})", ADD: "({} + {})", SUBTRACT: "({} - {})"}[operation]
            name = form.format(left.factor, f"{rounded(factor)} * {right.factor}")
            note = "An angle that rises with the ratio of the two." if operation == DIVIDE else ""
            terms.append(derived_term(name, note, left, right))
        return terms
