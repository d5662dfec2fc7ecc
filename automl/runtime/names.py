"""Finds columns by name, whatever their letter case or spacing."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from .cells import normalise, shorten


def locate(
    wanted: Sequence[Hashable], present: Sequence[Hashable], others: Collection[Hashable] = ()
) -> list[int | None]:
    """Return each wanted name's position among those present, or None unless exactly one fits.

    A column that bears one wanted name, or one of the `others`, never stands in for another.
    """
    exact = {name: position for position, name in enumerate(present)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    taken = {*wanted, *others}
    unmatched, sought = defaultdict(list), defaultdict(list)
    for position, name in enumerate(present):
        if name not in taken:
            unmatched[normalise(name)].append(position)
    for name in wanted:
        if name not in exact:
            sought[normalise(name)].append(name)
    for key, names in sought.items():
        if len(names) == len(unmatched[key]) == 1:
            exact[names[0]] = unmatched[key][0]
    return [exact.get(name) for name in wanted]


def nearest(name: Hashable, present: Sequence[Hashable]) -> Hashable | None:
    by_key = {normalise(candidate): candidate for candidate in present}
    matches = difflib.get_close_matches(normalise(name), by_key, n=1)
    return by_key[matches[0]] if matches else None


def listing(names: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(shorten(repr(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
