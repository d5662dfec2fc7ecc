"""Finds the files that a folder, a glob or an s3:// URL stands for, and their partitions."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from automl.data.buckets import FilePath, ObjectPath, filesystem_of, is_url, key_of
from automl.data.files import FORMATS, explaining_damage
from automl.data.streams import split_name
from automl.runtime.cells import TEXT, Cells
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.text import count_of, without_passwords

_WILDCARD = re.compile(r"[*?[]")
# Hidden files, markers such as _SUCCESS, Office's locks, checksums, SAS's labels, MLflow's store.
_IGNORED = re.compile(
    r"(?is)\..*|_[^=]*|~\$.*|.*_\$folder\$|.*\.(crc|md5|sha\d*|sas7bcat)"
    r"|(md5|sha\d+|check)sums(\.txt)?|mlruns|mlflow\.db.*"
)
# These keep the files of earlier versions beside the current ones.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True)
class Listing:
    """The files of one table, in the order of their rows."""

    paths: Sequence[FilePath]
    sizes: Sequence[int]
    partitions: dict[str, Cells]  # a value for each file
    notes: tuple[str, ...]


def may_be_several(location: str) -> bool:
    """Tell whether a location is anything other than the path of one local file."""
    if is_url(location):
        return True
    path = Path(location).expanduser()
    if not os.path.lexists(path):
        return bool(_WILDCARD.search(location))
    return bool(location) and path.is_dir()


class Pattern:
    """A folder or a glob, on this machine or in a bucket. A folder stands for all below it."""

    def __init__(self, location: str) -> None:
        self.location, self.is_remote = location, is_url(location)
        path = PurePosixPath(key_of(location)) if self.is_remote else Path(location).expanduser()
        self._root, self._segments = path.anchor, path.parts[bool(path.anchor) :]

    @property
    def name(self) -> str:
        """The last name in the path that tells of the table, as sales does in sales/year=*/."""
        above = () if self.is_remote or self._root else Path.cwd().parts[1:]
        segments = PurePosixPath(posixpath.normpath("/".join((*above, *self._segments)))).parts
        for segment in reversed(segments):
            start, *wild = _WILDCARD.split(segment)
            name = start.rstrip("0123456789-_. ") if wild else split_name(segment)[0]
            if name and name != "part" and "=" not in segment:
                return name
        return "data"

    def covers(self, path: Path) -> bool:
        """Tell whether a local file, which need not exist, is in the folder or fits the glob."""
        start, rest = self._split(self._filesystem())
        place, folder = path.absolute(), Path(start).absolute()
        return any(
            file.is_relative_to(base) and (not rest or _fits(file.relative_to(base).parts, rest))
            for file, base in ((place, folder), (place.resolve(), folder.resolve()))
            if ".." not in file.parts[len(base.parts) :]
        )

    def list_files(self) -> Listing:
        with self._explaining_failure():
            filesystem = self._filesystem()
            start, rest = self._split(filesystem)
            top = filesystem.get_file_info(start)
            is_one = top.is_file and not rest
            found = [top] if is_one else [*_walk(filesystem, top, rest)]
        tables = sorted(found if is_one else self._tables(found), key=_natural_order)
        paths: list[FilePath] = [
            ObjectPath(filesystem, info.path) if self.is_remote else Path(info.path)
            for info in tables
        ]
        sizes = [info.size or 0 for info in tables]
        if is_one:
            return Listing(paths, sizes, {}, ())
        partitions = _partitions([info.path for info in tables], paths)
        named = f", and {listing([*partitions])} from their folders' names" if partitions else ""
        notes = [f"Read {count_of(len(paths), 'file')}{named}."]
        read = {info.path for info in tables}
        if skipped := sorted({info.base_name for info in found if info.path not in read}):
            notes.append(f"Skipped what is empty or of no known format: {listing(skipped)}.")
        return Listing(paths, sizes, partitions, tuple(notes))

    def _filesystem(self) -> Any:
        from pyarrow.fs import LocalFileSystem

        return filesystem_of(self._segments[0]) if self.is_remote else LocalFileSystem()

    def _split(self, filesystem: Any) -> tuple[str, Sequence[str]]:
        """Return the start of the path, and the segments from its first pattern on.

        A segment is no pattern if a file or a folder has that very name.
        """
        start = PurePosixPath(Path(self._root).as_posix())
        for at, segment in enumerate(self._segments):
            if _WILDCARD.search(segment) and not _exists(filesystem, start / segment):
                return str(start), self._segments[at:]
            start /= segment
        return str(start), ()

    def _tables(self, found: Sequence[Any]) -> list[Any]:
        """Choose the files that are not empty, and of those any whose format is known."""
        filled = [info for info in found if info.size != 0]
        if not filled:
            raise AutoMLError(
                f"Found no file {'with rows ' * bool(found)}for {self.location}. "
                "Check the path. Names that start with . or _ are left out."
            )
        known = [info for info in filled if split_name(info.base_name)[1] in FORMATS]
        examples = {FORMATS[split_name(info.base_name)[1]].name: info for info in known}
        bare = [info for info in filled if not info.extension]
        if known and sum(info.size for info in bare) > sum(info.size for info in known):
            raise AutoMLError(
                f"{self.location} has both {listing([known[0].base_name])} and files without an "
                f"extension, such as {listing([bare[0].base_name])}. Choose with a glob."
            )
        if len(examples) > 1:
            names = [info.base_name for info in examples.values()]
            raise AutoMLError(
                f"{self.location} has files of several formats, such as {listing(names)}. "
                f"Choose one with a glob that ends in **/*{PurePosixPath(names[0]).suffix}."
            )
        return known or filled

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            advice = "Check that it is readable."
            if self.is_remote:
                advice = "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL."
            cause = without_passwords(str(error)).rstrip(".")
            raise AutoMLError(f"Cannot list {self.location}: {cause}. {advice}") from None


def _exists(filesystem: Any, path: PurePosixPath) -> bool:
    from pyarrow.fs import FileType

    return bool(filesystem.get_file_info(str(path)).type != FileType.NotFound)


def _walk(filesystem: Any, folder: Any, pattern: Sequence[str]) -> Iterator[Any]:
    """Yield the files below a folder that fit, and look no deeper than the pattern can."""
    from pyarrow.fs import FileSelector, FileType

    if folder.type != FileType.Directory:
        return
    is_deep = not pattern or pattern[0] == "**"
    for info in filesystem.get_file_info(FileSelector(folder.path, recursive=is_deep)):
        parts = PurePosixPath(info.path).relative_to(folder.path).parts
        if parts and parts[-1] in _VERSIONED and _fits(parts[:-1], pattern[:is_deep]):
            raise AutoMLError(
                f"{PurePosixPath(info.path).parent} is a {_VERSIONED[parts[-1]]} table, whose "
                "files also hold rows that were deleted or changed. Export it to Parquet first."
            )
        if info.type != FileType.Directory:
            yield from [info] if _fits(parts, pattern) else []
        elif not is_deep and _fits(parts, pattern[:1]):
            yield from _walk(filesystem, info, pattern[1:])


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Tell whether a path, or a folder above it, fits. Only its very name fits an ignored one."""
    if not pattern:
        return not any(map(_IGNORED.fullmatch, parts))
    if pattern[0] == "**":
        is_open = bool(parts) and not _IGNORED.fullmatch(parts[0])
        return _fits(parts, pattern[1:]) or (is_open and _fits(parts[1:], pattern))
    if not parts:
        return False
    is_match = fnmatchcase(parts[0], pattern[0]) and not _IGNORED.fullmatch(parts[0])
    return (is_match or parts[0] == pattern[0]) and _fits(parts[1:], pattern[1:])


def _natural_order(info: Any) -> tuple[list[list[Any]], str]:
    """Sort by folder and then by name, with month=2 before month=10."""
    pieces = (re.split(r"([0-9]+)", segment) for segment in info.path.split("/"))
    numbered = [[int(text) if at % 2 else text for at, text in enumerate(runs)] for runs in pieces]
    return numbered, info.path


def _partitions(paths: Sequence[str], shown: Sequence[FilePath]) -> dict[str, Cells]:
    """Return each file's value for every Hive partition column, as year=2024/ gives one."""
    from pyarrow.dataset import HivePartitioning, get_partition_keys

    keys = [
        [unquote(name.partition("=")[0]) for name in path.split("/")[:-1] if name.find("=") > 0]
        for path in paths
    ]
    for file, own in zip(shown, keys, strict=True):
        if set(own) != set(keys[0]):
            raise AutoMLError(
                f"The folders of {file} give {listing(own) or 'no column'}, and those of "
                f"{shown[0]} give {listing(keys[0]) or 'no column'}. Move one of the two files, "
                "or leave it out with a glob."
            )
    hive = HivePartitioning(pa.schema(dict.fromkeys(keys[0], pa.string())))
    values = []
    for path, file in zip(paths, shown, strict=True):
        with explaining_damage(file):
            values.append(get_partition_keys(hive.parse(path)))
    return {key: pa.array([own.get(key) for own in values], TEXT) for key in keys[0]}
