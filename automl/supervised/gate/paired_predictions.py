"""Lines a champion's out-of-sample predictions up with a challenger's outer folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from automl.model_selection.intervals import Estimate, OuterPredictions, gain
from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.features import Features
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import OuterFold, class_codes, fingerprints_of

MAX_FRESH_ROWS = 10_000  # that the champion is asked to predict


def outer_folds(search: FinishedSearch) -> list[OuterFold]:
    folds = search.nested.fold_results
    return [OuterFold(fold.repeat - 1, fold.rows.index, fold.labelled) for fold in folds]


@dataclass(frozen=True)
class ChampionPredictions:
    """The champion's predictions for some of the challenger's rows. NaN is where it has none."""

    rows: Array  # positions in the challenger's table
    predictions: Array  # by repeat, row and class
    thresholds: Array  # by repeat and row

    @classmethod
    def of(
        cls, model: LoadedPredictor, features: Features, rows: Array, entries: Array, is_new: Array
    ) -> "ChampionPredictions":
        """Take the stored outer prediction where `entries` has one, and predict the new rows."""
        fingerprints = fingerprints_of(model)
        predictions = fingerprints.predictions[:, entries]
        thresholds = fingerprints.thresholds[:, entries]
        predictions[:, entries < 0] = np.nan
        # Both kinds of row are subsampled alike, so that the mix stays that of the table.
        draws = np.random.default_rng(0).random(len(rows))
        is_drawn = draws * is_new.sum() < MAX_FRESH_ROWS
        fresh = np.flatnonzero(is_new & is_drawn)
        if len(fresh):
            predictions[:, fresh] = model.outputs(features.take(fresh))
            thresholds[:, fresh] = model.threshold
        return cls(rows[is_drawn], predictions[:, is_drawn], thresholds[:, is_drawn])

    def recoded(self, champion: LoadedPredictor, classes: Sequence[object]) -> Self:
        """Reorder the predictions from the champion's classes to the challenger's `classes`."""
        if not classes:
            return self
        codes = class_codes(classes, champion.target.classes)
        is_flipped = len(codes) == 2 and codes[1] == 0
        thresholds = np.nextafter(1 - self.thresholds, 2) if is_flipped else self.thresholds
        return replace(self, predictions=self.predictions[..., codes], thresholds=thresholds)


@dataclass(frozen=True)
class PairedPredictions:
    """Both models' predictions on the same rows, by the challenger's outer fold."""

    rows: list[Array]
    challenger: list[LabelledPredictions]
    champion: list[LabelledPredictions]

    @classmethod
    def of(
        cls, folds: Sequence[OuterFold], champion: ChampionPredictions, metric: Metric
    ) -> "PairedPredictions":
        paired = cls([], [], [])
        for fold in folds:
            repeat = fold.repeat % len(champion.predictions)
            known = np.flatnonzero(~np.isnan(champion.predictions[repeat, :, 0]))
            rows, ours, at = np.intersect1d(fold.rows, champion.rows[known], return_indices=True)
            labelled = fold.labelled.take(ours)
            if len(rows) and not np.isnan(metric.score(labelled)):
                predictions = champion.predictions[repeat, known[at]]
                thresholds = champion.thresholds[repeat, known[at]]
                paired.rows.append(rows)
                paired.challenger.append(labelled)
                paired.champion.append(
                    replace(labelled, predictions=predictions, threshold=thresholds)
                )
        return paired

    @property
    def distinct_rows(self) -> Array:
        return np.unique(np.concatenate([np.empty(0, int), *self.rows]))

    @property
    def truth(self) -> Array:
        """The predictions that would be perfect, fold after fold."""
        y, task = np.concatenate([fold.y for fold in self.champion]), self.champion[0].task
        return task.certain(y)

    def gain(self, metric: Metric, groups: Array, seed: int) -> Estimate:
        """Estimate how much better the challenger scores, with each fold weighted by its rows."""
        present, sizes = self.distinct_rows, [len(rows) for rows in self.rows]
        _, codes = np.unique(groups[present], return_inverse=True)
        fold_groups = [codes[np.searchsorted(present, rows)] for rows in self.rows]
        outer = OuterPredictions(
            self.challenger, fold_groups, round(len(present) / np.mean(sizes)), sizes
        )
        return gain(metric, outer, self.champion, seed)
