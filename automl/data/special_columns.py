"""The target, group, time and weight columns, and the rows that they leave for a search."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.data.labelled import positive_label
from automl.data.limits import MIN_ROWS
from automl.data.notation import Notation
from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.target import encode_target, read_target
from automl.data.type_inference import Inferred, infer, with_numeric_dates
from automl.messages import message, parameter, sentences
from automl.runtime.cells import BLANKS, Cells, distinct, normalise, shorten
from automl.runtime.columns import DateColumn, NumberColumn
from automl.runtime.dates import read_moments, split_date
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.names import listing
from automl.runtime.task import Array, Target
from automl.text import count_of


@dataclass(frozen=True)
class SpecialColumns:
    """The positions of the columns that the user has named."""

    target: int
    group: int | None
    time: int | None
    weight: int | None
    dropped: frozenset[int]
    categorical: frozenset[int]
    exposure: int | None = None
    folds: int | None = None


def find_special_columns(raw: RawTable, options: ReadOptions) -> SpecialColumns:
    def find(name: Hashable | None, given_as: str) -> int | None:
        return None if name is None else raw.find(name, given_as)

    if options.target is None:
        raise AutoMLError(
            message("Name the column to predict with {target}. ")
            + f"The columns are {listing(raw.names, 20)}."
        )
    categorical = frozenset(raw.find(name, "categorical") for name in options.categorical)
    special = SpecialColumns(
        target=raw.find(options.target, "target"),
        group=find(options.group, "group"),
        time=find(options.time, "time"),
        weight=find(options.weight, "weight"),
        dropped=frozenset(raw.find(name, "drop") for name in options.drop),
        categorical=categorical,
        exposure=find(options.exposure, "exposure"),
        folds=find(options.folds, "folds"),
    )
    named: dict[str, Collection[int | None]] = {
        "group": [special.group],
        "time": [special.time],
        "folds": [special.folds],
        "weight": [special.weight],
        "drop": special.dropped,
    }
    _refuse_other_roles(raw, special.target, "target", named, ". Name another column.")
    if special.exposure is not None:
        named = {"target": [special.target], **named, "categorical": special.categorical}
        _refuse_other_roles(raw, special.exposure, "exposure", named, ".")
    return special


def _refuse_other_roles(
    raw: RawTable, at: int, role: str, named: Mapping[str, Collection[int | None]], ending: str
) -> None:
    for given_as, positions in named.items():
        if at in positions:
            start = f"{raw.names[at]!r} is the {role}, so it cannot also go to "
            raise AutoMLError(start + parameter(given_as) + ending)


def read_weights(name: Hashable, cells: Cells, rows: Array, notation: Notation) -> Array:
    return read_sizes("weight", name, cells, rows, notation).values


def read_sizes(
    given_as: str, name: Hashable, cells: Cells, rows: Array, notation: Notation
) -> Inferred:
    """Read the weights or exposures of `rows`, which must be numbers of zero or more."""
    found = infer(name, cells.take(rows), notation, declared=False)
    wrong = ~(found.values >= 0) if found.column.kind is Kind.NUMBER else np.ones(len(rows), bool)
    if wrong.any():
        row = rows[wrong.argmax()]
        raise AutoMLError(
            parameter(given_as)
            + " needs a number of zero or more in every row, but column "
            + f"{name!r} holds {shorten(repr(cells[row].as_py()))} in row {row + 1:,}. "
            "Correct it, or leave the option out."
        )
    return found


def read_times(name: Hashable, cells: Cells, rows: Array, notation: Notation) -> Array:
    """Return the times of `rows`, with NaN where there is none."""
    cells = cells.take(rows)
    found = infer(name, cells, notation, declared=False)
    found = with_numeric_dates(found, cells, notation, is_time=True)
    if isinstance(found.column, DateColumn):
        return _instants(found.column, cells)
    if found.column.kind is Kind.NUMBER:
        return found.values
    levels = getattr(found.column, "levels", ())
    if levels and all(map(str.isdecimal, levels)):  # periods such as 01, 02 and 03
        return notation.number_column(name, notation.spelling_of({}, "")).read(cells)
    texts = [text for text in distinct(cells)[0] if text]
    odd = [text for text in texts if not split_date(text)] or texts
    raise AutoMLError(
        parameter("time") + f" needs dates or numbers, but column {name!r} holds "
        f"{found.column.kind.value} values, such as {listing(odd[:3]) or 'none'}. Write its times "
        "as 2024-01-31 or 2024-01-31 18:30."
    )


def read_groups(cells: Cells, missing: frozenset[str]) -> tuple[Array, int]:
    """Return each row's group, and the count of rows that name none. Those form one group."""
    keys, positions = _names(cells, missing)
    return pd.factorize(keys)[0][positions], int((keys == "")[positions].sum())


def read_folds(name: Hashable, cells: Cells, missing: frozenset[str]) -> pd.Series:
    """Return the name of each row's fold, which is empty where there is none."""
    keys, positions = _names(cells, missing)
    return pd.Series(keys[positions], name=name, dtype=object)


def _names(cells: Cells, missing: frozenset[str]) -> tuple[Array, Array]:
    texts, positions = distinct(cells)
    gaps = BLANKS | missing
    return np.array(["" if normalise(text) in gaps else text for text in texts], object), positions


def _instants(column: DateColumn, cells: Cells) -> Array:
    """Return days since 1970 in UTC, which keep their order across zones and summer time."""
    moments = read_moments(cells, column.order, column.missing, column.period)
    is_zoned = ~np.isnan(moments.offsets)
    offsets, is_bare = np.unique(moments.offsets[is_zoned]), ~is_zoned & ~np.isnan(moments.local)
    if len(offsets) > 1 and is_bare.any():
        raise AutoMLError(
            parameter("time") + f" cannot put column {column.name!r} in order: its times have "
            f"several offsets from UTC, and {cells[int(is_bare.argmax())].as_py()!r} has none. "
            "Give each one its offset, as in 2024-01-31 18:30-08:00."
        )
    ahead = np.where(is_zoned, moments.offsets, offsets[0] if len(offsets) else 0)
    return moments._replace(local=moments.local - ahead).days


@dataclass(frozen=True)
class UsableRows:
    positions: Array  # in the raw table
    target: Target
    y: Array
    weights: Array | None
    groups: Array | None
    times: Array | None
    notes: tuple[str, ...]
    exposure: Inferred | None = None
    target_column: NumberColumn | None = None


def select_rows(
    raw: RawTable,
    special: SpecialColumns,
    notation: Notation,
    options: ReadOptions,
    metric_task: str | None,
) -> UsableRows:
    """Set aside the rows with no target, no weight, no exposure or no time, and read the rest."""
    require_rows(len(raw))
    name = raw.names[special.target]
    forced = special.target in special.categorical
    declared = forced or name in raw.categorical
    cells = (raw.codes if options.task == "regression" else raw.cells)(special.target)
    outcomes = read_target(name, cells, notation, options, declared=declared, forced=forced)
    notes = list(outcomes.notes)

    def keep(rows: Array, usable: Array, flaw: str) -> Array:
        if not usable.all():
            notes.append(f"Set aside {count_of((~usable).sum(), 'row')} with {flaw}.")
            require_rows(usable.sum(), notes)
        return np.asarray(rows[usable])

    rows = keep(np.arange(len(raw)), pd.notna(outcomes.values), "no target")
    weights = times = groups = exposure = None
    if (at := special.weight) is not None:
        weights = np.zeros(len(raw))
        weights[rows] = read_weights(raw.names[at], raw.cells(at), rows, notation)
        rows = keep(rows, weights[rows] > 0, "a weight of zero")
    if (at := special.exposure) is not None:
        exposure = read_sizes("exposure", raw.names[at], raw.cells(at), rows, notation)
        exposures = np.zeros(len(raw))
        exposures[rows] = exposure.values
        rows = keep(rows, exposures[rows] > 0, "an exposure of zero")
    if (at := special.time) is not None:
        times = read_times(raw.names[at], raw.cells(at), rows, notation)
        rows, times = keep(rows, ~np.isnan(times), "no time"), times[~np.isnan(times)]
    if (at := special.group) is not None:
        groups, unnamed = read_groups(raw.cells(at, rows), notation.missing)
        if unnamed:
            notes.append(f"Kept {count_of(unnamed, 'row')} with no group together, as one group.")
    if labels := raw.labels.get(name):
        positive = positive_label(labels, outcomes.values[rows], options.positive)
        options = replace(options, positive=positive)
    is_typed, order = raw.delimiter is None, raw.orders.get(name, ())
    target, y, remarks = encode_target(
        outcomes, cells, rows, options, metric_task, is_typed=is_typed, order=order
    )
    weights = None if weights is None else weights[rows]
    exposure = exposure and replace(exposure, values=exposures[rows])
    column = outcomes.column and raw.as_formatted(outcomes.column)
    return UsableRows(rows, target, y, weights, groups, times, (*notes, *remarks), exposure, column)


def require_rows(count: int, notes: Sequence[str] = ()) -> None:
    if count < MIN_ROWS:
        problem = f"The table has {count_of(count, 'usable row')}, and a search needs {MIN_ROWS}."
        raise AutoMLError(sentences([problem, *notes, "Add more rows."]))
