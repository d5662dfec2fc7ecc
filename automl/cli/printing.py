"""Prints a table as CSV only once all of it is known, so that no script goes on with half of it."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import pandas as pd

from automl.data.writing import WriteCounts, write_chunks
from automl.runtime.errors import AutoMLError
from automl.tracking.environment import uninterrupted


def print_whole(frames: Iterable[pd.DataFrame]) -> WriteCounts:
    place = f"the temporary folder {tempfile.gettempdir()}, where the output waits"
    try:
        with tempfile.TemporaryFile() as waiting:
            written = write_chunks(frames, waiting)
            waiting.seek(0)
            place = "standard output"
            with uninterrupted(), _taken_back_on_failure():
                while block := waiting.read(1 << 20):
                    while block:  # under PYTHONUNBUFFERED a write may stop short, and not fail
                        block = block[sys.stdout.buffer.write(block) :]
                sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`, which Click ends quietly
        raise
    except OSError as error:
        raise AutoMLError(f"Cannot write to {place}: {error.strerror or error}.") from None
    return written


@contextmanager
def _taken_back_on_failure() -> Iterator[None]:
    """If standard output is a file, a failure in the block cuts it back to its former length."""
    try:
        descriptor = sys.stdout.fileno()
    except OSError:  # a stream in memory
        yield
        return
    length = os.fstat(descriptor).st_size
    try:
        yield
    except BaseException:
        with suppress(OSError):  # a pipe or a terminal
            os.ftruncate(descriptor, length)
            os.lseek(descriptor, length, os.SEEK_SET)
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)  # for what Python has yet to flush
        raise
