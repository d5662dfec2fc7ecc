"""Predict the rows of a file with a registered model."""

import os
from collections.abc import Sequence

import pandas as pd

from automl.data.sources import read_sheet
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.tracking.registry import load_model


def predict_file(
    model: str,
    data: str | os.PathLike[str],
    *,
    keep: Sequence[str] = (),
    interval: float | None = None,
    tracking_uri: str | None = None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The `keep` columns and the answers for each row, and notes on how the file was read."""
    loaded = load_model(model, tracking_uri)
    sheet = read_sheet(data, loaded.schema.names)
    kept = sheet.to_frame([sheet.find(name, "--keep") for name in keep])
    answers = loaded.predict(sheet.to_frame(), interval=interval)
    if clashes := [name for name in kept.columns if name in answers.columns]:
        raise AutoMLError(
            f"--keep cannot copy {listing(clashes)}, because the predictions use that name too. "
            "Rename the column in the file, or leave it out."
        )
    return pd.concat([kept, answers.reset_index(drop=True)], axis=1), sheet.notes
