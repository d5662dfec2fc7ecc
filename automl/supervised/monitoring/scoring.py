"""Scores a model on the new rows that have a label, and compares that with its reference score."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from automl.data.capacity import percent_text
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.slices import find_slices
from automl.data.special_columns import read_groups, read_weights
from automl.data.target import read_target
from automl.data.training_profile import ReferenceScore, some_rows
from automl.model_selection.decisions import flagged_share
from automl.model_selection.intervals import interval_of
from automl.model_selection.metrics import Metric
from automl.model_selection.metrics.own import OwnFunction, OwnMetric
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.slices import ScoredRows, score_slices
from automl.monitoring.drift import FALSE_ALARMS, Proportion
from automl.monitoring.evaluation import Monitor, Score, Scoring, take_rows
from automl.runtime.cells import GAPS, distinct, normalise
from automl.runtime.columns import NumberColumn
from automl.runtime.features import Features
from automl.runtime.names import locate
from automl.runtime.schema import Schema
from automl.runtime.task import Array, Target
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import (
    Recognition,
    RowFingerprints,
    class_codes,
    fingerprints_of,
)
from automl.supervised.monitoring.training_record import metric_of, reference_of, slices_of
from automl.text import count_of

MIN_ROWS, MIN_GROUPS, MIN_OF_A_CLASS = 20, 5, 5
UNKNOWN = -1  # the code of a label that is none of the model's classes
MATERIAL_UNKNOWN = 0.02
FEW_DUPLICATES = 0.05  # of the rows; leaving out so many cannot cause an alarm
ABOVE_CHANCE = 1.5  # times the share of rows that equal a training row by chance
NEAR_COPY = "found in training with a change in a column or two"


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


def score_against(
    reference: ReferenceScore,
    metric: Metric,
    labelled: LabelledPredictions,
    groups: Array,
    inflation: float = 1.0,
) -> Score:
    """Score the rows, and tell whether they are clearly worse than the reference.

    `inflation` multiplies the variance, for rows that are alike in ways that `groups` miss.
    """
    found = interval_of(metric, [labelled], [groups], 0, inflation)
    low, high = found.low, found.high
    is_total = isinstance(metric, OwnMetric) and metric.is_total
    conclusive = not np.isnan(found.value) and is_enough(labelled, groups)
    is_worse = high < reference.low if metric.higher_is_better else low > reference.high
    has_decayed = bool(conclusive and is_worse and not is_total)
    return Score(metric.name, found.value, low, high, len(groups), conclusive, has_decayed)


def is_enough(labelled: LabelledPredictions, groups: Array) -> bool:
    """Tell whether there are enough rows, groups and rows of each of two classes to bootstrap."""
    if len(groups) < MIN_ROWS or len(np.unique(groups)) < MIN_GROUPS:
        return False
    counts = (len(np.unique(groups[labelled.y == code])) for code in labelled.task.required_classes)
    return all(count >= MIN_OF_A_CLASS for count in counts)


def score_labelled(
    model: LoadedPredictor,
    metric: Metric,
    reference: ReferenceScore,
    raw: RawTable,
    slices: Sequence[Hashable] = (),
) -> Scoring:
    find_slices(raw, slices, find_column(raw, model.target.name))  # refused even with no labels
    y = labels_for(model, raw)
    is_labelled = ~np.isnan(y)
    if not is_labelled.any():
        return Scoring(notes=[f"No row has a label in {model.target.name!r}, so none is scored."])
    is_unknown = (y == UNKNOWN) & bool(model.target.classes)
    labelled, unknown = int(is_labelled.sum()), int(is_unknown.sum())
    scoring = Scoring(None, labelled, 0, unknown, _are_new_classes(model, unknown, labelled))
    if labelled < len(y):
        scoring.notes.append(f"Left out {count_of(len(y) - labelled, 'row')} with no label.")
    if unknown:
        scoring.notes.append(f"Left out {count_of(unknown, 'row')} with a label unknown to it.")

    rows = np.flatnonzero(is_labelled & ~is_unknown)
    weights = read_row_weights(model, raw, rows, scoring.notes)
    rows = rows[weights[rows] > 0]
    rows = rows[some_rows(len(rows), len(raw.names))]
    features = model.read(take_rows(raw, rows).to_frame())
    fingerprints = fingerprints_of(model)
    recognition = fingerprints.recognise(features, y[rows])
    is_trained = _trained_on(fingerprints, recognition, scoring.notes)
    scoring = replace(scoring, trained_on=int(is_trained.sum()))
    is_new = ~is_trained & ~recognition.is_doubtful
    rows, features = rows[is_new], features.take(is_new)
    usable = can_be_scored(model, metric, y[rows], features, scoring.notes)
    rows, features = rows[usable], features.take(usable)
    if not len(rows):
        return scoring

    truth = y[rows].astype(int) if model.target.classes else y[rows]
    labelled_rows = LabelledPredictions(
        model.task, truth, model.outputs(features), weights[rows], model.threshold
    )
    groups, inflation = _bootstrap_groups(model, take_rows(raw, rows), scoring.notes)
    columns = slices_of(model, raw, rows, slices, scoring.notes)
    scored = ScoredRows.once(labelled_rows, groups, inflation)
    score = score_against(reference, metric, labelled_rows, groups, inflation)
    is_better = (
        score.low > reference.high if metric.higher_is_better else score.high < reference.low
    )
    if is_better:
        scoring.notes.append(
            "The score is better than promised. If these are training rows that changed too much "
            "for the model to recognise them, it is too good."
        )
    scoring.notes.extend(capacity_notes(labelled_rows))
    return replace(scoring, score=score, slices=score_slices(columns, scored, metric, seed=0))


def capacity_notes(labelled: LabelledPredictions) -> Iterator[str]:
    """Say what the search's capacity, if it had one, comes to on other rows."""
    if top := labelled.task.rule.top:
        flagged = percent_text(float(flagged_share(labelled.confusion)))
        yield (
            f"The top rows are {percent_text(top)} of these, as in the search. "
            f"The model's threshold flags {flagged}."
        )


def can_be_scored(
    model: LoadedPredictor, metric: Metric, y: Array, features: Features, notes: list[str]
) -> Array:
    """Mark the rows with a target that the metric takes, and an exposure if the model needs one."""
    usable = metric.takes(y)
    if metric.domain and not usable.all():
        notes.append(beyond_domain(metric, (~usable).sum()))
    has_exposure = getattr(model.schema, "has_exposure", False)  # which older schemas lack
    if has_exposure and (is_zero := usable & (features.exposures == 0)).any():
        notes.append(f"Left out {count_of(is_zero.sum(), 'row')} with an exposure of zero.")
        return np.asarray(usable & ~is_zero)
    return usable


def beyond_domain(metric: Metric, rows: int) -> str:
    assert metric.domain
    return (
        f"Left out {count_of(rows, 'row')}, since {metric.name} needs a target that is "
        f"{metric.domain.wanted}."
    )


def find_column(raw: RawTable, name: object) -> int | None:
    return None if name is None else locate([name], raw.names)[0]


def read_group_codes(model: LoadedPredictor, raw: RawTable) -> Array | None:
    position = find_column(raw, reference_of(model).group)
    return None if position is None else read_groups(raw.cells(position), _markers(model))[0]


def _markers(model: LoadedPredictor) -> frozenset[str]:
    return frozenset(reference_of(model).missing)


def labels_for(model: LoadedPredictor, raw: RawTable) -> Array:
    target = Target(model.target.name, model.task)
    return read_labels(target, model.profile.target_column, _markers(model), raw)


def read_labels(
    target: Target, column: NumberColumn | None, markers: frozenset[str], raw: RawTable
) -> Array:
    """Return class codes or values, with NaN where there is no label.

    Numbers are read by the `column` of training, as a feature's are, where that is on record.
    """
    if (position := find_column(raw, target.name)) is None:
        return np.full(len(raw), np.nan)
    cells = raw.cells(position)
    if not target.classes and column:
        schema = Schema((replace(column, name=raw.names[position]),))
        return schema.read(raw.to_frame([position])).values[:, 0]
    if not target.classes:
        notation, options = Notation.of(raw, markers), ReadOptions(task="regression")
        return read_target(target.name, cells, notation, options, declared=False).values
    texts, positions = distinct(cells)
    codes = class_codes(texts, target.classes)
    is_gap = np.array(
        [normalise(text) in GAPS or normalise(text) in markers for text in texts], bool
    )
    return np.where(is_gap & (codes == UNKNOWN), np.nan, codes)[positions]


def _are_new_classes(model: LoadedPredictor, unknown: int, labelled: int) -> bool:
    before = Proportion(np.zeros(()), np.array(model.profile.tally.rows / model.profile.group_size))
    after = Proportion(np.array(unknown / labelled), np.array(labelled / model.profile.group_size))
    return bool(after.value >= MATERIAL_UNKNOWN and before.p_value(after) < FALSE_ALARMS)


def read_row_weights(model: LoadedPredictor, raw: RawTable, rows: Array, notes: list[str]) -> Array:
    weights, reference = np.ones(len(raw)), reference_of(model)
    if (position := find_column(raw, reference.weight)) is not None and len(rows):
        notation = Notation.of(raw, _markers(model))
        weights[rows] = read_weights(reference.weight, raw.cells(position), rows, notation)
    elif reference.weight is not None:
        notes.append(f"The promise was weighted by {reference.weight!r}, and this score is not.")
    return weights


def _trained_on(fingerprints: RowFingerprints, found: Recognition, notes: list[str]) -> Array:
    """Mark the training rows. Equal rows do not count if chance duplicates explain them."""
    is_equal, seen = found.is_equal, count_of(found.is_equal.sum(), "row")
    if is_equal.any() and is_equal.mean() > ABOVE_CHANCE * fingerprints.duplicate_share:
        notes.append(f"Left out {seen} that the model was trained on.")
    elif is_equal.any():
        is_equal = np.zeros_like(is_equal)
        notes.append(
            f"Kept {seen} equal to a training row, as rows of this table often are by chance. "
            "If the model was trained on them, the score is optimistic."
        )
    if near := found.is_near.sum():
        notes.append(f"Left out {count_of(near, 'row')} {NEAR_COPY}.")
    if doubtful := found.is_doubtful.sum():
        notes.append(
            f"Left out {count_of(doubtful, 'more row')}, taken at random, since the model can "
            "check only a sample of the rows for such a change."
        )
    return np.asarray(is_equal | found.is_near)


def _bootstrap_groups(
    model: LoadedPredictor, raw: RawTable, notes: list[str]
) -> tuple[Array, float]:
    """Return the groups to resample, and a factor on the variance if the true ones are absent."""
    group = reference_of(model).group
    codes, position = read_group_codes(model, raw), find_column(raw, group)
    if codes is None or position is None:
        if group is not None:
            notes.append(f"Without the groups in {group!r}, the interval is made wider.")
        return np.arange(len(raw)), min(model.profile.group_size, len(raw))
    if known := fingerprints_of(model).has_seen_groups(raw.cells(position)).sum():
        notes.append(
            f"Kept {count_of(known, 'new row')} of groups that the model was trained on. "
            "The promise is for new groups, which may score worse."
        )
    return pd.factorize(codes)[0], 1.0
