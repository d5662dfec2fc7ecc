"""Pairs the out-of-sample predictions of any two versions, on a table or on their outer folds."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.data.raw_table import RawTable
from automl.model_selection.duplicates import group_duplicates
from automl.model_selection.metrics import Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.monitoring.evaluation import take_rows
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.task import Array
from automl.supervised.gate.paired_predictions import ChampionPredictions, PairedPredictions
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import (
    OuterFold,
    class_codes,
    fingerprints_of,
    recognise,
)
from automl.supervised.monitoring.scoring import (
    UNKNOWN,
    beyond_domain,
    can_be_scored,
    labels_for,
    read_group_codes,
    read_row_weights,
)
from automl.text import count_of

# Two searches are of the same rows if their targets agree row by row. A target that is sorted, and
# so changes fewer times than this, could agree on other rows too.
MIN_CHANGES = 10
ALWAYS, NEVER = 0.0, 2.0  # thresholds that repeat a decision, whatever the probability


@dataclass(frozen=True)
class Pairing:
    paired: PairedPredictions  # the first version is its champion
    groups: Array  # of the table's rows
    notes: list[str]


def pair_on_table(
    first: LoadedPredictor, second: LoadedPredictor, raw: RawTable, metric: Metric
) -> Pairing:
    """Pair two versions on a table. A row that one learned from counts by its outer prediction."""
    classes, notes = second.target.classes, list(raw.notes)
    y = labels_for(second, raw)
    rows = np.flatnonzero(~np.isnan(y) & ~((y == UNKNOWN) & bool(classes)))
    if not len(rows):
        raise AutoMLError(
            f"No row has a label in {second.target.name!r} that the versions know. Add that column."
        )
    if len(rows) < len(raw):
        notes.append(f"Left out {count_of(len(raw) - len(rows), 'row')} with no known label.")
    weights = read_row_weights(second, raw, rows, notes)
    rows = rows[weights[rows] > 0]
    features = second.read(take_rows(raw, rows).to_frame())
    usable = can_be_scored(second, metric, y[rows], features, notes)
    rows, features = rows[usable], features.take(usable)
    if not len(rows):
        raise AutoMLError(" ".join([*notes, "No row is left to score."]))
    raw, y, weights = take_rows(raw, rows), y[rows].astype(int if classes else float), weights[rows]

    if not (alike := _validated_alike(first, second)):
        notes.append("Their folds were drawn by different rules, so only rows new to both count.")
    theirs, _ = _out_of_sample(first, first.read(raw.to_frame()), raw, y, classes, alike)
    ours, fold_numbers = _out_of_sample(second, features, raw, y, classes, alike)
    folds = []
    for repeat, numbers in enumerate(fold_numbers):
        is_known = ~np.isnan(ours.predictions[repeat, :, 0])
        for number in np.unique(numbers[is_known]):
            at = is_known & (numbers == number)
            rows, predictions = ours.rows[at], ours.predictions[repeat, at]
            labelled = LabelledPredictions(
                second.task, y[rows], predictions, weights[rows], ours.thresholds[repeat, at]
            )
            folds.append(OuterFold(repeat, rows, labelled))

    groups = read_group_codes(second, raw)
    groups = np.arange(len(raw)) if groups is None else groups
    if not fingerprints_of(second).is_forward:
        groups = group_duplicates(features, y, groups)
    paired = PairedPredictions.of(folds, theirs.recoded(first, classes), metric)
    return Pairing(paired, groups, notes)


def pair_outer_folds(
    first: LoadedPredictor, second: LoadedPredictor, files: Sequence[bytes], metric: Metric
) -> Pairing | None:
    """Pair the two searches' `predictions.csv`, or return None unless they hold the same rows."""
    classes = second.target.classes
    as_text = {"truth": str, "prediction": str} if classes else None
    theirs, ours = (
        pd.read_csv(io.BytesIO(file), dtype=as_text, keep_default_na=False) for file in files
    )
    truths = [
        pd.Series(_coded(frame["truth"], second), frame["row"]).groupby("row").first()
        for frame in (theirs, ours)
    ]
    shared = truths[0].index.intersection(truths[1].index)
    is_same_table = fingerprints_of(first).salt == fingerprints_of(second).salt
    is_same_rows = truths[0][shared].equals(truths[1][shared]) and (
        np.count_nonzero(np.diff(truths[1][shared])) >= MIN_CHANGES
    )
    if not ((is_same_table or is_same_rows) and _validated_alike(first, second)):
        return None

    notes = []
    if metric.domain and not (usable := metric.takes(truths[1].to_numpy())).all():
        ours = ours[ours["row"].isin(truths[1].index[usable])]
        notes.append(beyond_domain(metric, (~usable).sum()))
    rows, repeats = np.unique(theirs["row"]), theirs["repeat"].max()
    predictions = np.full((repeats, len(rows), first.task.n_outputs), np.nan)
    thresholds = np.full((repeats, len(rows)), np.nan)
    at, known = (theirs["repeat"] - 1, rows.searchsorted(theirs["row"])), _labelled(theirs, first)
    predictions[at], thresholds[at] = known.predictions, known.threshold
    champion = ChampionPredictions(rows, predictions, thresholds).recoded(first, classes)
    folds = [
        OuterFold(fold["repeat"].iloc[0] - 1, fold["row"].to_numpy(), _labelled(fold, second))
        for _, fold in ours.groupby(["repeat", "fold"])
    ]
    groups = np.arange(truths[1].index.max() + 1)
    return Pairing(PairedPredictions.of(folds, champion, metric), groups, notes)


def _validated_alike(first: LoadedPredictor, second: LoadedPredictor) -> bool:
    """Tell whether both versions' outer folds kept the same groups and times apart."""
    one, other = fingerprints_of(first), fingerprints_of(second)
    return (one.group, one.is_forward) == (other.group, other.is_forward)


def _out_of_sample(
    model: LoadedPredictor,
    features: Features,
    raw: RawTable,
    y: Array,
    classes: Sequence[object],
    use_outer: bool,
) -> tuple[ChampionPredictions, Array]:
    """Return the predictions, and by repeat each row's outer fold. New rows are dealt to those."""
    fingerprints = fingerprints_of(model)
    recognition = recognise(model, features, y, classes)
    hashes, is_known = recognition.hashes, recognition.is_known
    labelled = fingerprints.hasher.labelled(hashes, y, classes)
    entries = fingerprints.find(hashes, labelled) if use_outer else np.full(len(y), -1)
    if fingerprints.group is not None:
        is_known |= fingerprints.has_seen_groups(raw.cells(raw.find(fingerprints.group, "group")))
    found = ChampionPredictions.of(model, features, np.arange(len(y)), entries, ~is_known)
    entries, folds = entries[found.rows], fingerprints.folds
    if folds is None or (entries < 0).all():
        return found, np.zeros(found.thresholds.shape, int)
    dealt = found.rows % len(np.unique(folds[0, folds[0] >= 0]))
    return found, np.where(entries < 0, dealt, folds[:, entries])


def _labelled(frame: pd.DataFrame, model: LoadedPredictor) -> LabelledPredictions:
    weights = frame["weight"].to_numpy(float) if "weight" in frame else np.ones(len(frame))
    predictions = frame[model.task.output_names].to_numpy(float)
    labelled = LabelledPredictions(model.task, _coded(frame["truth"], model), predictions, weights)
    if not model.task.has_threshold:
        return labelled
    return replace(labelled, threshold=np.where(_coded(frame["prediction"], model), ALWAYS, NEVER))


def _coded(cells: pd.Series, model: LoadedPredictor) -> Array:
    """Read values or class codes. A label that looks like a formula stands after an apostrophe."""
    if not (classes := model.target.classes):
        return cells.to_numpy(float)
    positions, labels = pd.factorize(cells)
    plain = class_codes(labels, classes)
    guarded = class_codes([label.removeprefix("'") for label in labels], classes)
    return np.asarray(np.where(plain < 0, guarded, plain)[positions])
