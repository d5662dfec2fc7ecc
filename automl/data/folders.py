"""The source that reads one table from the files of a folder, a glob or an s3:// URL."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from automl.data.base_source import Source
from automl.data.delimited import layout_of
from automl.data.files import DELIMITED, OpenFile, explaining_damage
from automl.data.limits import Tally, check_size, explaining_memory
from automl.data.listing import Listing, Pattern
from automl.data.parts import JoinedParts, Part
from automl.data.raw_table import RawTable
from automl.data.streams import TextOptions, blocks_of, detect_encoding, open_bytes

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8  # Each holds a file's buffers, and a disk or a network is full well before that.


class FolderSource(Source):
    """Files of one format and with the same columns, and the Hive partitions of their folders."""

    noun = "folder"
    location: str

    def __init__(self, location: str, text: TextOptions) -> None:
        self.location, self.text = location, text
        self._pattern = Pattern(location)
        self.name = self._pattern.name
        self._opened: dict[tuple[Hashable, ...], JoinedParts] = {}

    def read(self, wanted: Collection[Hashable]) -> RawTable:
        def read_part(opened: OpenFile) -> Part:
            return Part.held(opened, opened.read(wanted))

        with explaining_memory(f"read {self.location}"):
            parts, rows = [], 0
            for part in _in_threads(read_part, self._open(wanted, whole=True)):
                rows += sum(map(len, part.chunks()))
                check_size(rows, len({*part.types, *self._listing.partitions}))
                parts.append(part)
            return self._joined(parts).whole()

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        """Yield chunks of one file after another, once the columns of all are known to agree."""
        if (key := tuple(wanted)) not in self._opened:
            files = self._open(wanted, whole=False)
            self._opened[key] = self._joined([Part.streamed(file, wanted) for file in files])
        yield from self._opened[key].chunks()

    def with_text_options(self, text: TextOptions) -> Source:
        return FolderSource(self.location, text)

    def reads_from(self, path: Path) -> bool:
        if self._pattern.is_remote:
            return False
        # Through links, the files and their folders may have other names too.
        final, files = path.resolve(), [Path(str(file)) for file in self._listing.paths]
        folders = {file.parent for file in files}
        aliases = [folder / final.name for folder in folders if folder.resolve() == final.parent]
        is_covered = any(map(self._pattern.covers, [path, *aliases]))
        return is_covered or any(file.resolve() == final for file in files)

    @cached_property
    def _listing(self) -> Listing:
        """The files as they were first found, so that every pass reads the same ones."""
        return self._pattern.list_files()

    def _open(self, wanted: Collection[Hashable], *, whole: bool) -> list[OpenFile]:
        tally, paths = Tally(self.location, whole=whole), self._listing.paths
        open_file = partial(OpenFile.of, text=self.text, tally=tally)
        # Threads let a bucket's requests overlap. On a disk, they would only wait for each other.
        opened = _in_threads(open_file, paths) if self._pattern.is_remote else map(open_file, paths)
        files = _in_one_encoding(list(opened))
        if len(files) > 1 and all(file.format is DELIMITED for file in files):
            return _in_one_layout(files, self._listing.sizes, self._inside(wanted))
        return files

    def _inside(self, wanted: Collection[Hashable]) -> list[Hashable]:
        return [name for name in wanted if name not in self._listing.partitions]

    def _joined(self, parts: Sequence[Part]) -> JoinedParts:
        return JoinedParts(parts, self._listing.partitions, self._listing.notes)


def _in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the results in order. Once the caller stops, no further item is begun."""
    with ThreadPoolExecutor(min(pa.cpu_count(), MAX_THREADS)) as threads:
        yield from threads.map(work, items)


def _in_one_encoding(files: list[OpenFile]) -> list[OpenFile]:
    """Guess one encoding for all files that are not Unicode, since one may have too few letters."""
    doubtful = [opened.file for opened in files if opened.has_doubtful_encoding]
    if len({file.encoding for file in doubtful}) < 2:
        return files

    def blocks() -> Iterator[bytes]:
        for file in doubtful:
            with explaining_damage(file.path), open_bytes(file.path) as stream:
                yield from blocks_of(stream)

    encoding = detect_encoding(blocks()) or doubtful[0].encoding
    return [
        replace(opened, file=replace(opened.file, encoding=encoding))
        if opened.has_doubtful_encoding
        else opened
        for opened in files
    ]


def _in_one_layout(
    files: list[OpenFile], sizes: Sequence[int], wanted: Collection[Hashable]
) -> list[OpenFile]:
    """Give delimited files the header of the first, and the delimiter that the largest shows."""
    first, largest = files[0].file, files[int(np.argmax(sizes))].file
    with explaining_damage(largest.path):
        options = replace(largest.options, delimiter=layout_of(largest, wanted)[0])
    with explaining_damage(first.path):
        header = layout_of(replace(first, options=options), wanted)[1]
    return [
        replace(opened, file=replace(opened.file, options=options, header=header))
        for opened in files
    ]
