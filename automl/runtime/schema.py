"""Records how each feature column was read in training, so that new rows are read the same way."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from .cells import TEXT, Cells, UnreadableCell, as_text, cells_of, distinct, is_text, shorten
from .columns import CategoryColumn, Column, ElementColumn, NumberColumn, TagColumn, source_of
from .embedder import Embedder, LazyVectors
from .encoding.categories import FEW_LEVELS
from .errors import AutoMLError
from .features import UNSEEN, Features, Kind, Shape
from .frames import index_as_columns
from .lists import Lists, Objects
from .names import listing, locate, nearest
from .numbers import as_percentages, contains, decimal_marks_shown
from .task import Array
from .value_labels import labels_as_learned

PERCENTAGES = "automl.percentages"  # in `DataFrame.attrs`: the columns whose 0.1 was shown as 10%

_PRINTED_BYTES = re.compile(r"""b('.*'|".*")""")


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    unused: frozenset[Hashable] = frozenset()  # the training table's other columns
    shape: Shape = ()
    embedder: Embedder | None = None
    has_exposure: bool = False  # as its last column

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The features' names. A column of lists gives several, so see also `input_names`."""
        return tuple(column.name for column in self.columns)

    def read(self, frame: pd.DataFrame) -> Features:
        """Read a frame of raw text or of typed values. Its other columns are ignored."""
        if not isinstance(frame, pd.DataFrame):
            raise AutoMLError(
                "Pass a pandas DataFrame, a polars one or an Arrow table with the model's columns, "
                f"not {type(frame).__name__}."
            )
        frame = as_in_training(frame, self.columns)
        positions = self._locate(frame)
        needed = frame.take(list(positions.values()), axis=1).items()  # quicker than each by `iloc`
        inputs = {name: cells_of(raw) for name, (_, raw) in zip(positions, needed, strict=True)}
        cells = [inputs[source_of(column)] for column in self.columns]
        lists: dict[Hashable, Lists] = {}
        shown = {mark: self._marks_shown(cells, mark) for mark in ".,"}
        values = (
            _read(column, raw, shown, lists)
            for column, raw in zip(self.columns, cells, strict=True)
        )
        features = self.stack(values, len(frame))
        if (wrong := ~(features.exposures >= 0)).any():
            cell = cells[-1][int(wrong.argmax())].as_py()
            raise AutoMLError(
                f"Column {self.names[-1]!r} is the exposure, and holds "
                f"{'an empty cell' if pd.isna(cell) or cell == '' else shorten(repr(cell))}. "
                "Give every row a number of zero or more, such as 1 to predict the rate."
            )
        return _with_unseen_spellings(features, cells)

    def stack(self, columns: Iterable[Array], rows: int) -> Features:
        """Put together what each of `self.columns` has read."""
        values = np.empty((rows, len(self.columns)))
        texts: list[str] = []
        for position, (column, read) in enumerate(zip(self.columns, columns, strict=True)):
            if column.kind is Kind.TEXT:
                codes, found = pd.factorize(read)
                values[:, position] = np.where(codes < 0, np.nan, codes + len(texts))
                texts.extend(found)
            else:
                values[:, position] = read
        kinds = np.array([column.kind.value for column in self.columns])
        spellings = {
            position: column.levels
            for position, column in enumerate(self.columns)
            if isinstance(column, CategoryColumn) and len(column.levels) > FEW_LEVELS
        }
        vectors = LazyVectors(self.embedder, texts) if self.embedder else None
        return Features(
            values, kinds, tuple(texts), self.shape, spellings, vectors, self.has_exposure
        )

    def _locate(self, frame: pd.DataFrame) -> dict[Hashable, int]:
        names, present = input_names(self.columns), frame.columns.tolist()
        if frame.columns.has_duplicates:
            repeated = set(frame.columns[frame.columns.duplicated()])
            if needed := [name for name in names if name in repeated]:
                raise AutoMLError(f"More than one column is named {listing(needed)}. Keep one.")
        positions = locate(names, present, self.unused)
        if absent := [name for name, at in zip(names, positions, strict=True) if at is None]:
            known = {*names, *self.unused}
            guess = nearest(absent[0], [name for name in present if name not in known])
            advice = "A column whose values are unknown may be added with empty cells."
            if self.has_exposure and names[-1] in absent:
                advice = f"{names[-1]!r} is the exposure: give it as 1 to predict the rate."
            raise AutoMLError(
                f"The data lacks {'a column' if len(absent) == 1 else 'columns'} that the model "
                f"needs: {listing(absent)}. "
                + (f"If {guess!r} is {absent[0]!r}, rename it. " if guess is not None else "")
                + advice
            )
        return {name: at for name, at in zip(names, positions, strict=True) if at is not None}

    def _marks_shown(self, cells: Sequence[Cells], decimal: str) -> frozenset[str]:
        """Return the decimal marks now in use in the columns that training read with `decimal`."""
        written = [
            raw
            for column, raw in zip(self.columns, cells, strict=True)
            if isinstance(column, NumberColumn) and column.spelling.decimal == decimal
            if is_text(raw)
        ]
        if not written or (decimal == "." and not contains(pa.chunked_array(written, TEXT), ",")):
            return frozenset()
        return decimal_marks_shown(written)


def input_names(columns: Iterable[Column]) -> tuple[Hashable, ...]:
    """Return the columns that a table needs. It is no method, since older schemas would lack it."""
    return tuple(dict.fromkeys(map(source_of, columns)))


def as_in_training(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """Add what `columns` need from the frame's index, its objects, percentages and labels.

    The columns may be those of a model that carries an older copy of this code.
    """
    shown, names = list(frame.attrs.get(PERCENTAGES, ())), input_names(columns)
    added = labels_as_learned(frame, columns)
    if None in locate(names, frame.columns.tolist()):
        frame = index_as_columns(frame)
        found = locate(names, frame.columns.tolist())
        added |= _fields(frame, [name for name, at in zip(names, found, strict=True) if at is None])
    if shown:
        learned = [
            column.name
            for column in columns
            if hasattr(column, "spelling") and column.spelling.unit == "%"
        ]
        for at in locate(learned, shown):
            if at is not None and shown[at] in frame.columns:
                added[shown[at]] = as_percentages(cells_of(frame[shown[at]]))
    printed = [column.name for column in columns if _has_printed_bytes(column)]
    for at in locate(printed, frame.columns.tolist()) if printed else ():
        if at is not None:
            texts, positions = distinct(cells_of(frame.iloc[:, at]))
            added[frame.columns[at]] = as_text(map(_as_printed_bytes, texts)).take(positions)
    if added:
        frame = frame.copy(deep=False)
        for name, cells in added.items():
            frame[name] = pd.arrays.ArrowExtensionArray(cells)
    return frame


def _has_printed_bytes(column: Column) -> bool:
    """Tell whether the levels are such as b'no', which is how pandas writes bytes to CSV."""
    levels = getattr(column, "levels", ())
    return bool(levels) and all(map(_PRINTED_BYTES.fullmatch, levels))


def _as_printed_bytes(text: str) -> str:
    return text if not text or _PRINTED_BYTES.fullmatch(text) else repr(text.encode())


def _fields(frame: pd.DataFrame, absent: Sequence[Hashable]) -> dict[Hashable, Cells]:
    """Return the absent columns, such as `user.age`, that are fields of the objects in another."""
    fields: dict[Hashable, Cells] = {}
    for source, series in frame.items():
        if inside := [name for name in absent if str(name).startswith(f"{source}.")]:
            # pandas calls a second column a.1, so a column without objects is no source of that.
            with suppress(UnreadableCell):
                objects = Objects(cells_of(series))
                fields |= {name: objects.field(str(name)[len(f"{source}.") :]) for name in inside}
    return fields


@contextmanager
def reading(name: Hashable) -> Iterator[None]:
    """Turn an unreadable cell into a message that names its column."""
    try:
        yield
    except UnreadableCell as error:
        raise AutoMLError(f"Column {name!r} holds {error}.") from None


def _with_unseen_spellings(features: Features, cells: Sequence[Cells]) -> Features:
    """Give each unseen level a code of its own, in place, and add how it is spelt."""
    spellings = dict(features.spellings)
    for column, levels in features.spellings.items():
        if len(rows := np.flatnonzero(features.values[:, column] == UNSEEN)):
            texts, positions = distinct(cells[column].take(rows))
            features.values[rows, column] = UNSEEN - 1 - positions
            spellings[column] = (*levels, *reversed(texts), "")
    return replace(features, spellings=spellings)


def _read(
    column: Column, cells: Cells, shown: dict[str, frozenset[str]], lists: dict[Hashable, Lists]
) -> Array:
    """Read one feature. `lists` keeps the parsed lists of each source for its other features."""
    with reading(source_of(column)):
        if isinstance(column, ElementColumn | TagColumn):
            if column.source not in lists:
                lists[column.source] = Lists(cells, column.missing)
            return column.read(lists[column.source])
        if not isinstance(column, NumberColumn):
            return column.read(cells)
        marks = shown[column.spelling.decimal]
        return column.read(cells, marks if len(marks) < 2 else decimal_marks_shown([cells]))
