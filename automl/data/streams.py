"""Opening a file that may be compressed, as bytes or as text."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar

from automl.data.limits import CHUNK_CHARACTERS
from automl.runtime.errors import AutoMLError

T = TypeVar("T")

_ENCODING_BYTES = 4_000_000


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in members if not name.endswith("/")]
        if len(files) != 1:
            raise AutoMLError(f"{path} holds {len(files)} files. Unpack the one with the table.")
        return archive.open(files[0])


COMPRESSIONS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def open_bytes(path: Path) -> IO[bytes]:
    stream: IO[bytes] = COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb")
    return stream


def open_text(path: Path) -> TextIO:
    with open_bytes(path) as stream:
        encoding = detect_encoding(stream.read(_ENCODING_BYTES))
    if encoding is None:
        raise AutoMLError(
            f"{path} is not text. Save the table as CSV, or end the file's name as its format "
            "does: .xlsx, .parquet, .csv.gz."
        )
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def detect_encoding(content: bytes) -> str | None:
    """The encoding of a text, to judge by its start. None if it is no text."""
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=_ENCODING_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]
    return "utf-8" if encoding == "ascii" else encoding  # the rest may not be ASCII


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
