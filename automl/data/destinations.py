"""Where predictions go: to a file, or to a table in a database."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from automl.data.buckets import check_is_path
from automl.data.database import EXAMPLES, Database, is_database
from automl.data.queries import QuerySource
from automl.data.sources import Source
from automl.data.table_spool import TableSpool
from automl.data.writing import WriteCounts, check_destination, write_file
from automl.messages import message, parameter
from automl.runtime.cells import simplify
from automl.runtime.errors import AutoMLError


class Destination(ABC):
    """A place for the predictions of a source's rows. Its `str` is safe to show."""

    @abstractmethod
    def check(self) -> None:
        """Refuse a place that cannot be written, or where something else would be destroyed."""

    @abstractmethod
    def write(self, frames: Iterable[pd.DataFrame]) -> WriteCounts:
        """Write one table from its chunks, so that it appears whole or not at all."""


def destination_of(
    output: str | os.PathLike[str] | None, table: str | None, source: Source
) -> Destination | None:
    """Return the place that a user's `output` and `output_table` name. Nothing is opened yet."""
    if not is_database(output):
        if table is not None:
            raise AutoMLError(
                message("{output_table} needs a database's URL as {output}, ")
                + f"such as {EXAMPLES}."
            )
        if output is None:
            return None
        check_is_path(os.fspath(output), "Write a local file, and copy it there.")
        return FileDestination(Path(output).expanduser(), source)
    database = Database(str(output))
    if table is None:
        raise AutoMLError(
            f"{database.shown} is a database. Name the table to write, as in "
            + parameter("output_table", "scores")
            + "."
        )
    return TableDestination(database, table, source)


@dataclass(frozen=True)
class FileDestination(Destination):
    path: Path
    source: Source

    def __str__(self) -> str:
        return str(self.path)

    def check(self) -> None:
        check_destination(self.path, self.source)

    def write(self, frames: Iterable[pd.DataFrame]) -> WriteCounts:
        return write_file(frames, self.path)


class TableDestination(Destination):
    def __init__(self, database: Database, name: str, source: Source) -> None:
        from automl.data.sql_tables import SqlTable

        self._table, self._source = SqlTable.named(database, name), source

    def __str__(self) -> str:
        return str(self._table)

    def check(self) -> None:
        self._table.check()

    def write(self, frames: Iterable[pd.DataFrame]) -> WriteCounts:
        """Wait for the last chunk, so that the types are known and the table is locked briefly."""
        chunks = _in_arrow(frames)
        first = next(chunks)
        spool = TableSpool(first.column_names)
        for chunk in chain([first], chunks):
            spool.add(chunk.columns)
        self._table.write(
            spool, self._source.uuids if isinstance(self._source, QuerySource) else ()
        )
        return WriteCounts(spool.rows)


def _in_arrow(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    for frame in frames:
        chunk = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        yield pa.table(list(map(_plain, chunk.columns)), chunk.column_names)


def _plain(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Spell out periods and categories, and widen floats, whose text would be read as doubles."""
    if isinstance(column.type, pa.BaseExtensionType):
        return simplify(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
