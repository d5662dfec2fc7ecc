"""Writes a table to a database in one transaction, and replaces only a table that it wrote."""

import csv
import hashlib
import io
import json
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from automl.data.database import Database
from automl.data.sql_values import column_of
from automl.data.table_spool import TableSpool
from automl.messages import message, parameter
from automl.runtime.cells import TEXT
from automl.runtime.errors import AutoMLError

MAX_FLOAT_DIGITS = 15  # SQLite keeps a decimal as a float, so a longer one is written as text

_PLAIN_TYPES: tuple[tuple[Any, Any], ...] = (
    (pa.types.is_boolean, sa.Boolean()),
    (pa.types.is_integer, sa.BigInteger()),
    (pa.types.is_floating, sa.Double()),
    (pa.types.is_date, sa.Date()),
    (pa.types.is_time, sa.Time()),
    (pa.types.is_duration, sa.Interval()),
    (pa.types.is_binary, sa.LargeBinary()),
    (pa.types.is_large_binary, sa.LargeBinary()),
)


@dataclass(frozen=True)
class SqlTable:
    """A table in a database, which may not be there yet.

    A table that automl creates has a constraint that is always met, and whose name is a digest of
    the table's name and its columns' names. So a table stops being automl's to replace once it is
    renamed, copied, or given a column.
    """

    database: Database
    name: str
    schema: str | None

    @classmethod
    def named(cls, database: Database, written: str) -> "SqlTable":
        """Take `table` or `schema.table`. A part that holds a dot stands in double quotes."""
        parts: list[str] = []
        with suppress(csv.Error):
            [parts] = csv.reader([written], delimiter=".", strict=True)
        if not 1 <= len(parts) <= 2 or not all(
            part.strip() and part.isprintable() for part in parts
        ):
            raise AutoMLError(
                parameter("output_table") + f" is {written!r}. Give a name such as scores or "
                "reports.scores, with double quotes around a part that holds a dot."
            )
        return cls(database, parts[-1], parts[0] if len(parts) == 2 else None)

    def __str__(self) -> str:
        name = self.name if self.schema is None else f"{self.schema}.{self.name}"
        return f"the table {name!r} of {self.database.shown}"

    def check(self) -> None:
        """Refuse, before any work is done, a table that is another's or has no place to go."""
        file = self.database.file
        if file and not file.exists() and self.schema is None:
            if not file.parent.is_dir():
                raise AutoMLError(
                    f"There is no folder {file.parent}" + message(" for {output}. Create it first.")
                )
            return
        with self.database.reading(f"Cannot write {self}") as connection:
            _check_lengths([self.name], connection.dialect)
            self._own_columns(connection)

    def write(self, spool: TableSpool, uuids: Collection[str] = ()) -> None:
        """Make the spool's rows the table's only ones. `uuids` names the columns of that type.

        A table whose columns stay the same is refilled, which keeps its views, indexes and grants.
        """
        with self.database.writing(f"Cannot write {self}") as connection:
            dialect = connection.dialect
            _check_lengths([self.name, *spool.names], dialect)
            table = self._declared(spool.schema, uuids, dialect)
            if (found := self._own_columns(connection)) is None:
                table.create(connection)
            elif _can_hold(found, table, spool.schema, dialect):
                if dialect.name == "postgresql":  # or two jobs at once would both leave their rows
                    name = dialect.identifier_preparer.format_table(table)
                    connection.exec_driver_sql(f"LOCK TABLE {name} IN EXCLUSIVE MODE")
                connection.execute(table.delete())
            else:
                table.drop(connection)
                table.create(connection)
            fill = _copy if _can_copy(table, dialect) else _insert
            for chunk in filter(len, spool):
                fill(connection, table, _storable(chunk, table))

    def _declared(self, fields: pa.Schema, uuids: Collection[str], dialect: sa.Dialect) -> sa.Table:
        columns = (
            # The key names the column's parameter, which not every name could do.
            sa.Column(
                field.name,
                _sql_type(field.type, dialect, is_uuid=field.name in uuids),
                key=f"c{at}",
                quote=True,
            )
            for at, field in enumerate(fields)
        )
        mark = sa.CheckConstraint("1 = 1", name=self._mark(fields.names))
        return sa.Table(self.name, sa.MetaData(), *columns, mark, schema=self.schema)

    def _mark(self, names: Iterable[str]) -> str:
        digest = hashlib.sha256(json.dumps([self.name, *names]).encode()).hexdigest()
        return f"automl_wrote_{digest[:16]}"

    def _own_columns(self, connection: sa.Connection) -> dict[str, Any] | None:
        """Return the columns' types, or None if there is no table. Refuse another's table."""
        inspector = sa.inspect(connection)
        if self.schema is not None and not inspector.has_schema(self.schema):
            raise AutoMLError(
                f"There is no schema {self.schema!r} in {self.database.shown}. Create it first."
            )
        if not inspector.has_table(self.name, self.schema):
            return None
        with suppress(sa.exc.NoSuchTableError, NotImplementedError):  # no mark can be found
            checks = inspector.get_check_constraints(self.name, self.schema)
            columns = inspector.get_columns(self.name, self.schema)
            types = {column["name"]: column["type"] for column in columns}
            if self._mark(types) in (check["name"] for check in checks):
                return types
        raise AutoMLError(
            f"Will not replace {self}, since automl did not write it with that name and those "
            + message("columns. Choose another {output_table}, or drop the table yourself.")
        )


def _check_lengths(names: Iterable[str], dialect: sa.Dialect) -> None:
    limit = dialect.max_identifier_length
    for name in (name for name in names if len(name.encode(errors="replace")) > limit):
        raise AutoMLError(
            f"The name {name!r} is longer than the {limit} bytes that the database allows. "
            + message("Shorten it, or give a file as {output}.")
        )


def _sql_type(kind: pa.DataType, dialect: sa.Dialect, *, is_uuid: bool) -> Any:
    is_sqlite = dialect.name == "sqlite"
    if is_uuid and dialect.supports_native_uuid:
        return sa.Uuid(as_uuid=False)
    if pa.types.is_timestamp(kind):  # SQLAlchemy would drop the offset in SQLite
        return sa.Text() if kind.tz and is_sqlite else sa.DateTime(timezone=bool(kind.tz))
    if pa.types.is_duration(kind) and dialect.name != "postgresql":  # it would become a date
        return sa.Text()
    if pa.types.is_decimal(kind) or kind == pa.uint64():
        digits, scale = getattr(kind, "precision", 20), getattr(kind, "scale", 0)
        if is_sqlite and digits > MAX_FLOAT_DIGITS:
            return sa.Text()
        # Where no digits need stating, the type stays the same from one month to the next.
        return sa.Numeric(digits, scale).with_variant(sa.Numeric(), "postgresql", "sqlite")
    return next((sql_type for is_kind, sql_type in _PLAIN_TYPES if is_kind(kind)), sa.Text())


def _can_hold(
    found: dict[str, Any], table: sa.Table, fields: pa.Schema, dialect: sa.Dialect
) -> bool:
    """Tell whether the columns that were found are the table's. One of gaps suits any type."""
    return list(found) == fields.names and all(
        kind == pa.null() or found[column.name].compile(dialect) == column.type.compile(dialect)
        for column, kind in zip(table.columns, fields.types, strict=True)
    )


def _storable(chunk: pa.Table, table: sa.Table) -> pa.Table:
    """Write as text the values of each column that has no type of its own in the database."""
    columns = {}
    for cells, column in zip(chunk.columns, table.columns, strict=True):
        if isinstance(column.type, sa.Text) and cells.type not in (TEXT, pa.string()):
            values = cells.to_pylist()
            if not pa.types.is_nested(cells.type):
                values = [None if value is None else str(value) for value in values]
            cells = column_of(values)
        elif getattr(cells.type, "tz", None):  # a local time's offset may be rounded or dropped
            cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))
        columns[column.key] = cells
    return pa.table(columns)


def _insert(connection: sa.Connection, table: sa.Table, chunk: pa.Table) -> None:
    connection.execute(table.insert(), chunk.to_pylist())


def _can_copy(table: sa.Table, dialect: sa.Dialect) -> bool:
    """Tell whether PostgreSQL's COPY can take the rows as CSV, which is faster than INSERT."""
    unspelled = sa.LargeBinary | sa.Interval  # which Arrow does not write as PostgreSQL reads them
    return dialect.driver == "psycopg2" and not any(
        isinstance(column.type, unspelled) for column in table.columns
    )


def _copy(connection: sa.Connection, table: sa.Table, chunk: pa.Table) -> None:
    text = io.BytesIO()
    pyarrow.csv.write_csv(chunk, text, pyarrow.csv.WriteOptions(include_header=False))
    text.seek(0)
    # The name is escaped for a statement with parameters, and COPY has none.
    name = connection.dialect.identifier_preparer.format_table(table).replace("%%", "%")
    with closing(connection.connection.cursor()) as cursor:
        cursor.copy_expert(f"COPY {name} FROM STDIN (FORMAT csv, ENCODING 'UTF8')", text)
