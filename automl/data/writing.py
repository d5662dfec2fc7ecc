"""Writes a table so that it appears whole or not at all, and is safe to open in a spreadsheet."""

import codecs
import datetime as dt
import io
import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell

from automl.data.drafts import draft_of
from automl.data.sources import Data, as_source
from automl.messages import message, parameter
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import split_number

_FORMULA = re.compile(r"\s*(?:[=@]|[-+]+\s*[^-+\s])")
# +ve, @ann and +44 20 7946 0958 call no function, and refer to no cell as -A17 and +R1C1 do.
_SIGNED_WORD = re.compile(r"[-+@](?:[^\W\d]\w*|[0-9 ]+)")
_SIGNED_REFERENCE = re.compile(r"(?i)[-+@](?:[a-z]{1,3}\d+|r\d*(?:c\d*)?|c)")
_BINARY_SUFFIXES = (".parquet", ".xlsx")
_WIDE_TEXT = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # text that has zero bytes starts so
# Excel's own limits.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
MAX_DIGITS = 15
FIRST_YEAR = 1901  # its calendar starts in 1900, which it takes for a leap year

# A workbook spells as _x001B_ what XML cannot hold, and so also the start of such a spelling.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class WriteCounts:
    rows: int
    guarded: int = 0  # the cells that got an apostrophe


def write_csv(
    frame: pd.DataFrame, destination: Path | IO[str], delimiter: str = ",", *, header: bool = True
) -> int:
    """Write the frame with formulas turned into text, and count the cells that this changed."""
    guarded = 0

    def guard(cell: Any) -> Any:
        nonlocal guarded
        if not could_run(cell):
            return cell
        guarded += 1
        return "'" + cell

    safe = frame.copy(deep=False)
    for name, series in frame.items():
        if series.dtype.kind not in "biufmM":
            safe[name] = series.astype(object).map(guard, na_action="ignore")
    names = [guard(name) for name in frame.columns] if header else False
    safe.to_csv(destination, sep=delimiter, index=False, header=names, lineterminator="\n")
    return guarded


def could_run(cell: Any) -> bool:
    """Tell whether a spreadsheet could run this cell of a CSV file as a formula."""
    if not isinstance(cell, str):
        return False
    text = unicodedata.normalize("NFKC", cell)  # Excel also runs full-width signs and letters
    if not _FORMULA.match(text) or split_number(text.strip()):
        return False
    letters = "".join(char for char in text if not unicodedata.category(char).startswith("M"))
    return not _SIGNED_WORD.fullmatch(letters) or bool(_SIGNED_REFERENCE.fullmatch(letters))


def write_chunks(
    frames: Iterable[pd.DataFrame], stream: IO[bytes], suffix: str = ".csv"
) -> WriteCounts:
    """Write one table from its chunks, in the format of `suffix`."""
    rows = 0

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for frame in frames:
            rows += len(frame)
            yield frame

    guarded = _WRITERS[suffix](counted(), stream)
    return WriteCounts(rows, guarded or 0)


def check_destination(path: Path, data: Data) -> None:
    """Refuse a path that `write_file` cannot write, or where it would destroy something else."""
    if as_source(data).reads_from(path):
        raise AutoMLError(
            parameter("output") + f" {path} is the input file, or among the input files. "
            "Choose another name."
        )
    if path.exists() and not path.is_file():
        raise AutoMLError(parameter("output") + f" {path} is not a regular file. Name a file.")
    if not path.resolve().parent.is_dir():
        raise AutoMLError(
            f"There is no folder {path.parent}" + message(" for {output}. Create it first.")
        )
    if (suffix := _suffix(path)) not in _WRITERS:
        raise AutoMLError(
            parameter("output") + f" cannot write {suffix}. End the name in .csv, .tsv, .xlsx, "
            ".jsonl or .parquet."
        )
    if suffix not in _BINARY_SUFFIXES and _holds_no_text(path):
        raise AutoMLError(
            parameter("output") + f" {path} exists, and is not a text file. Choose another name."
        )


def _suffix(path: Path) -> str:
    """Return the ending that picks the format. Unlike with `Path.suffix`, .env has one."""
    _, dot, ending = path.name.lower().rpartition(".")
    return dot + ending if dot else ".csv"


def _holds_no_text(path: Path) -> bool:
    """Tell whether a file is there with a zero byte near its start, as in a database or zip."""
    with suppress(OSError), path.open("rb") as file:
        opening = file.read(io.DEFAULT_BUFFER_SIZE)
        return b"\0" in opening and not opening.startswith(_WIDE_TEXT)
    return False


def write_file(frames: Iterable[pd.DataFrame], path: Path) -> WriteCounts:
    """Write one table from its chunks, to a file that appears only once it is whole."""
    final = path.resolve()
    try:
        with draft_of(final) as draft:
            with draft.open("xb") as stream:
                if final.exists():
                    draft.chmod(final.stat().st_mode)
                written = write_chunks(frames, stream, _suffix(path))
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)
    except OSError as error:
        raise AutoMLError(f"Cannot write {path}: {error.strerror or error}.") from None
    return written


def _write_delimited(
    frames: Iterator[pd.DataFrame], stream: IO[bytes], delimiter: str = ","
) -> int:
    guarded = 0
    for position, frame in enumerate(frames):
        text = io.StringIO()
        guarded += write_csv(frame, text, delimiter, header=position == 0)
        stream.write(text.getvalue().encode(errors="backslashreplace"))
    return guarded


def _write_parquet(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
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


def _write_json_lines(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    rows = _header_and_rows(frames)
    names = next(rows)
    for row in rows:
        record = dict(zip(names, map(_json_value, row), strict=True))
        stream.write(json.dumps(record, ensure_ascii=False, default=str).encode() + b"\n")


def _json_value(value: Any) -> Any:
    """Write infinity as text and NaN as null, since JSON has no number for either."""
    if isinstance(value, list):
        return list(map(_json_value, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _write_workbook(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    write_workbook(_header_and_rows(frames), stream, "predictions")


def _header_and_rows(frames: Iterator[pd.DataFrame]) -> Iterator[Sequence[Any]]:
    """Yield the names and then each row, as Python's own values."""
    for position, frame in enumerate(frames):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        if position == 0:
            yield table.column_names
        yield from zip(*(column.to_pylist() for column in table.columns), strict=True)


# Those that have to guard against formulas return how many cells they changed.
_WRITERS: dict[str, Callable[[Iterator[pd.DataFrame], IO[bytes]], int | None]] = {
    ".csv": _write_delimited,
    ".txt": _write_delimited,
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_workbook,
}


def csv_text(frame: pd.DataFrame) -> str:
    """Return the text that `write_csv` would write."""
    text = io.StringIO()
    write_csv(frame, text)
    return text.getvalue()


def workbook_bytes(frame: pd.DataFrame) -> bytes:
    write_workbook(_header_and_rows(iter([frame])), stream := io.BytesIO(), "table")
    return stream.getvalue()


def write_workbook(rows: Iterable[Sequence[Any]], stream: IO[bytes], title: str) -> None:
    """Write the rows, of which the first is the header. They wait in a file, not in memory."""
    workbook = Workbook(write_only=True)
    with closing(workbook.create_sheet(title)) as worksheet:
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                raise _too_large(f"{MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns")
            worksheet.append([_cell(worksheet, value) for value in row])
    workbook.save(stream)


def _cell(worksheet: Any, value: Any) -> Cell | dt.date | bool | None:
    if isinstance(value, float) and math.isnan(value):
        return None
    if value is None or isinstance(value, bool) or _fits_as_date(value):
        return value
    text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > MAX_CHARACTERS:
        raise _too_large(f"{MAX_CHARACTERS:,} characters in a cell, and {shorten(text)!r} is more")
    # Left to itself, openpyxl takes =A1 for a formula, and rounds a float to 16 digits.
    cell = WriteOnlyCell(worksheet, text)
    cell.data_type = "n" if _fits_as_number(value) else "s"
    return cell


def _fits_as_number(value: Any) -> bool:
    if isinstance(value, int):
        return bool(abs(value) < 10**MAX_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _fits_as_date(value: Any) -> bool:
    """Tell whether Excel holds a date exactly. It has no zones, and rounds parts of a second."""
    finer = any(getattr(value, part, None) for part in ("tzinfo", "microsecond", "nanosecond"))
    return isinstance(value, dt.date) and value.year >= FIRST_YEAR and not finer


def _too_large(limit: str) -> AutoMLError:
    return AutoMLError(
        f"A worksheet holds {limit}. " + message("End {output} in .csv, .jsonl or .parquet.")
    )
