"""Turns the store's errors into our own, and keeps its password out of errors and logs."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from automl.runtime.errors import AutoMLError
from automl.text import without_passwords

STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)
_WEB_PAGE = re.compile(r"(?s) Response body: '\s*<.*")

# It prints the traceback of an error, such as a full disk's, that it then raises too.
_DATABASE_LOG = logging.getLogger("mlflow.store.db.utils")


@contextmanager
def explaining(problem: str, errors: tuple[type[Exception], ...] = STORE_ERRORS) -> Iterator[None]:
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


def chain_of(error: BaseException) -> Iterator[BaseException]:
    """The error, and then each that led to it."""
    yield error
    if inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        yield from chain_of(inner)


def cause_of(error: BaseException) -> str:
    """The first line of the innermost error, which is the one that says what went wrong."""
    *_, error = chain_of(error)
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
