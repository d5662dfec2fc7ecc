"""The rows of a search, with the groups, weights and times that fits and splits respect."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from automl.data.table import Table
from automl.model_selection.duplicates import group_duplicates
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splitters import ForwardSplitter, RandomSplitter, Splitter
from automl.runtime.encoding.coordinates import find_coordinates
from automl.runtime.features import Features
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.task import Array, Task

MIN_WEIGHT = 1e-6  # of the oldest rows, so that none is quite dropped


@dataclass(frozen=True)
class Dataset:
    features: Features
    y: Array
    task: Task
    # A code for each row. Rows of one code, a user's group or duplicates, are never split apart.
    groups: Array
    weights: Array | None = None
    times: Array | None = None
    time_column: int | None = None  # its position among the features, if it is one
    loss: Loss = SQUARED  # the metric's, which learners of a numeric target minimise
    # By a feature's position: 1 if predictions must not fall with it, or -1 if they must not rise.
    monotone: Mapping[int, int] = field(default_factory=dict)
    max_call_seconds: float | None = None  # for a model to predict one row, if the user says
    splitter: Splitter = field(kw_only=True)

    @classmethod
    def of(cls, table: Table, loss: Loss = SQUARED, splitter: Splitter | None = None) -> "Dataset":
        """By default, a table with a time column is split forward, and any other at random."""
        splitter = splitter or (RandomSplitter() if table.times is None else ForwardSplitter())
        groups = np.arange(len(table.y)) if table.groups is None else table.groups
        if not splitter.forward:
            groups = group_duplicates(table.features, table.y, groups)
        names = table.schema.names
        timed = [reading.name for reading in table.readings if reading.role == "time"]
        return cls(
            replace(table.features, coordinates=find_coordinates(names, table.features.kinds)),
            table.y,
            table.target.task,
            groups,
            table.weights,
            table.times,
            next((at for at, name in enumerate(names) if name in timed), None),
            loss,
            splitter=splitter,
        )

    def __len__(self) -> int:
        return len(self.y)

    def units_of(self, rows: Array) -> Array:
        """Return a code for each of `rows`. An interval resamples the rows of a code together."""
        return np.asarray(self.splitter.resampling_units(self)[rows])

    def weights_of(self, rows: Array) -> Array:
        """Return the rows' weights, scaled to a mean of 1 so that their scale moves no penalty."""
        if self.weights is None:
            return np.ones(len(rows))
        return np.asarray(self.weights[rows] / self.weights[rows].mean())

    def as_rates(self) -> "Dataset":
        """Divide the target by its exposure, and reweight the rows to keep the loss as it was."""
        if self.features.exposure is None and not self.loss.relative:
            return self
        weights = np.ones(len(self)) if self.weights is None else self.weights
        exposures = self.features.exposures
        return replace(
            self, y=self.y / exposures, weights=self.loss.reweighted(self.y, weights, exposures)
        )

    def favouring_recent(self, rows: Array, half_life: float) -> "Dataset":
        """Halve a row's weight for each `half_life` that it lies before the last of `rows`.

        Age is counted as a share of the table's rows, which no gap or mistyped date can stretch.
        """
        assert self.times is not None
        times = np.sort(self.times[rows])
        ages = (len(rows) - np.searchsorted(times, self.times, side="right")) / len(self)
        decay = np.maximum(0.5 ** (ages / half_life), MIN_WEIGHT)
        return replace(self, weights=decay if self.weights is None else decay * self.weights)

    def labelled(
        self, rows: Array, predictions: Array, threshold: float = 0.5
    ) -> LabelledPredictions:
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        return LabelledPredictions(self.task, self.y[rows], predictions, weights, threshold)
