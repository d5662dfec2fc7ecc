"""Turns the data that a user brings into the arrays that a search works on."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from automl.data.columns import ColumnReader, Reading
from automl.data.leakage import censoring_warnings, find_warnings
from automl.data.limits import explaining_memory
from automl.data.nested import flattened, with_fields
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.shapes import parse_shape
from automl.data.slices import SliceColumn, find_slices, read_slice
from automl.data.sources import Data, as_source
from automl.data.special_columns import (
    SpecialColumns,
    UsableRows,
    find_special_columns,
    read_folds,
    require_rows,
    select_rows,
)
from automl.data.strays import find_far_cells
from automl.data.streams import TextOptions
from automl.data.task_options import with_decision_rule, with_regression_task
from automl.data.type_inference import Inferred
from automl.messages import message
from automl.runtime.cells import Cells
from automl.runtime.columns import NumberColumn, source_of
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features, Kind, Shape
from automl.runtime.schema import Schema, input_names
from automl.runtime.task import Array, Target
from automl.text import count_of

MAX_ROWS, MIN_ROWS, MAX_CELLS = 30_000, 1_000, 2_000_000
__all__ = ["Data", "FeatureTable", "ReadOptions", "Reading", "Table", "load_features", "load_table"]

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 200_000


@dataclass(frozen=True)
class Excerpt:
    """A sample of the raw rows, with the options that applied to them. It is never logged."""

    rows: Array  # positions among the table's rows, ascending
    raw: RawTable  # every column of those rows
    dropped: tuple[Hashable, ...]  # the columns that the user dropped
    group: Hashable | None
    group_cells: Cells | None  # for all of the table's rows
    time: Hashable | None
    weight: Hashable | None
    missing: frozenset[str]  # the cells declared missing, folded

    @classmethod
    def of(
        cls, raw: RawTable, special: SpecialColumns, positions: Array, missing: frozenset[str]
    ) -> "Excerpt":
        """Sample among `positions`, the rows of `raw` that the search uses."""

        def name(position: int | None) -> Hashable | None:
            return None if position is None else raw.names[position]

        count = int(np.clip(MAX_CELLS // len(raw.names), MIN_ROWS, MAX_ROWS))
        # Sampled by a hash of the position, so that a file that has grown keeps the same rows.
        rows = np.sort(np.argsort(pd.util.hash_array(positions))[:count])
        columns = tuple(raw.cells(at, positions[rows]) for at in range(len(raw.names)))
        return cls(
            rows=rows,
            raw=replace(raw, columns=columns),
            dropped=tuple(map(name, sorted(special.dropped))),
            group=name(special.group),
            group_cells=None if special.group is None else raw.cells(special.group, positions),
            time=name(special.time),
            weight=name(special.weight),
            missing=missing,
        )


@dataclass(frozen=True)
class FeatureTable:
    """The feature columns of a table, and how they were read."""

    name: str | None  # the source's name, such as a file's stem
    features: Features
    schema: Schema
    sample: pd.DataFrame  # a few raw rows of the feature columns, never to be logged
    digest: str  # SHA-256 of the data as read, so the file's format does not matter
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    far_values: Sequence[str]  # lines that quote outliers and strays, never to be logged


@dataclass(frozen=True)
class Table(FeatureTable):
    """A table with a target, in the rows that a search can use."""

    y: Array  # class codes, or the values of a regression target
    weights: Array | None
    groups: Array | None  # codes from 0
    times: Array | None
    folds: pd.Series | None  # the name of each row's fold, if the user has a column of them
    target: Target
    target_column: NumberColumn | None  # how a target of numbers was written
    source_rows: Array  # each row's position among the input's data rows
    excerpt: Excerpt
    slices: tuple[SliceColumn, ...]


@explaining_memory("read the table")
def load_table(
    data: Data,
    options: ReadOptions,
    metric_task: str | None = None,
    screen: Callable[..., tuple[list[Reading], list[Inferred]]] | None = None,
) -> Table:
    """Read a table that has a target, and decide what each column is.

    `metric_task` is the task of a stated metric, which settles one that would be guessed.
    `screen(readings, features)` may leave some columns out.
    """
    source = as_source(data).with_text_options(options.text)
    if options.target is None:
        options = replace(options, target=source.target)
    raw = source.read([] if options.target is None else [options.target])
    all_rows, raw = len(raw), source.below_header(raw)
    skipped = all_rows - len(raw)
    raw = flattened(raw, options.named, options.markers)
    shape, special = parse_shape(options.shape), find_special_columns(raw, options)
    notation = Notation.of(raw, options.markers)
    rows = select_rows(raw, special, notation, options, metric_task)
    given = _given_roles(raw, special, rows)
    reader = ColumnReader(raw, rows.positions, notation, given, special.categorical, special.time)
    if shape:
        readings, found = reader.read_shaped(shape)
    else:
        readings, found = reader.read(keep_identifiers=options.keep_identifiers)
        readings, found = screen(readings, found) if screen else (readings, found)
    strays = list(reader.strays(readings, found))
    learned = slice(len(found))  # the columns before the exposure
    if found and rows.exposure:
        found = [*found, rows.exposure]
    schema = replace(_schema(raw, readings, found, shape), has_exposure=bool(rows.exposure))
    sample, notes = _sample(raw, rows.positions, schema), raw.notes + rows.notes
    excerpt = Excerpt.of(raw, special, rows.positions, options.markers)
    slices = tuple(
        read_slice(raw, at, rows.positions, notation, as_levels=at in special.categorical)
        for at in find_slices(raw, options.slices, special.target)
    )
    folds = None
    if (at := special.folds) is not None:
        folds = read_folds(raw.names[at], raw.cells(at, rows.positions), notation.missing)
    del raw, reader  # Raw text is several times the size of its numbers.
    features = _stack(schema, found, len(rows.y))
    values, kinds = features.values[:, learned], features.kinds[learned]
    warnings = find_warnings(
        replace(features, values=values, kinds=kinds, has_exposure=False),
        [source_of(column) for column in schema.columns[learned]],
        rows.y,
        rows.target.task,
        has_groups=rows.groups is not None or bool(shape),  # a pixel is no forgotten group
        has_times=rows.times is not None or bool(shape),
    )
    censoring = censoring_warnings(features, schema.names, rows.target, rows.y)
    numeric_target = None if rows.target.classes else (rows.target.name, rows.y)
    far, far_values = find_far_cells(features, schema.names, rows.positions, numeric_target)
    design = (rows.y, rows.weights, rows.groups, rows.times)
    return Table(
        name=source.name,
        features=features,
        y=rows.y,
        weights=rows.weights,
        groups=rows.groups,
        times=rows.times,
        folds=folds,
        schema=schema,
        target=with_decision_rule(with_regression_task(rows.target, options), options, len(rows.y)),
        target_column=rows.target_column,
        source_rows=rows.positions + skipped,
        sample=sample,
        excerpt=excerpt,
        slices=slices,
        digest=_digest(schema, features, rows.target, design),
        readings=tuple(readings),
        notes=notes,
        warnings=(*(stray.warning for stray in strays), *far, *warnings, *censoring),
        far_values=[*(stray.values for stray in strays), *far_values],
    )


@explaining_memory("read the table")
def load_features(data: Data, options: ReadOptions) -> FeatureTable:
    """Read a table that has no target. Free text and the source's preset target are left out."""
    source = as_source(data).with_text_options(options.text)
    raw = flattened(source.below_header(source.read(options.named)), options.named, options.markers)
    require_rows(len(raw))
    given = {}
    if source.target is not None:
        at = raw.find(source.target, "target")
        given[at] = Reading(raw.names[at], "dropped", f"the {source.noun}'s target")
    for at in (raw.find(name, "drop") for name in options.drop):
        given[at] = Reading(raw.names[at], "dropped")
    categorical = {raw.find(name, "categorical") for name in options.categorical}
    rows, notation = np.arange(len(raw)), Notation.of(raw, options.markers)
    reader = ColumnReader(raw, rows, notation, given, categorical)
    readings, found = reader.read()
    strays = list(reader.strays(readings, found))
    found = [inferred for inferred in found if inferred.column.kind is not Kind.TEXT]
    readings = [
        Reading(reading.name, "dropped", "free text needs a target")
        if reading.role == Kind.TEXT
        else reading
        for reading in readings
    ]
    schema = _schema(raw, readings, found)
    sample, notes = _sample(raw, rows, schema), raw.notes
    del raw, reader
    features = _stack(schema, found, len(rows))
    far, far_values = find_far_cells(features, schema.names, rows)
    digest = _digest(schema, features)
    warnings = (*(stray.warning for stray in strays), *far)
    far_values = [*(stray.values for stray in strays), *far_values]
    return FeatureTable(
        source.name, features, schema, sample, digest, tuple(readings), notes, warnings, far_values
    )


def open_table(data: Data, wanted: Sequence[Hashable], text: TextOptions | None = None) -> RawTable:
    """Read new rows for a model, with the `wanted` fields of objects as columns of their own."""
    source = as_source(data).with_text_options(text) if text else as_source(data)
    return with_fields(source.below_header(source.read(wanted)), wanted)


def _given_roles(raw: RawTable, special: SpecialColumns, rows: UsableRows) -> dict[int, Reading]:
    """Return the reading of each column that an option keeps out of the features."""
    task, classes = rows.target.task, rows.target.classes
    # Where options name the same column, the later role here wins.
    roles: dict[int | None, tuple[str, ...]] = {
        None if special.folds == special.time else special.folds: ("folds",),
        **{at: ("time" if at == special.time else "dropped",) for at in special.dropped},
        special.exposure: ("exposure",),
        special.weight: ("weight",),
    }
    if rows.groups is not None:
        roles[special.group] = "group", count_of(rows.groups.max() + 1, "group")
    roles[special.target] = "target", f"{len(classes)} classes" if classes else task.name
    return {at: Reading(raw.names[at], *role) for at, role in roles.items() if at is not None}


def _schema(
    raw: RawTable, readings: Sequence[Reading], found: Sequence[Inferred], shape: Shape = ()
) -> Schema:
    if not found:
        raise _no_features(readings)
    columns = tuple(inferred.column for inferred in found)
    return Schema(columns, frozenset(raw.names) - set(input_names(columns)), shape)


def _stack(schema: Schema, found: Sequence[Inferred], rows: int) -> Features:
    pa.default_memory_pool().release_unused()
    return schema.stack((inferred.values for inferred in found), rows)


def _no_features(readings: Sequence[Reading]) -> AutoMLError:
    roles = ", ".join(f"{reading.name!r} ({reading.role})" for reading in readings[:12])
    return AutoMLError(
        f"No column is left to learn from: {roles}. "
        + message("Add a column that varies, or pass {categorical} to keep an identifier.")
    )


def _sample(raw: RawTable, rows: Array, schema: Schema) -> pd.DataFrame:
    count = int(np.clip(_SAMPLE_CELLS // len(schema.columns), 10, _SAMPLE_ROWS))
    rows = rows[subsample(len(rows), count)]
    positions = [at for at, name in enumerate(raw.names) if name not in schema.unused]
    cells = [raw.cells(at, rows).to_pylist() for at in positions]
    names = [raw.names[at] for at in positions]
    return pd.DataFrame(np.array(cells, dtype=object).T, columns=names, dtype=object)


def _digest(
    schema: Schema,
    features: Features,
    target: Target | None = None,
    design: Sequence[Array | None] = (),
) -> str:
    """Hash the data. Runs store the hash, so the hashed text must be the same in every release."""
    levels = [getattr(column, "levels", ()) for column in schema.columns]
    columns = ", ".join(map(ascii, (schema.names, features.kinds.tolist(), levels, features.texts)))
    predicted = "None"
    if target is not None:
        task = f"<Task.{target.task.name.upper()}: {target.task.name!a}>"
        predicted = f"Target(name={target.name!a}, task={task}, classes={target.classes!a})"
    digest = hashlib.sha256(f"({columns}, {predicted})".encode())
    for array in (features.values, *design):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
