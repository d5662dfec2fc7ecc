"""Finds, creates and opens the MLflow store."""

import atexit
import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from sqlalchemy import URL, NullPool, create_engine, inspect, make_url

from automl.data.drafts import draft_of
from automl.execution.file_systems import is_local
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.text import without_password
from automl.tracking.compatibility import check_is_current, check_is_not_databricks
from automl.tracking.environment import environment, errors_only, uninterrupted
from automl.tracking.failures import STORE_ERRORS, explaining, reaching
from automl.tracking.mlflow_internals import has_tables, tracking_engine
from automl.tracking.relocation import SearchIsRunning, paths_held, recorded_home, relocate, settle
from automl.tracking.remote import Remote

T = TypeVar("T")

DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"

_SQLITE = ("sqlite:", "sqlite+")
_READ_ONLY = ("SQLITE_READONLY", "SQLITE_CANTOPEN")
_URI_ADVICE = "A tracking URI looks like sqlite:///runs.db or http://localhost:5000."


@dataclass(frozen=True)
class Store:
    """An open store. `uri` may hold a password, so print `shown_uri` or `place` instead."""

    uri: str = field(repr=False)
    client: MlflowClient = field(repr=False)
    shown_uri: str | None  # what another command needs to open it; None for the default
    file: Path | None  # the database, if it is SQLite
    registry: "Store | None" = None  # where `client` registers models, if not in this store
    unused_registry_uri: str | None = None  # a MLFLOW_REGISTRY_URI that does not apply
    busy_home: Path | None = None  # the path under which a running search knows its `mlruns`

    @property
    def place(self) -> str:
        return str(self.file or self.shown_uri)

    def explaining(self, action: str) -> AbstractContextManager[None]:
        """Turn a failure of the store within the block into an error that names `action`."""
        return explaining(f"Cannot {action} the MLflow store at {self.place}")

    @contextmanager
    def writing(self, action: str = "write to") -> Iterator[None]:
        """Explain a failure as `explaining` does, and hold Ctrl-C back until the block ends."""
        with uninterrupted(), self.explaining(action):
            if self.busy_home:
                raise _in_use(self.place, self.busy_home)
            if self.file and not self.file.exists():  # artifacts would go on to the old folder
                raise AutoMLError(
                    f"The MLflow store at {self.file} was moved or deleted while in use. If it "
                    "was moved, run the command again where it is now."
                )
            yield

    @contextmanager
    def held_in_place(self) -> Iterator[None]:
        """During the block, no command that finds the store under another path relocates it."""
        with ExitStack() as stack:
            if self.file:
                with self.writing():
                    stack.enter_context(paths_held(self.file.parent / ARTIFACTS))
                    home = recorded_home(self.file)
                if home and home != self.file.parent / ARTIFACTS:  # relocated since we opened it
                    raise _in_use(self.place, home)
            yield

    def patiently(self, call: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
        """Make a call that survives a brief absence of the server, as those of `client` do."""
        if isinstance(self.client, Remote):
            return self.client.patiently(call, *arguments, **options)
        return call(*arguments, **options)

    def download(self, location: str, folder: str | Path) -> Path:
        """Copy the artifact at `location`, a file or a folder, into `folder`."""
        options = {"dst_path": str(folder), "tracking_uri": self.uri}
        with environment(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"), reaching(location):
            return Path(self.patiently(download_artifacts, location, **options))


def all_pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Yield all that one of the client's `search_` methods finds."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


def open_store(tracking_uri: str | None, *, create: bool) -> Store:
    """Open the given store, or else that in MLFLOW_TRACKING_URI, or else the default one.

    The default is `mlflow.db` in the current folder. With `create=False` the folders above are
    searched too, and a missing store is an error.

    A store is its own registry. MLFLOW_REGISTRY_URI counts only beside MLFLOW_TRACKING_URI, or
    a trial run in a scratch store would move the champions of the registry that it names.
    """
    uri, registry_uri = _given_uri(tracking_uri), os.environ.get("MLFLOW_REGISTRY_URI", "").strip()
    if uri and not tracking_uri and registry_uri not in ("", uri):
        check_is_not_databricks(uri)  # before the registry is made
        return _open(uri, create=create, registry=_open(registry_uri, create=create))
    store = _open(uri, create=create)
    if registry_uri in ("", uri, store.uri):
        return store
    return replace(store, unused_registry_uri=without_password(registry_uri))


def _open(uri: str, *, create: bool, registry: Store | None = None) -> Store:
    if not uri:
        file = Path.cwd() / DATABASE if create else _nearest_database()
        return _open_sqlite(URL.create("sqlite"), file.resolve(), create=create, is_default=True)
    if not uri.startswith(_SQLITE):
        return _open_remote(uri, registry, create=create)
    return _open_sqlite(*_parse_sqlite(uri), registry, create=create, is_default=False)


def would_create(tracking_uri: str | None) -> bool:
    """Tell whether `open_store` would make a new file."""
    uri = _given_uri(tracking_uri) or f"sqlite:///{DATABASE}"
    # Path.exists would raise for a folder that cannot be read, which opening it explains better.
    return uri.startswith(_SQLITE) and not os.path.exists(_parse_sqlite(uri)[1])  # noqa: PTH110


def _given_uri(tracking_uri: str | None) -> str:
    return (tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "")).strip()


def _parse_sqlite(uri: str) -> tuple[URL, Path]:
    url = make_url(uri) if uri.partition(":")[2].startswith("///") else None
    if url is None or not url.database or url.database == ":memory:":
        shown = without_password(uri)
        raise AutoMLError(f"The tracking URI {shown!r} names no file. {_URI_ADVICE}")
    return url, Path(url.database).expanduser().resolve()


def _nearest_database() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / DATABASE).is_file():
            return folder / DATABASE
    raise AutoMLError(
        f"There is no {DATABASE} in {here} or a folder above it. Run `automl search` first, "
        + message("or name the store with {tracking_uri} or MLFLOW_TRACKING_URI.")
    )


def _open_sqlite(
    url: URL, file: Path, registry: Store | None = None, *, create: bool, is_default: bool
) -> Store:
    uri = url.set(database=file.as_posix()).render_as_string()
    shown, busy_home = None if is_default else without_password(uri), None
    if registry and registry.file == file:
        registry = None
    with explaining(f"Cannot open the MLflow store at {file}"):
        if file.exists():
            _check_is_store(file, without_password(uri))
            _leave_write_ahead_log(file)
        elif create:
            _create_database(file)
        else:
            raise AutoMLError(f"There is no MLflow store at {file}. Check the tracking URI.")
        home, artifacts = recorded_home(file), file.parent / ARTIFACTS
        if home != artifacts and (home or create):
            try:
                relocate(file, artifacts)
            except SearchIsRunning:
                busy_home = home or artifacts
                if create:
                    raise _in_use(str(file), busy_home) from None
                uri = _relocated_copy(file, artifacts)
            except sqlite3.OperationalError as error:
                if create or not error.sqlite_errorname.startswith(_READ_ONLY):
                    raise
                uri = _relocated_copy(file, artifacts)
        client = MlflowClient(uri, registry.uri if registry else uri)
        return Store(uri, client, shown, file, registry, busy_home=busy_home)


def _in_use(place: str, home: Path) -> AutoMLError:
    return AutoMLError(
        f"The MLflow store at {place} is in use under another path, {home.parent}. Until the "
        "search that runs there ends, it can only be read from here."
    )


def _relocated_copy(file: Path, artifacts: Path) -> str:
    """Return the URI of a read-only copy with corrected paths, for an unchangeable database."""
    folder = tempfile.mkdtemp(prefix="automl-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder, file.name)
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    settle(copy, artifacts)
    # With its slashes encoded, or MLflow would make a folder named "file:".
    database = f"file:{quote(copy.as_posix(), safe='')}"
    url = URL.create("sqlite", database=database, query={"mode": "ro", "uri": "true"})
    return url.render_as_string()


def _check_is_store(file: Path, shown_uri: str) -> None:
    """Refuse other databases, since MLflow would add its tables to any, and migrate an old one."""
    url = URL.create("sqlite", database=file.as_posix())
    with create_engine(url, poolclass=NullPool, connect_args={"timeout": 20}).connect() as database:
        if not (has_tables(database) and inspect(database).has_table("alembic_version")):
            raise AutoMLError(
                f"{file} is not an MLflow store. "
                + message("Move it away, or name another with {tracking_uri}.")
            )
        check_is_current(database, shown_uri)


def _leave_write_ahead_log(file: Path) -> None:
    """End the WAL mode that a killed search leaves, since it is unsafe off a local disk."""
    if is_local(file):
        return
    try:
        with closing(sqlite3.connect(file, timeout=20)) as connection:
            if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
                connection.execute("PRAGMA journal_mode = delete")
    except sqlite3.OperationalError as error:  # one that is only read-only can do no harm
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise AutoMLError(
                f"The MLflow store at {file} is open elsewhere in SQLite's WAL mode, in which "
                "using it through a shared folder could corrupt it. Stop the other program, or "
                "share the store through a tracking server."
            ) from None


def _create_database(file: Path) -> None:
    """Build the database under a temporary name, so that no process opens an unfinished one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    content = _empty_store(artifacts=file.parent / ARTIFACTS)
    with draft_of(file) as draft:
        draft.write_bytes(content)
        settle(draft, file.parent / ARTIFACTS)  # whose commit also flushes the file to the disk
        try:
            file.hardlink_to(draft)  # unlike a rename, never replaces another process's store
        except OSError:
            if not file.exists():  # a file system without hard links
                draft.rename(file)


def _empty_store(artifacts: Path) -> bytes:
    """Return an empty database. MLflow runs some seventy migrations, which are faster in memory."""
    shared = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with (
        closing(sqlite3.connect(shared, uri=True)) as memory,
        environment(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="QueuePool"),  # or SQLAlchemy warns
        errors_only("mlflow.store.db.utils"),
    ):
        tracking_engine(f"sqlite:///{shared}&uri=true", artifacts.as_uri()).dispose()
        return memory.serialize()


def _open_remote(uri: str, registry: Store | None, *, create: bool) -> Store:
    shown = without_password(uri)
    check_is_not_databricks(uri)
    if ("://" if "@" in uri else ":") not in uri:
        raise AutoMLError(f"{shown!r} is not a tracking URI. {_URI_ADVICE}")
    # An ImportError here is a missing database driver, and a ValueError a malformed address.
    errors = (*STORE_ERRORS, ImportError, ValueError)
    with explaining(f"Cannot open the MLflow store at {shown}", errors):
        remote = Remote(uri, registry.uri if registry else None, create=create)
    return Store(remote.uri, cast(MlflowClient, remote), shown, None, registry)
