"""The task that predicts several quantiles of a numeric target, which never cross."""

from dataclasses import dataclass, replace

import numpy as np

from .blend import Recentring
from .losses import Loss, pinball
from .member import ValueCoding
from .regression import Regression, recentring
from .task import Array, Calibrator


@dataclass(frozen=True)
class QuantileRecentring:
    """A bias correction for each quantile, after which each row is sorted again."""

    corrections: tuple[Recentring, ...]  # one for each output
    ranks: tuple[int, ...]

    def __call__(self, predictions: Array) -> Array:
        pairs = zip(self.corrections, predictions.T, strict=True)
        moved = [correct(column) for correct, column in pairs]
        return np.sort(np.column_stack(moved), axis=1)[:, self.ranks]


@dataclass(frozen=True)
class Quantiles(Regression):
    """The task of predicting quantiles, whose first output is the point prediction.

    That is a single quantile itself, or else the median, which is fitted whether or not it was
    asked for. The other quantiles follow, rising.
    """

    quantiles: tuple[float, ...] = (0.5,)  # those asked for, rising

    default_metric = importance_metric = "pinball"

    @property
    def levels(self) -> tuple[float, ...]:
        """Each output's quantile."""
        first = 0.5 if len(self.quantiles) > 1 else self.quantiles[0]
        return (first, *(level for level in self.quantiles if level != first))

    @property
    def ranks(self) -> tuple[int, ...]:
        """Each output's position among the rising levels."""
        return tuple(map(sorted(self.levels).index, self.levels))

    @property
    def output_names(self) -> list[str]:
        return ["prediction", *map(column_name, self.levels[1:])]

    def fit_coding(self, y: Array, log_target: bool = False) -> ValueCoding:
        return replace(super().fit_coding(y, log_target), ranks=self.ranks)

    def baseline(self, y: Array, weights: Array, loss: Loss) -> Array:
        return np.array([pinball(level).best_constant(y, weights) for level in self.levels])

    def describe(self, target: str, threshold: float) -> str:
        levels = ", ".join(map(str, self.quantiles))
        return f"the quantile{'s' * (len(self.quantiles) > 1)} {levels} of {target}"

    def describe_baseline(self, loss: Loss) -> str:
        return "the quantiles" if len(self.quantiles) > 1 else f"the {self.quantiles[0]} quantile"

    def fit_calibration(
        self, y: Array, predictions: Array, weights: Array, loss: Loss, y_train: Array
    ) -> Calibrator:
        """Move each quantile until the right share of the rows lies below it.

        That widens the quantiles of a learner that overfits, and sets them apart for one that
        predicts a single value.
        """
        corrections = (
            recentring(y, column, weights, pinball(level), self.bounds(y_train))
            for level, column in zip(self.levels, predictions.T, strict=True)
        )
        return QuantileRecentring(tuple(corrections), self.ranks)

    def columns(self, predictions: Array, threshold: float) -> dict[str, Array]:
        by_level = dict(zip(self.levels, predictions.T, strict=True))
        asked = {column_name(level): by_level[level] for level in self.quantiles}
        return {"prediction": predictions[:, 0], **asked}


def column_name(level: float) -> str:
    return f"quantile_{level}"
