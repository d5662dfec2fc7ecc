"""Turns each column of objects into a column for each field, as `user` into `user.age`."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import pyarrow.compute as pc

from automl.data.limits import check_size
from automl.data.raw_table import RawTable
from automl.data.words import Words
from automl.messages import message
from automl.runtime.cells import Cells, is_text
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.lists import Objects, split_object
from automl.runtime.names import locate
from automl.runtime.schema import reading

MAX_FIELDS = 1_000  # With more, the keys are data themselves, and the cells are left as text.
SCREENED_CELLS = 200


def flattened(
    raw: RawTable, kept: Collection[Hashable], missing: frozenset[str] = frozenset()
) -> RawTable:
    """Replace each column of objects by its fields, unless an option names it in `kept`.

    A field of only one row is left out, since it is useless and its name may be a person's.
    """
    whole, names = set(locate(list(kept), raw.names)), set(raw.names)
    columns: dict[Hashable, Cells] = {}
    for at, name in enumerate(raw.names):
        found = {} if at in whole else _fields(name, raw.cells(at), missing)
        fields = {key: cells for key, cells in found.items() if len(cells) - cells.null_count > 1}
        if taken := sorted(names & fields.keys(), key=str):
            raise AutoMLError(
                f"The objects in {name!r} give a column {taken[0]!r}, and another has that name "
                + message("too. Rename it, or pass {drop}.", drop=[name])
            )
        names |= fields.keys()
        columns |= fields if found else {name: raw.columns[at]}
        check_size(len(raw), len(columns))
    return replace(raw, names=tuple(columns), columns=tuple(columns.values()))


def with_fields(raw: RawTable, wanted: Collection[Hashable]) -> RawTable:
    """Add the `wanted` fields of objects, and any others, such as a target, beside the objects."""
    columns = dict(zip(raw.names, raw.columns, strict=True))
    absent = [str(name) for name in wanted if name not in columns]
    for at, name in enumerate(raw.names):
        if any(field.startswith(f"{name}.") for field in absent):
            columns |= _fields(name, raw.cells(at), frozenset()) | columns
    return replace(raw, names=tuple(columns), columns=tuple(columns.values()))


def _fields(name: Hashable, cells: Cells, missing: frozenset[str]) -> dict[Hashable, Cells]:
    if not is_text(cells) or not pc.any(pc.starts_with(cells, "{")).as_py():
        return {}
    filled = cells.filter(pc.not_equal(cells, ""))
    words = Words.of(filled.take(subsample(len(filled), SCREENED_CELLS)), missing)
    if not words.are_most([text for text in words.values if split_object(text) is not None]):
        return {}
    with reading(name):
        objects = Objects(cells, missing)
    if len(keys := objects.keys) > MAX_FIELDS:
        return {}
    check_size(len(cells), len(keys))
    return {f"{name}.{key}": objects.field(key) for key in keys}
