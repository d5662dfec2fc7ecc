"""Objects in S3, which are listed and read through pyarrow."""

import io
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias

from automl.runtime.errors import AutoMLError

SCHEME = "s3://"

_REQUEST_BYTES = 4 << 20  # Below a few megabytes, a request's time is mostly its round trip.


class _InLargeRequests(io.BufferedReader):
    def read1(self, size: int = -1, /) -> bytes:
        """Go through the buffer. Text is read by this method, which would fetch 8 kB at a time."""
        return self.read(size)


@dataclass(frozen=True)
class ObjectPath:
    """An object in a bucket, with those methods of a `Path` that the readers of files use."""

    filesystem: Any
    key: str  # after the bucket's name

    def __str__(self) -> str:
        return SCHEME + self.key

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    def with_name(self, name: str) -> "ObjectPath":
        return replace(self, key=str(PurePosixPath(self.key).with_name(name)))

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.key).is_file)

    def open(self, mode: str) -> IO[bytes]:
        return _InLargeRequests(self.filesystem.open_input_file(self.key), _REQUEST_BYTES)


FilePath: TypeAlias = Path | ObjectPath


def is_url(location: str) -> bool:
    return location.lower().startswith(SCHEME)


def check_is_path(location: str, advice: str) -> None:
    """Refuse a URL by its scheme alone, since the rest may hold a password."""
    if found := re.match(r"\s*([A-Za-z][\w+.-]+://)", location):
        raise AutoMLError(f"A URL that starts with {found[1]} cannot be used here. {advice}")


def key_of(url: str) -> str:
    """Return the URL from its bucket on. One with a login is refused before anything shows it."""
    key = url[len(SCHEME) :]
    bucket = key.partition("/")[0]
    if not bucket or not all(char.isalnum() or char in "-._" for char in bucket):
        raise AutoMLError(
            "An s3:// URL starts with the whole name of a bucket, as in s3://sales/2024/. Put any "
            "credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and any other server in "
            "AWS_ENDPOINT_URL."
        )
    return key


def filesystem_of(bucket: str) -> Any:
    """Connect to the server that the environment names, or else to the bucket's region of AWS."""
    from pyarrow import fs

    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        return fs.S3FileSystem(endpoint_override=endpoint)
    return fs.S3FileSystem(region=fs.resolve_s3_region(bucket))
