"""Warnings before a search: a leaking column, a forgotten group, time order, censoring.

Most rest on one idea. Sort the rows by a column: if neighbours then have far more similar targets
than two rows picked at random, the column predicts the target, linearly or not.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.stats import rankdata

from automl.messages import Message, message
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Features, Kind
from automl.runtime.names import listing
from automl.runtime.task import Array, Target, Task
from automl.text import words_in

_SAMPLE_CELLS = 1_000_000
_MIN_PAIRS = 30
_MIN_CHANGES = 15  # that chance would give along a sorted column, for their absence to be a sign
_MIN_CORRELATION = 0.94
_MIN_FILLED = 0.2  # of a column with gaps, for its other cells to be judged alone

_ENTITIES = {
    *("subject", "patient", "participant", "person", "individual", "customer", "client", "user"),
    *("account", "household", "student", "employee", "device", "machine", "session", "animal"),
}
_KEY_WORDS = {"id", "key", "no", "nr", "#", "number", "code", "name"}
_TIME_WORDS = {"time", "timestamp", "date", "year", "month", "week", "period"}
MIN_CENSORED_ROWS = 15

_EVENTS = {
    *("event", "censored", "censor", "censoring", "cens", "death", "dead", "died", "deceased"),
    *("relapse", "relapsed", "recurrence", "progression", "fustat", "vital", "survived"),
}
# These name an event only beside a target that is a time, being common targets themselves.
_OUTCOMES = {"status", "observed", "churn", "churned", "failure", "failed", "arrest", "alive"}
_SPANS = {"time", "duration", "survival", "followup", "follow", "futime", "tenure", "lifetime"}
_UNITS = {
    unit + plural for unit in ("hour", "day", "week", "month", "year") for plural in ("", "s")
}
_LINKS = {"to", "until", "in", "of", "up", "last", "overall", "free", "os", "pfs", "rfs", "dfs"}


class LeakWarning(Message):
    """A warning that some columns make the estimate too good, and the option that mends it."""

    columns: tuple[Hashable, ...]
    remedy: Literal["drop", "group"]

    @classmethod
    def of(
        cls, text: Message, columns: Iterable[Hashable], remedy: Literal["drop", "group"]
    ) -> Self:
        warning = cls(text)
        warning.parts, warning.columns, warning.remedy = text.parts, tuple(columns), remedy
        return warning


def leaks_among(warnings: Iterable[str]) -> list[LeakWarning]:
    return [warning for warning in warnings if isinstance(warning, LeakWarning)]


@dataclass(frozen=True)
class _Neighbours:
    """For each column, how much the targets of neighbouring rows differ once sorted by it."""

    differences: Array  # (rows - 1, columns), where two random rows differ by 1 on average
    steps: Array  # how much the column itself grows between the two rows, or NaN
    chance: float  # how often two random rows differ at all


@np.errstate(all="ignore")
def find_warnings(
    features: Features,
    names: Sequence[Hashable],
    y: Array,
    task: Task,
    *,
    has_groups: bool,
    has_times: bool,
) -> tuple[str, ...]:
    count = int(np.clip(_SAMPLE_CELLS // len(names), 500, 10_000))
    rows = np.random.default_rng(0).permutation(len(y))[:count]
    values, targets = features.values[rows], y[rows]
    warnings: list[str] = []
    if len(rows) > _MIN_PAIRS and np.ptp(targets) > 0:
        neighbours = _neighbours(values, targets, task)
        group = None if has_groups else _forgotten_group(features, names, neighbours)
        by_gaps = _leaks_by_missing(values, targets)
        by_value = _leaks(values, features.kinds, targets, task, neighbours)
        by_value |= _leaks_where_filled(values, features.kinds, targets, task)
        by_value &= ~by_gaps
        if group is not None:
            by_value[group] = False
            text = (
                f"Rows that share a value of {names[group]!r} look like repeated records of one "
                "person or thing. If the model will meet new ones, "
                + message("pass {group}, or the estimate will be too good.", group=names[group])
            )
            warnings.append(LeakWarning.of(text, [names[group]], "group"))
        warnings.extend(_leak_warnings(names, by_value, "gives the target away"))
        warnings.extend(_leak_warnings(names, by_gaps, "gives the target away by being missing"))
    if not has_times and (column := _time_order(features, names)) is not None:
        warnings.append(
            f"The rows are in order of {names[column]!r}. If the model will predict later rows "
            "from earlier ones, "
            + message("pass {time}, or the estimate may be too good.", time=names[column])
        )
    return tuple(warnings)


def _leak_warnings(names: Sequence[Hashable], leaks: Array, how: str) -> Iterator[str]:
    if leaking := list(dict.fromkeys(names[at] for at in np.flatnonzero(leaks).tolist())):
        subject = "alone" if len(leaking) == 1 else "each"
        text = (
            f"{listing(leaking)} {subject} {how}. If it will not be known when you predict, "
            + message("pass {drop}.", drop=leaking[:8])
        )
        yield LeakWarning.of(text, leaking, "drop")


def _neighbours(values: Array, y: Array, task: Task) -> _Neighbours:
    order = np.argsort(values, axis=0, kind="stable")
    steps = np.diff(np.take_along_axis(values, order, axis=0), axis=0)
    return task.choose(classification=_class_changes, regression=_rank_changes)(y, order, steps)


def _class_changes(y: Array, order: Array, steps: Array) -> _Neighbours:
    chance = 1 - np.square(np.bincount(y) / len(y)).sum()
    return _Neighbours((np.diff(y[order], axis=0) != 0) / chance, steps, chance)


def _rank_changes(y: Array, order: Array, steps: Array) -> _Neighbours:
    ranks = rankdata(y)  # One outlier would otherwise decide everything.
    return _Neighbours(np.diff(ranks[order], axis=0) ** 2 / (2 * ranks.var()), steps, 1.0)


def _leaks(values: Array, kinds: Array, y: Array, task: Task, neighbours: _Neighbours) -> Array:
    test = task.choose(classification=_gives_class_away, regression=_gives_value_away)
    return test(values, kinds, y, neighbours)


def _gives_value_away(values: Array, kinds: Array, y: Array, neighbours: _Neighbours) -> Array:
    bounded = (Bounds.fit(array).transform(array) for array in (values, y))
    ranks = rankdata(values, axis=0, nan_policy="omit")
    correlations = np.fmax(abs(_correlations(*bounded)), abs(_correlations(ranks, rankdata(y))))
    follows = np.isin(kinds, (Kind.NUMBER, Kind.DATE)) & (correlations >= _MIN_CORRELATION)
    leaks: Array = follows | (neighbours.differences.mean(axis=0) <= 0.02) | _are_bands(values, y)
    return leaks


def _gives_class_away(values: Array, kinds: Array, y: Array, neighbours: _Neighbours) -> Array:
    differences = neighbours.differences
    # Even a perfect column changes class once between each two classes.
    unavoidable = (len(np.unique(y)) - 1) / neighbours.chance
    room = len(differences) - unavoidable
    is_telling = room * neighbours.chance >= _MIN_CHANGES
    return np.logical_and(is_telling, differences.sum(axis=0) - unavoidable <= 0.04 * room)


def _leaks_where_filled(values: Array, kinds: Array, y: Array, task: Task) -> Array:
    """Tell for each column with gaps whether it gives the target away where it has a value."""
    leaks, is_filled = np.zeros(len(kinds), bool), ~np.isnan(values)
    for at in np.flatnonzero((is_filled.mean(axis=0) >= _MIN_FILLED) & ~is_filled.all(axis=0)):
        column, targets = values[is_filled[:, at], at, None], y[is_filled[:, at]]
        if len(targets) > _MIN_PAIRS and np.ptp(targets) > 0:
            neighbours = _neighbours(column, targets, task)
            (leaks[at],) = _leaks(column, kinds[[at]], targets, task, neighbours)
    return leaks


def _are_bands(values: Array, y: Array) -> Array:
    """Tell for each column whether each value stands for one unbroken range of the target."""
    ordered, by_target = np.sort(values, axis=0), values[np.argsort(y, kind="stable")]
    unavoidable, changes, by_chance = (
        np.count_nonzero(np.diff(rows, axis=0), axis=0) for rows in (ordered, by_target, values)
    )
    return np.asarray((changes == unavoidable) & (by_chance >= unavoidable + 2 * _MIN_CHANGES))


def _correlations(values: Array, y: Array) -> Array:
    """Return each column's correlation with y. A missing value counts as the column's mean."""
    present = ~np.isnan(values)
    means = np.nansum(values, axis=0) / present.sum(axis=0)
    centred = np.where(present, values - means, 0)
    correlations: Array = (y - y.mean()) @ centred / np.linalg.norm(centred, axis=0)
    return correlations / np.linalg.norm(y - y.mean())


def _leaks_by_missing(values: Array, y: Array) -> Array:
    """Tell for each column whether the target nearly decides in which rows it is missing."""
    missing = np.isnan(values[np.argsort(y, kind="stable")])
    share = missing.mean(axis=0)
    by_chance = 2 * share * (1 - share) * len(y)
    changes = np.count_nonzero(missing[1:] != missing[:-1], axis=0)
    leaks: Array = (by_chance >= _MIN_CHANGES) & (changes <= 0.2 * by_chance)
    return leaks


def _forgotten_group(
    features: Features, names: Sequence[Hashable], neighbours: _Neighbours
) -> int | None:
    """Find a column of repeated keys whose name or shared targets say that they are entities."""
    tied, apart, differences = neighbours.steps == 0, neighbours.steps > 0, neighbours.differences
    pairs, steps = tied.sum(axis=0), apart.sum(axis=0)
    within = (differences * tied).sum(axis=0) / np.maximum(pairs, 1)
    between = (differences * apart).sum(axis=0) / np.maximum(steps, 1)
    ranked = []
    for at in np.flatnonzero((pairs >= _MIN_PAIRS) & (steps >= 4)).tolist():
        words = words_in(names[at])
        is_key = bool(words) and words[-1] in _KEY_WORDS
        stem = words[:-1] if is_key else words
        is_entity = bool(stem) and stem[-1] in _ENTITIES
        # Targets agree within a value but not between adjacent values, so this is not a trend.
        is_clustered = steps[at] >= 14 and within[at] <= (0.5 if is_key else 0.2) * between[at]
        if (is_entity or (is_clustered and between[at] >= 0.5)) and _holds_keys(features, at):
            ranked.append((not is_entity, not is_key, within[at], at))
    return int(min(ranked)[-1]) if ranked else None


def _holds_keys(features: Features, at: int) -> bool:
    values = features.values[:, at]
    if features.kinds[at] not in (Kind.CATEGORY, Kind.NUMBER) or (np.floor(values) < values).any():
        return False
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return bool(counts.mean() >= 1.5 and counts.max() <= counts.sum() / 3)


def _time_order(features: Features, names: Sequence[Hashable]) -> int | None:
    """Find the first date, or number named like one, that nearly always moves one way."""
    for at in (*features.columns_of(Kind.DATE), *features.columns_of(Kind.NUMBER)):
        if features.kinds[at] == Kind.NUMBER and _TIME_WORDS.isdisjoint(words_in(names[at])[-1:]):
            continue
        values = features.values[:, at]
        steps = np.diff(values[~np.isnan(values)])
        ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if ups + downs >= 8 and min(ups, downs) <= 0.02 * (ups + downs):
            return int(at)
    return None


def censoring_warnings(
    features: Features, names: Sequence[Hashable], target: Target, y: Array
) -> Iterator[str]:
    time: Hashable | None
    event: Hashable | None
    if target.task.positive is not None:
        time, event = _time_of(features, names, target.name), target.name
    elif not target.classes and y.min() >= 0:
        time, event = target.name, _event_of(features, names, target.name, y)
    else:
        return
    if time is not None and event is not None:
        yield (
            f"{time!r} and {event!r} look like a time and whether its event was seen. Censoring is "
            "not handled: a row whose event is still to come counts as complete, and neither "
            "column is known in advance. Use a survival model, or predict whether the event "
            "comes within a time for which every row was followed."
        )


def _time_of(features: Features, names: Sequence[Hashable], event: Hashable) -> Hashable | None:
    words = set(words_in(event))
    if not (words & _EVENTS or ("status" in words and words <= {"status", *_SPANS, *_LINKS})):
        return None
    for at in features.columns_of(Kind.NUMBER):
        if _names_a_time(names[at]) and not (features.values[:, at] < 0).any():
            return names[at]
    return None


def _event_of(
    features: Features, names: Sequence[Hashable], time: Hashable, y: Array
) -> Hashable | None:
    is_time, is_last = _names_a_time(time), y == y.max()
    has_cutoff = is_last.sum() >= MIN_CENSORED_ROWS and len(np.unique(y)) > MIN_CENSORED_ROWS
    for at in features.columns_of(Kind.BOOLEAN, Kind.CATEGORY, Kind.NUMBER):
        words, values = set(words_in(names[at])), features.values[:, at]
        is_outcome = words & _OUTCOMES and words <= _OUTCOMES | _SPANS | _LINKS | {"is", "has"}
        is_named = is_time and (words & _EVENTS or is_outcome)
        # Where a study ends at one time, the rows without an event are those that reach it.
        ends_study = has_cutoff and np.array_equal(values == values[is_last.argmax()], is_last)
        if (is_named or ends_study) and len(np.unique(values[~np.isnan(values)])) == 2:
            return names[at]
    return None


def _names_a_time(name: Hashable) -> bool:
    """Tell whether the name says how long, as `days_to_death` does and `age_years` does not."""
    words = set(words_in(name))
    if not words & (_SPANS | _UNITS) or words in ({"year"}, {"month"}, {"day"}, {"hour"}):
        return False
    is_plain = words <= _SPANS | _UNITS | _LINKS | _EVENTS | _OUTCOMES
    return is_plain or bool(words & {"to", "until", "survival", "followup"})
