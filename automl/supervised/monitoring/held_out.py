"""Reads and checks the user's test rows before the search, and scores them once after it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from automl.data.embeddings import with_vectors
from automl.data.files import FileSource
from automl.data.folders import FolderSource
from automl.data.limits import explaining_memory
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.slices import SliceColumn, read_searched_slices
from automl.data.sources import Data, as_source
from automl.data.special_columns import read_groups, read_sizes, read_times, read_weights
from automl.data.table import Table, open_table
from automl.data.target import refuse_sentinel
from automl.data.training_profile import is_shared
from automl.messages import message, message_of
from automl.model_selection.baseline import held_out_baseline
from automl.model_selection.intervals import Interval, interval_of
from automl.model_selection.metrics import mean_scores
from automl.model_selection.metrics.metric import check_targets
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.near_copies import hash_blocks
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.slices import ScoredRows, SliceScores, score_slices
from automl.runtime.cells import BLANKS, Cells, distinct, shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing
from automl.runtime.schema import input_names
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.monitoring.fingerprints import Hasher, label_key
from automl.supervised.monitoring.near_index import NearIndex
from automl.supervised.monitoring.scoring import (
    ABOVE_CHANCE,
    FEW_DUPLICATES,
    MATERIAL_UNKNOWN,
    NEAR_COPY,
    UNKNOWN,
    capacity_notes,
    is_enough,
    read_labels,
    take_rows,
)
from automl.supervised.settings import SearchSettings
from automl.text import count_of, interval_text, number
from automl.tuning.planning import SearchPlan

# These are set aside from a budget to resample a score, and for each row predicted or resampled.
SCORE_SECONDS, PREDICTED_ROW_SECONDS, RESAMPLED_ROW_SECONDS = 0.1, 5e-5, 5e-6


@dataclass(frozen=True)
class HeldOutRows:
    features: Features
    y: Array
    weights: Array
    groups: Array
    slices: list[SliceColumn]
    in_training: int  # rows that were left out for it
    notes: list[str]


@dataclass(frozen=True)
class HeldOutScore(Interval):
    """The registered model's score on the test rows, by the search's metric."""

    metric: str
    rows: int  # that were scored
    in_training: int  # rows that were left out, since they or their group are in training
    scores: dict[str, float]  # by every metric
    outer_scores: dict[str, float]  # the same on the outer folds
    baseline: float  # by the search's metric, on the same test rows
    baseline_guess: str  # what the baseline predicts, in words
    baseline_scores: dict[str, float]  # by every metric
    slices: dict[str, SliceScores]  # by column
    notes: list[str]


def check_is_apart(data: Data, test: Data | None) -> None:
    """Refuse a test file that is one of a folder's files, all of which are trained on."""
    if test is None or not isinstance(file := as_source(test), FileSource):
        return
    if isinstance(folder := as_source(data), FolderSource) and folder.reads_from(
        Path(str(file.path))
    ):
        raise AutoMLError(
            message("Cannot use {test}. ")
            + f"{file.path} is among the files of {folder.location}. Move it out of there."
        )


@explaining_memory("read the test rows")
def read_held_out(table: Table, plan: SearchPlan, settings: SearchSettings) -> HeldOutRows:
    """Read the rows as the table was read, and refuse them if they could not be scored."""
    options = settings.reading
    try:
        text = replace(options.text, is_optional=True)  # they may suit the training file alone
        wanted = [table.target.name, *input_names(table.schema.columns)]
        raw = open_table(settings.test, wanted, text)
        rows = _read(raw, table, plan, options)
        if embedder := table.schema.embedder:  # now, so that the plan allows for its time
            features = with_vectors(rows.features, embedder, settings.jobs, settings.seconds)
            rows = replace(rows, features=features)
        return rows
    except AutoMLError as error:
        raise AutoMLError(message("Cannot use {test}. ") + message_of(error)) from None


def with_time_to_score(plan: SearchPlan, table: Table, test: HeldOutRows | None) -> SearchPlan:
    """Return the plan, less the time that scoring the slices and the test rows will take."""
    sliced = [*table.slices, *(test.slices if test else ())]
    seconds = sum(SCORE_SECONDS + RESAMPLED_ROW_SECONDS * len(column.codes) for column in sliced)
    seconds += SCORE_SECONDS + PREDICTED_ROW_SECONDS * len(test.y) if test else 0
    return replace(plan, seconds=max(plan.seconds - seconds, min(plan.seconds, 1.0)))


def score_held_out(test: HeldOutRows, search: FinishedSearch) -> HeldOutScore:
    model, metric, estimate = search.model, search.plan.metric, search.performance.estimate
    predictions, threshold = model.outputs(test.features), model.blend.threshold
    labelled = LabelledPredictions(model.target.task, test.y, predictions, test.weights, threshold)
    seed = search.plan.options.seed
    found = interval_of(metric, [labelled], [test.groups], seed)
    notes = [*test.notes, *capacity_notes(labelled)]
    if not is_enough(labelled, test.groups):
        notes.append("There are too few rows, groups or rows of a class to trust this score.")
    elif isinstance(metric, OwnMetric) and metric.is_total:
        notes.append(f"{metric.name} grows with the rows, so the estimate is on another scale.")
    elif found.high < estimate.low or found.low > estimate.high:
        side = "better" if metric.error(found.value) < metric.error(estimate.value) else "worse"
        notes.append(
            f"The test score is {side} than the estimate, by more than chance. The test rows may "
            "be unlike the training rows."
        )
    scores = mean_scores([labelled], metric)
    outer_scores = mean_scores([fold.labelled for fold in search.performance.fold_results], metric)
    baseline, naive = held_out_baseline(search.plan.data, test.features, labelled, metric)
    baseline_scores = mean_scores([naive], metric)
    return HeldOutScore(
        **vars(found),
        metric=metric.name,
        rows=len(test.y),
        in_training=test.in_training,
        scores={name: scores.get(name, np.nan) for name in outer_scores},
        outer_scores=outer_scores,
        baseline=metric.score(naive),
        baseline_guess=baseline.describe(search.plan.data, metric, search.table.schema.names),
        baseline_scores={name: baseline_scores.get(name, np.nan) for name in outer_scores},
        slices=score_slices(test.slices, ScoredRows.once(labelled, test.groups), metric, seed),
        notes=notes,
    )


def _read(raw: RawTable, table: Table, plan: SearchPlan, options: ReadOptions) -> HeldOutRows:
    def cells(name: Hashable, given_as: str) -> Cells:
        return raw.cells(raw.find(name, given_as))

    def keep(usable: Array, flaw: str) -> Array:
        if not usable.all():
            notes.append(f"Left out {count_of((~usable).sum(), 'row')} {flaw}.")
        if not usable.any():
            raise AutoMLError(" ".join([*notes, "No row is left to score."]))
        return np.asarray(rows[usable])

    if not len(raw):
        raise AutoMLError("It has no rows.")
    labels, notes = cells(table.target.name, "target"), list(raw.notes)
    notation, rows = Notation.of(raw, options.markers), np.arange(len(raw))
    y = read_labels(table.target, table.target_column, options.markers, raw)
    weights, groups = np.ones(len(raw)), rows
    rows = keep(~np.isnan(y), "with no target")
    if table.target.classes:
        _check_classes(table, labels, y)
        rows = keep(y[rows] != UNKNOWN, "of a class that is not in training")
    elif not options.trusts_target:
        refuse_sentinel(table.target.name, *np.unique(y[rows], return_counts=True))
    if options.exposure is not None:
        column = cells(options.exposure, "exposure")
        exposures = read_sizes("exposure", options.exposure, column, rows, notation).values
        rows = keep(exposures > 0, "with an exposure of zero")
    check_targets(plan.metric, table.target.name, y[rows], rows)
    if options.weight is not None:
        weights[rows] = read_weights(
            options.weight, cells(options.weight, "weight"), rows, notation
        )
        rows = keep(weights[rows] > 0, "with a weight of zero")

    features, usable = table.schema.read(take_rows(raw, rows).to_frame()), rows
    is_equal = _in_training(features, table, plan, notes)
    rows = keep(~is_equal, "also found in training")
    rows = keep(~_are_near_copies(features.take(~is_equal), y[rows], table, plan), NEAR_COPY)
    if (trained := table.excerpt.group_cells) is not None:
        named = cells(options.group, "group")
        groups = read_groups(named, options.markers)[0]
        is_new = ~_in_groups(named.take(rows), trained, options.markers)
        rows = keep(is_new, f"whose {str(options.group)!r} is in training")
    if table.times is not None:
        times = read_times(options.time, cells(options.time, "time"), rows, notation)
        if early := (times < table.times.max()).sum():
            notes.append(
                f"The model learned from rows later than {count_of(early, 'test row')}, so the "
                "score may be too good."
            )
    if plan.metric.needs_variety and len(np.unique(y[rows])) < 2:
        raise AutoMLError(
            f"Its target is the same in every row, so {plan.metric.name} is undefined. Add rows "
            "with other outcomes."
        )
    searched = {column.name: column.edges for column in table.slices}
    return HeldOutRows(
        features.take(np.isin(usable, rows)),
        y[rows].astype(table.y.dtype),
        weights[rows],
        pd.factorize(groups[rows])[0],
        read_searched_slices(raw, rows, options.markers, searched, (), notes),
        len(usable) - len(rows),
        notes,
    )


def _check_classes(table: Table, labels: Cells, y: Array) -> None:
    """Refuse a class that training lacks, unless it is rare and the target has more than two.

    A split can leave a rare class out of training, but not a common one, nor one of two.
    """
    is_unknown = y == UNKNOWN
    allowed = 0 if table.target.task.required_classes else MATERIAL_UNKNOWN * (~np.isnan(y)).sum()
    if is_unknown.sum() > allowed:
        row = int(is_unknown.argmax())
        raise AutoMLError(
            f"Its target is {shorten(repr(labels[row].as_py()))} in row {row + 1:,}, and the "
            f"classes in training are {listing(table.target.classes)}. Write the labels alike."
        )


def _in_training(features: Features, table: Table, plan: SearchPlan, notes: list[str]) -> Array:
    """Tell for each row whether it equals a training row.

    No row counts as equal where many new rows would be so by chance, since only the unusual rows
    would then be left.
    """

    def hashes(rows: Features) -> Array:  # 64 bits, so that no two rows share one by accident
        return (Hasher(1).rows(rows).astype(np.uint64) << np.uint64(32)) | Hasher(2).rows(rows)

    codes, trained = pd.factorize(hashes(table.features))
    is_seen, chance = np.isin(hashes(features), trained), is_shared(codes, plan.data.groups).mean()
    if chance <= FEW_DUPLICATES or is_seen.mean() > ABOVE_CHANCE * chance or not is_seen.any():
        return is_seen
    notes.append(
        f"Kept {count_of(is_seen.sum(), 'row')} equal to a training row, as {chance:.0%} of this "
        "table's rows are by chance. If they are copies, the score is optimistic."
    )
    return np.zeros_like(is_seen)


def _are_near_copies(features: Features, y: Array, table: Table, plan: SearchPlan) -> Array:
    trained, blocks = hash_blocks(table.features), hash_blocks(features)
    seen, rows = np.unique(trained.sum(axis=1), return_index=True)
    index = NearIndex.of(table, trained, rows, plan.data.groups, plan.data.time_column)
    originals, _ = index.find(blocks, features.values, y, ~np.isin(blocks.sum(axis=1), seen))
    return np.asarray(originals >= 0)


def _in_groups(cells: Cells, trained: Cells, markers: frozenset[str]) -> Array:
    """Tell for each row whether its group is in training. 007 matches 7, since files differ."""
    keys = {label_key(text) for text in distinct(trained)[0]} - BLANKS - markers
    known, (texts, positions) = {key.lstrip("0") or "0" for key in keys}, distinct(cells)
    found = [bool(text) and (label_key(text).lstrip("0") or "0") in known for text in texts]
    return np.asarray(np.array(found)[positions])


def held_out_lines(test: HeldOutScore | None) -> Iterator[str]:
    if test is None:
        return
    interval = interval_text(test.low, test.high)
    rows = count_of(test.rows, "row")
    yield f"Test       {test.metric} {number(test.value)} ({interval}), on {rows}"
    yield f"           Baseline {number(test.baseline)}, by always guessing {test.baseline_guess}"
    yield from ("           " + note for note in test.notes)
    yield f"  {'':<19}{'Test':>11}{'Baseline':>11}{'Outer folds':>13}"
    for name, score in test.scores.items():
        baseline, outer = number(test.baseline_scores[name]), number(test.outer_scores[name])
        yield f"  {name:<19}{number(score):>11}{baseline:>11}{outer:>13}"
