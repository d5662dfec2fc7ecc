"""Where a table comes from: files, a bundled example, a frame, or a user's own `Source`."""

import os
from collections.abc import Collection, Hashable
from functools import cached_property
from typing import TypeAlias

import pandas as pd

from automl.data.base_source import Source
from automl.data.buckets import check_is_path, is_url
from automl.data.files import FileSource
from automl.data.folders import FolderSource
from automl.data.headers import without_header_rows
from automl.data.listing import may_be_several
from automl.data.raw_table import RawTable
from automl.data.streams import TextOptions
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import Frame, as_pandas

__all__ = ["Data", "Source", "as_source"]

EXAMPLE_PREFIX = "example:"
EXAMPLE_TARGETS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}

Data: TypeAlias = Frame | str | os.PathLike[str] | Source


def as_source(data: Data) -> Source:
    """Return the source that a user's `data` stands for. Nothing is read yet."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and data.startswith(EXAMPLE_PREFIX):
        return ExampleSource(data)
    if isinstance(data, str | os.PathLike):
        if not is_url(location := os.fspath(data)):
            check_is_path(location, "Download the table, and give its path.")
        return (FolderSource if may_be_several(location) else FileSource)(location, TextOptions())
    return FrameSource(data)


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
