"""Finds, creates and opens the MLflow store."""

import os
import re
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, make_url
from sqlalchemy.exc import SQLAlchemyError

from automl.runtime.errors import AutoMLError
from automl.tracking.environment import environment, errors_only
from automl.tracking.interrupts import uninterrupted

DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"

_PASSWORDS = (
    re.compile(r"(?P<kept>://[^:/@]*):(?P<password>.*)(?=@)"),
    re.compile(r"(?P<kept>[?&;](?:password|pwd)=)(?P<password>[^&;]*)", re.IGNORECASE),
)
_STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)
_URI_ADVICE = "A tracking URI looks like sqlite:///runs.db or http://localhost:5000."


@dataclass(frozen=True)
class Store:
    """An open store. `uri` may hold a password, so print `shown_uri` or `place` instead."""

    uri: str = field(repr=False)
    client: MlflowClient = field(repr=False)
    shown_uri: str | None  # what another command needs as --tracking-uri; None for the default
    file: Path | None  # the database, if it is SQLite

    @property
    def place(self) -> str:
        return str(self.file or self.shown_uri)

    def explaining(self, action: str) -> AbstractContextManager[None]:
        """Within the block, a failure of the store becomes "Cannot <action> ..."."""
        return _explaining(f"Cannot {action} the MLflow store at {self.place}", self.uri)

    @contextmanager
    def writing(self, action: str = "write to") -> Iterator[None]:
        """As `explaining`, and Ctrl-C waits for the end of the block."""
        with uninterrupted(), self.explaining(action):
            yield


def open_store(tracking_uri: str | None, *, create: bool) -> Store:
    """Open the given store, or else that in MLFLOW_TRACKING_URI, or else the default one.

    The default is `mlflow.db` in the current folder. With `create=False` the folders above are
    searched too, and a missing store is an error.
    """
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        file = Path.cwd() / DATABASE if create else _nearest_database()
        return _open_sqlite(URL.create("sqlite"), file, create=create, is_default=True)
    if not uri.startswith(("sqlite:", "sqlite+")):
        return _open_remote(uri)
    url = make_url(uri) if ":///" in uri else None
    if url is None or not url.database or url.database == ":memory:":
        raise AutoMLError(f"The tracking URI {uri!r} names no file. {_URI_ADVICE}")
    file = Path(url.database).expanduser().absolute()
    return _open_sqlite(url, file, create=create, is_default=False)


def without_password(uri: str) -> str:
    for pattern in _PASSWORDS:
        uri = pattern.sub(r"\g<kept>", uri)
    return uri


def _nearest_database() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / DATABASE).is_file():
            return folder / DATABASE
    raise AutoMLError(
        f"There is no {DATABASE} in {here} or a folder above it. Run `automl search` first, "
        "or name the store with --tracking-uri or MLFLOW_TRACKING_URI."
    )


def _open_sqlite(url: URL, file: Path, *, create: bool, is_default: bool) -> Store:
    uri = url.set(database=file.as_posix()).render_as_string()
    with _explaining(f"Cannot open the MLflow store at {file}", uri):
        if file.exists():
            _check_is_store(file)
        elif create:
            _create_database(file)
        else:
            raise AutoMLError(f"There is no MLflow store at {file}. Check the tracking URI.")
        return Store(uri, MlflowClient(uri), None if is_default else uri, file)


def _check_is_store(file: Path) -> None:
    """MLflow would add its tables to any database that it is pointed at."""
    query = "SELECT count(*) FROM sqlite_master WHERE name IN ('alembic_version', 'experiments')"
    with closing(sqlite3.connect(file, timeout=20)) as connection:
        (tables,) = connection.execute(query).fetchone()
    if tables != 2:
        raise AutoMLError(
            f"{file} is not an MLflow store. Move it away, or name another with --tracking-uri."
        )


def _create_database(file: Path) -> None:
    """Build the database aside and then give it its name, so that nobody sees half of one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}-") as folder:
        draft = Path(folder, file.name)
        _write_empty_store(draft, artifacts=file.parent / ARTIFACTS)
        try:
            file.hardlink_to(draft)  # unlike a rename, never replaces another process's store
        except OSError:
            if not file.exists():  # a file system without hard links
                draft.rename(file)


def _write_empty_store(file: Path, artifacts: Path) -> None:
    """MLflow builds its tables by some seventy migrations, which in memory wait for no disk."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    shared = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with (
        closing(sqlite3.connect(shared, uri=True)) as memory,
        environment(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="QueuePool"),  # or SQLAlchemy warns
        errors_only("mlflow.store.db.utils"),
    ):
        SqlAlchemyStore(f"sqlite:///{shared}&uri=true", artifacts.as_uri()).engine.dispose()
        with closing(sqlite3.connect(file)) as disk:
            memory.backup(disk)


def _open_remote(uri: str) -> Store:
    shown = without_password(uri)
    if ":" not in uri and uri != "databricks":
        raise AutoMLError(f"{shown!r} is not a tracking URI. {_URI_ADVICE}")
    # MLflow's own retries would take minutes to report a mistyped address.
    impatient = environment(MLFLOW_HTTP_REQUEST_MAX_RETRIES="1", MLFLOW_HTTP_REQUEST_TIMEOUT="15")
    # An ImportError here is a missing database driver, and a ValueError a malformed address.
    errors = (*_STORE_ERRORS, ImportError, ValueError)
    with _explaining(f"Cannot open the MLflow store at {shown}", uri, errors), impatient:
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
    return Store(uri, client, shown, None)


@contextmanager
def _explaining(
    problem: str, uri: str, errors: tuple[type[Exception], ...] = _STORE_ERRORS
) -> Iterator[None]:
    try:
        yield
    except errors as error:
        # "from None", because the original's text may hold the password.
        raise AutoMLError(f"{problem}: {_cause(error, uri)}") from None


def _cause(error: BaseException, uri: str) -> str:
    """The first line of the innermost error, which is the one that says what went wrong."""
    while inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner
    text = str(error)
    for pattern in _PASSWORDS:
        if (match := pattern.search(uri)) and (password := match["password"]):
            text = text.replace(password, "***").replace(unquote(password), "***")
    return text.strip().partition("\n")[0][:300] or type(error).__name__
