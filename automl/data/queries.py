"""The rows of a SQL query, as a `Source`."""

import gc
import zoneinfo
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

import pyarrow as pa

from automl.data import limits
from automl.data.database import EXAMPLES, Database, interruptibly, is_database
from automl.data.raw_table import RawTable
from automl.data.sources import Data, Source, as_source
from automl.data.sql_values import column_of
from automl.data.table_spool import TableSpool
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.text import byte_size

if TYPE_CHECKING:
    from sqlalchemy import Connection

_READING_WORDS = ("SELECT", "WITH", "VALUES", "TABLE")


def source_for(data: Data | None, query: str | None, option: str = "query") -> Source:
    """Return the source for `data` and the `query`, if any, that the user gave as `option`."""
    if query is None and data is not None and not is_database(data):
        return as_source(data)
    if not is_database(data):
        raise AutoMLError(
            parameter(option) + f" is for a database. Name one by its URL, such as {EXAMPLES}, "
            "or leave the query out."
        )
    database = Database(str(data))
    if query is None:
        raise AutoMLError(
            f"{database.shown} is a database. Say which rows to read, as in "
            + parameter(option, "SELECT * FROM customers")
            + "."
        )
    return QuerySource(database, _one_statement(query, option))


def query_of(data: Data | None) -> str | None:
    """Return the SQL that gives these rows, or None if they come from no database."""
    return data.query if isinstance(data, QuerySource) else None


class QuerySource(Source):
    """The rows of a query, which is run once.

    A second run might give other rows, or another order, so they are kept in a temporary file.
    """

    noun = "query"

    def __init__(self, database: Database, query: str) -> None:
        self.database, self.query, self.location = database, query, database.shown
        self.uuids: set[str] = set()  # the columns whose text is of that type in the database
        self._spool: TableSpool | None = None

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        spool = self._fetched(whole=True)
        _check_fits(spool)
        return _raw(pa.concat_tables(spool).combine_chunks())

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        return map(_raw, self._fetched(whole=False))

    def reads_from(self, path: Path) -> bool:
        return self.database.is_file(path)

    def _fetched(self, *, whole: bool) -> TableSpool:
        if self._spool is None:
            problem = f"Cannot run the query on {self.location}"
            with self.database.reading(problem) as connection, _collector_paused():
                self._spool = self._fetch(connection, whole=whole)
        return self._spool

    def _fetch(self, connection: "Connection", *, whole: bool) -> TableSpool:
        zone = _zone_of(connection)
        # The query goes to the driver as it is, so neither % nor : marks a parameter.
        options = {"stream_results": True, "no_parameters": True}
        execute = partial(connection.exec_driver_sql, self.query, execution_options=options)
        with interruptibly(connection, execute) as result:
            spool = TableSpool(_checked_names(list(result.keys())))
            fetch = partial(result.fetchmany, limits.chunk_rows(len(spool.names)))
            while rows := interruptibly(connection, fetch):
                columns = dict(zip(spool.names, zip(*rows, strict=True), strict=True))
                spool.add([column_of(values, zone) for values in columns.values()])
                for name, values in columns.items():
                    if isinstance(next(filter(None, values), None), UUID):
                        self.uuids.add(name)
                if whole:
                    _check_fits(spool)
        return spool


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector. Rows hold no cycles, and looking for any takes half the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _raw(table: pa.Table) -> RawTable:
    return RawTable(tuple(table.column_names), tuple(table.columns))


def _one_statement(query: str, option: str) -> str:
    """Return the query without its semicolon, and refuse any SQL but one statement that reads.

    A second statement could end the read-only transaction, and some databases have none.
    """
    from sqlparse import lexer, tokens

    words, ends, position = list[str](), list[int](), 0
    # As in MySQL alone, sqlparse takes a backslash for an escape and a hash for a comment.
    for kind, text in lexer.tokenize(query.replace("\\", " ").replace("#", " ")):
        if text == ";":
            ends.append(position)
        elif kind not in tokens.Whitespace and kind not in tokens.Comment and text != "(":
            words.append("" if ends else text.upper())
        position += len(text)
    if not words or not all(words) or words[0] not in _READING_WORDS:
        raise AutoMLError(
            parameter(option) + " must be one statement that only reads, such as "
            "SELECT * FROM customers."
        )
    return query[: min(ends, default=None)].strip()


def _zone_of(connection: "Connection") -> str:
    """Return the time zone in which the database shows times, if it has a name, or else UTC."""
    if connection.dialect.name != "postgresql":
        return "UTC"
    zone = str(connection.exec_driver_sql("SHOW TimeZone").scalar()).removeprefix("Etc/")
    return zone if zone == "UTC" or zone in zoneinfo.available_timezones() else "UTC"


def _checked_names(names: list[str]) -> list[str]:
    limits.check_size(0, len(names))
    if not names:
        raise AutoMLError(message("{query} gives no columns. Name some after SELECT."))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise AutoMLError(
            f"More than one column of the query is named {listing(repeated)}. Rename them with AS."
        )
    return names


def _check_fits(spool: TableSpool) -> None:
    limits.check_size(spool.rows, len(spool.names))
    if spool.bytes > limits.MAX_TABLE_BYTES:
        raise AutoMLError(
            f"The query gives more than {byte_size(limits.MAX_TABLE_BYTES)}, which is the limit. "
            "Select fewer rows or columns."
        )
