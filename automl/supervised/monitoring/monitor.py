"""How `automl evaluate` judges a classifier or a regressor: by drift, and by its score."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from automl.data.raw_table import RawTable
from automl.model_selection.metrics.own import OwnFunction
from automl.monitoring.evaluation import Monitor, Scoring
from automl.runtime.features import Features
from automl.runtime.task import Array
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import fingerprints_of
from automl.supervised.monitoring.own_metric import metric_of
from automl.supervised.monitoring.scoring import FEW_DUPLICATES, read_group_codes, score_labelled


class LabelMonitor(Monitor):
    model: LoadedPredictor

    def rows_to_compare(self, features: Features) -> Array:
        """Leave out the training rows, which would hide drift in a file that grows by the month.

        They stay if no others remain, or if duplicates are so common that new rows would go too.
        """
        rows, fingerprints = np.arange(len(features)), fingerprints_of(self.model)
        if fingerprints.duplicate_share > FEW_DUPLICATES:
            return rows
        fresh = rows[~fingerprints.has_seen(fingerprints.hasher.rows(features))]
        return fresh if len(fresh) else rows

    def groups(self, table: RawTable) -> Array | None:
        return read_group_codes(self.model, table)

    def score(
        self, table: RawTable, slices: Sequence[Hashable], function: OwnFunction | None
    ) -> Scoring:
        metric, promise = metric_of(self.model, function, notes := list[str]())
        scoring = score_labelled(self.model, metric, promise, table, slices)
        return replace(scoring, promise=promise, notes=[*notes, *scoring.notes])
