"""The formats that a table's file may have, and the source that reads one such file."""

import io
import lzma
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from automl.data import columnar, formats, labelled
from automl.data.base_source import Source
from automl.data.buckets import FilePath
from automl.data.delimited import delimited_chunks, read_delimited
from automl.data.limits import Tally, explaining_memory
from automl.data.raw_table import Chunks, RawTable
from automl.data.streams import (
    COMPRESSIONS,
    TableFile,
    TextOptions,
    detect_encoding,
    measured_blocks,
    measured_lines,
    open_bytes,
    split_name,
)
from automl.data.worksheets import read_excel
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.names import nearest

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_BEFORE_JSON = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and spaces, in any UTF
_PARQUET_START = b"PAR1\x15"  # its mark, and the first byte of a page


@dataclass(frozen=True)
class Format:
    """How files of one format are read."""

    name: str
    read: Callable[[TableFile, Collection[Hashable]], RawTable]
    chunks: Callable[[TableFile, Collection[Hashable]], Chunks] | None = None  # else held whole
    options: tuple[str, ...] = ()  # those of `TextOptions` that apply
    is_text: bool = False  # if so, its encoding is detected
    has_lines: bool = False  # if so, their length has a limit
    states_types: bool = True  # if not, a column's type follows from its cells
    omits_gaps: bool = False  # if so, a column without values may be absent


DELIMITED = Format(
    "delimited text",
    read_delimited,
    delimited_chunks,
    ("encoding", "delimiter"),
    is_text=True,
    has_lines=True,
)
_JSON_ARRAY = Format(
    "JSON",
    formats.read_json_array,
    options=("encoding",),
    is_text=True,
    states_types=False,
    omits_gaps=True,
)
_JSON_LINES = replace(
    _JSON_ARRAY, read=formats.read_json_lines, chunks=formats.json_lines_chunks, has_lines=True
)
_PARQUET = Format("Parquet", columnar.read_parquet, columnar.parquet_chunks)
_FEATHER = Format("Feather", columnar.read_feather, columnar.feather_chunks)
_WORKBOOK = Format("workbook", read_excel, states_types=False)
_SPSS = Format("SPSS", labelled.read_spss, options=("encoding",))

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), DELIMITED),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _WORKBOOK),
    **dict.fromkeys((".parquet", ".pq"), _PARQUET),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), _FEATHER),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _JSON_LINES),
    **dict.fromkeys((".sav", ".zsav"), _SPSS),
    ".por": Format("SPSS", labelled.read_spss_portable),
    ".dta": Format("Stata", labelled.read_stata, options=("encoding",)),
    ".sas7bdat": Format("SAS", labelled.read_sas, options=("encoding",)),
    ".xpt": Format("SAS", labelled.read_sas_transport, options=("encoding",)),
    ".arff": Format(
        "ARFF", formats.read_arff, None, ("encoding",), True, has_lines=True, states_types=False
    ),
}


class FileSource(Source):
    """A local file of any of the `FORMATS`, which may be compressed."""

    location: str

    def __init__(self, location: str, text: TextOptions) -> None:
        self.location, self.text = location, text
        self.path = Path(location).expanduser()
        self.name = split_name(self.path.name)[0]
        # Opening takes a pass over the file, so it is done once for all calls of `chunks`.
        self._opened: dict[tuple[Hashable, ...], Chunks] = {}

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        return self._open(whole=True).read(wanted)

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        if (key := tuple(wanted)) not in self._opened:
            self._opened[key] = self._open(whole=False).chunks(wanted)
        yield from self._opened[key]()

    def with_text_options(self, text: TextOptions) -> Source:
        return FileSource(self.location, text)

    def reads_from(self, path: Path) -> bool:
        return path.exists() and self.path.exists() and path.samefile(self.path)

    def _open(self, *, whole: bool) -> "OpenFile":
        return OpenFile.of(self.path, self.text, Tally(str(self.path), whole=whole))


@dataclass(frozen=True)
class OpenFile:
    """A file whose format and encoding are known, and whose bytes are within the limits."""

    file: TableFile
    format: Format

    @classmethod
    def of(cls, path: FilePath, text: TextOptions, tally: Tally) -> "OpenFile":
        """Check the limits and find the encoding, in at most one quick pass over the bytes."""
        with explaining_damage(path):
            if isinstance(path, Path):
                _require_file(path)
            found, encoding = _format_of(path), text.encoding
            text.check_apply_to(str(path), found.options)
            if found.chunks is None and not tally.whole:
                tally = Tally(str(path), whole=True)
            with path.open("rb") as packed:
                size = packed.seek(0, io.SEEK_END)
            tally.count(str(path), size, size)
            blocks = measured_blocks(path, tally)
            if found.has_lines:
                blocks = measured_lines(blocks, path)
            if found.is_text and not (encoding := encoding or detect_encoding(blocks)):
                raise AutoMLError(
                    f"{path} is not text. Save the table as CSV, or end the file's name as its "
                    "format does: .xlsx, .parquet, .csv.gz. "
                    + message("If it is text, name its {encoding}.")
                )
            if found.is_text or path.suffix.lower() in COMPRESSIONS:
                deque(blocks, maxlen=0)  # The blocks that are left must be measured too.
        return cls(TableFile(path, text, tally, encoding), found)

    @property
    def has_doubtful_encoding(self) -> bool:
        """Whether the encoding was guessed among those in which any bytes are letters."""
        encoding = (self.file.encoding or "utf").lower()
        return not (self.file.options.encoding or encoding.startswith(("utf", "ascii")))

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        with explaining_damage(self.file.path):
            return self._noting_encoding(self.format.read(self.file, wanted))

    def chunks(self, wanted: Collection[Hashable]) -> Chunks:
        """Return what reads the file in chunks, which for some formats is all in one."""
        if self.format.chunks is None:
            return lambda: iter([self.read(wanted)])
        with explaining_damage(self.file.path):
            chunks = self.format.chunks(self.file, wanted)

        def read() -> Iterator[RawTable]:
            with explaining_damage(self.file.path):
                yield from map(self._noting_encoding, chunks())

        return read

    def _noting_encoding(self, raw: RawTable) -> RawTable:
        if not self.has_doubtful_encoding:
            return raw
        return raw.noting(
            f"Read the file as {self.file.encoding}. "
            + message("If letters look wrong, pass {encoding}.")
        )


@contextmanager
def explaining_damage(source: FilePath | str) -> Iterator[None]:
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


def _format_of(path: FilePath) -> Format:
    """Go by the file's name. Only .json has two formats, and Athena gives Parquet no ending."""
    suffix = split_name(path.name)[1]
    if suffix in FORMATS and suffix != ".json":
        return FORMATS[suffix]
    with open_bytes(path) as stream:
        start = stream.read(io.DEFAULT_BUFFER_SIZE)
    if suffix == ".json":
        return _JSON_ARRAY if start.lstrip(_BEFORE_JSON).startswith(b"[") else _JSON_LINES
    return _PARQUET if start.startswith(_PARQUET_START) else DELIMITED


def _require_file(path: Path) -> None:
    if path.is_file():
        return
    if path.exists():
        what = "a folder" if path.is_dir() else "a pipe or a device"
        raise AutoMLError(f"{path} is {what}. Name the file that holds the table.")
    guess = nearest(path.name, [neighbour.name for neighbour in path.parent.glob("*")])
    advice = f"Did you mean {path.with_name(str(guess))}?" if guess else "Check the path."
    raise AutoMLError(f"There is no file {path}. {advice}")
