"""Sets new rows beside what a registered model learned from, and says whether to retrain it."""

import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd

from automl.data.layout import count_of
from automl.data.memory import explaining_memory
from automl.data.raw_table import RawTable
from automl.data.sources import check_text_options, read_raw_table, source_name
from automl.data.streams import TextOptions
from automl.data.training_profile import some_rows
from automl.monitoring.drift import ColumnDrift, find_drift
from automl.monitoring.evaluation import Evaluation
from automl.monitoring.scoring import Scoring, read_group_codes, score_labelled, take_rows
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.serving.saved_model import LoadedModel
from automl.tracking.evaluations import log_evaluation
from automl.tracking.registry import load_from
from automl.tracking.store import open_store

FEW_TWINS = 0.05  # of the rows; leaving out so many cannot cause an alarm


@explaining_memory("evaluate the rows")
def evaluate(
    model: str,
    data: pd.DataFrame | str | os.PathLike[str],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    tracking_uri: str | None = None,
) -> Evaluation:
    """Compare new rows with a model's training profile and, with labels, its promised score.

    `model` is a name, which means its champion, or a `models:/` URI. `data` is a DataFrame, a
    file's path, or `example:NAME`. The result is logged as a run, and `retrain` is its verdict.
    A text file's `encoding` and `delimiter` are detected unless they are given.
    """
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise AutoMLError(f"Pass a pandas DataFrame or a file's path, not {type(data).__name__}.")
    text = TextOptions(encoding, delimiter)
    store = open_store(tracking_uri, create=False)
    loaded = load_from(store, model)
    if isinstance(data, pd.DataFrame):
        check_text_options(text, "a DataFrame")
        sheet, source = RawTable.from_frame(data), "DataFrame"
    else:
        sheet, source = read_raw_table(data, loaded.columns, text), source_name(data)
    result = examine(loaded, sheet)
    run_id = log_evaluation(
        store,
        loaded.uri,
        summary=" ".join(result.reasons) or "No sign that it is time to retrain.",
        retrain=result.retrain,
        params={"data": source, "rows": result.rows},
        metrics=_metrics(result),
        files=lambda run_id: {
            "evaluation.json": json.dumps(replace(result, run_id=run_id).to_dict(), indent=2),
            "evaluation.txt": f"{result}\n",
        },
    )
    return replace(result, run_id=run_id)


def examine(model: LoadedModel, sheet: RawTable) -> Evaluation:
    """The evaluation, before it is logged."""
    if not len(sheet):
        raise AutoMLError("The data has no rows, so there is nothing to evaluate. Check the file.")
    profile = model.profile
    sample = take_rows(sheet, some_rows(len(sheet), len(sheet.names)))
    features, groups = model.read(sample.to_frame()), read_group_codes(model, sample)
    compared = _rows_to_compare(model, features)
    groups = None if groups is None else groups[compared]
    columns = find_drift(profile, model.schema.names, features.take(compared), groups)
    scoring = score_labelled(model, profile.promise, sheet) if profile.promise else Scoring()

    notes = [*sheet.notes, *scoring.notes]
    if len(sample) < len(sheet):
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
        rows=len(sheet),
        rows_compared=len(compared),
        labelled=scoring.labelled,
        trained_on=scoring.trained_on,
        unknown_labels=scoring.unknown_labels,
        score=scoring.score,
        promise=profile.promise,
        columns=columns,
        notes=notes,
    )


def _rows_to_compare(model: LoadedModel, features: Features) -> Array:
    """Old rows would hide the drift of new ones, in a file that grows by the month. They stay
    where they are all there is, or where many fresh rows look like them by chance."""
    rows = np.arange(len(features))
    if model.profile.promise is None or model.fingerprints.twin_share > FEW_TWINS:
        return rows
    fresh = rows[~model.fingerprints.has_seen(model.fingerprints.hasher.rows(features))]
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


def _metrics(result: Evaluation) -> dict[str, float]:
    """Named apart from a search's, so that no chart or ranking mixes the two."""
    metrics = {
        "retrain": float(result.retrain),
        "drifted_columns": sum(bool(drift.alarms) for drift in result.columns),
        "largest_shift": max(drift.shift or 0 for drift in result.columns),
    }
    if (score := result.score) and result.promise:
        key = f"evaluated_{score.metric}"
        metrics |= {key: score.value, f"{key}_low": score.low, f"{key}_high": score.high}
        metrics |= {f"promised_{score.metric}": result.promise.value, "scored_rows": score.rows}
    return metrics
