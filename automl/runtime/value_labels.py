"""Value labels, with which Stata, SPSS and SAS show a code such as 1 as a word such as married."""

import json
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from .cells import TEXT, Cells, cells_of, distinct, is_numeric, is_text, try_cast
from .columns import Column
from .features import Kind
from .names import locate

# In `DataFrame.attrs`: each column's labels, as JSON, since pandas copies `attrs` at every step.
VALUE_LABELS = "automl.value_labels"

Labels: TypeAlias = dict[str, str]  # a different label for each code, by the code's text


def relabelled(cells: Cells, labels: Labels) -> Cells:
    """Return the cells as text, with its label in place of each code that has one."""
    texts, positions = distinct(cells)
    return pa.array([labels.get(text, text) or None for text in texts], TEXT).take(positions)


def as_codes(cells: Cells, labels: Labels) -> Cells:
    """Undo `relabelled`. The codes are numbers again unless they are text, as 007 is."""
    codes = relabelled(cells, {label: code for code, label in labels.items()})
    numbers = try_cast(codes, pa.float64())
    return numbers if numbers is not None and relabelled(numbers, {}).equals(codes) else codes


def labels_as_learned(frame: pd.DataFrame, columns: Sequence[Column]) -> dict[Hashable, Cells]:
    """Return the frame's labelled columns as codes or as labels, whichever a model learned.

    A partly labelled column is one or the other by its values, and a few new rows may tip that.
    """
    labels = json.loads(frame.attrs.get(VALUE_LABELS, "{}"))
    if not (names := [name for name in labels if name in frame.columns]):
        return {}
    changed: dict[Hashable, Cells] = {}
    for column, at in zip(columns, locate([column.name for column in columns], names), strict=True):
        if at is None:
            continue
        name, cells = names[at], cells_of(frame[names[at]])
        levels = getattr(column, "levels", ())
        if column.kind == Kind.BOOLEAN or not set(labels[name].values()).isdisjoint(levels):
            if is_numeric(cells):
                changed[name] = relabelled(cells, labels[name])
        elif is_text(cells):
            changed[name] = as_codes(cells, labels[name])
    return changed
