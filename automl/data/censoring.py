"""Warns of a target that is one half of survival data: a time, and whether its event was seen."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from automl.runtime.features import Features, Kind
from automl.runtime.task import Array, Target
from automl.text import words_in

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
