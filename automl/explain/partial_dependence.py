"""Partial dependence: the mean prediction when one column is set, and the others stay as they are.

A column is set to a band of its values, never to a single row's, so that what is shown of it is a
mean over many rows, or a level that many share. The values given to the model are real ones all
the same, as whole numbers, codes and dates need.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl.model_selection.dataset import Dataset
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.encoding.screening import subsample
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

MAX_BANDS = 10
MIN_GROUPS = 10  # rows in a band, or groups where there are any
MAX_ROWS, MIN_ROWS = 50, 12  # that are predicted for each band
BANDED_ROWS = 20_000
MISSING_TOGETHER = 0.8  # how much larger a column's share of gaps is in rows that lack another


@dataclass(frozen=True)
class PartialDependence:
    column: int
    places: Array  # each band's mean value or level; NaN for the band of missing values
    predictions: Array  # (bands, outputs)
    rows: int  # that each prediction is the mean of


def partial_dependence(
    predict: Callable[[Features], Array], data: Dataset, columns: Sequence[int], most: int
) -> list[PartialDependence]:
    """Return the effects of as many of the first `columns` as `most` predicted rows allow."""
    banded = {column: bands for column in columns if len(bands := _bands(data, column)) > 1}
    while banded and MIN_ROWS * sum(map(len, banded.values())) > most:
        banded.popitem()
    if not banded:
        return []
    layers = [(column, band) for column, bands in banded.items() for band in bands]
    rng, count = np.random.default_rng(0), min(most // len(layers), MAX_ROWS)
    sample = rng.choice(len(data), min(len(data), BANDED_ROWS), replace=False)
    by_target = sample[np.argsort(data.y[sample], kind="stable")]
    rows = rng.permutation(_evenly(by_target, count))  # a sample stratified by the target
    stack = np.tile(data.features.values[rows], (len(layers), 1, 1))
    for layer, (column, band) in zip(stack, layers, strict=True):
        layer[:, column] = _evenly(band, count)
        if np.isnan(band[0]):
            layer[:, _missing_with(data, column)] = np.nan

    predicted = predict(replace(data.features, values=stack.reshape(-1, stack.shape[-1])))
    by_layer = predicted.reshape(len(layers), len(rows), -1)
    means = iter(np.average(by_layer, axis=1, weights=data.weights_of(rows)))
    return [
        PartialDependence(
            column,
            np.array([*map(_mean, bands)]),
            np.array([next(means) for _ in bands]),
            len(rows),
        )
        for column, bands in banded.items()
    ]


def _missing_with(data: Dataset, column: int) -> Array:
    """Return the columns that go missing with this one, which the model never saw lacking alone."""
    gaps = np.isnan(data.features.values[subsample(len(data), BANDED_ROWS)])
    lacking = gaps[:, column]
    shares = gaps[lacking].mean(axis=0) - gaps[~lacking].mean(axis=0)
    return np.flatnonzero(shares >= MISSING_TOGETHER)


def _mean(band: Array) -> float:
    """Return a band's mean without overflow, and exactly if the band holds only one value."""
    return float(band[0] if band[0] == band[-1] else (band / len(band)).sum())


def _evenly(values: Array, count: int) -> Array:
    return np.asarray(values[((np.arange(count) + 0.5) * len(values) / count).astype(int)])


def _bands(data: Dataset, column: int) -> list[Array]:
    """Return the sorted values of each band of a column that enough rows fall in.

    Free text has none. Nor has a category whose commonest levels hold at most half of its rows:
    those may be patients with many visits each, and a plot would name them.
    """
    rows, kind = subsample(len(data), BANDED_ROWS), data.features.kinds[column]
    if kind == Kind.TEXT:
        return []
    values, groups = data.features.values[rows, column], data.groups[rows]
    if kind in (Kind.NUMBER, Kind.DATE):  # an outlier would dominate its band's mean
        ordinary = ~Bounds.fit(values).is_far(values)
        values, groups = values[ordinary], groups[ordinary]
    known = ~np.isnan(values)
    _, positions, counts = np.unique(values[known], return_inverse=True, return_counts=True)

    def banded(numbers: Array) -> list[Array]:
        band_of = np.full(len(values), -1)
        band_of[known] = numbers[positions]
        members = (band_of == number for number in (*range(MAX_BANDS), -1))
        large = (band for band in members if len(np.unique(groups[band])) >= MIN_GROUPS)
        return [np.sort(values[band]) for band in large]

    if kind in (Kind.CATEGORY, Kind.BOOLEAN):
        is_scattered = 2 * np.sort(counts)[-MAX_BANDS:].sum() <= counts.sum()
        return [] if is_scattered else banded(np.argsort(np.argsort(-counts, kind="stable")))
    # By the root of its count, one very common value leaves bands for the others too.
    middles = (np.sqrt(counts).cumsum() - np.sqrt(counts) / 2) / np.sqrt(counts).sum()
    # A group whose rows differ can count in several bands.
    low, high = (
        min(count // (MIN_GROUPS + 2), MAX_BANDS)
        for count in (len(np.unique(groups[known])), known.sum())
    )
    return max((banded((middles * count).astype(int)) for count in range(low, high + 1)), key=len)
