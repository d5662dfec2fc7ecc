"""Opening a file that may be compressed, as bytes or as text."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar

from automl.data.limits import CHUNK_CHARACTERS
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError

T = TypeVar("T")

_BLOCK_BYTES = 1 << 16  # large enough that the loop over blocks costs nothing
_ENCODING_BYTES = 4_000_000  # enough to hold several letters, even where they are rare
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}  # hard to type as they are


@dataclass(frozen=True)
class TextOptions:
    """What the user has said of a text file. What is None is detected."""

    encoding: str | None = None
    delimiter: str | None = None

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


@dataclass(frozen=True)
class TableFile:
    path: Path
    options: TextOptions
    encoding: str | None = None  # given or detected; None for a binary format


def _open_zip(packed: IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(packed) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in members if not name.endswith("/")]
        if len(files) != 1:
            raise AutoMLError(
                f"{packed.name} holds {len(files)} files. Unpack the one with the table."
            )
        try:
            return archive.open(files[0])
        except RuntimeError as error:  # a password, or a method of packing that Python lacks
            raise AutoMLError(f"Cannot read {packed.name}: {error}. Unpack it first.") from None


COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def unpacked(packed: IO[bytes], path: Path) -> IO[bytes]:
    unpack = COMPRESSIONS.get(path.suffix.lower())
    return unpack(packed) if unpack else packed


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as packed, unpacked(packed, path) as stream:
        yield stream


@contextmanager
def open_text(file: TableFile) -> Iterator[TextIO]:
    with (
        open_bytes(file.path) as stream,
        io.TextIOWrapper(stream, file.encoding, newline="") as text,
    ):
        yield text


def lines_of(stream: TextIO) -> Iterator[str]:
    """From the top, less the byte-order mark that an encoding such as utf-8 leaves in."""
    stream.seek(0)
    return chain([stream.readline().removeprefix("\ufeff")], stream)


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _BLOCK_BYTES), b"")


def detect_encoding(blocks: Iterable[bytes]) -> str | None:
    """What chardet takes a text's encoding to be. None if it is no text."""
    import chardet

    return chardet.detect(
        _excerpt(blocks),
        max_bytes=_ENCODING_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]


def _excerpt(blocks: Iterable[bytes]) -> bytearray:
    """The part from where a text first leaves ASCII, which may be deep in it, or else its start."""
    excerpt, plain = bytearray(), True
    for block in blocks:
        if plain and not block.isascii():
            excerpt, plain = bytearray(), False
        if len(excerpt) <= _ENCODING_BYTES:
            excerpt += block
    return excerpt


def in_chunks(items: Iterable[T], count: int, length: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists of `count` items, or of fewer if the items are long."""
    chunk: list[T] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += length(item)
        if len(chunk) == count or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
