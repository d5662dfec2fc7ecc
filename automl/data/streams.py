"""Opens a file that may be compressed, and checks its size before it is parsed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import IO, Any, TextIO, TypeVar

import numpy as np

from automl.data import limits
from automl.data.buckets import FilePath
from automl.data.limits import Tally, check_bytes
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError

T = TypeVar("T")

_BLOCK_BYTES = 1 << 16  # large enough that the loop over blocks costs nothing
_ENCODING_BYTES = 4_000_000  # enough to hold several letters, even where they are rare
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}  # hard to type as they are

_WORKBOOK_GROWTH = 4  # a cell takes about 25 bytes of XML, and 100 in the workbook's reader
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>([0-9]{1,9})<""")


@dataclass(frozen=True)
class TextOptions:
    """The encoding and delimiter of a text file. Any that is None is detected."""

    encoding: str | None = None
    delimiter: str | None = None
    is_optional: bool = False  # if so, a source that they do not apply to ignores them

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise AutoMLError(
                message("{encoding!r} is not known. ", encoding=self.encoding)
                + "Name one such as utf-8, utf-16, windows-1252 or shift-jis."
            ) from None
        if (mark := self.separator) is not None and (len(mark) != 1 or mark in '"\r\n'):
            raise AutoMLError(
                parameter("delimiter") + f" is {self.delimiter!r}. Give one character other than "
                "a quote, such as ';', or the word tab."
            )

    @property
    def separator(self) -> str | None:
        """The delimiter as it stands in the file."""
        if self.delimiter is None:
            return None
        return _NAMED_DELIMITERS.get(str(self.delimiter).lower(), str(self.delimiter))

    def check_apply_to(self, source: str, usable: Collection[str] = ()) -> None:
        """Refuse an option that `source` would ignore. It has a use for those named in `usable`."""
        for name, purpose in (("delimiter", "files such as CSV"), ("encoding", "text files")):
            if getattr(self, name) is not None and name not in usable and not self.is_optional:
                raise AutoMLError(
                    parameter(name) + f" is for {purpose}, not {source}. Leave it out."
                )


@dataclass(frozen=True)
class TableFile:
    """A file that is ready to be parsed."""

    path: FilePath
    options: TextOptions
    tally: Tally  # of the table that the file holds, or holds a part of
    encoding: str | None = None  # given or detected; None for a binary format
    header: Sequence[list[str]] = ()  # its rows, if another part has shown them


def _open_zip(packed: IO[bytes], path: FilePath) -> IO[bytes]:
    with zipfile.ZipFile(packed) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in members if not name.endswith("/")]
        if len(files) != 1:
            raise AutoMLError(f"{path} holds {len(files)} files. Unpack the one with the table.")
        try:
            return archive.open(files[0])
        except RuntimeError as error:  # a password, or a method of packing that Python lacks
            raise AutoMLError(f"Cannot read {path}: {error}. Unpack it first.") from None


COMPRESSIONS: dict[str, Callable[[IO[bytes], FilePath], Any]] = {
    ".gz": lambda packed, _: gzip.open(packed),  # noqa: SIM115
    ".bz2": lambda packed, _: bz2.open(packed),  # noqa: SIM115
    ".xz": lambda packed, _: lzma.open(packed),  # noqa: SIM115
    ".zip": _open_zip,
}


def split_name(name: str) -> tuple[str, str]:
    """Return a file's stem, and the ending that tells its format, as .csv does in t.CSV.gz."""
    path = PurePath(name)
    path = PurePath(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return path.stem, path.suffix.lower()


def _unpacked(packed: IO[bytes], path: FilePath) -> IO[bytes]:
    unpack = COMPRESSIONS.get(path.suffix.lower())
    return unpack(packed, path) if unpack else packed


@contextmanager
def open_bytes(path: FilePath) -> Iterator[IO[bytes]]:
    with path.open("rb") as packed, _unpacked(packed, path) as stream:
        yield stream


@contextmanager
def open_text(file: TableFile) -> Iterator[TextIO]:
    with (
        open_bytes(file.path) as stream,
        io.TextIOWrapper(stream, file.encoding, newline="") as text,
    ):
        yield text


def lines_of(stream: TextIO) -> Iterator[str]:
    """Return the lines from the top, less the byte-order mark that utf-8 leaves in."""
    stream.seek(0)
    return chain([stream.readline().removeprefix("\ufeff")], stream)


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _BLOCK_BYTES), b"")


def detect_encoding(blocks: Iterable[bytes]) -> str | None:
    """Return the encoding that chardet detects, or None if the bytes are not text."""
    import chardet

    return chardet.detect(
        _excerpt(blocks),
        max_bytes=_ENCODING_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]


def _excerpt(blocks: Iterable[bytes]) -> bytearray:
    """Return the bytes from the first block that is not ASCII, or from the start if all are."""
    excerpt, plain = bytearray(), True
    for block in blocks:
        if plain and not block.isascii():
            excerpt, plain = bytearray(), False
        if len(excerpt) <= _ENCODING_BYTES:
            excerpt += block
    return excerpt


def in_chunks(items: Iterable[T], count: int, length: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield lists of `count` items, or of fewer if the items are long."""
    chunk: list[T] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += length(item)
        if len(chunk) == count or characters > limits.CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def measured_blocks(path: FilePath, tally: Tally) -> Iterator[bytes]:
    """Yield a file's unpacked bytes, as long as they are within the limits."""
    with path.open("rb") as packed, _unpacked(packed, path) as stream:
        size = 0
        for block in blocks_of(stream):
            size += len(block)
            tally.count(str(path), size, packed.tell())
            yield block


def measured_lines(blocks: Iterable[bytes], path: FilePath) -> Iterator[bytes]:
    """Yield the blocks of text, and refuse a line or a run of empty lines that is too long."""
    line = blank = 0
    for block in blocks:
        line = 0 if b"\n" in block or b"\r" in block else line + len(block)
        blank = 0 if block.strip(b"\r\n \0") else blank + len(block)
        if line > limits.MAX_LINE_BYTES:
            raise AutoMLError(
                f"{path} has a line that passes the limit of {limits.MAX_LINE_BYTES:,} bytes. "
                "Check that it is a table, with each row on a line of its own."
            )
        if blank > limits.MAX_BLANK_BYTES:
            raise AutoMLError(
                f"{path} has a run of spaces and empty lines that passes the limit of "
                f"{limits.MAX_BLANK_BYTES:,} bytes. Remove them."
            )
        yield block


def measure_workbook(stream: IO[bytes], source: str) -> None:
    """Check a workbook's unpacked size. Only in .xlsx does a shared text count for each use."""
    size = packed = stream.seek(0, io.SEEK_END)
    text = 0
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_bytes(source, size, packed, whole=True)
            if damaged := archive.testzip():  # also if a part is larger than it declares
                raise zipfile.BadZipFile(f"its part {damaged!r} is damaged")
            text = _shared_text_bytes(archive)
            check_bytes(source, text, packed, whole=True)
    # The reader would end the process for want of memory, where this raises a MemoryError.
    np.empty(_WORKBOOK_GROWTH * size + text, np.uint8)
    stream.seek(0)


def _shared_text_bytes(archive: zipfile.ZipFile) -> int:
    """Estimate how many bytes of text the cells hold.

    An .xlsx stores each text once, and its reader makes a copy for every cell before it returns.
    """
    parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    strings = next((name for name in parts if name.lower().endswith("/sharedstrings.xml")), None)
    if strings is None:
        return 0
    xml = archive.read(strings)
    starts = np.fromiter((match.start() for match in _SHARED_STRING.finditer(xml)), np.int64)
    lengths, size = np.diff(starts, append=len(xml)), 0
    for name in set(parts) - {strings}:
        with archive.open(name) as part:
            for block in blocks_of(part):
                used = np.array([*map(int, _SHARED_CELL.findall(block))], np.intp)
                size += int(lengths[used[used < len(lengths)]].sum())
    return size
