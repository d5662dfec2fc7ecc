"""Reads each column of a raw table, and picks out the features."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from automl.data.column_readings import Reading, describe, reason_to_drop
from automl.data.lists import holds_lists, read_lists
from automl.data.notation import Notation
from automl.data.raw_table import RawTable
from automl.data.row_selection import Rows
from automl.data.shapes import check_fills, read_cell_column
from automl.data.special_columns import SpecialColumns
from automl.data.type_inference import Inferred, infer, with_exact_codes
from automl.messages import message
from automl.runtime.cells import Cells
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind, Shape
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import count_of


def read_columns(
    raw: RawTable,
    rows: Array,
    notation: Notation,
    given: Sequence[Reading | None],
    categorical: Collection[int],
    time: int | None = None,
    keep_identifiers: bool = False,
) -> tuple[list[Reading], list[Inferred]]:
    """How every column was read, and the features that they give.

    `given` has the reading of each column that an option keeps out of the features.
    """
    readings, features = [], []
    for position, name in enumerate(raw.names):
        if reading := given[position]:
            readings.append(reading)
            continue
        is_time = position == time
        forced = position in categorical
        declared = forced or name in raw.categorical
        cells = raw.cells(position, rows)
        if not declared and holds_lists(name, cells, notation.missing):
            reading, parts = _read_lists(raw, position, cells, notation)
            varying = [part for part in parts if not reason_to_drop(part, declared=True)]
            is_constant = parts and not varying
            readings.append(
                Reading(name, "constant", "one value in every row") if is_constant else reading
            )
            features += varying
            continue
        found = infer(name, cells, notation, declared=declared and not is_time, forced=forced)
        found = with_exact_codes(found, cells)
        reason = reason_to_drop(found, declared=forced or keep_identifiers or is_time)
        if is_time:
            is_feature = not reason and found.column.kind in (Kind.DATE, Kind.NUMBER)
            readings.append(
                Reading(name, "time", f"also a {found.column.kind} feature" if is_feature else "")
            )
        else:
            is_feature = not reason
            readings.append(reason or describe(found))
        if is_feature:
            features.append(found)
    return readings, features


def read_shaped(
    raw: RawTable, special: SpecialColumns, rows: Rows, notation: Notation, shape: Shape
) -> tuple[list[Reading], list[Inferred]]:
    """Every column without another role is a cell of the shape, even a constant one."""
    given = [
        given_role(name, at, special, rows)
        or (Reading(name, "time") if at == special.time else None)
        for at, name in enumerate(raw.names)
    ]
    names = {at: name for at, name in enumerate(raw.names) if not given[at]}
    cells = {at: raw.cells(at, rows.positions) for at in names}
    lists = {
        at: _read_lists(raw, at, cells[at], notation)
        for at, name in names.items()
        if holds_lists(name, cells[at], notation.missing)
    }
    filling = [name for at, name in names.items() if at not in lists]
    check_fills(shape, filling + [part.column.name for _, each in lists.values() for part in each])
    if forced := sorted(special.categorical & names.keys()):
        raise AutoMLError(
            message("With {shape} every feature column holds numbers, so ")
            + repr(names[forced[0]])
            + message(" cannot go to {categorical}. Leave out one of the two options.")
        )
    features = []
    for at, name in names.items():
        if at in lists:
            given[at], found = lists[at]
        else:
            found = [read_cell_column(name, cells.pop(at), notation)]
            given[at] = describe(found[0])
        features += found
    return [reading for reading in given if reading], features


def _read_lists(
    raw: RawTable, position: int, cells: Cells, notation: Notation
) -> tuple[Reading, list[Inferred]]:
    name = raw.names[position]
    reading, parts = read_lists(name, cells, notation.missing)
    if taken := sorted({part.column.name for part in parts} & set(raw.names), key=str):
        raise AutoMLError(
            f"The lists in {name!r} give a feature {listing(taken)}, and a column has that name "
            "too. Rename the column."
        )
    return reading, parts


def given_role(
    name: Hashable, position: int, special: SpecialColumns, rows: Rows
) -> Reading | None:
    """The reading of a column that an option keeps out of the features."""
    if position == special.target:
        task, classes = rows.target.task, rows.target.classes
        return Reading(name, "target", f"{len(classes)} classes" if classes else task.name)
    if position == special.group and rows.groups is not None:
        return Reading(name, "group", count_of(rows.groups.max() + 1, "group"))
    if position == special.weight:
        return Reading(name, "weight")
    if position in special.dropped:
        return Reading(name, "time" if position == special.time else "dropped")
    return None


def stray_warnings(features: Sequence[Inferred]) -> Iterator[str]:
    for found in features:
        if found.strays:
            name, kind = found.column.name, found.column.kind.value
            yield (
                f"{name!r} holds {kind}s, and {count_of(len(found.strays), 'other value')} that "
                + message(
                    "will count as missing. If its values are codes, pass it to {categorical}."
                )
            )
