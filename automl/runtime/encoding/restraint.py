"""Keeps a column that hardly varied in training from deciding a prediction.

Scaling magnifies such a column, so a value a little beyond its training range would reach the
learner as one of thousands of standard deviations.
"""

from dataclasses import dataclass

import numpy as np

from ..task import Array
from .screening import column_quantiles

# A column is nearly constant if fewer rows than this, and at most this share of them, depart from
# its usual value. A text or a date gives about ten columns, and each needs a few rows of its own.
MIN_VARIED_ROWS, MAX_RARE_SHARE = 30, 0.1


def is_nearly_constant(values: Array, median: Array) -> Array:
    """Tell of each column whether all but a few rows are missing or hold its median."""
    varied = np.count_nonzero((values < median) | (values > median), axis=0)
    return np.asarray((varied < MIN_VARIED_ROWS) & (varied <= MAX_RARE_SHARE * len(values)))


def value_range(values: Array) -> tuple[Array, Array]:
    """Return each column's lowest and highest value, or zeros where it has none."""
    return np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))


@dataclass(frozen=True)
class Restraint:
    """Drops a step's nearly constant numbers, and clips the others to their training range.

    Unlike the table's own numbers, derived ones have no meaning beyond that range.
    """

    kept: Array
    low: Array
    high: Array

    @classmethod
    def fit(cls, derived: Array) -> "Restraint":
        median = column_quantiles(derived, np.array([0.5]))[0]
        kept = np.flatnonzero(~is_nearly_constant(derived, median))
        if not len(kept):  # one stays, or the matrix might have no column
            kept = np.arange(derived.shape[1])[:1]
        low, high = value_range(derived)
        return cls(kept, low[kept], high[kept])

    def transform(self, derived: Array) -> Array:
        return derived[:, self.kept].clip(self.low, self.high)
