"""Leaves the levels that only one row has out of a model, since such a level may be a name."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from automl.data.table import FeatureTable
from automl.runtime.cells import UnreadableCell, as_text
from automl.runtime.columns import CategoryColumn
from automl.runtime.encoding.transformer import MIN_ROWS
from automl.runtime.features import UNSEEN
from automl.runtime.task import Array

# Holds a withheld level's place, so that the other levels keep the codes that were learned from.
# Cells are stripped before they are matched, so none matches it.
WITHHELD = " "

AnyTable = TypeVar("AnyTable", bound=FeatureTable)


def without_rare_levels(table: AnyTable) -> AnyTable:
    """Return the table with the schema that its model keeps, and with its rows read by that schema.

    No learner can tell a level of one row from an unseen one, so the predictions stay the same.
    """
    columns, values = list(table.schema.columns), table.features.values
    for position, column in enumerate(columns):
        if not isinstance(column, CategoryColumn):
            continue
        codes = values[:, position]
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.levels))
        if len(withheld := _unneeded(column, np.flatnonzero(counts < MIN_ROWS))):
            columns[position] = _withholding(column, withheld)
            values = values.copy() if values is table.features.values else values
            values[np.isin(codes, withheld), position] = UNSEEN
    schema = replace(table.schema, columns=tuple(columns))
    return replace(table, schema=schema, features=replace(table.features, values=values))


def _unneeded(column: CategoryColumn, rare: Array) -> Array:
    """Return the `rare` codes whose cells would count as unseen without their levels.

    The others only respell a common level, as "PARIS" does "Paris", or stand for a blank.
    """
    rare = rare[rare != column.blank]
    common = _withholding(column, rare)
    while len(rare):
        levels = [column.levels[code] for code in rare]
        try:
            return np.asarray(rare[common.read(as_text(levels)) == UNSEEN])
        except UnreadableCell as error:  # 1.0 could be either of the common codes 1 and 01
            rare = np.delete(rare, levels.index(error.text))
    return rare


def _withholding(column: CategoryColumn, codes: Array) -> CategoryColumn:
    levels = np.array(column.levels, dtype=object)
    levels[codes] = WITHHELD
    return replace(column, levels=tuple(levels))
