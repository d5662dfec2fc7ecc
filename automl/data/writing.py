"""Writing a table so that it appears whole or not at all, and is safe to open in a spreadsheet."""

import io
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from automl.data.sources import READERS
from automl.data.streams import COMPRESSIONS
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import split_number

_FORMULA = re.compile(r"\s*(?:[=@]|[-+]+\s*[^-+\s])")
_WRITTEN = (".csv", ".tsv", ".txt", ".parquet")


def write_csv(
    frame: pd.DataFrame, destination: Path | IO[str], delimiter: str = ",", *, header: bool = True
) -> None:
    safe = {as_plain_text(name): _without_formulas(series) for name, series in frame.items()}
    pd.DataFrame(safe).to_csv(
        destination, sep=delimiter, index=False, header=header, lineterminator="\n"
    )


def write_chunks(frames: Iterable[pd.DataFrame], stream: IO[bytes], suffix: str = ".csv") -> int:
    """Write one table from its chunks, in the format of `suffix`, and count its rows."""
    if suffix == ".parquet":
        return _write_parquet(iter(frames), stream)
    rows = 0
    for position, frame in enumerate(frames):
        text = io.StringIO()
        write_csv(frame, text, "\t" if suffix == ".tsv" else ",", header=position == 0)
        stream.write(text.getvalue().encode(errors="backslashreplace"))
        rows += len(frame)
    return rows


def as_plain_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and split_number(cell.strip()) is None:
        return "'" + cell
    return cell


def check_destination(path: Path, source: Path) -> None:
    """Refuse what `write_file` would, before any work is spent."""
    if path.exists() and source.exists() and path.samefile(source):
        raise AutoMLError(f"--output {path} is the input file. Choose another name.")
    if path.exists() and not path.is_file():
        raise AutoMLError(f"--output {path} is not a regular file. Name a file.")
    if not path.resolve().parent.is_dir():
        raise AutoMLError(f"There is no folder {path.parent} for --output. Create it first.")
    if (suffix := path.suffix.lower()) in {*READERS, *COMPRESSIONS} and suffix not in _WRITTEN:
        raise AutoMLError(
            f"--output cannot write {suffix}. End the name in .csv, .tsv or .parquet."
        )


def write_file(frames: Iterable[pd.DataFrame], path: Path) -> int:
    """As `write_chunks`, to a file that appears only once it is whole."""
    final = path.resolve()
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            if final.exists():
                partial.chmod(final.stat().st_mode)
            rows = write_chunks(frames, stream, path.suffix.lower())
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(final)
    except OSError as error:
        raise AutoMLError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    return rows


def _write_parquet(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> int:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first, rows = next(tables), 0
    # pandas cannot read back its own notes on some Arrow types. It needs those on integers, or it
    # would read a column with gaps as floats.
    notes = first.schema.pandas_metadata
    notes["columns"] = [
        note
        for note, field in zip(notes["columns"], first.schema, strict=True)
        if pa.types.is_integer(field.type)
    ]
    schema = first.schema.with_metadata({"pandas": json.dumps(notes)})
    with pq.ParquetWriter(stream, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))
            rows += len(table)
    return rows


def _without_formulas(series: pd.Series) -> pd.Series:
    if series.dtype.kind in "biufmM":
        return series
    return series.astype(object).map(as_plain_text, na_action="ignore")
