"""Where a table comes from: a file, a bundled example, a frame, or a user's own `Source`."""

import lzma
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from automl.data.delimited import delimited_chunks, read_delimited
from automl.data.formats import (
    json_lines_chunks,
    parquet_chunks,
    read_arff,
    read_json_lines,
    read_parquet,
)
from automl.data.headers import without_header_rows
from automl.data.limits import explaining_memory
from automl.data.raw_table import Chunks, RawTable
from automl.data.streams import (
    COMPRESSIONS,
    TableFile,
    TextOptions,
    detect_encoding,
    measured_blocks,
    measured_lines,
)
from automl.data.worksheets import read_excel
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import Frame, as_pandas
from automl.runtime.names import nearest

EXAMPLE_PREFIX = "example:"
EXAMPLE_TARGETS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}

Reader: TypeAlias = Callable[[TableFile, Collection[Hashable]], RawTable]

READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_excel),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    ".arff": read_arff,
}

_CHUNKERS: dict[Reader, Callable[[TableFile, Collection[Hashable]], Chunks]] = {
    read_delimited: delimited_chunks,
    read_parquet: parquet_chunks,
    read_json_lines: json_lines_chunks,
}

_TEXT_READERS = (read_delimited, read_json_lines, read_arff)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


class Source(ABC):
    """A place that a table comes from, such as a file, a database or a service.

    Subclass it to read from a place that automl does not know. An instance serves as the `data` of
    `search`, `cluster`, `evaluate` and `compare`, and as the `test` of `search`. A source only
    fetches cells. What they mean is decided later, in the same way for every source.

    Only `read` must be implemented. Set the attributes that apply, and override `chunks` if the
    table may be larger than memory. The methods are called in this order:

    1. `with_text_options`, with the user's `encoding` and `delimiter`;
    2. `read` for the whole table, or `chunks` to predict its rows a part at a time.

    A search with competitors calls `read` twice, and a prediction calls `chunks` up to three times.
    Every call must give the same rows in the same order. Raise an `AutoMLError` for whatever the
    user can put right. A source is never pickled, and its `repr` is never logged, so it may hold a
    connection or a password.

    Attributes
    ----------
    name : str or None
        The default name of the experiment and the model, and the name of the data in their runs.
    location : str or None
        What stands for the data in the command and the config file that repeat a search. It is
        logged, so it must hold no secret. Without it, the command has a placeholder.
    target : column name or None
        The column to predict if the user names none. A search without a target leaves it out.

    Examples
    --------
    >>> import sqlite3
    >>> class Churn(automl.Source):
    ...     name, target = "customers", "churned"
    ...
    ...     def __init__(self, connection):
    ...         self.connection = connection
    ...
    ...     def read(self, wanted):
    ...         frame = pd.read_sql("SELECT * FROM churn ORDER BY rowid", self.connection)
    ...         return automl.RawTable.from_frame(frame)
    >>> connection = sqlite3.connect(":memory:")
    >>> pd.read_csv("churn.csv").to_sql("churn", connection, index=False)
    >>> automl.search(Churn(connection)).name
    'customers'
    >>> connection.close()
    """

    name: str | None = None
    location: str | None = None
    target: Hashable | None = None

    @property
    def frame(self) -> pd.DataFrame | None:
        """The DataFrame that the source wraps, if any. Competitors get its columns as they are."""
        return None

    @property
    def noun(self) -> str:
        """What messages and runs call this kind of source. By default it is the class's name."""
        return type(self).__name__

    @abstractmethod
    def read(self, wanted: Collection[Hashable]) -> RawTable:
        """Return the whole table, as `RawTable.from_frame` makes it from a frame.

        `wanted` names some columns that the caller needs, as a hint for finding a header or a
        worksheet. Return the other columns too. The caller reports any that is missing.
        """

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        """Yield the table from its top, in chunks that have the same column names and types."""
        yield self.read(wanted)

    def with_text_options(self, text: TextOptions) -> "Source":
        """Return a source that decodes and splits its text as the user says, or refuse to."""
        _check_text_options(text, self.location or f"a {self.noun}")
        return self

    def below_header(self, raw: RawTable) -> RawTable:
        """Return what `read` gave, less any first rows that belong to the header."""
        return raw

    def reads_from(self, path: Path) -> bool:
        """Tell whether the table is read from this local file, which no output may replace."""
        return False


Data: TypeAlias = Frame | str | os.PathLike[str] | Source


def as_source(data: Data) -> Source:
    """Return the source that a user's `data` stands for. Nothing is read yet."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and data.startswith(EXAMPLE_PREFIX):
        return ExampleSource(data)
    if isinstance(data, str | os.PathLike):
        return FileSource(os.fspath(data), TextOptions())
    return FrameSource(data)


class FileSource(Source):
    """A local file of any format in `READERS`, which may be compressed."""

    location: str

    def __init__(self, location: str, text: TextOptions) -> None:
        self.location, self.text = location, text
        self.path = path = Path(location).expanduser()
        unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
        self.name = unpacked.stem
        self._reader = READERS.get(unpacked.suffix.lower(), read_delimited)
        # Opening takes a pass over the file, so it is done once for all calls of `chunks`.
        self._opened: dict[tuple[Hashable, ...], tuple[TableFile, Chunks]] = {}

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        with explaining_damage(self.path):
            file = self._measured(whole=True)
            return _noting_encoding(self._reader(file, wanted), file)

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        """Yield chunks of a file of any length. Only workbooks and ARFF files are held whole."""
        if self._reader not in _CHUNKERS:
            yield self.read(wanted)
            return
        with explaining_damage(self.path):
            if (key := tuple(wanted)) not in self._opened:
                file = self._measured(whole=False)
                self._opened[key] = file, _CHUNKERS[self._reader](file, wanted)
            file, chunks = self._opened[key]
            yield from (_noting_encoding(chunk, file) for chunk in chunks())

    def with_text_options(self, text: TextOptions) -> Source:
        return FileSource(self.location, text)

    def reads_from(self, path: Path) -> bool:
        return path.exists() and self.path.exists() and path.samefile(self.path)

    def _measured(self, *, whole: bool) -> TableFile:
        """Check the limits and find the encoding, in one quick pass over the bytes."""
        path, encoding = self.path, self.text.encoding
        _require_file(path)
        _check_text_options(self.text, str(path), self._reader)
        blocks = measured_blocks(path, whole=whole)
        if self._reader in _TEXT_READERS:
            blocks = measured_lines(blocks, path)
            if not (encoding := encoding or detect_encoding(blocks)):
                raise AutoMLError(
                    f"{path} is not text. Save the table as CSV, or end the file's name as its "
                    "format does: .xlsx, .parquet, .csv.gz. "
                    + message("If it is text, name its {encoding}.")
                )
        deque(blocks, maxlen=0)  # The blocks that are left must be measured too.
        return TableFile(path, self.text, encoding)


class ExampleSource(Source):
    """One of scikit-learn's small data sets, which a user names as `example:NAME`."""

    noun = "example"

    def __init__(self, location: str) -> None:
        name = location.removeprefix(EXAMPLE_PREFIX).lower().replace("-", "_")
        if name not in EXAMPLE_TARGETS:
            choices = ", ".join(EXAMPLE_PREFIX + known for known in EXAMPLE_TARGETS)
            raise AutoMLError(f"There is no {location}. Use one of: {choices}.")
        self.name, self.location, self.target = name, location, EXAMPLE_TARGETS[name]

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        from sklearn import datasets

        bunch = getattr(datasets, f"load_{self.name}")()
        frame = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
        labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
        return RawTable.from_frame(frame.assign(**{str(self.target): labels}))


class FrameSource(Source):
    """A pandas or polars DataFrame, or an Arrow table."""

    noun = "DataFrame"

    def __init__(self, data: Frame) -> None:
        self._data = data

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The data in pandas. It is converted once, since an Arrow stream can be read only once."""
        if not isinstance(frame := as_pandas(self._data), pd.DataFrame):
            raise AutoMLError(
                "Pass a pandas DataFrame, a polars one, an Arrow table or a file's path, not "
                f"{type(frame).__name__}."
            )
        return frame

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        return RawTable.from_frame(self.frame)

    def below_header(self, raw: RawTable) -> RawTable:
        return without_header_rows(raw)


@contextmanager
def explaining_damage(source: Path | str) -> Iterator[None]:
    """Turn a failure to unpack, decode or hold the bytes of `source` into a message."""
    try:
        with explaining_memory(f"read {source}"):
            yield
    except UnicodeError as error:
        raise AutoMLError(
            f"Cannot decode {source}: {error}. "
            + message("Name its {encoding}, or save it as UTF-8.")
        ) from None
    except _DAMAGE as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise AutoMLError(
            f"Cannot read {source}: {cause}. Check that it is whole, readable, and of the "
            "format that it is said to have."
        ) from None


def _check_text_options(text: TextOptions, source: str, reader: Reader | None = None) -> None:
    """Refuse an option that would be ignored. Without a `reader`, the source is no file."""
    if text.is_optional:
        return
    if text.delimiter is not None and reader is not read_delimited:
        raise AutoMLError(
            parameter("delimiter") + f" is for files such as CSV, not {source}. Leave it out."
        )
    if text.encoding is not None and reader not in _TEXT_READERS:
        raise AutoMLError(
            parameter("encoding") + f" is for text files, not {source}. Leave it out."
        )


def _noting_encoding(raw: RawTable, file: TableFile) -> RawTable:
    if file.options.encoding or (file.encoding or "utf").lower().startswith(("utf", "ascii")):
        return raw
    return raw.noting(
        f"Read the file as {file.encoding}. " + message("If letters look wrong, pass {encoding}.")
    )


def _require_file(path: Path) -> None:
    if path.is_file():
        return
    if path.exists():
        what = "a folder" if path.is_dir() else "a pipe or a device"
        raise AutoMLError(f"{path} is {what}. Name the file that holds the table.")
    guess = nearest(path.name, [neighbour.name for neighbour in path.parent.glob("*")])
    advice = f"Did you mean {path.with_name(str(guess))}?" if guess else "Check the path."
    raise AutoMLError(f"There is no file {path}. {advice}")
