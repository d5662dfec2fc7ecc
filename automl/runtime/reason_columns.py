"""The columns that `explain=True` adds to the predictions."""

from typing import Any

import numpy as np
import pandas as pd

from .cells import text_of
from .features import Kind
from .names import locate
from .schema import as_in_training, input_names
from .shapley import shapley_values
from .task import Array, Task

REASONS = 4
NEGLIGIBLE = 1e-6  # of the row's largest effect


def reason_columns(model: Any, task: Task, background: Array, frame: pd.DataFrame) -> pd.DataFrame:
    """Return what is explained, its base, the largest effects by column, and the sum of the rest.

    `model` has a `schema`, a `blend` and `outputs`, and may be of an older release. For classes,
    the effects are on the probability of the predicted one, so that a positive effect is a reason
    for the decision.
    """
    frame = as_in_training(frame, model.schema.columns)
    features = model.schema.read(frame)
    outputs = model.outputs(features)
    chosen = task.decisive_outputs(outputs, model.blend.threshold)
    found = shapley_values(model.outputs, features, chosen, background)

    explained = task.output_names
    names = [str(name) for name in model.schema.names]
    inputs = input_names(model.schema.columns)
    located = locate(inputs, frame.columns.tolist(), model.schema.unused)
    positions = dict(zip(inputs, located, strict=True))

    def cell(row: int, at: int) -> str | None:
        """Return the cell as it was given, or the one item of a list that the feature is."""
        column = model.schema.columns[at]
        if column.name in positions:
            return text_of(frame.iat[row, positions[column.name]]) or None
        value = features.values[row, at]
        return text_of(bool(value) if column.kind == Kind.BOOLEAN and value >= 0 else value) or None

    table = {"explained": _texts([explained[code] for code in chosen]), "base_value": found.base}
    effects = found.effects[:, :REASONS]
    effects = np.where(abs(effects) > NEGLIGIBLE * abs(effects[:, :1]) + 1e-14, effects, 0)
    for rank, effect in enumerate(effects.T):
        columns = [
            at if size else None for at, size in zip(found.columns[:, rank], effect, strict=True)
        ]
        key = f"reason_{rank + 1}"
        table[key] = _texts([None if at is None else names[at] for at in columns])
        table[f"{key}_value"] = _texts(
            [None if at is None else cell(row, at) for row, at in enumerate(columns)]
        )
        table[f"{key}_effect"] = effect
    others = outputs[np.arange(len(chosen)), chosen] - found.base - effects.sum(axis=1)
    table["other_effects"] = np.where(abs(others) > 1e-9 * abs(effects[:, 0]) + 1e-14, others, 0)
    return pd.DataFrame(table, index=frame.index)


def _texts(texts: list[str | None]) -> Any:
    return pd.Series(texts, dtype="str").array  # in pandas 2, pd.array would write "None"
