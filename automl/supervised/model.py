"""The registered model: raw columns in, original labels out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..runtime.blend import Blend
from ..runtime.errors import AutoMLError
from ..runtime.features import Features
from ..runtime.fitted_member import FittedMember
from ..runtime.reason_columns import reason_columns
from ..runtime.regression import Residuals
from ..runtime.saved_model import RowwiseModel
from ..runtime.schema import Schema
from ..runtime.task import Array, Target, checked_threshold
from ..runtime.threads import predict_each

PROBED_INTERVAL = 0.5  # which even the smallest table has enough rows for


@dataclass(frozen=True)
class Model(RowwiseModel):
    """A blend of fitted learners, with its calibration, its threshold and its intervals."""

    schema: Schema
    target: Target
    members: tuple[FittedMember, ...]
    blend: Blend
    residuals: Residuals | None  # None for classification

    kind = "supervised"
    params: ClassVar[Mapping[str, str]] = {
        "interval": "double",
        "threshold": "double",
        "explain": "boolean",
        "explain_decision": "boolean",
    }

    def answers(
        self, features: Features, interval: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """Return the columns `prediction`, and `probability_<label>` for each class.

        In regression, `interval=0.9` adds `lower` and `upper`, which hold the truth for about 90%
        of rows. Of two classes, `threshold` replaces the probability from which the positive one
        is predicted.
        """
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

    def reasons(self, frame: pd.DataFrame, background: Array, **params: Any) -> pd.DataFrame:
        """Explain the class that is predicted at the `threshold`, if the params have one."""
        blend = replace(self.blend, threshold=params.get("threshold", self.blend.threshold))
        model, for_decision = replace(self, blend=blend), params.get("explain_decision", False)
        return reason_columns(model, self.target.task, background, frame, for_decision)

    def probe(self, features: Features) -> Array:
        outputs = self.outputs(features)
        if self.residuals is None:
            return outputs
        bounds = self.residuals.interval(features, outputs, PROBED_INTERVAL)
        return np.column_stack([outputs, *bounds])

    def outputs(self, features: Features) -> Array:
        """A column for each of the task's `output_names`."""
        if not len(features):
            return np.empty((0, self.target.task.n_outputs))
        return self.blend(predict_each([member.predict for member in self.members], features))
