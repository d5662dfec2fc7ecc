"""The formats that Arrow reads: Parquet and Feather."""

import io
import os
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cache, partial
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.data.limits import Tally, check_size, chunk_rows
from automl.data.raw_table import Chunks, RawTable
from automl.data.streams import TableFile, open_bytes
from automl.runtime.cells import simplify
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import declared_order, with_named_index

Count: TypeAlias = Callable[[int], None]  # checks how many bytes a file has unpacked to so far

# Parquet's text is measured in batches, in which 1,000 cells at their limit take 131 MB. Each batch
# has a fixed cost, so one of few columns has more rows.
_MEASURED_ROWS, _MEASURED_CELLS = 1_000, 10_000
_VIEWS = (pa.string_view(), pa.binary_view())


def read_parquet(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    with open_bytes(file.path) as stream:
        return parse_parquet(stream, str(file.path), tally=file.tally)


def parse_parquet(
    stream: IO[bytes],
    source: str,
    check_size: Callable[[int, int], None] = check_size,
    tally: Tally | None = None,
) -> RawTable:
    """Read all of `stream`. Columns that may swell are measured as they are read, in batches."""
    with _open_parquet(stream) as parquet:
        schema = _checked(parquet.schema_arrow, source)
        check_size(parquet.metadata.num_rows, len(schema))
        count = _parquet_count(parquet, stream, source, tally or Tally(source, whole=True))
        swelling = [field.name for field in schema if _may_swell(field.type)]
        rest = [field.name for field in schema if not _may_swell(field.type)]
        table = parquet.read(rest, use_threads=False)
        columns = {name: table.column(name) for name in rest}
        count(size := sum(map(_bytes_of_levels, table.columns)))
        if batches := list(_measured(parquet, swelling, lambda more: count(size + more))):
            table = pa.Table.from_batches(batches)
        else:
            table = schema.empty_table()
        columns |= {name: table.column(name) for name in swelling}
    return _from_arrow(
        pa.table({name: columns[name] for name in schema.names}, metadata=schema.metadata)
    )


def parquet_chunks(file: TableFile, wanted: Collection[Hashable]) -> Chunks:
    source = str(file.path)
    with open_bytes(file.path) as stream, _open_parquet(stream) as parquet:
        schema = _checked(parquet.schema_arrow, source)
        count = _parquet_count(parquet, stream, source, file.tally)
        varying = [field.name for field in schema if not pa.types.is_primitive(field.type)]
        for _ in _measured(parquet, varying, count):
            pass

    def batches() -> Iterator[pa.RecordBatch]:
        with open_bytes(file.path) as stream, _open_parquet(stream) as parquet:
            yield from _batches(parquet, chunk_rows(len(schema)))

    return lambda: _as_chunks(batches(), schema)


def read_feather(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    schema, batches, rows = _feather_schema(file), [], 0
    for batch in _feather_batches(file):
        check_size(rows := rows + len(batch), len(schema))
        batches.append(batch)
    return _from_arrow(pa.Table.from_batches(batches, schema))


def feather_chunks(file: TableFile, wanted: Collection[Hashable]) -> Chunks:
    schema = _feather_schema(file)
    step = chunk_rows(len(schema))

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in _feather_batches(file):
            yield from (batch.slice(start, step) for start in range(0, len(batch), step))

    return lambda: _as_chunks(batches(), schema)


def _open_parquet(stream: IO[bytes]) -> Any:
    """Open a local file without pre-buffering, which holds whole row groups and starts threads
    that abort the process if memory is short. From a bucket, it saves a request for each page."""
    import pyarrow.parquet as pq

    _register_periods()
    if isinstance(raw := getattr(stream, "raw", None), pa.NativeFile):
        return pq.ParquetFile(raw, pre_buffer=True)
    if isinstance(raw, io.FileIO):  # Through Python's file, threads would wait for each other.
        stream = pa.OSFile(os.fsencode(raw.name))
    return pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)


@cache
def _register_periods() -> None:
    pa.array(pd.array([], dtype="period[D]"))  # Until pandas registers periods, they are integers.


def _batches(parquet: Any, rows: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Read one row group after another, so that no more than one is buffered."""
    for group in range(parquet.num_row_groups):
        yield from parquet.iter_batches(rows, [group], columns, use_threads=False)


def _parquet_count(parquet: Any, stream: IO[bytes], source: str, tally: Tally) -> Count:
    """Count the size of a Parquet file's pages, and return what counts that of its cells."""
    metadata = parquet.metadata
    packed = _packed(stream, metadata.num_rows * len(parquet.schema_arrow))
    count = partial(tally.count, source, packed=packed)
    count(sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)))
    return count


def _packed(stream: IO[bytes], cells: int) -> int:
    """Count each cell as a packed byte too, since columns of few values take next to none."""
    return stream.seek(0, io.SEEK_END) + cells


def _may_swell(kind: pa.DataType) -> bool:
    """Tell whether Parquet may store a long cell once, and its reader copy it into many rows."""
    return not (pa.types.is_primitive(kind) or pa.types.is_dictionary(kind))


def _measured(parquet: Any, names: list[str], count: Count) -> Iterator[pa.RecordBatch]:
    """Yield these columns a few rows at a time, as long as their cells are within the limits."""
    if not names:
        return
    size, rows = 0, max(_MEASURED_ROWS, _MEASURED_CELLS // len(names))
    has_levels = any(
        pa.types.is_dictionary(field.type) for field in parquet.schema_arrow if field.name in names
    )
    for batch in _batches(parquet, rows, names):
        size += _bytes_of(batch) if has_levels else batch.get_total_buffer_size()
        count(size)
        yield batch


def _bytes_of(batch: pa.RecordBatch) -> int:
    return sum(
        _bytes_of_levels(cells)
        if pa.types.is_dictionary(cells.type)
        else cells.get_total_buffer_size()
        for cells in batch.columns
    )


def _bytes_of_levels(column: pa.Array | pa.ChunkedArray) -> int:
    """Return the bytes that a categorical column's text takes once it is in every row."""
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return 0
    size = 0
    for cells in getattr(column, "chunks", [column]):
        levels = simplify(cells.dictionary)
        size += pc.sum(pc.binary_length(levels).take(cells.indices)).as_py() or 0
    return size


def _feather_schema(file: TableFile) -> pa.Schema:
    _register_periods()
    with open_bytes(file.path) as stream, _open_feather(stream) as feather:
        return _checked(feather.schema, str(file.path))


def _open_feather(stream: IO[bytes]) -> Any:
    return pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))


def _feather_batches(file: TableFile) -> Iterator[pa.RecordBatch]:
    """Yield the batches as they are stored. One shows its size only once it is unpacked."""
    with open_bytes(file.path) as stream:
        size, packed = 0, _packed(stream, 0)
        with _open_feather(stream) as feather:
            for batch in map(feather.get_batch, range(feather.num_record_batches)):
                batch.validate(full=True)
                size += _bytes_of(batch)
                packed += batch.num_rows * batch.num_columns
                file.tally.count(str(file.path), size, packed)
                yield batch


def _checked(schema: pa.Schema, source: str) -> pa.Schema:
    check_size(0, len(schema))
    if len(set(schema.names)) < len(schema):
        raise AutoMLError(f"{source} has several columns of one name. Rename them.")
    return schema


def _as_chunks(batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> Iterator[RawTable]:
    rows_above = 0
    for batch in filter(len, batches):
        yield _from_arrow(batch, rows_above)
        rows_above += len(batch)
    if not rows_above:
        yield _from_arrow(schema.empty_table())


def _has_views(kind: pa.DataType) -> bool:
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    inner += [kind.value_type] if pa.types.is_dictionary(kind) else []
    return kind in _VIEWS or any(map(_has_views, inner))


def _from_arrow(table: pa.Table | pa.RecordBatch, rows_above: int = 0) -> RawTable:
    table.validate(full=True)  # Parquet does not check that its text is UTF-8.
    table = with_named_index(table, rows_above)
    categorical = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    orders = {name: order for name in categorical if (order := declared_order(table.column(name)))}
    # Few of Arrow's functions take the views in which polars writes text.
    columns = (simplify(cells) if _has_views(cells.type) else cells for cells in table.columns)
    return RawTable(
        tuple(table.column_names), tuple(columns), frozenset(categorical), orders=orders
    )
