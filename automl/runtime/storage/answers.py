"""A model's answers for made-up rows, by which a loaded copy shows that it is the same model."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..errors import AutoMLError
from ..features import Features, Kind
from ..saved_model import SavedModel
from ..schema import Schema, input_names
from ..task import Array

ANSWERS_FILE = "answers.npz"
# A share of the answers' range. Networks work in float32, which processors round differently.
TOLERANCE = 1e-4
ROUNDING = 1e-7  # a share of an answer itself, for a model whose answers are all alike


@dataclass(frozen=True)
class StoredAnswers:
    example: list[Any]  # one raw row, with a cell for each input column
    background: Array  # more rows, as features
    answers: Array
    # Rounding decides between equally near neighbours, so there a few rows may differ.
    has_ties: bool

    @classmethod
    def of(cls, model: SavedModel, example: list[Any], background: Array, has_ties: bool) -> Self:
        return cls(example, background, _answers(model, example, background), has_ties)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / ANSWERS_FILE) as saved:
            example, has_ties = json.loads(saved["example"].item()), saved["has_ties"].item()
            return cls(example, saved["background"], saved["answers"], has_ties)

    def save(self, folder: Path) -> None:
        fields: dict[str, Any] = vars(self) | {"example": json.dumps(self.example)}
        np.savez_compressed(folder / ANSWERS_FILE, **fields)

    def check(self, model: SavedModel) -> None:
        found = _answers(model, self.example, self.background)
        spread = np.ptp(self.answers[np.isfinite(self.answers)])
        is_same = np.isclose(found, self.answers, ROUNDING, TOLERANCE * spread, equal_nan=True)
        changed = int((~is_same.all(axis=1)).sum())
        if changed > (len(found) // 4 if self.has_ties else 0):
            raise AutoMLError(
                f"it gives other answers than when it was saved, for {changed} of {len(found)} "
                "made-up rows"
            )


def _answers(model: SavedModel, example: list[Any], background: Array) -> Array:
    features = _features(model.schema, example, background)
    with threadpool_limits(1):  # the number of threads, too, decides between equal neighbours
        return model.probe(features)


def _features(schema: Schema, example: list[Any], background: Array) -> Features:
    """Return the example, if the schema can read it, then the background with its texts."""
    features: Features = schema.stack(background.T, len(background))
    with suppress(ValueError):
        features = schema.read(pd.DataFrame([example], columns=list(input_names(schema.columns))))
        background = np.where(features.kinds == Kind.TEXT, features.values, background)
        return replace(features, values=np.vstack([features.values, background]))
    return features
