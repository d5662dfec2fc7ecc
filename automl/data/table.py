"""`load_table`: from what the user brings to the arrays that a search works on."""

import hashlib
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from automl.data.checks import find_warnings
from automl.data.conventions import Conventions
from automl.data.inference import Inferred, infer
from automl.data.layout import count_of
from automl.data.options import ReadOptions
from automl.data.parts import Parts, find_parts
from automl.data.roles import Reading, describe, set_aside
from automl.data.rows import Rows, select_rows
from automl.data.shapes import check_fills, parse_shape, read_cell_column
from automl.data.sheet import Sheet
from automl.data.sources import preset_target, read_sheet, source_name
from automl.runtime.cells import simplify, spread
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features, Kind, Shape
from automl.runtime.schema import Schema
from automl.runtime.target import Target
from automl.runtime.task import Array

__all__ = ["ReadOptions", "Reading", "Table", "load_table"]

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 200_000


@dataclass(frozen=True)
class Table:
    name: str | None  # the file's stem or the example's name
    features: Features
    y: Array  # class codes, or the values of a regression target
    weights: Array | None
    groups: Array | None  # codes from 0
    times: Array | None
    schema: Schema
    target: Target
    source_rows: Array  # each row's position among the input's data rows
    sample: pd.DataFrame  # a few raw rows of the feature columns, never to be logged
    digest: str  # SHA-256 of the data as read, so the file's format does not matter
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def load_table(data: pd.DataFrame | str | os.PathLike[str], options: ReadOptions) -> Table:
    """Read a frame, a file or `example:NAME`, and decide what each column is."""
    if isinstance(data, pd.DataFrame):
        return _table(Sheet.from_frame(data), options, frame=data)
    if not isinstance(data, str | os.PathLike):
        raise AutoMLError(f"Pass a pandas DataFrame or a file's path, not {type(data).__name__}.")
    if options.target is None:
        options = replace(options, target=preset_target(data))
    wanted = [] if options.target is None else [options.target]
    table = _table(read_sheet(data, wanted), options)
    return replace(table, name=source_name(data))


def _table(sheet: Sheet, options: ReadOptions, frame: pd.DataFrame | None = None) -> Table:
    shape, parts = parse_shape(options.shape), find_parts(sheet, options)
    conventions = Conventions.of(sheet, options.markers)
    rows = select_rows(sheet, parts, conventions, options)
    if shape:
        readings, found = _read_shaped(sheet, parts, rows, conventions, shape)
    else:
        readings, found = _read_columns(sheet, parts, rows, conventions)
    if not found:
        raise _no_features(readings)
    columns = tuple(inferred.column for inferred in found.values())
    schema = Schema(columns, frozenset(sheet.names) - {column.name for column in columns}, shape)
    sample, notes = _sample(sheet, frame, rows.positions, list(found)), sheet.notes + rows.notes
    del sheet  # Raw text is several times the size of its numbers.
    pa.default_memory_pool().release_unused()
    features = schema.stack((inferred.values for inferred in found.values()), len(rows.y))
    warnings = find_warnings(
        features,
        schema.names,
        rows.y,
        rows.target.task,
        has_groups=rows.groups is not None or bool(shape),  # a pixel is no forgotten group
        has_times=rows.times is not None or bool(shape),
    )
    return Table(
        name=None,
        features=features,
        y=rows.y,
        weights=rows.weights,
        groups=rows.groups,
        times=rows.times,
        schema=schema,
        target=rows.target,
        source_rows=rows.positions,
        sample=sample,
        digest=_digest(schema, features, rows),
        readings=tuple(readings),
        notes=notes,
        warnings=(*_stray_warnings(list(found.values())), *warnings),
    )


def _read_columns(
    sheet: Sheet, parts: Parts, rows: Rows, conventions: Conventions
) -> tuple[list[Reading], dict[int, Inferred]]:
    """How every column was read, and the features among them by position."""
    readings, features = [], {}
    for position, name in enumerate(sheet.names):
        if reading := _given_role(name, position, parts, rows):
            readings.append(reading)
            continue
        is_time = position == parts.time
        forced = position in parts.categorical
        declared = forced or name in sheet.categorical
        cells = sheet.cells(position, rows.positions)
        found = infer(name, cells, conventions, declared=declared and not is_time, forced=forced)
        reason = set_aside(found, declared=forced)
        if is_time:
            is_feature = not reason and found.column.kind is Kind.DATE
            readings.append(Reading(name, "time", "also a date feature" if is_feature else ""))
        else:
            is_feature = not reason
            readings.append(reason or describe(found))
        if is_feature:
            features[position] = found
    return readings, features


def _read_shaped(
    sheet: Sheet, parts: Parts, rows: Rows, conventions: Conventions, shape: Shape
) -> tuple[list[Reading], dict[int, Inferred]]:
    """Every column without another role is a cell of the shape, even a constant one."""
    given = [
        _given_role(name, at, parts, rows) or (Reading(name, "time") if at == parts.time else None)
        for at, name in enumerate(sheet.names)
    ]
    names = {at: name for at, name in enumerate(sheet.names) if not given[at]}
    check_fills(shape, list(names.values()))
    if forced := sorted(parts.categorical & names.keys()):
        raise AutoMLError(
            f"With --shape every feature column holds numbers, so {names[forced[0]]!r} cannot go "
            "to --categorical. Leave out one of the two options."
        )
    features = {
        at: read_cell_column(name, sheet.cells(at, rows.positions), conventions)
        for at, name in names.items()
    }
    return [reading or describe(features[at]) for at, reading in enumerate(given)], features


def _given_role(name: Hashable, position: int, parts: Parts, rows: Rows) -> Reading | None:
    """The reading of a column that an option keeps out of the features."""
    if position == parts.target:
        task, classes = rows.target.task, rows.target.classes
        return Reading(name, "target", f"{len(classes)} classes" if classes else task.value)
    if position == parts.group and rows.groups is not None:
        return Reading(name, "group", count_of(rows.groups.max() + 1, "group"))
    if position == parts.weight:
        return Reading(name, "weight")
    if position in parts.dropped:
        return Reading(name, "time" if position == parts.time else "dropped")
    return None


def _no_features(readings: Sequence[Reading]) -> AutoMLError:
    roles = ", ".join(f"{reading.name!r} ({reading.role})" for reading in readings[:12])
    return AutoMLError(
        f"No column is left to learn from: {roles}. Add a column that varies, or pass "
        "--categorical to keep an identifier."
    )


def _stray_warnings(features: Sequence[Inferred]) -> Iterator[str]:
    for found in features:
        if found.strays:
            name, kind = found.column.name, found.column.kind.value
            yield (
                f"{name!r} holds {kind}s, and {count_of(len(found.strays), 'other value')} that "
                "will count as missing. If its values are codes, pass it to --categorical."
            )


def _sample(
    sheet: Sheet, frame: pd.DataFrame | None, rows: Array, positions: list[int]
) -> pd.DataFrame:
    count = int(np.clip(_SAMPLE_CELLS // len(positions), 10, _SAMPLE_ROWS))
    rows = rows[spread(len(rows), count)]
    if frame is not None:
        return frame.iloc[rows, positions].reset_index(drop=True)
    picked = pa.table([sheet.columns[at] for at in positions], names=list(map(str, positions)))
    cells = [simplify(column).to_pylist() for column in picked.take(rows).columns]
    names = [sheet.names[at] for at in positions]
    return pd.DataFrame(np.array(cells, dtype=object).T, columns=names, dtype=object)


def _digest(schema: Schema, features: Features, rows: Rows) -> str:
    levels = [getattr(column, "levels", ()) for column in schema.columns]
    described = (schema.names, features.kinds.tolist(), levels, features.texts, rows.target)
    digest = hashlib.sha256(ascii(described).encode())
    for array in (features.values, rows.y, rows.weights, rows.groups, rows.times):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
