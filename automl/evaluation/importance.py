"""Permutation importances, kept as predictions so that an ensemble's follow from its members'."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl.evaluation.dataset import Dataset
from automl.evaluation.metrics import brier, rmse
from automl.runtime.features import Features
from automl.runtime.task import Array

MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Effort:
    columns: int  # beyond this many, the least promising are shuffled together
    predictions: int


QUICK = Effort(columns=20, predictions=1200)
THOROUGH = Effort(columns=40, predictions=6000)


@dataclass(frozen=True)
class Shuffles:
    """Predictions for some rows: first as they are, then with each group of columns shuffled."""

    rows: Array
    groups: list[Array]
    predictions: Array  # (1 + groups, rows, outputs)

    def names(self, columns: Sequence[Hashable]) -> list[str]:
        return [
            str(columns[group[0]]) if len(group) == 1 else f"({len(group):,} other columns)"
            for group in self.groups
        ]

    def importances(self, data: Dataset) -> Array:
        """The rise in Brier score or RMSE that each group's shuffle brings."""
        error = rmse if data.classes == 1 else brier
        errors = np.array([error(data.answers(self.rows, each)) for each in self.predictions])
        return np.asarray(errors[1:] - errors[0])


def method_name(data: Dataset) -> str:
    return f"Rise in {'RMSE' if data.classes == 1 else 'Brier score'} when the column is shuffled"


def shuffle_columns(
    predict: Callable[[Features], Array], data: Dataset, rows: Array, ranked: Array, effort: Effort
) -> Shuffles:
    """`ranked` lists the columns by promise. The shuffles are the same for every model."""
    alone, rest = np.split(ranked, [effort.columns])
    groups = [*alone[:, None], *([rest] if len(rest) else [])]
    affordable = min(effort.predictions, MOST_CELLS // len(ranked)) // (len(groups) + 1)
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows)[: max(affordable, 20)]

    sample = data.features.take(rows)
    stack = np.tile(sample.values, (len(groups) + 1, 1, 1))
    for layer, group in zip(stack[1:], groups, strict=True):
        layer[:, group] = np.roll(layer[:, group], 1, axis=0)  # the rows are in random order
    predictions = predict(replace(sample, values=stack.reshape(-1, len(ranked))))
    return Shuffles(rows, groups, predictions.reshape(len(stack), len(rows), -1))


def blend_shuffles(blend: Callable[[list[Array]], Array], members: Sequence[Shuffles]) -> Shuffles:
    shape = members[0].predictions.shape
    blended = blend([member.predictions.reshape(-1, shape[-1]) for member in members])
    return replace(members[0], predictions=blended.reshape(shape))
