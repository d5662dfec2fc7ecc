"""The synthetic rows that Shapley values compare a row with."""

from collections.abc import Sequence

import numpy as np

from automl.data.training_profile import TrainingProfile
from automl.runtime.columns import Column
from automl.runtime.features import Kind
from automl.runtime.task import Array

BACKGROUND_ROWS = 20


def draw_background(profile: TrainingProfile, columns: Sequence[Column]) -> Array:
    """Draw a Latin hypercube over each column's quantiles and gaps. Free text is left empty."""
    steps = (np.arange(BACKGROUND_ROWS)[:, None] + 0.5) / BACKGROUND_ROWS
    present = np.maximum(1 - profile.tally.missing / profile.tally.rows, 1e-9)
    quantiles = np.vstack([profile.quantiles, np.full(len(columns), np.nan)])
    ranks = np.minimum(steps / present * len(profile.quantiles), len(profile.quantiles))
    values = np.take_along_axis(quantiles, ranks.astype(int), axis=0)
    values[:, [column.kind == Kind.TEXT for column in columns]] = np.nan
    return np.random.default_rng(0).permuted(values, axis=0)
