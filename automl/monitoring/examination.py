"""Measures drift and degradation on new rows, and decides whether they call for retraining."""

import numpy as np

from automl.data.raw_table import RawTable
from automl.data.training_profile import some_rows
from automl.monitoring.drift import ColumnDrift, find_drift
from automl.monitoring.evaluation import Evaluation
from automl.monitoring.fingerprints import fingerprints_of
from automl.monitoring.scoring import Scoring, read_group_codes, score_labelled, take_rows
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.serving.loading import LoadedModel
from automl.text import count_of

FEW_DUPLICATES = 0.05  # of the rows; leaving out so many cannot cause an alarm


def examine(model: LoadedModel, table: RawTable) -> Evaluation:
    """The evaluation of these rows. It has no `run_id` until it is logged."""
    if not len(table):
        raise AutoMLError("The data has no rows, so there is nothing to evaluate. Check the file.")
    profile = model.profile
    sample = take_rows(table, some_rows(len(table), len(table.names)))
    features, groups = model.read(sample.to_frame()), read_group_codes(model, sample)
    compared = _rows_to_compare(model, features)
    groups = None if groups is None else groups[compared]
    columns = find_drift(profile, model.schema.names, features.take(compared), groups)
    scoring = score_labelled(model, profile.reference, table) if profile.reference else Scoring()

    notes = [*table.notes, *scoring.notes]
    if len(sample) < len(table):
        notes.append(f"The figures are from random samples of up to {len(sample):,} rows.")
    if len(compared) < len(sample):
        notes.append(f"Drift is measured on {count_of(len(compared), 'row')} not seen in training.")
    if scoring.score and not scoring.score.conclusive:
        notes.append("Too few rows, groups or rows of a class were scored to judge the score.")
    reasons = _reasons(columns, scoring)
    return Evaluation(
        model_uri=model.uri,
        run_id="",
        retrain=bool(reasons),
        reasons=reasons,
        rows=len(table),
        rows_compared=len(compared),
        labelled=scoring.labelled,
        trained_on=scoring.trained_on,
        unknown_labels=scoring.unknown_labels,
        score=scoring.score,
        promise=profile.reference,
        columns=columns,
        notes=notes,
    )


def _rows_to_compare(model: LoadedModel, features: Features) -> Array:
    """Leave out the training rows, which would hide drift in a file that grows by the month.
    Keep them if no others remain, or if duplicates are so common that new rows would go too."""
    rows = np.arange(len(features))
    fingerprints = model.profile.reference and fingerprints_of(model)  # a clustering has none
    if not fingerprints or fingerprints.duplicate_share > FEW_DUPLICATES:
        return rows
    fresh = rows[~fingerprints.has_seen(fingerprints.hasher.rows(features))]
    return fresh if len(fresh) else rows


def _reasons(columns: list[ColumnDrift], scoring: Scoring) -> list[str]:
    reasons = []
    if scoring.score and scoring.score.decayed:
        reasons.append("The score is worse than promised, by more than chance.")
    if scoring.new_classes:
        rows = count_of(scoring.unknown_labels, "row")
        reasons.append(f"The label is none of the model's classes in {rows}.")
    for alarm, words in (
        ("shift", "Values have shifted in"),
        ("missing", "The share of missing values has changed in"),
        ("unseen", "Many categories are new in"),
    ):
        if names := [drift.column for drift in columns if alarm in drift.alarms]:
            reasons.append(f"{words} {listing(names)}.")
    return reasons
