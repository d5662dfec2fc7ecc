"""The columns that govern splits and scores: weights, groups and times."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from automl.data.conventions import Conventions
from automl.data.inference import Inferred, infer
from automl.messages import message, parameter
from automl.runtime.cells import BLANKS, Cells, distinct, fold, shorten
from automl.runtime.columns import DateColumn
from automl.runtime.dates import read_moments
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.task import Array


def read_weights(name: Hashable, cells: Cells, rows: Array, conventions: Conventions) -> Array:
    """The weights of `rows`."""
    found = infer(name, cells.take(rows), conventions, declared=False)
    wrong = ~(found.values >= 0) if found.column.kind is Kind.NUMBER else np.ones(len(rows), bool)
    if wrong.any():
        row = rows[wrong.argmax()]
        raise AutoMLError(
            message("{weight} needs a number of zero or more in every row, but column ")
            + f"{name!r} holds {shorten(repr(cells[row].as_py()))} in row {row + 1:,}. "
            "Correct it, or leave the option out."
        )
    return found.values


def read_times(name: Hashable, cells: Cells, rows: Array, conventions: Conventions) -> Array:
    """The times of `rows`, with NaN where there is none."""
    cells = cells.take(rows)
    found = infer(name, cells, conventions, declared=False)
    if isinstance(found.column, DateColumn):
        return _instants(found.column, cells)
    if found.column.kind is Kind.NUMBER:
        return found.values
    if _is_padded_number(found):  # Periods such as 01, 02 and 03.
        return conventions.number_column(name, conventions.spelling_of({}, "")).read(cells)
    raise AutoMLError(
        parameter("time") + f" needs dates or numbers, but column {name!r} holds "
        f"{found.column.kind.value} values. Write its times as 2024-01-31 or 2024-01-31 18:30."
    )


def read_groups(cells: Cells, missing: frozenset[str]) -> tuple[Array, int]:
    """Each row's group, and the count of rows that name none. Those form one group."""
    texts, positions = distinct(cells)
    gaps = BLANKS | missing
    keys = np.array(["" if fold(text) in gaps else text for text in texts], dtype=object)
    return pd.factorize(keys)[0][positions], int((keys == "")[positions].sum())


def _instants(column: DateColumn, cells: Cells) -> Array:
    """Days since 1970 in UTC, which keep their order across zones and summer time."""
    moments = read_moments(cells, column.order, column.missing)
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


def _is_padded_number(found: Inferred) -> bool:
    levels = getattr(found.column, "levels", ())
    return bool(levels) and all(map(str.isdecimal, levels))
