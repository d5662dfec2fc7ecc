"""The registered model: raw columns in, original labels out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .blend import Blend
from .decision_rule import checked_threshold
from .errors import AutoMLError
from .features import Features
from .fitted_member import FittedMember
from .frames import Frame, as_pandas
from .regression import Residuals
from .schema import Schema
from .task import Array, Target

ROWS_WORTH_THREADS = 2000


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Target
    members: tuple[FittedMember, ...]
    blend: Blend
    residuals: Residuals | None  # None for classification

    def predict(
        self, frame: Frame, interval: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """One row of answers for each row of `frame`, under the same index.

        The columns are `prediction`, and `probability_<label>` for each class. In regression,
        `interval=0.9` adds `lower` and `upper`, which hold the truth for about 90% of rows. Of two
        classes, `threshold` replaces the probability from which the positive one is predicted.
        """
        rows = as_pandas(frame)
        return self.answers(self.schema.read(rows), interval, threshold).set_axis(rows.index)

    def answers(
        self, features: Features, interval: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """As `predict`, for rows that the schema has read."""
        if interval is not None and self.residuals is None:
            raise AutoMLError(
                f"Intervals are for regression, and {self.target.name!r} has classes. "
                "Read the probability columns instead."
            )
        if threshold is None:
            threshold = self.blend.threshold
        else:
            threshold = checked_threshold(threshold, self.target.task.n_classes)
        predictions = self.outputs(features)
        answers = pd.DataFrame(self.target.task.columns(predictions, threshold))
        if interval is not None and self.residuals is not None:
            answers["lower"], answers["upper"] = self.residuals.interval(
                features, predictions, interval
            )
        return answers

    def outputs(self, features: Features) -> Array:
        """A column for each of the task's `output_names`."""
        if not len(features):
            return np.empty((0, self.target.task.n_outputs))
        if len(features) < ROWS_WORTH_THREADS:
            return self.blend([member.predict(features) for member in self.members])
        with ThreadPoolExecutor() as threads:
            return self.blend(list(threads.map(lambda each: each.predict(features), self.members)))
