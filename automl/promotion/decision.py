"""The champion gate: compares a new version with the champion on rows that neither learned from."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from automl.data.excerpt import Excerpt
from automl.data.table import Table
from automl.messages import message, parameter
from automl.monitoring.fingerprints import OuterFold, RowFingerprints, class_codes, fingerprints_of
from automl.promotion.comparison import ChampionPredictions, PairedPredictions
from automl.promotion.output_meaning import changed_outputs, changed_settings, lost_promise
from automl.promotion.version_tags import Gate
from automl.runtime.cells import Cells, distinct
from automl.runtime.columns import source_of
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.names import listing, locate
from automl.runtime.task import Array
from automl.serving.loading import LoadedModel
from automl.text import count_of
from automl.tuning.planning import SearchPlan

FEWEST_ROWS, FEWEST_GROUPS = 30, 5
TIE = 1e-9  # of the score: sums taken in another order differ by less


def judge(champion: LoadedModel, table: Table, plan: SearchPlan, folds: list[OuterFold]) -> Gate:
    """Pass the new version if it scores at least as well as the champion.

    It is refused without a score if the two cannot be compared, if they share too few
    out-of-sample rows, or if its outputs mean something else. `Gate.reason` says which.
    """
    metric = plan.metric
    if decision := _decide_from_settings(champion, table, plan):
        return decision
    features = _read(champion, table)
    paired = PairedPredictions.of(
        folds, _champion_predictions(champion, table, features, folds), metric
    )
    rows = paired.distinct_rows
    groups = len(np.unique(plan.data.groups[rows]))
    # A table smaller than the limit must still be able to win on itself.
    needed = min(FEWEST_ROWS, len(np.unique(np.concatenate([fold.rows for fold in folds]))))
    if len(rows) < needed or groups < min(FEWEST_GROUPS, plan.data.groups.max() + 1):
        return Gate(
            False, _too_few(fingerprints_of(champion), table, len(rows), groups), rows=len(rows)
        )
    if change := changed_outputs(champion, table, features, paired):
        return Gate(False, change, rows=len(rows))
    gain = paired.gain(metric, plan.data.groups, plan.options.seed)
    is_tie = abs(gain.value) <= TIE * abs(metric.score(paired.challenger[0]))
    passed = is_tie or gain.value > 0
    outcome = "the same as" if is_tie else "better than" if passed else "worse than"
    reason = (
        f"It scores {outcome} the champion on {count_of(len(rows), 'row')} that both predicted "
        "out of sample."
    )
    figures = (
        (0.0, 0.0, 0.0) if is_tie and not any(gain.folds) else (gain.value, gain.low, gain.high)
    )
    return Gate(passed, reason, None, len(rows), metric.name, *figures)


def _decide_from_settings(champion: LoadedModel, table: Table, plan: SearchPlan) -> Gate | None:
    excerpt, ours, theirs = table.excerpt, table.target.classes, champion.target.classes
    if bool(ours) != bool(theirs):
        tasks = f"from {champion.target.task} to {table.target.task}"
        return Gate(False, f"The task changed {tasks}, so the two cannot be compared.")
    if sorted(class_codes(ours, theirs)) != list(range(len(theirs))):
        change = f"from {listing(theirs)} to {listing(ours)}"
        return Gate(False, f"The classes changed {change}, so the two cannot be compared.")
    if other_meaning := changed_settings(champion, table, plan.metric):
        return Gate(False, other_meaning)
    if lost := lost_promise(champion, table, plan.monotone):
        return Gate(False, lost)

    names, present = champion.columns, excerpt.raw.names
    positions = dict(zip(names, locate(names, present, champion.schema.unused), strict=True))
    dropped, reference = set(excerpt.dropped), champion.profile.reference
    if reference and table.times is None:  # giving up the order of time is refused below
        dropped = {name for name in dropped if str(name) != reference.time}
    for given_as, banned in (("drop", dropped), ("group", {excerpt.group})):
        used = [name for name, at in positions.items() if at is not None and present[at] in banned]
        if used:
            uses = f"The champion uses {listing(used)}, which "
            return Gate(True, uses + parameter(given_as) + " has now ruled out.")
    if absent := [name for name, at in positions.items() if at is None]:
        return Gate(False, f"The champion needs {listing(absent)}, which this table lacks.")
    if (group := fingerprints_of(champion).group) is not None and not _keeps_groups(group, excerpt):
        reason = message(
            "The champion was validated with {group!r} and this search was not, so its outer "
            "predictions may have learned from the groups that they judge.",
            group=group,
        )
        return Gate(False, reason)
    if fingerprints_of(champion).is_forward and table.times is None:
        reason = message(
            "The champion was validated with {time} and this search was not, so its outer "
            "predictions have learned from later rows."
        )
        return Gate(False, reason)
    return None


def _keeps_groups(group: str, excerpt: Excerpt) -> bool:
    """Whether the search is grouped by that column, or by one that has replaced it."""
    (position,) = locate([group], excerpt.raw.names)
    return excerpt.group is not None and (
        position is None or excerpt.raw.names[position] == excerpt.group
    )


def _champion_predictions(
    champion: LoadedModel, table: Table, features: Features, folds: list[OuterFold]
) -> ChampionPredictions:
    excerpt, fingerprints = table.excerpt, fingerprints_of(champion)
    rows, hashes = excerpt.rows, fingerprints.hasher.rows(features)
    entries = fingerprints.find(
        hashes, fingerprints.hasher.labelled(hashes, table.y[rows], table.target.classes)
    )
    is_known = fingerprints.has_seen(hashes)
    if table.times is not None and not fingerprints.is_forward:
        entries = np.full_like(entries, -1)  # its outer predictions have learned from later rows
    if excerpt.group_cells is not None:
        cells = excerpt.group_cells.take(rows)
        if fingerprints.group is not None:
            is_known |= fingerprints.has_seen_groups(cells)
        elif (is_split := _shares_a_group(cells, is_known)).any():
            # The champion's own folds cut through these groups.
            entries, is_known = np.where(is_split, -1, entries), is_known | is_split
    is_fresh = ~is_known & np.isin(rows, np.concatenate([fold.rows for fold in folds]))
    found = ChampionPredictions.of(
        fingerprints,
        rows,
        entries,
        is_fresh,
        lambda positions: champion.outputs(features.take(positions)),
        champion.threshold,
    )
    classes = table.target.classes
    return found.recoded(class_codes(classes, champion.target.classes)) if classes else found


def _read(champion: LoadedModel, table: Table) -> Features:
    """The excerpt as the champion reads it. In a column that it cannot read, the new search's
    markers of missing values apply too."""
    frame, schema = table.excerpt.raw.to_frame(), champion.schema
    with suppress(AutoMLError):
        return champion.read(frame)
    ours = locate(schema.names, table.schema.names)
    columns, unreadable = [], []
    readable: dict[Hashable, Any] = {}  # the features of one column of lists all read it alike
    for column, at in zip(schema.columns, ours, strict=True):
        missing = column.missing | (set() if at is None else table.schema.columns[at].missing)
        if (source := source_of(column)) not in readable:
            choices = (column, replace(column, missing=missing))
            readable[source] = next((c for c in choices if _can_read(schema, c, frame)), None)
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
    """Whether a row's group holds another row that was seen."""
    _, groups = distinct(cells)
    return np.asarray(np.bincount(groups, is_seen)[groups] > is_seen)


def _too_few(fingerprints: RowFingerprints, table: Table, rows: int, groups: int) -> str:
    grouped = table.groups is not None
    found = count_of(rows, "row") + (f" in {count_of(groups, 'group')}" if grouped and rows else "")
    needed = f"{FEWEST_ROWS} rows" + (f" in {FEWEST_GROUPS} groups" if grouped else "")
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
