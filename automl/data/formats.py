"""Text formats whose cells have types: JSON and ARFF."""

import json
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from automl.data.buckets import FilePath
from automl.data.limits import check_size, chunk_rows
from automl.data.raw_table import Chunks, RawTable
from automl.data.streams import TableFile, in_chunks, lines_of, open_text
from automl.runtime.cells import TEXT, Cells, as_text, cells_of
from automl.runtime.errors import AutoMLError

# liac-arff refuses dates and truncates an "integer" of 1.5. As strings, both reach our own reader.
_ARFF_TYPE = re.compile(r"""(?i)^(\s*@attribute)\s+('.*?'|".*?"|\S+)\s+(?:integer|date)\b.*""")
# It would also round a long code in a numeric column, so those are converted here.
_ARFF_NUMBER = re.compile(r"""(?i)^(\s*@attribute)\s+('.*?'|".*?"|\S+)\s+(?:numeric|real)\b.*""")
_LONG_INTEGER = re.compile(r"-?[0-9]{16,40}")
_JSON_ADVICE = "Write each row as an object, on a line of its own or in one array in a .json file."


def read_json_lines(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    records: list[dict[str, Any]] = []
    for chunk in _record_chunks(file):
        records += chunk
        check_size(len(records), len(records[0]))
    return _from_records(records)


def read_json_array(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    with open_text(file) as stream:
        text = stream.read().removeprefix("\ufeff")
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AutoMLError(f"{file.path} is not valid JSON: {error}. {_JSON_ADVICE}") from None
    del text
    if not records:
        raise AutoMLError(f"{file.path} is empty.")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise AutoMLError(f"{file.path}, item {number:,} is not an object. {_JSON_ADVICE}")
    return _from_records(records)


def json_lines_chunks(file: TableFile, wanted: Collection[Hashable]) -> Chunks:
    """Survey all lines first, since any may bring a new key, or text for a column of numbers."""
    samples: dict[str, dict[object, Any]] = {}
    for records in _record_chunks(file):
        for record in records:
            for name, value in record.items():
                samples.setdefault(name, {})[_kind_of(value)] = value
        check_size(0, len(samples))
    kinds = {name: _cells([*values.values()]).type for name, values in samples.items()}
    empty = RawTable.from_frame(pd.DataFrame(columns=[*kinds]))

    def read() -> Iterator[RawTable]:
        for records in _record_chunks(file, len(kinds)):
            columns = ([record.get(name) for record in records] for name in kinds)
            yield replace(empty, columns=tuple(map(_cells_as, columns, kinds.values())))

    return read


def read_arff(file: TableFile, wanted: Collection[Hashable]) -> RawTable:
    import arff

    numeric = set()

    def as_string(line: str) -> str:
        if match := _ARFF_NUMBER.match(line):
            numeric.add(match[2].strip("'\""))
        return _ARFF_TYPE.sub(r"\1 \2 string", _ARFF_NUMBER.sub(r"\1 \2 string", line))

    try:
        with open_text(file) as stream:
            content = arff.load(map(as_string, lines_of(stream)))
    except arff.ArffException as error:
        raise AutoMLError(f"{file.path} is not valid ARFF: {error}") from None
    kinds = dict(content["attributes"])
    frame = pd.DataFrame(content["data"], columns=list(kinds), dtype=object)
    for name in numeric & kinds.keys():
        frame[name] = pd.Series(map(_arff_number, frame[name]), dtype=object)
    raw = RawTable.from_frame(frame)
    nominal = frozenset(name for name, kind in kinds.items() if isinstance(kind, list))
    return replace(raw, categorical=nominal)


def _arff_number(text: str | None) -> float | str | None:
    """Parse a number. Any other cell stays text, so that the reader of its column can name it."""
    if text is None:
        return None
    try:
        return int(text) if _LONG_INTEGER.fullmatch(str(text)) else float(text)
    except ValueError:
        return text


def _from_records(records: list[dict[str, Any]]) -> RawTable:
    check_size(len(records), len(set().union(*records)))
    return RawTable.from_frame(pd.DataFrame(records, dtype=object))


def _record_chunks(file: TableFile, width: int = 0) -> Iterator[list[dict[str, Any]]]:
    with open_text(file) as stream:
        lines = ((number, line) for number, line in enumerate(lines_of(stream), 1) if line.strip())
        chunk = None
        for chunk in in_chunks(lines, chunk_rows(width), lambda numbered: len(numbered[1])):
            yield [_record(line, file.path, number) for number, line in chunk]
    if chunk is None:
        raise AutoMLError(f"{file.path} is empty.")


def _kind_of(value: object) -> object:
    """Return a key shared by all values that lead to the same Arrow type for their column."""
    if type(value) is int:
        return value.bit_length() if value >= 0 else -value.bit_length()
    return None if value != value else type(value)  # NaN is a gap in any column


def _cells(values: Sequence[Any]) -> Cells:
    return cells_of(pd.Series(values, dtype=object))


def _cells_as(values: Sequence[Any], kind: pa.DataType) -> Cells:
    return as_text(values) if kind == TEXT else pa.array(values, kind, from_pandas=True)


def _record(line: str, path: FilePath, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise AutoMLError(f"{path}, line {number}: {cause}. {_JSON_ADVICE}") from None
    if not isinstance(record, dict):
        raise AutoMLError(f"{path}, line {number} is not an object. {_JSON_ADVICE}")
    return record
