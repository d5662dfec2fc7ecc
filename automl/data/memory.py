"""Saying that memory ran out, in whichever way a library reports it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from automl.runtime.errors import AutoMLError


@contextmanager
def explaining_memory(work: str) -> Iterator[None]:
    """Turn running out of memory during `work`, such as "read the table", into a message."""
    try:
        yield
    except (MemoryError, OSError, ImportError) as error:
        if not _is_out_of_memory(error):
            raise
        refusal = AutoMLError(
            f"There is not enough memory to {work}: {_memory_limit()}. Allow more memory, or use "
            "fewer rows or columns."
        )
        for note in getattr(error, "__notes__", []):
            refusal.add_note(note)
        raise refusal from None


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    # Arrow's Parquet reader and the loader of shared libraries only say so in words.
    return any(words in str(error) for words in ("Out of memory", "bad_alloc", "failed to map"))


def _memory_limit() -> str:
    for name, flag in (("RLIMIT_AS", "-v"), ("RLIMIT_DATA", "-d")):
        if hasattr(psutil, name):  # not on macOS or Windows
            allowed, _ = psutil.Process().rlimit(getattr(psutil, name))
            if allowed != psutil.RLIM_INFINITY:
                return f"`ulimit {flag}` allows this process {allowed:,} bytes"
    return f"this machine has {psutil.virtual_memory().total:,} bytes"
