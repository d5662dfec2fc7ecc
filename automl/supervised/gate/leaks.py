"""What the warnings of leaks, in the champion's search and the new one, mean for the gate."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from automl.data.leakage import leaks_among
from automl.data.table import Table
from automl.messages import message, parameter
from automl.runtime.names import listing, locate
from automl.runtime.schema import input_names
from automl.supervised.finished import FinishedSearch
from automl.supervised.gate.paired_predictions import PairedPredictions
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.training_record import reference_of
from automl.tracking.store import Store

Warned: TypeAlias = Mapping[str, Sequence[str]]  # the champion's leaking columns, by their remedy
MIN_ERROR_LEFT = 0.05  # of the champion's squared error, that honest new columns leave
# The warnings as those releases worded them, by their remedy.
_WARNINGS = {
    "drop": re.compile(r"(?m)^(.*) (?:alone|each) gives the target away"),
    "group": re.compile(r"(?m)^Rows that share a value of (.*) look like repeated records"),
}


def new_leak(champion: LoadedPredictor, search: FinishedSearch, warned: Warned) -> str | None:
    """Say why the new score is not to be trusted, if it owes more to a leak than the champion's.

    A forgotten group is new only if the champion lacks its column, since in a table that grows the
    same people come to have several rows. A column that the champion uses too is a new leak only if
    the estimate has jumped, since a strong column may draw the warning only now and then.
    """
    known = warned.get("drop", []) if _has_jumped(champion, search) else champion.columns
    for warning in leaks_among(search.table.warnings):
        if warning.remedy == "group":
            if new := _others(warning.columns, champion.columns):
                return (
                    f"The new column {listing(new)} seems to name repeated records, which flatters "
                    + message("its score. Search again with {group}.", group=new[0])
                )
        elif new := _others(warning.columns, known):
            return (
                f"The target is given away by {listing(new)}, and the champion has no record of "
                + message("such a leak. Search again with {drop}.", drop=new[:8])
            )
    return None


def hidden_leak(champion: LoadedPredictor, table: Table, paired: PairedPredictions) -> str | None:
    """Suspect a leak, in a text or in two columns, if new columns remove nearly all the error."""
    if not (new := _others(input_names(table.schema.columns), champion.columns)):
        return None
    ours, theirs = (
        np.square(np.concatenate([fold.predictions for fold in folds]) - paired.truth).sum()
        for folds in (paired.challenger, paired.champion)
    )
    if ours >= MIN_ERROR_LEFT * theirs:
        return None
    return (
        f"Nearly all of the champion's error is gone with {listing(new)}, which suggests a leak. "
        + message("If that is not known when you predict, search again with {drop}.", drop=new[:8])
    )


def shed_leak(champion: LoadedPredictor, table: Table, warned: Warned) -> str | None:
    """Say why the champion's score is no bar, if the new version gives up only columns that the
    champion's own search warned about."""
    unused = _unused(champion, table)
    if not unused or _unwarned(champion, table, warned):
        return None
    if not _others(unused, table.excerpt.dropped):
        fate = parameter("drop") + " has now ruled out"
    elif not _others(unused, [table.excerpt.group]):
        fate = parameter("group") + " has now ruled out"
    else:
        fate = message("this version does without")
    return (
        f"The champion uses {listing(unused)}, which "
        + fate
        + ". The champion's search warned of that leak, so the two scores are not compared."
    )


def unexcused(champion: LoadedPredictor, table: Table, warned: Warned) -> str:
    """Name the champion's columns whose loss does not excuse the comparison, in one sentence."""
    if not (names := _unwarned(champion, table, warned)):
        return ""
    return f" It does without {listing(names)}, which the champion has no record of as a leak."


def _has_jumped(champion: LoadedPredictor, search: FinishedSearch) -> bool:
    """Tell whether the estimate may be of another order than the champion's own was."""
    (metric, estimate), reference = search.performance.bundled, reference_of(champion)
    if reference.metric != metric.name:
        return True
    ours = max(metric.error(estimate.low), metric.error(estimate.high))
    theirs = min(metric.error(reference.low), metric.error(reference.high))
    return not ours > theirs


def _unused(champion: LoadedPredictor, table: Table) -> list[Hashable]:
    return _others(champion.columns, input_names(table.schema.columns))


def _unwarned(champion: LoadedPredictor, table: Table, warned: Warned) -> list[Hashable]:
    """Return the champion's columns that the new version gives up without heeding a warning.

    Only grouping cures a forgotten group, since its other columns name its members too.
    """
    names = _others(_unused(champion, table), warned.get("drop", []))
    group = table.excerpt.group
    is_heeded = group is not None and not _others([group], warned.get("group", []))
    return _others(names, [group]) if is_heeded else names


def _others(names: Sequence[Hashable], known: Iterable[Hashable]) -> list[Hashable]:
    """Return the names that are not among the `known`, however those are spelt."""
    positions = locate([str(name) for name in names], [str(name) for name in known])
    return [name for name, at in zip(names, positions, strict=True) if at is None]


def warned_in_run(store: Store, champion: LoadedPredictor) -> dict[str, list[str]]:
    """Return the columns that the champion's run warned about, by remedy, if it is in reach."""
    try:
        version = store.client.get_model_version(*champion.uri.split("/")[-2:])
        text = store.client.get_run(str(version.run_id)).data.tags.get("automl.warnings", "")
    except Exception:  # Each store fails in its own way, and the comparison can do without.
        return {}
    warned = {}
    for remedy, pattern in _WARNINGS.items():
        named = ", ".join(pattern.findall(text))
        warned[remedy] = [
            str(column)
            for column in champion.columns
            if re.search(rf"(?:^|, ){re.escape(listing([column]))}(?:$|, | and )", named)
        ]
    return warned
