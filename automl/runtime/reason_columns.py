"""The columns that `explain=True` adds: Shapley values of the user's own columns, by permutations.

A column that is absent takes its values from synthetic background rows. Every row gets the same
background and permutations, so its reasons do not depend on the rows beside it.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .cells import text_of
from .errors import AutoMLError
from .features import Features, Kind
from .names import locate
from .schema import as_in_training, input_names
from .task import Array, Task

REASONS = 4
NEGLIGIBLE = 1e-6  # of the row's largest effect
MAX_PLAYERS = 24  # in a wider table, the row's other columns play as one
SCREENED_BLOCKS = 400
COALITIONS = 100  # about so many for each row: two permutations of the most players, both ways
CELLS_AT_ONCE = 4_000_000

_global_generator = threading.Lock()  # SHAP seeds and draws from NumPy's, which threads share


def reason_columns(
    model: Any, task: Task, background: Array, frame: pd.DataFrame, for_decision: bool = False
) -> pd.DataFrame:
    """Return what is explained, its base, the largest effects by column, and the sum of the rest.

    `model` has a `schema`, a `blend` and `outputs`, and may be of an older release. For classes,
    the effects are on the probability of the predicted one, so that a positive effect is a reason
    for the decision. With `for_decision`, only those are listed, and the others join the rest.
    """
    if for_decision and not task.classes:
        raise AutoMLError(
            "This model predicts a number, so it makes no decision to give reasons for. "
            "Use 'explain', which lists the effects in both directions."
        )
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
    largest = abs(found.effects[:, 0])
    is_listed = abs(found.effects) > NEGLIGIBLE * largest[:, None] + 1e-14
    if for_decision:
        is_listed &= found.effects > 0
    listed = np.argsort(~is_listed, axis=1, kind="stable")[:, :REASONS]
    effects = np.take_along_axis(np.where(is_listed, found.effects, 0), listed, axis=1)
    reasons = np.take_along_axis(found.columns, listed, axis=1)
    for rank, effect in enumerate(effects.T):
        columns = [at if size else None for at, size in zip(reasons[:, rank], effect, strict=True)]
        key = f"reason_{rank + 1}"
        table[key] = _texts([None if at is None else names[at] for at in columns])
        table[f"{key}_value"] = _texts(
            [None if at is None else cell(row, at) for row, at in enumerate(columns)]
        )
        table[f"{key}_effect"] = effect
    others = outputs[np.arange(len(chosen)), chosen] - found.base - effects.sum(axis=1)
    table["other_effects"] = np.where(abs(others) > 1e-9 * largest + 1e-14, others, 0)
    return pd.DataFrame(table, index=frame.index)


def _texts(texts: list[str | None]) -> Any:
    return pd.Series(texts, dtype="str").array  # in pandas 2, pd.array would write "None"


@dataclass(frozen=True)
class ShapleyValues:
    """For each row, its base and the effects of all columns add up to its output."""

    base: Array
    columns: Array  # by row and rank: positions among the features, largest effect first
    effects: Array  # by row and rank


def shapley_values(
    outputs: Callable[[Features], Array], features: Features, chosen: Array, background: Array
) -> ShapleyValues:
    """Compute the columns' effects on one of the `outputs`, which is `chosen` for each row."""

    def predict(values: Array, output: Array) -> Array:
        flat = values.reshape(-1, values.shape[-1])
        found = outputs(replace(features, values=flat)).reshape(len(values), -1, classes)
        return np.asarray(found[np.arange(len(values)), :, output].reshape(values.shape[:-1]))

    classes, width = outputs(features.take(slice(0))).shape[1], background.shape[1]
    players = min(width, MAX_PLAYERS)
    base, effects = np.empty(len(features)), np.empty((len(features), players))
    columns = np.empty((len(features), players), dtype=np.intp)
    step = max(CELLS_AT_ONCE // (2 * players * background.size), 1)
    for start in range(0, len(features), step):
        rows = slice(start, start + step)
        game = _Game(predict, features.values[rows], chosen[rows], background)
        columns[rows] = [game.screen(row) for row in range(len(game.values))]
        base[rows], effects[rows] = game.solve(columns[rows])
    ranks = np.argsort(-abs(effects).round(12), axis=1, kind="stable")
    by_rank = partial(np.take_along_axis, indices=ranks, axis=1)
    return ShapleyValues(base, by_rank(columns), by_rank(effects))


@dataclass(frozen=True)
class _Game:
    """A batch of rows, given to SHAP as the outputs of one value function of coalitions."""

    predict: Callable[[Array, Array], Array]  # of values, with the rows on their first axis
    values: Array
    chosen: Array
    background: Array

    def screen(self, row: int) -> Array:
        """Find the columns whose replacement moves a row's output most, by narrowing blocks."""
        values, chosen = self.values[row], self.chosen[row : row + 1]
        candidates = np.arange(len(values))
        quarter = len(self.background) // 4
        quartiles = np.sort(self.background, axis=0)[[quarter, -quarter]]
        while len(candidates) > MAX_PLAYERS:
            blocks = np.array_split(candidates, min(len(candidates), SCREENED_BLOCKS))
            replaced = np.zeros((len(blocks) + 1, 1, len(values)), dtype=bool)
            for at, block in enumerate(blocks, start=1):
                replaced[at, :, block] = True
            varied = np.where(replaced, quartiles, values)
            found = self.predict(varied[None], chosen)[0].mean(axis=1)
            best = np.argsort(-abs(found[1:] - found[0]).round(12), kind="stable")[:MAX_PLAYERS]
            candidates = np.concatenate([blocks[at] for at in np.sort(best)])
        return candidates

    def solve(self, columns: Array) -> tuple[Array, Array]:
        """Return each row's base, and the Shapley values of its `columns`."""
        from shap.explainers import Permutation

        named = columns.shape[1]
        player = np.full(self.values.shape, named)
        np.put_along_axis(player, columns, np.arange(named), axis=1)
        players = player.max() + 1

        def worth(coalitions: Array) -> Array:
            step = max(CELLS_AT_ONCE // (len(player) * self.background.size), 1)
            parts = np.split(coalitions > 0, range(step, len(coalitions), step))
            return np.hstack([self._worth(part[:, player]) for part in parts]).T

        evaluations = max(COALITIONS // (2 * players + 1), 2) * (2 * players + 1)
        with _global_generator:
            state = np.random.get_state()
            try:
                explainer = Permutation(worth, np.zeros((1, players)), seed=0)
                found = explainer(np.ones((1, players)), max_evals=evaluations, silent=True)
            finally:
                np.random.set_state(state)
        return found.base_values.ravel(), found.values.reshape(players, -1)[:named].T

    def _worth(self, is_present: Array) -> Array:
        """Return the mean output by row and coalition, from a mask by coalition, row and column."""
        mask = is_present.swapaxes(0, 1)[:, :, None]
        mixed = np.where(mask, self.values[:, None, None], self.background)
        return np.asarray(self.predict(mixed, self.chosen).mean(axis=2))
