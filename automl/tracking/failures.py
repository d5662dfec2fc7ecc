"""Turns the errors of a store or its artifacts into our own, and keeps passwords out of them."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from automl.runtime.errors import AutoMLError
from automl.text import without_password, without_passwords

STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)
NOT_FOUND = "RESOURCE_DOES_NOT_EXIST"  # one of MLflow's error codes

_WEB_PAGE = re.compile(r"(?s) Response body: '\s*<.*")

# MLflow logs here the traceback of an error, such as a full disk's, that it then raises too.
_DATABASE_LOG = logging.getLogger("mlflow.store.db.utils")

_BOTO = ("boto3", "botocore", "s3transfer")
_ENDPOINT = "For a service other than AWS, set MLFLOW_S3_ENDPOINT_URL."
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."


@contextmanager
def explaining(problem: str, errors: tuple[type[Exception], ...] = STORE_ERRORS) -> Iterator[None]:
    """Raise any of these `errors` within the block as an `AutoMLError` that states `problem`."""

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    _DATABASE_LOG.addFilter(has_no_traceback)
    try:
        yield
    except AutoMLError:
        raise
    except errors as error:
        # "from None", because the original's text may hold the password.
        raise AutoMLError(f"{problem}: {cause_of(error)}") from None
    finally:
        _DATABASE_LOG.removeFilter(has_no_traceback)


@contextmanager
def ignoring(*error_codes: str) -> Iterator[None]:
    """Suppress MLflow's errors that have one of these codes."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Say what is missing if the artifact store at `location`, such as a bucket, is unusable."""
    try:
        yield
    except Exception as error:
        if not (problem := _artifact_problem(error)):
            raise
        address = urlsplit(without_password(location))
        place = f"{address.scheme}://{address.netloc}"
        raise AutoMLError(f"Cannot use the artifact store {place}: {problem}") from None


def _artifact_problem(error: Exception) -> str | None:
    """Return the cause and its remedy, or None for an error that should pass as it is."""
    if isinstance(error, ModuleNotFoundError):
        if error.name in _BOTO:
            return "it needs boto3. Run `pip install boto3`, or install automl with its extra [s3]."
        return f"MLflow needs the module {error.name} for it. Install the package that has it."
    # boto3 is optional, so its errors are known by their names.
    of_boto = [link for link in _chain_of(error) if type(link).__module__.startswith(_BOTO)]
    if not of_boto:
        return None
    cause = of_boto[-1]
    kind, reply = type(cause).__name__, getattr(cause, "response", None) or {}
    status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if kind in ("NoCredentialsError", "PartialCredentialsError"):
        return f"no credentials were found. {_CREDENTIALS}"
    if kind == "ProfileNotFound":
        return "the profile that AWS_PROFILE names does not exist. Create it, or name another."
    if reply.get("Error", {}).get("Code") == "NoSuchBucket":
        return f"the bucket does not exist. Create it. {_ENDPOINT}"
    advice = _CREDENTIALS if status == 403 else _ENDPOINT if status is None else ""
    return f"{cause_of(cause).rstrip('.')}. {advice}".strip()


def _chain_of(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, and then each error that led to it."""
    yield error
    if inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        yield from _chain_of(inner)


def cause_of(error: BaseException) -> str:
    """Return the first line of the innermost error, which is the one that says what went wrong."""
    *_, error = _chain_of(error)
    text = _WEB_PAGE.sub(" The reply is a web page, not MLflow's API.", str(error))
    lines = without_passwords(text).strip().splitlines() or [type(error).__name__]
    return " ".join(lines[: 2 if lines[0].endswith(":") else 1])[:300]


@cache
def keep_passwords_out_of_logs() -> None:
    """Mask passwords in every log record from now on. A filter would cover only one logger."""
    make_record = logging.getLogRecordFactory()

    def make_safe_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        try:
            text = logging.Formatter().format(record)  # with its traceback
        except (TypeError, ValueError, KeyError):  # which the record's handler will report
            return record
        if (safe := without_passwords(text)) != text:
            record.msg = record.message = safe
            record.args = record.exc_info = record.exc_text = record.stack_info = None
        return record

    logging.setLogRecordFactory(make_safe_record)
