"""The class that every source of a table subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator
from pathlib import Path

import pandas as pd

from automl.data.raw_table import RawTable
from automl.data.streams import TextOptions


class Source(ABC):
    """A place that a table comes from, such as a file, a database or a service.

    Subclass it to read from a place that automl does not know. An instance serves as the `data` of
    `search`, `cluster`, `evaluate` and `compare`, and as the `test` of `search`. A source only
    fetches cells. What they mean is decided later, in the same way for every source.

    Only `read` must be implemented. Set the attributes that apply, and override `chunks` if the
    table may be larger than memory. The methods are called in this order:

    1. `with_text_options`, with the user's `encoding` and `delimiter`;
    2. `read` for the whole table, or `chunks` to predict its rows a part at a time.

    A search with competitors calls `read` twice, and a prediction calls `chunks` up to three times.
    Every call must give the same rows in the same order. Raise an `AutoMLError` for whatever the
    user can put right. A source is never pickled, and its `repr` is never logged, so it may hold a
    connection or a password.

    Attributes
    ----------
    name : str or None
        The default name of the experiment and the model, and the name of the data in their runs.
    location : str or None
        What stands for the data in the command and the config file that repeat a search. It is
        logged, so it must hold no secret. Without it, the command has a placeholder.
    target : column name or None
        The column to predict if the user names none. A search without a target leaves it out.

    Examples
    --------
    >>> import sqlite3
    >>> class Churn(automl.Source):
    ...     name, target = "customers", "churned"
    ...
    ...     def __init__(self, connection):
    ...         self.connection = connection
    ...
    ...     def read(self, wanted):
    ...         frame = pd.read_sql("SELECT * FROM churn ORDER BY rowid", self.connection)
    ...         return automl.RawTable.from_frame(frame)
    >>> connection = sqlite3.connect(":memory:")
    >>> pd.read_csv("churn.csv").to_sql("churn", connection, index=False)
    >>> automl.search(Churn(connection)).name
    'customers'
    >>> connection.close()
    """

    name: str | None = None
    location: str | None = None
    target: Hashable | None = None

    @property
    def frame(self) -> pd.DataFrame | None:
        """The DataFrame that the source wraps, if any. Competitors get its columns as they are."""
        return None

    @property
    def noun(self) -> str:
        """What messages and runs call this kind of source. By default it is the class's name."""
        return type(self).__name__

    @abstractmethod
    def read(self, wanted: Collection[Hashable]) -> RawTable:
        """Return the whole table, as `RawTable.from_frame` makes it from a frame.

        `wanted` names some columns that the caller needs, as a hint for finding a header or a
        worksheet. Return the other columns too. The caller reports any that is missing.
        """

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[RawTable]:
        """Yield the table from its top, in chunks that have the same column names and types."""
        yield self.read(wanted)

    def with_text_options(self, text: TextOptions) -> "Source":
        """Return a source that decodes and splits its text as the user says, or refuse to."""
        text.check_apply_to(self.location or f"a {self.noun}")
        return self

    def below_header(self, raw: RawTable) -> RawTable:
        """Return what `read` gave, less any first rows that belong to the header."""
        return raw

    def reads_from(self, path: Path) -> bool:
        """Tell whether a local file at this path is, or would be, read. No output may go there."""
        return False
