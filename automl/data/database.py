"""A database that a SQLAlchemy URL names, and its transactions for reading and for writing."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

from automl.runtime.errors import AutoMLError
from automl.text import with_password_encoded, without_password, without_passwords

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

T = TypeVar("T")

EXAMPLES = "postgresql://user@host/name or sqlite:///file.db"
PATIENCE_SECONDS = 30  # for a server to answer, or for a SQLite file to be unlocked

# A mistyped URL counts too, or the message about a missing file would show its password.
_SCHEME = re.compile(r"\s*([A-Za-z][\w+:-]+):/")
_FILE_SCHEMES = {"file", "ftp", "http", "https", "s3", "s3a", "gs", "az", "abfs", "abfss", "hdfs"}

# Other databases have no such statement, and rely on the rollback that ends every reading.
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    **dict.fromkeys(("postgresql", "mysql", "mariadb", "oracle"), "SET TRANSACTION READ ONLY"),
}


def is_database(location: object) -> bool:
    """Tell whether this is meant as a database's URL, rather than as the place of a file."""
    found = _SCHEME.match(os.fsdecode(location)) if isinstance(location, str | Path) else None
    return found is not None and found[1].lower() not in _FILE_SCHEMES


class Database:
    """A database, which is connected to only for the length of a transaction.

    `shown` is its URL without the password, and `file` is the path of a SQLite database.
    """

    def __init__(self, location: str) -> None:
        self._url = url = _parsed(location)
        self.shown = without_password(location.strip())
        self.file = _file_of(url) if url.get_backend_name() == "sqlite" else None

    def is_file(self, path: Path) -> bool:
        return bool(self.file and self.file.exists() and path.exists() and path.samefile(self.file))

    @contextmanager
    def reading(self, problem: str) -> Iterator["Connection"]:
        """Open a transaction that can change nothing. Its errors start with `problem`."""
        if self.file and not self.file.is_file():  # SQLite would create it
            raise AutoMLError(
                f"There is no SQLite file {self.file}. Write sqlite:/// before a relative path, "
                "and sqlite://// before one from the root."
            )
        with self._connected(problem) as connection:
            if statement := _READ_ONLY.get(connection.dialect.name):
                connection.exec_driver_sql(statement)
            yield connection

    @contextmanager
    def writing(self, problem: str) -> Iterator["Connection"]:
        """Open a transaction that is committed if the block ends without an error."""
        with self._connected(problem) as connection:
            if self.file:  # Python's driver would begin only after a CREATE or a DROP
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def _connected(self, problem: str) -> Iterator["Connection"]:
        engine = self._engine()
        advice = "Check the URL, the password, and that the database is there."
        with _explaining(engine, f"Cannot connect to {self.shown}", advice, TypeError):
            connection = engine.connect()
        with _explaining(engine, problem), connection:
            yield connection

    def _engine(self) -> "Engine":
        import sqlalchemy

        try:
            return sqlalchemy.create_engine(
                self._url, poolclass=sqlalchemy.NullPool, hide_parameters=True
            )
        except sqlalchemy.exc.NoSuchModuleError:
            problem = (
                f"SQLAlchemy knows no database called {self._url.drivername}. Check the spelling, "
                "or install the package that adds it."
            )
        except ImportError as error:
            problem = f"its driver, {error.name}, is not installed. " + (
                "Install automl with its extra [postgres], and start the URL with postgresql://."
                if self._url.get_backend_name() == "postgresql"
                else "Install it, or name another, as in mysql+pymysql://."
            )
        except (sqlalchemy.exc.ArgumentError, ValueError) as error:
            problem = f"{_cause_of(error)}."
        raise AutoMLError(f"Cannot connect to {self.shown}: {problem}")


def interruptibly(connection: "Connection", call: Callable[[], T]) -> T:
    """Make a call that waits for the database, and have Ctrl-C cancel its statement.

    A driver heeds no signal while it waits, so it waits in another thread.
    """
    driver = connection.connection.driver_connection
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(call).result()
        except KeyboardInterrupt:
            if cancel := getattr(driver, "cancel", None) or getattr(driver, "interrupt", None):
                cancel()
            raise


def _parsed(location: str) -> "URL":
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(with_password_encoded(str(location).strip()))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        # It is not shown, since there is no telling which part of it is a password.
        raise AutoMLError(f"The database's URL is not valid. Write it as {EXAMPLES}.") from None
    if url.drivername in ("postgres", "postgresql"):  # SQLAlchemy's default depends on its version
        driver = "psycopg" if find_spec("psycopg") and not find_spec("psycopg2") else "psycopg2"
        url = url.set(drivername=f"postgresql+{driver}")
    if url.drivername.startswith("postgresql+psycopg") and "PGCONNECT_TIMEOUT" not in os.environ:
        url = url.set(query={"connect_timeout": str(PATIENCE_SECONDS), **url.query})
    if url.get_backend_name() == "sqlite":
        query = {"timeout": str(PATIENCE_SECONDS), **url.query, "check_same_thread": "false"}
        # Unlike pathlib's, this function leaves the name of an unknown user as it is.
        url = url.set(database=os.path.expanduser(url.database or ""), query=query)  # noqa: PTH111
    return url


def _file_of(url: "URL") -> Path:
    name = url.database or ""
    if "uri" in url.query:
        name = unquote(name.removeprefix("file:"))
    if name in ("", ":memory:") or url.query.get("mode") == "memory":
        raise AutoMLError(
            "The SQLite URL names no file. Write it with three slashes, as sqlite:///file.db."
        )
    return Path(name)


@contextmanager
def _explaining(
    engine: "Engine", problem: str, advice: str = "", *others: type[Exception]
) -> Iterator[None]:
    """Turn the errors of SQLAlchemy and of the driver into a message that holds no password."""
    from sqlalchemy.exc import SQLAlchemyError

    driver: Any = engine.dialect.dbapi
    try:
        yield
    except AutoMLError:
        raise
    # A driver raises Python's own errors for a value that it cannot convert, such as the year 0.
    except (SQLAlchemyError, driver.Error, ValueError, OverflowError, *others) as error:
        raise AutoMLError(f"{problem}: {_cause_of(error)}. {advice}".strip()) from None


def _cause_of(error: Exception) -> str:
    """Return the first line of what the driver said. The others quote statements and rows."""
    text = without_passwords(str(getattr(error, "orig", None) or error)).strip()
    return text.partition("\n")[0].rstrip(". ") or type(error).__name__
