"""Opening a file that may be compressed, as bytes or as text."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TextIO

from automl.runtime.errors import AutoMLError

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
    import chardet

    with open_bytes(path) as stream:
        head = stream.read(_ENCODING_BYTES)
    encoding = chardet.detect(
        head,
        max_bytes=_ENCODING_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]
    if encoding is None:
        raise AutoMLError(
            f"{path} is not text. Save the table as CSV, or end the file's name as its format "
            "does: .xlsx, .parquet, .csv.gz."
        )
    # Only the head was examined, and what starts as ASCII may go on as UTF-8.
    encoding = "utf-8" if encoding == "ascii" else encoding
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")
