"""Group-by statistics: a number's mean in each level of a category, and its distance from it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..task import Array
from .categories import LevelTable, level_keys
from .screening import most_telling, screened_rows
from .terms import Term, derived_term
from .transformer import MIN_ROWS, Block, Training, Transformer

COLUMNS = 6  # the most telling categories are paired with as many numbers
# A split on a category of two levels, or on a number of few values, is easy for a tree as it is.
MIN_LEVELS, MIN_VALUES = 3, 9
PRIOR_ROWS = 2  # a level's mean is shrunk as if this many average rows were added


@dataclass(frozen=True)
class GroupMean:
    category: int
    number: int
    means: LevelTable  # rare and unseen levels get the overall mean

    def __call__(self, X: Array) -> Array:
        return self.means.look_up(level_keys(X["value"][:, self.category]))


@dataclass
class GroupMeans(Transformer):
    """Adds the group means, and distances from them, that explain what no column does alone."""

    group_means: int = 0  # how many to add

    reads, writes = Block.MIXED, (Block.NUMBERS,)
    enabled_by = "group_means"

    def fit(self, X: Array, training: Training) -> None:
        rows = screened_rows(training)
        counts = np.array([len(np.unique(column)) for column in X["value"][rows].T])
        is_category = X["is_category"][0]
        categories = np.flatnonzero(is_category & (counts >= MIN_LEVELS))[:COLUMNS]
        numbers = np.flatnonzero(~is_category & (counts >= MIN_VALUES))[:COLUMNS]
        means = [
            mean for j in categories for mean in _means_by(X["value"], j, numbers, training.weights)
        ]
        self.chosen_ = list(product(means, (False, True)))  # each with whether it is a distance
        if self.chosen_:
            best = most_telling(self.transform(X[rows]), training, self.group_means)
            self.chosen_ = [self.chosen_[at] for at in best]

    def transform(self, X: Array) -> Array:
        output = np.empty((len(X), len(self.chosen_)), order="F")
        for at, (mean, is_distance) in enumerate(self.chosen_):
            output[:, at] = X["value"][:, mean.number] - mean(X) if is_distance else mean(X)
        return output

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        for mean, is_distance in self.chosen_:
            number, category = input_features[mean.number], input_features[mean.category]
            name = f"mean({number.name} by {category.name})"
            note = (
                f"{name} is the mean among the training rows of this level, shrunk towards that "
                "of all rows where they are few."
            )
            name = f"({number.factor} - {name})" if is_distance else name
            terms.append(derived_term(name, note, number, category))
        return terms


def _means_by(values: Array, category: int, numbers: Array, weights: Array) -> list[GroupMean]:
    """Average each number by level, for the levels in which at least `MIN_ROWS` rows have it."""
    levels, codes = np.unique(level_keys(values[:, category]), return_inverse=True)
    means = []
    for number in numbers:
        known = ~np.isnan(values[:, number])
        groups, cells, weight = codes[known], values[known, number], weights[known]
        overall = np.average(cells, weights=weight)
        sums = np.bincount(groups, weight * (cells - overall), len(levels))
        shrunk = overall + sums / (np.bincount(groups, weight, len(levels)) + PRIOR_ROWS)
        common = np.bincount(groups, minlength=len(levels)) >= MIN_ROWS
        table = LevelTable(levels[common], np.append(shrunk[common], overall))
        means.append(GroupMean(category, number, table))
    return means
