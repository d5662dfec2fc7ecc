"""Keeps a table's chunks in a temporary file, and gives them back with one type for each column."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from automl.data.spool import Spool
from automl.runtime.cells import TEXT, as_text

MAX_DECIMAL_DIGITS = 76  # the most that Arrow holds
MAX_EXACT_INTEGER = 2**53  # as a float

_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


class TableSpool:
    """A table that is written once and read any number of times, a chunk at a time.

    A column's type may differ between the chunks that are added, as when the first has only gaps.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.rows = self.bytes = 0
        self._types = [pa.null()] * len(self.names)
        self._has_long_integers = [False] * len(self.names)
        self._packed = Spool()

    @property
    def schema(self) -> pa.Schema:
        """The types that hold every chunk's values exactly."""
        kinds = (
            TEXT if is_long and pa.types.is_floating(kind) else kind
            for kind, is_long in zip(self._types, self._has_long_integers, strict=True)
        )
        return pa.schema(zip(self.names, kinds, strict=True))

    def add(self, columns: Sequence[pa.Array | pa.ChunkedArray]) -> None:
        chunk = pa.table(list(columns), self.names)
        for at, column in enumerate(columns):
            self._types[at] = _common_type(self._types[at], column.type)
            self._has_long_integers[at] |= _has_long_integers(column)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, chunk.schema, options=_PACKED) as writer:
            writer.write_table(chunk)
        self._packed.append(sink.getvalue())
        self.rows, self.bytes = self.rows + len(chunk), self.bytes + chunk.nbytes

    def __iter__(self) -> Iterator[pa.Table]:
        """Yield the chunks in the order of their adding, or one without rows if there is none."""
        schema = self.schema
        if not self._packed:
            yield schema.empty_table()
        for packed in self._packed:
            chunk = pa.ipc.open_stream(packed, options=_ONE_THREAD).read_all()
            yield pa.table(list(map(_converted, chunk.columns, schema.types)), schema=schema)


def decimal_type(whole_digits: int, scale: int) -> pa.DataType:
    """Return the type of decimals with so many digits before and after the point, or else text."""
    digits = max(whole_digits + scale, 1)
    if digits > MAX_DECIMAL_DIGITS:
        return TEXT
    return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    kinds = {one, other} - {pa.null()}
    if len(kinds) < 2:
        return kinds.pop() if kinds else one
    if all(map(pa.types.is_decimal, kinds)):
        whole_digits = max(kind.precision - kind.scale for kind in kinds)
        return decimal_type(whole_digits, max(kind.scale for kind in kinds))
    return pa.float64() if kinds == {pa.int64(), pa.float64()} else TEXT


def _has_long_integers(column: pa.Array | pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(column.type):
        return False
    return any(abs(end or 0) > MAX_EXACT_INTEGER for end in pc.min_max(column).as_py().values())


def _converted(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.type == kind:
        return column
    return as_text(column.to_pylist()) if kind == TEXT else column.cast(kind)
