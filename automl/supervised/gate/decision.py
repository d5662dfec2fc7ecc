"""The champion gate: compares a new version with the champion on rows that neither learned from."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from automl.data.table import Excerpt, Table
from automl.messages import message
from automl.promotion.version_tags import Gate
from automl.runtime.cells import Cells, distinct
from automl.runtime.columns import source_of
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing, locate
from automl.runtime.task import Array
from automl.supervised.finished import FinishedSearch
from automl.supervised.gate.bad_labels import misjoined_labels, swapped_labels
from automl.supervised.gate.leaks import Warned, hidden_leak, new_leak, shed_leak, unexcused
from automl.supervised.gate.output_meaning import changed_outputs, changed_settings, lost_promise
from automl.supervised.gate.paired_predictions import (
    ChampionPredictions,
    PairedPredictions,
    outer_folds,
)
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import (
    OuterFold,
    Recognition,
    RowFingerprints,
    class_codes,
    fingerprints_of,
    recognise,
)
from automl.supervised.monitoring.training_record import reference_of
from automl.text import count_of
from automl.tuning.planning import SearchPlan

MIN_ROWS, MIN_GROUPS = 30, 5
TIE = 1e-9  # of the score: sums taken in another order differ by less
NO_SKILL = "It does not clearly beat the baseline, so check its labels and columns."


def judge(
    champion: LoadedPredictor, search: FinishedSearch, look_up_warned: Callable[[], Warned] = dict
) -> Gate:
    """Pass the new version if it beats the baseline, and scores at least as well as the champion.

    The guards come first: it is refused if its outputs mean something else, if it was validated
    less strictly, or if it has a new leak or swapped labels. Only then does giving up the
    champion's own leak excuse the comparison. `Gate.reason` says what decided.
    `look_up_warned` is asked only about a champion whose training record holds no warnings.
    """
    warned = fingerprints_of(champion).warned
    return _decide(champion, search, look_up_warned() if warned is None else warned).with_override()


def _decide(champion: LoadedPredictor, search: FinishedSearch, warned: Warned) -> Gate:
    table, plan, folds = search.table, search.plan, outer_folds(search)
    classes, groups = table.target.classes, plan.data.groups
    excuse, absent = shed_leak(champion, table, warned), _absent_columns(champion, table)
    if refusal := (
        _changed_target(champion, table)
        or changed_settings(champion, table, plan.metric)
        or lost_promise(champion, table, plan.monotone)
        or _laxer_validation(champion, table)
        or new_leak(champion, search, warned)
    ):
        return Gate(False, refusal)
    if absent and not excuse:
        lacks = f"The champion needs {listing(absent)}, which this table lacks."
        return Gate(False, lacks + unexcused(champion, table, warned))

    features = _read(champion, table, absent)
    recognition = recognise(champion, features, table.y[table.excerpt.rows], classes)
    entries, is_fresh = _sources(champion, table, recognition, folds)
    if excuse and (pd.DataFrame(features.values).nunique() < 2).any():
        is_fresh[:] = False  # without its leak, the champion's answers say nothing of the labels
    answers = ChampionPredictions.of(champion, features, table.excerpt.rows, entries, is_fresh)
    paired = PairedPredictions.of(folds, answers.recoded(champion, classes), plan.metric)
    rows, fresh_rows = len(paired.distinct_rows), table.excerpt.rows[is_fresh]
    if not excuse and (shortage := _too_few(fingerprints_of(champion), search, paired)):
        return Gate(False, shortage, rows=rows)
    if refusal := (
        (rows and changed_outputs(champion, table, recognition, paired))
        or swapped_labels(paired, classes, groups, fresh_rows)
    ):
        return Gate(False, refusal, rows=rows)

    gate = Gate(True, excuse) if excuse else _compare(paired, plan)
    if not search.performance.beats_baseline:
        return replace(gate, passed=False, reason=NO_SKILL)
    if not gate.passed:
        caution = _suspicion(champion, paired, plan) if len(fresh_rows) else ""
        return replace(gate, reason=gate.reason + caution + unexcused(champion, table, warned))
    if not excuse and (
        doubt := hidden_leak(champion, table, paired)
        or misjoined_labels(paired, groups, fresh_rows)
    ):
        return replace(gate, passed=False, reason=doubt)
    return gate


def _compare(paired: PairedPredictions, plan: SearchPlan) -> Gate:
    metric, rows = plan.metric, len(paired.distinct_rows)
    gain = paired.gain(metric, plan.data.groups, plan.options.seed)
    is_tie = abs(gain.value) <= TIE * abs(metric.score(paired.challenger[0]))
    passed = is_tie or gain.value > 0
    outcome = "the same as" if is_tie else "better than" if passed else "worse than"
    reason = (
        f"It scores {outcome} the champion on {count_of(rows, 'row')} that both predicted "
        "out of sample."
    )
    figures = (0.0,) * 3 if is_tie and not any(gain.folds) else (gain.value, gain.low, gain.high)
    return Gate(passed, reason, None, rows, metric.name, *figures)


def _suspicion(champion: LoadedPredictor, paired: PairedPredictions, plan: SearchPlan) -> str:
    """Return a sentence of caution if the champion may have been scored on its training rows."""
    reference, metric = reference_of(champion), plan.metric
    if reference.metric != metric.name:
        return ""
    error = np.mean([metric.error(metric.score(fold)) for fold in paired.champion])
    if not error < min(metric.error(reference.low), metric.error(reference.high)):
        return ""
    return (
        " But the champion scores better than it promised. If these are its training rows, "
        "changed too much for it to recognise them, the comparison is unfair."
    )


def _changed_target(champion: LoadedPredictor, table: Table) -> str | None:
    ours, theirs = table.target.classes, champion.target.classes
    if bool(ours) != bool(theirs):
        tasks = f"from {champion.target.task} to {table.target.task}"
        return f"The task changed {tasks}, so the two cannot be compared."
    if sorted(class_codes(ours, theirs)) != list(range(len(theirs))):
        change = f"from {listing(theirs)} to {listing(ours)}"
        return f"The classes changed {change}, so the two cannot be compared."
    return None


def _absent_columns(champion: LoadedPredictor, table: Table) -> list[Hashable]:
    positions = locate(champion.columns, table.excerpt.raw.names, champion.schema.unused)
    return [name for name, at in zip(champion.columns, positions, strict=True) if at is None]


def _laxer_validation(champion: LoadedPredictor, table: Table) -> str | None:
    """Say how the new version's folds let through what the champion's kept apart, if they do."""
    fingerprints, excerpt = fingerprints_of(champion), table.excerpt
    if (group := fingerprints.group) is not None and not _keeps(group, excerpt.group, excerpt):
        return message(
            "The champion was validated with {group!r} and this search was not, so its outer "
            "predictions may have learned from the groups that they judge.",
            group=group,
        )
    time = fingerprints.time or reference_of(champion).time
    if fingerprints.is_forward and not _keeps(time, excerpt.time, excerpt):
        return message(
            "The champion was validated with {time!r} and this search was not, so its outer "
            "predictions have learned from later rows.",
            time=None if excerpt.time is None else time,
        )
    return None


def _keeps(theirs: str | None, ours: Hashable | None, excerpt: Excerpt) -> bool:
    """Tell whether the search is split by the champion's column, or by one that has replaced it."""
    position = None if theirs is None else locate([theirs], excerpt.raw.names)[0]
    return ours is not None and (position is None or excerpt.raw.names[position] == ours)


def _sources(
    champion: LoadedPredictor, table: Table, recognition: Recognition, folds: list[OuterFold]
) -> tuple[Array, Array]:
    """Return, for each row of the excerpt, the entry of the champion's stored outer prediction or
    -1, and whether the row is so new that the champion may predict it now."""
    excerpt, fingerprints = table.excerpt, fingerprints_of(champion)
    rows, hashes, is_known = excerpt.rows, recognition.hashes, recognition.is_known
    entries = fingerprints.find(
        hashes, fingerprints.hasher.labelled(hashes, table.y[rows], table.target.classes)
    )
    if table.times is not None and not fingerprints.is_forward:
        entries = np.full_like(entries, -1)  # its outer predictions have learned from later rows
    if excerpt.group_cells is not None:
        cells = excerpt.group_cells.take(rows)
        if fingerprints.group is not None:
            is_known |= fingerprints.has_seen_groups(cells)
        elif (is_split := _shares_a_group(cells, is_known)).any():
            # The champion's own folds cut through these groups.
            entries, is_known = np.where(is_split, -1, entries), is_known | is_split
    return entries, ~is_known & np.isin(rows, np.concatenate([fold.rows for fold in folds]))


def _read(champion: LoadedPredictor, table: Table, absent: Sequence[Hashable]) -> Features:
    """Read the excerpt as the champion does, with its `absent` columns empty. In a column that it
    cannot read, the new search's markers of missing values apply too."""
    frame, schema = table.excerpt.raw.to_frame(), champion.schema
    for name in absent:
        frame[name] = None
    with suppress(AutoMLError):
        return champion.read(frame)
    ours = locate(schema.names, table.schema.names)
    columns, unreadable = [], []
    readable: dict[Hashable, Any] = {}  # the features of one column of lists all read it alike
    for column, at in zip(schema.columns, ours, strict=True):
        missing = column.missing | (set() if at is None else table.schema.columns[at].missing)
        if (source := source_of(column)) not in readable:
            ways = (column, replace(column, missing=missing))
            readable[source] = next((way for way in ways if _can_read(schema, way, frame)), None)
            unreadable += [source] * (readable[source] is None)
        columns.append(readable[source] and replace(column, missing=readable[source].missing))
    if unreadable:  # The cells themselves are left out, since the reason is logged.
        raise AutoMLError(f"It cannot read {listing(unreadable)} as this table writes it.")
    return cast(Features, replace(schema, columns=tuple(columns)).read(frame))


def _can_read(schema: Any, column: Any, frame: pd.DataFrame) -> bool:
    (position,) = locate([source_of(column)], frame.columns.tolist(), schema.unused)
    try:
        type(schema)((column,)).read(frame.iloc[:, [position]])
    except ValueError:
        return False
    return True


def _shares_a_group(cells: Cells, is_seen: Array) -> Array:
    """Mark the rows whose group holds another row that was seen."""
    _, groups = distinct(cells)
    return np.asarray(np.bincount(groups, is_seen)[groups] > is_seen)


def _too_few(
    fingerprints: RowFingerprints, search: FinishedSearch, paired: PairedPredictions
) -> str | None:
    table, codes = search.table, search.plan.data.groups
    rows, groups = len(paired.distinct_rows), len(np.unique(codes[paired.distinct_rows]))
    # A table smaller than the limit must still be able to win on itself.
    tested = len(np.unique(np.concatenate([fold.rows for fold in outer_folds(search)])))
    if rows >= min(MIN_ROWS, tested) and groups >= min(MIN_GROUPS, codes.max() + 1):
        return None
    grouped = table.groups is not None
    found = count_of(rows, "row") + (f" in {count_of(groups, 'group')}" if grouped and rows else "")
    needed = f"{MIN_ROWS} rows" + (f" in {MIN_GROUPS} groups" if grouped else "")
    cause = ""
    if table.times is not None and not fingerprints.is_forward:
        cause = message(
            " The champion was validated without {time}, so rows that it saw do not count."
        )
    elif grouped and fingerprints.group is None:
        cause = message(
            " The champion was validated without {group}, so rows of its groups do not count."
        )
    elif grouped:
        cause = message(
            " New rows of groups that the champion learned from do not count. If the model is "
            "meant for the same groups again, search without {group} and promote that version."
        )
    return (
        f"Too few rows were predicted out of sample by both: {found}, where a comparison needs "
        f"{needed}." + cause
    )
