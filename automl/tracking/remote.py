"""Talks to a store that may stop answering: a tracking server or a database server.

MLflow counts retries, not seconds. It waits minutes for a server that is gone, and does not repeat
a new run at all if the connection breaks. So its retries are switched off in favour of a deadline.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, TypeVar

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from automl.runtime.errors import AutoMLError
from automl.text import with_password_encoded, without_password
from automl.tracking.compatibility import check_can_log_models, check_is_current
from automl.tracking.environment import environment, errors_only
from automl.tracking.failures import STORE_ERRORS, cause_of, keep_passwords_out_of_logs
from automl.tracking.mlflow_internals import has_tables

T = TypeVar("T")

PATIENCE_SECONDS = 30.0
OPENING_SECONDS = 5.0  # shorter, since the likeliest cause is a mistyped address

_REQUEST_SECONDS, _PROBE_SECONDS, _PAUSE_SECONDS = 25, 5, 0.5
_TIMEOUTS = {"MLFLOW_HTTP_REQUEST_TIMEOUT", "PGCONNECT_TIMEOUT"} - set(os.environ)  # or the user's
_DATABASES = ("postgresql", "mysql", "mssql")
_CREATION_LOCK = 0x6D6C666C6F77  # any number that other users of the database will not choose


class Remote:
    """A connection that waits out a brief absence of its server. `uri` may hold a password."""

    def __init__(self, uri: str, registry_uri: str | None, *, create: bool) -> None:
        self.uri, self.shown_uri = with_password_encoded(uri), without_password(uri)
        self._absence, self._given_up = "", -math.inf
        if self.uri != self.shown_uri:
            keep_passwords_out_of_logs()
        with _one_attempt(_PROBE_SECONDS), self._database_checked(create=create):
            self._client = MlflowClient(self.uri, registry_uri or self.uri)
        self._await_answer(time.monotonic(), OPENING_SECONDS)
        if create and not self.uri.startswith(_DATABASES):
            self.patiently(check_can_log_models, self._client, self.shown_uri)

    def patiently(self, call: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
        """If the server fails the call, wait until it answers again, and repeat the call once."""
        started = time.monotonic()
        if started < self._given_up + PATIENCE_SECONDS:  # or tidying up would wait as long again
            raise AutoMLError(self._absence)
        try:
            with _one_attempt(_REQUEST_SECONDS):
                return call(*arguments, **options)
        except STORE_ERRORS as error:
            if _is_refusal(error):
                raise
        self._await_answer(started, PATIENCE_SECONDS)
        with _one_attempt(_REQUEST_SECONDS):
            return call(*arguments, **options)

    def create_model_version(self, *arguments: Any, **options: Any) -> Any:
        """Try only once, since a repeat after a lost reply would make a second version."""
        self._await_answer(time.monotonic(), PATIENCE_SECONDS)
        with _one_attempt(_REQUEST_SECONDS):
            return self._client.create_model_version(*arguments, **options)

    def create_run(self, experiment: str, start_time: int, tags: dict[str, str], name: str) -> Run:
        """Create a run. If only the reply was lost, the repeat finds it and makes no second."""
        is_repeat = False

        def find_or_create() -> Run:
            nonlocal is_repeat
            if is_repeat:
                then = f"attributes.start_time = {start_time}"
                for run in self._client.search_runs([experiment], then):
                    if run.info.run_name == name and tags.items() <= run.data.tags.items():
                        return run
            is_repeat = True
            return self._client.create_run(experiment, start_time, tags, name)

        return self.patiently(find_or_create)

    def __getattr__(self, name: str) -> Any:
        """Offer the other methods of `MlflowClient`, each called `patiently`."""
        member = getattr(self._client, name)
        return partial(self.patiently, member) if callable(member) else member

    def _await_answer(self, since: float, seconds: float) -> None:
        while (cause := self._probe()) is not None:
            if time.monotonic() >= since + seconds:
                self._absence = (
                    f"The MLflow store at {self.shown_uri} has not answered for {seconds:.0f} "
                    f"seconds: {cause.rstrip('.')}. Check the address, and that its server runs."
                )
                self._given_up = time.monotonic()
                raise AutoMLError(self._absence)
            time.sleep(_PAUSE_SECONDS)

    def _probe(self) -> str | None:
        """Return why the server does not answer, or None if it does."""
        try:
            with _one_attempt(_PROBE_SECONDS):
                self._client.search_experiments(max_results=1)
        except STORE_ERRORS as error:
            if _is_refusal(error):
                raise
            return cause_of(error)
        return None

    @contextmanager
    def _database_checked(self, *, create: bool) -> Iterator[None]:
        """Check a database server before MLflow connects to it.

        MLflow would try an unreachable one for minutes, fill an empty one and migrate an old one.
        """
        if not self.uri.startswith(_DATABASES):
            yield
            return
        engine = sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection, errors_only("mlflow.store.db.utils"):
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if engine.name == "postgresql":  # two processes that create its tables would both fail
                lock = sqlalchemy.func.pg_advisory_lock(_CREATION_LOCK)
                connection.execute(sqlalchemy.select(lock))
            if not create and not has_tables(connection):
                raise AutoMLError(
                    f"There is no MLflow store at {self.shown_uri}. Check the tracking URI."
                )
            check_is_current(connection, self.shown_uri)
            yield


def _one_attempt(seconds: int) -> AbstractContextManager[None]:
    return environment(
        MLFLOW_HTTP_REQUEST_MAX_RETRIES="0",
        # MLflow would print the address of every run that ends, and the password with it.
        MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
        **dict.fromkeys(_TIMEOUTS, str(seconds)),
    )


def _is_refusal(error: Exception) -> bool:
    """Tell whether the server answered, and would say the same again."""
    if not isinstance(error, MlflowException):
        return False
    status = error.get_http_status_code()
    return status < 500 and status not in (408, 429)
