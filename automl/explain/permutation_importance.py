"""Permutation importances, stored as predictions so that members' can be blended."""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import choose_metric
from automl.runtime.features import Features, Shape, image_positions, is_sequence
from automl.runtime.task import Array

MAX_PATCHES = 64
MAX_CELLS = 1_000_000
MIN_ROWS = 24
# An importance's standard error is then small beside the gaps between the leading columns.
ENOUGH_ROWS = 1000
MAX_EXTRA_CELLS = 20_000_000  # limits the rows added for a wide table to a few seconds
MAPPED_ROWS = 3000  # a larger fold gets more predictions for its map, up to four times as many


@dataclass(frozen=True)
class Patches:
    """Bands along the first two axes. Each pair of bands is a patch, with all its colours."""

    shape: Shape
    down: tuple[range, ...]
    across: tuple[range, ...]

    @classmethod
    def of(cls, shape: Shape) -> "Patches":
        height, width, _ = image_positions(shape).shape
        # Neighbouring steps are alike, but neighbouring features need not be.
        max_across = MAX_PATCHES // 4 if is_sequence(shape) else math.isqrt(MAX_PATCHES)
        across = _bands(width, max(max_across, MAX_PATCHES // height))
        return cls(shape, _bands(height, MAX_PATCHES // len(across)), across)

    @property
    def axes(self) -> tuple[str, str]:
        return ("step", "feature") if is_sequence(self.shape) else ("row", "column")

    @property
    def columns(self) -> list[Array]:
        positions = image_positions(self.shape)
        return [positions[down][:, across].ravel() for down in self.down for across in self.across]

    @property
    def names(self) -> list[str]:
        first, second = self.axes
        pairs = product(self.down, self.across)
        return [f"{_span(first, down)}, {_span(second, across)}" for down, across in pairs]


def _bands(length: int, max_bands: int) -> tuple[range, ...]:
    size = math.ceil(length / max_bands)
    return tuple(range(length)[start : start + size] for start in range(0, length, size))


def _span(axis: str, band: range) -> str:
    return f"{axis} {band.stop}" if len(band) == 1 else f"{axis}s {band.start + 1} to {band.stop}"


@dataclass(frozen=True)
class SampleSize:
    """How much work a permutation importance may take."""

    columns: int  # beyond this many, those least related to the target are shuffled together
    predictions: int  # rows that are predicted in all, however long they take

    def for_trees(self, trees: int) -> "SampleSize":
        """Allow fewer predictions to a model that walks many trees for each."""
        return replace(self, predictions=round(self.predictions * min(200 / max(trees, 1), 1)))


QUICK = SampleSize(columns=32, predictions=1000)
THOROUGH = SampleSize(columns=40, predictions=6000)


@dataclass(frozen=True)
class PermutationImportance:
    """Predictions for some rows: first as they are, then with each group of columns shuffled."""

    rows: Array
    groups: list[Array]
    predictions: Array  # (1 + groups, rows, outputs)
    patches: Patches | None = None  # what the groups are, where rows have a shape

    def names(self, columns: Sequence[Hashable]) -> list[str]:
        if self.patches:
            return self.patches.names
        return [
            str(columns[group[0]]) if len(group) == 1 else f"({len(group):,} other columns)"
            for group in self.groups
        ]

    def importances(self, data: Dataset) -> Array:
        """Return the rise in the task's `importance_metric` when each group is shuffled."""
        error = choose_metric(data.task.importance_metric, data.task).score
        errors = np.array([error(data.labelled(self.rows, layer)) for layer in self.predictions])
        return np.asarray(errors[1:] - errors[0])


def method_name(data: Dataset) -> str:
    part = "patch" if data.features.shape else "column"
    metric = choose_metric(data.task.importance_metric, data.task)
    return f"Rise in {metric.in_sentence} when the {part} is shuffled"


def shuffle_columns(
    predict: Callable[[Features], Array],
    data: Dataset,
    rows: Array,
    ranked: Array,
    sample_size: SampleSize,
    seconds: float = 0.0,
) -> PermutationImportance:
    """Shuffle each column in turn. `ranked` lists them, the most related to the target first.

    Every model gets the same permutations of the same rows, and a smaller sample is the start of a
    larger one. More rows are added, up to `ENOUGH_ROWS`, if they can be predicted in `seconds`.
    """
    alone, rest = np.split(ranked, [sample_size.columns])
    groups = [*alone[:, None], *([rest] if len(rest) else [])]
    affordable = min(sample_size.predictions, MAX_CELLS // len(ranked)) // (len(groups) + 1)
    return _shuffle(predict, data, rows, groups, affordable, seconds)


def shuffle_patches(
    predict: Callable[[Features], Array],
    data: Dataset,
    rows: Array,
    sample_size: SampleSize,
    seconds: float = 0.0,
) -> PermutationImportance:
    """Shuffle neighbouring pixels or steps together, since they are highly correlated."""
    patches = Patches.of(data.features.shape)
    groups = patches.columns
    predictions = sample_size.predictions * np.clip(len(rows) / MAPPED_ROWS, 1, 4)
    affordable = int(predictions) // (len(groups) + 1)
    return replace(_shuffle(predict, data, rows, groups, affordable, seconds), patches=patches)


def _shuffle(
    predict: Callable[[Features], Array],
    data: Dataset,
    rows: Array,
    groups: list[Array],
    affordable: int,
    seconds: float,
) -> PermutationImportance:
    order = np.random.default_rng(0).permutation(rows)
    donors, started = np.roll(order, -1), time.perf_counter()
    count = min(max(affordable, MIN_ROWS), len(order))
    parts = [_predict_shuffled(predict, data, order[:count], donors[:count], groups)]

    in_time = count * seconds / max(time.perf_counter() - started, 1e-6)
    row_cells = (len(groups) + 1) * len(data.features.kinds)
    end = int(min(len(order), ENOUGH_ROWS, count + MAX_EXTRA_CELLS / row_cells, count + in_time))
    if end > count:
        parts.append(_predict_shuffled(predict, data, order[count:end], donors[count:end], groups))
    return PermutationImportance(order[: max(count, end)], groups, np.concatenate(parts, axis=1))


def _predict_shuffled(
    predict: Callable[[Features], Array],
    data: Dataset,
    rows: Array,
    donors: Array,
    groups: list[Array],
) -> Array:
    """Predict the rows as they are, then with each group of columns taken from the donor rows."""
    values, donated = data.features.values[rows], data.features.values[donors]

    def predict_with(some: list[Array]) -> Array:
        stack = np.tile(values, (len(some), 1, 1))
        for layer, group in zip(stack, some, strict=True):
            layer[:, group] = donated[:, group]
        return predict(replace(data.features, values=stack.reshape(-1, values.shape[1])))

    layers, step = [np.empty(0, np.intp), *groups], max(MAX_CELLS // values.size, 1)
    predictions = [predict_with(layers[at : at + step]) for at in range(0, len(layers), step)]
    return np.concatenate(predictions).reshape(len(layers), len(rows), -1)


def blend_importances(
    blend: Callable[[list[Array]], Array], members: Sequence[PermutationImportance]
) -> PermutationImportance:
    """Return an ensemble's importances, on the rows that all its members were measured on."""
    smallest = min(members, key=lambda member: len(member.rows))
    _, rows, outputs = shape = smallest.predictions.shape
    blended = blend([member.predictions[:, :rows].reshape(-1, outputs) for member in members])
    return replace(smallest, predictions=blended.reshape(shape))
