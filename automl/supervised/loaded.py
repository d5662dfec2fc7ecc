"""A registered classifier or regressor, as `automl.load` returns it."""

import io
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from automl.data.training_profile import PROFILE_FILE, draw_background
from automl.runtime.classification import Binary, Multiclass, classification
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.entry import BACKGROUND_FILE, REASON_PARAMS
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.fitted_member import FittedMember
from automl.runtime.quantiles import Quantiles
from automl.runtime.reason_columns import reason_columns
from automl.runtime.regression import Rate, Regression
from automl.runtime.task import Array, DecisionRule, Task, checked_threshold
from automl.serving.loading import LoadedModel, TargetInfo
from automl.supervised.model import Model

_BACKGROUND = f"data/{BACKGROUND_FILE}"
_TASKS = {kind.__name__: kind for kind in (Binary, Multiclass, Regression, Rate, Quantiles)}


class LoadedPredictor(LoadedModel):
    """Every release's models have all of these parts here, whatever their own code offers."""

    @property
    def params(self) -> Mapping[str, str]:
        return Model.params

    @property
    def target(self) -> TargetInfo:
        target = self.saved.target
        return TargetInfo(target.name, str(target.task), target.classes)

    @cached_property
    def task(self) -> Task:
        """The saved task, rebuilt with the installed code."""
        saved, classes = self.saved.target.task, self.saved.target.classes
        if isinstance(saved, str):  # release 0.1.0 stored only its name
            return classification(classes) if classes else Regression()
        rule = {"rule": DecisionRule(**vars(saved.rule))} if classes else {}
        return cast(Task, _TASKS[type(saved).__name__](**vars(saved) | rule))

    @property
    def members(self) -> tuple[FittedMember, ...]:
        if not all(hasattr(member, "family") for member in self.saved.members):
            raise AutoMLError(
                f"{self.uri} was saved by automl 0.1, without its members' families and column "
                "names. `automl report` lists its members, and a new search saves them."
            )
        return tuple(self.saved.members)

    @property
    def threshold(self) -> float:
        return float(self.saved.blend.threshold)

    def with_threshold(self, threshold: float | None) -> Self:
        if threshold is None:
            return self
        threshold = checked_threshold(threshold, len(self.target.classes))
        blend = replace(self.saved.blend, threshold=threshold)
        return replace(self, saved=replace(self.saved, blend=blend))

    def deciding(self, flags: Array) -> Self:
        """Return the same model for so many rows, which predicts the positive class at `flags`."""
        blend = replace(self.saved.blend, threshold=np.where(flags, -np.inf, np.inf))
        return replace(self, saved=replace(self.saved, blend=blend))

    def outputs(self, features: Features) -> Array:
        """Return probabilities in the order of `target.classes`, or columns of values."""
        return cast(Array, self.saved.outputs(features))

    @cached_property
    def background(self) -> Array:
        """The synthetic rows that a row's reasons compare it with."""
        if content := self._files.get(_BACKGROUND):
            return cast(Array, np.load(io.BytesIO(content)))
        return draw_background(self.profile, self.schema.columns)  # release 0.1.0 saved none

    def missing_files(self) -> dict[str, bytes]:
        if _BACKGROUND in self._files or PROFILE_FILE not in self._files:
            return {}
        np.save(saved := io.BytesIO(), self.background)
        return {_BACKGROUND: saved.getvalue()}

    @property
    def bounds(self) -> Bounds | None:
        """A member's limits are exact, where those of the training profile are rough."""
        for member in self.saved.members:
            if bounds := getattr(getattr(member, "encoder", None), "bounds_", None):
                return cast(Bounds, bounds)
        return super().bounds

    @property
    def signs(self) -> dict[int, int]:
        """The monotone features by position, each with its direction as 1 or -1."""
        encoder = self.saved.members[0].encoder  # all members have the same constraints
        signs = getattr(encoder, "signs", ())
        return dict(zip(encoder.columns, signs, strict=True)) if signs else {}

    def _answer(
        self, frame: pd.DataFrame, features: Features | None, **params: Any
    ) -> pd.DataFrame:
        if "threshold" in params:
            return self.with_threshold(params.pop("threshold"))._answer(frame, features, **params)
        explain, for_decision = (params.pop(name, False) for name in REASON_PARAMS)
        answers = super()._answer(frame, features, **params)
        if not (explain or for_decision):
            return answers
        reasons = reason_columns(self.saved, self.task, self.background, frame, for_decision)
        return pd.concat([answers, reasons], axis=1)


def as_predictor(model: LoadedModel) -> LoadedPredictor:
    """Refuse a model of another kind, where two are to be compared by their scores."""
    if not isinstance(model, LoadedPredictor):
        raise model.lacks("score to compare")
    return model
