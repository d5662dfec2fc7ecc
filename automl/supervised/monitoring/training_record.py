"""Reads the facts that a classifier or a regressor keeps about its search."""

from typing import Any

from automl.data.training_profile import ReferenceScore, unpack
from automl.runtime.errors import AutoMLError
from automl.supervised.loaded import LoadedPredictor


def reference_of(model: LoadedPredictor) -> ReferenceScore:
    assert model.profile.reference is not None  # every predictor is saved with its estimate
    return model.profile.reference


def saved_facts(model: LoadedPredictor, file: str) -> dict[str, Any]:
    """Return what a file holds that only some searches save, or nothing if the model lacks it."""
    try:
        content = model.file(file)
    except AutoMLError:
        return {}
    return unpack(content)
