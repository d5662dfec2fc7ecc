"""The score to beat: a constant prediction, or under a time column one from recent rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from automl.model_selection.dataset import Dataset
from automl.model_selection.decisions import fit_threshold
from automl.model_selection.metrics.metric import Metric, mean_loss
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splitters import Fold
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.quantiles import Quantiles
from automl.runtime.task import Array

WINDOWS = tuple(4**power for power in range(8))  # numbers of latest times to average over
ROWS_PER_SERIES = 4  # on average, at least; a column with more values is a measurement


@dataclass(frozen=True)
class TrainingRows:
    """The rows that baselines average over, ranked by time once for all windows."""

    data: Dataset
    rows: Array
    series: tuple[int, ...] = ()  # as in `Baseline`
    _ranks: dict[bool, Array] = field(default_factory=dict, init=False)  # 1 is the latest time

    @cached_property
    def codes(self) -> Array:
        """The code of the series that each row of `data` belongs to."""
        return _series_codes(self.data.features.values[:, self.series])

    def latest(self, window: int | None, by_series: bool = False) -> Array:
        """Return the rows at the latest `window` times, of the whole table or of each series."""
        if window is None:
            return self.rows
        if by_series not in self._ranks:
            assert self.data.times is not None  # or no window is chosen
            series = self.codes[self.rows] if by_series else np.zeros(len(self.rows))
            times = pd.Series(self.data.times[self.rows]).groupby(series)
            self._ranks[by_series] = np.asarray(times.rank("dense", ascending=False))
        return self.rows[self._ranks[by_series] <= window]


@dataclass(frozen=True)
class Baseline:
    """The training rows' class shares or mean (their median for MAE), as a prediction."""

    window: int | None = None  # only the rows at this many of the latest times count
    series: tuple[int, ...] = ()  # the columns that name a series, each of which gets its own mean

    def predict(self, train: TrainingRows, test: Array, metric: Metric) -> Array:
        data, recent = train.data, train.latest(self.window)
        loss, exposures = metric.loss, data.features.exposures
        rates, weights = data.y, data.weights_of(recent)
        if data.features.exposure is not None:
            rates = rates / exposures
            if not loss.relative:  # which is the same for a rate as for its target
                weights = loss.reweighted(data.y[recent], weights, exposures[recent])
        predictions = np.tile(data.task.baseline(rates[recent], weights, loss), (len(test), 1))
        if self.series:
            codes, recent = train.codes, train.latest(self.window, by_series=True)
            series = pd.Series(rates[recent]).groupby(codes[recent])
            own = (
                [series.quantile(level) for level in data.task.levels]
                if isinstance(data.task, Quantiles)
                else [series.mean()]
            )
            found = pd.concat(own, axis=1).reindex(codes[test])
            predictions = np.where(found.isna(), predictions, found)
        return np.asarray(predictions * exposures[test, None])

    def labelled(self, data: Dataset, fold: Fold, metric: Metric) -> LabelledPredictions:
        train, test = TrainingRows(data, fold.train.index, self.series), fold.test.index
        fitted = data.labelled(train.rows, self.predict(train, train.rows, metric))
        predictions = self.predict(train, test, metric)
        return data.labelled(test, predictions, fit_threshold(fitted, metric))

    def describe(self, data: Dataset, metric: Metric, names: Sequence[Hashable]) -> str:
        if self.series:
            summary = "quantiles" if data.task.quantiles else "mean"
            value = "value" if data.features.exposure is None else "rate"
            values = f"{summary} of the last {self.window} {value}s"
            values = f"last {value}" if self.window == 1 else values
            return f"the {values} of each {listing([names[column] for column in self.series])}"
        constant = metric.best_guess or data.task.describe_baseline(metric.loss)
        if self.window is None:
            return constant
        times = f"{self.window:,} times" if self.window > 1 else "time"
        return f"{constant} at the latest {times}"


def choose_baseline(data: Dataset, fold: Fold, metric: Metric) -> Baseline:
    """With a time column, choose the baseline that best predicts the latest training rows."""
    if data.times is None:
        return Baseline()
    train = fold.train.index
    times = data.times[train]
    is_late = times > np.quantile(times, max(1 - len(fold.test) / len(train), 0.5))
    early, late = train[~is_late], train[is_late]
    if not len(late):
        return Baseline()
    windows = [window for window in WINDOWS if window < len(np.unique(times))]
    candidates = [Baseline(), *map(Baseline, windows)]
    series = () if data.task.classes else _find_series(data, train, times)
    if series:
        candidates += [Baseline(window, series) for window in windows]
    earlier = TrainingRows(data, early, series)

    def loss(baseline: Baseline) -> float:
        return mean_loss(metric.loss)(data.labelled(late, baseline.predict(earlier, late, metric)))

    return min(candidates, key=loss)


def held_out_baseline(
    data: Dataset, features: Features, test: LabelledPredictions, metric: Metric
) -> tuple[Baseline, LabelledPredictions]:
    """Return the baseline that all of `data` gives, and its predictions for a test file's rows."""
    rows = np.arange(len(data) + len(features))
    fold = Fold.of(rows[: len(data)], rows[len(data) :])
    joined = replace(
        data,
        features=replace(features, values=np.vstack([data.features.values, features.values])),
        y=np.append(data.y, test.y),
        weights=None if data.weights is None else np.append(data.weights, test.weights),
    )
    baseline = choose_baseline(data, fold, metric)
    return baseline, baseline.labelled(joined, fold, metric)


def _find_series(data: Dataset, rows: Array, times: Array) -> tuple[int, ...]:
    """Find a column, or else all the categories together, that has each value once at a time."""
    features = data.features
    busiest = features.values[rows[times == pd.Series(times).mode()[0]]]
    singles = [(int(column),) for column in features.columns_of(Kind.CATEGORY, Kind.NUMBER)]
    for columns in (*singles, tuple(features.columns_of(Kind.CATEGORY).tolist())):
        if columns and 1 < len(busiest) == _series_codes(busiest[:, columns]).max() + 1:
            series = _series_codes(features.values[np.ix_(rows, columns)])
            if (series.max() + 1) * ROWS_PER_SERIES <= len(rows):
                return columns
    return ()


def _series_codes(values: Array) -> Array:
    by_series = pd.DataFrame(values).groupby(list(range(values.shape[1])), dropna=False)
    return np.asarray(by_series.ngroup())
