"""Where a table comes from: a file of any format that we read, or a bundled example."""

import lzma
import os
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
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


def read_raw_table(
    source: str | os.PathLike[str], wanted: Collection[Hashable], options: TextOptions | None = None
) -> RawTable:
    """Read a file or `example:NAME`. The `wanted` column names help to find the header."""
    options = options or TextOptions()
    if example := _example_name(source):
        check_text_options(options, str(source))
        return RawTable.from_frame(_example(example))
    path = Path(source).expanduser()
    with explaining_damage(path):
        file = _measured(path, options, whole=True)
        return _noting_encoding(_reader(path)(file, wanted), file)


def open_chunks(
    source: str | os.PathLike[str], wanted: Collection[Hashable], options: TextOptions
) -> Chunks:
    """As `read_raw_table`, for a table of any length. Only workbooks and ARFF are held whole."""
    chunker = _CHUNKERS.get(_reader(Path(source)))
    if chunker is None or _example_name(source):
        raw = read_raw_table(source, wanted, options)
        return lambda: iter([raw])
    path = Path(source).expanduser()
    with explaining_damage(path):
        file = _measured(path, options, whole=False)
        chunks = chunker(file, wanted)

    def read() -> Iterator[RawTable]:
        with explaining_damage(path):
            yield from (_noting_encoding(chunk, file) for chunk in chunks())

    return read


def check_text_options(options: TextOptions, source: str, reader: Reader | None = None) -> None:
    """Refuse an option that would be ignored. Without a `reader`, the source is no file."""
    if options.delimiter is not None and reader is not read_delimited:
        raise AutoMLError(
            parameter("delimiter") + f" is for files such as CSV, not {source}. Leave it out."
        )
    if options.encoding is not None and reader not in _TEXT_READERS:
        raise AutoMLError(
            parameter("encoding") + f" is for text files, not {source}. Leave it out."
        )


def _measured(path: Path, options: TextOptions, *, whole: bool) -> TableFile:
    """One quick pass over the bytes checks the limits and finds the encoding."""
    _require_file(path)
    reader = _reader(path)
    check_text_options(options, str(path), reader)
    blocks = measured_blocks(path, whole=whole)
    encoding = options.encoding
    if reader in _TEXT_READERS:
        blocks = measured_lines(blocks, path)
        if not (encoding := encoding or detect_encoding(blocks)):
            raise AutoMLError(
                f"{path} is not text. Save the table as CSV, or end the file's name as its format "
                "does: .xlsx, .parquet, .csv.gz. " + message("If it is text, name its {encoding}.")
            )
    deque(blocks, maxlen=0)  # whatever is left of them
    return TableFile(path, options, encoding)


def _noting_encoding(raw: RawTable, file: TableFile) -> RawTable:
    if file.options.encoding or (file.encoding or "utf").lower().startswith(("utf", "ascii")):
        return raw
    return raw.noting(
        f"Read the file as {file.encoding}. " + message("If letters look wrong, pass {encoding}.")
    )


@contextmanager
def explaining_damage(source: Path | str) -> Iterator[None]:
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


def source_name(source: str | os.PathLike[str]) -> str:
    return _example_name(source) or _uncompressed(Path(source)).stem


def preset_target(source: str | os.PathLike[str]) -> str | None:
    return EXAMPLE_TARGETS.get(_example_name(source) or "")


def _reader(path: Path) -> Reader:
    return READERS.get(_uncompressed(path).suffix.lower(), read_delimited)


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def _require_file(path: Path) -> None:
    if path.is_file():
        return
    if path.exists():
        what = "a folder" if path.is_dir() else "a pipe or a device"
        raise AutoMLError(f"{path} is {what}. Name the file that holds the table.")
    guess = nearest(path.name, [neighbour.name for neighbour in path.parent.glob("*")])
    advice = f"Did you mean {path.with_name(str(guess))}?" if guess else "Check the path."
    raise AutoMLError(f"There is no file {path}. {advice}")


def _example_name(source: str | os.PathLike[str]) -> str | None:
    if not (isinstance(source, str) and source.startswith(EXAMPLE_PREFIX)):
        return None
    name = source.removeprefix(EXAMPLE_PREFIX).lower().replace("-", "_")
    if name not in EXAMPLE_TARGETS:
        choices = ", ".join(EXAMPLE_PREFIX + known for known in EXAMPLE_TARGETS)
        raise AutoMLError(f"There is no {source}. Use one of: {choices}.")
    return name


def _example(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    frame = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    return frame.assign(**{EXAMPLE_TARGETS[name]: labels})
