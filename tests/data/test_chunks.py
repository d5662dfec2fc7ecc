"""A file that is read a chunk at a time gives what it gives when read whole."""

import io
import json
import tracemalloc
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, strategies as st

from automl.data import limits, streams
from automl.data.sources import as_source
from automl.data.writing import write_chunks
from automl.runtime.columns import CategoryColumn, DateColumn, NumberColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import NumberFormat
from automl.runtime.schema import Schema
from automl.workflows.predict import predict_chunks

SCHEMA = Schema(
    (
        NumberColumn("a"),
        NumberColumn("b"),
        NumberColumn("euros", spelling=NumberFormat(",")),
        DateColumn("day", frozenset({"31/12/9999"})),
        CategoryColumn("code", levels=("007", "7", "x")),
    )
)


def echo(frame, *_):
    """Answers with what it has read, so that any difference in reading shows."""
    features = SCHEMA.read(frame)
    return features, pd.DataFrame(features.values).add_prefix("read_")


ECHO = SimpleNamespace(
    schema=SCHEMA,
    columns=SCHEMA.names,
    bounds=None,
    is_rowwise=True,
    read_and_predict=echo,
    with_threshold=lambda threshold: ECHO,
)


def whole(path, keep=()):
    raw = as_source(path).read(SCHEMA.names)
    kept = raw.to_frame([raw.find(name, "keep") for name in keep])
    return [pd.concat([kept, echo(raw.to_frame())[1]], axis=1)]


def chunked(path, rows, keep=()):
    with patch.object(limits, "CHUNK_ROWS", rows):
        return list(predict_chunks(ECHO, path, keep=keep))


def printed(read, *arguments):
    stream = io.BytesIO()
    try:
        write_chunks(read(*arguments), stream)
    except AutoMLError:
        return None
    return stream.getvalue().decode()


def table(rows, **columns):
    plain = {"a": "1", "b": "2", "euros": "3", "day": "2024-01-31", "code": "x"}
    return pd.DataFrame({**plain, **columns}, index=range(rows))


def columns_of(cells):
    """Mostly of one or two spellings, or hardly a table would be readable."""
    few = st.lists(st.sampled_from(cells), min_size=1, max_size=2)
    return few.flatmap(lambda few: st.lists(st.sampled_from(few), min_size=6, max_size=6))


NUMBERS = columns_of(["", "3", "1,234", "1.234", "12,5", "12.5", "1.234.567", "1,234.5", "."])
DAYS = columns_of(["", "01/02/2024", "31/01/2024", "01/31/2024", "2024-03-04", "31/12/9999"])
VALUES = columns_of([None, 7, 1.234, 2**60 + 1, 2**70, float("nan"), "7", "x", True, [1]])


@given(a=NUMBERS, b=NUMBERS, euros=NUMBERS, day=DAYS, rows=st.integers(1, 5))
@example(a=["1,234"] * 6, b=[""] * 5 + ["12,5"], euros=[""] * 6, day=[""] * 6, rows=2)
def test_text_in_any_spelling(tmp_path_factory, rows, a, b, euros, day):
    path = tmp_path_factory.getbasetemp() / "spelled.csv"
    table(6, a=a, b=b, euros=euros, day=day).to_csv(path, sep=";", index=False)
    assert printed(chunked, path, rows, ["a"]) == printed(whole, path, ["a"])


@given(code=VALUES, other=VALUES, rows=st.integers(1, 5))
def test_json_lines_of_any_types(tmp_path_factory, code, other, rows):
    path = tmp_path_factory.getbasetemp() / "typed.jsonl"
    records = table(6).to_dict("records")
    for record, *values in zip(records, code, other, strict=True):
        record.update(code=values[0], **({} if values[1] is None else {"other": values[1]}))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert printed(chunked, path, rows, ["other"]) == printed(whole, path, ["other"])


def test_a_typed_number_among_text_is_not_read_as_thousands():
    german = Schema((NumberColumn("a", spelling=NumberFormat(",", grouped=True)),))
    assert german.read(pd.DataFrame({"a": [1.234, "n/a"]})).values[0, 0] == 1.234


def test_one_cell_far_away_settles_a_column(tmp_path):
    a, day = ["1,234"] * 2_000, ["01/02/1970"] * 2_000
    a[1_001], day[1_500] = "12,5", "31/01/1970"
    table(2_000, a=a, day=day).to_csv(tmp_path / "t.csv", sep=";", index=False)
    for frames in (whole(tmp_path / "t.csv"), chunked(tmp_path / "t.csv", 300)):
        assert frames[0].loc[0, ["read_0", "read_3"]].tolist() == [1.234, 31]


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 9])
@pytest.mark.parametrize(("total", "count"), [("10", 4), ("11", 5)])
def test_titles_gaps_and_totals(rows, total, count, tmp_path):
    header = "code,a,b,euros,day,\n"
    body = (
        f'x,1,,,,\n,,,,,\n\n{header}"two\nlines",2,,,,\n007,7,,,,late\nTotal,{total},,,,\n,,,,,\n'
    )
    (tmp_path / "t.csv").write_text(f"Sales,,,,,\n{header}{body}")
    assert sum(map(len, chunked(tmp_path / "t.csv", rows))) == count
    assert printed(chunked, tmp_path / "t.csv", rows) == printed(whole, tmp_path / "t.csv")


def test_kept_types_are_written_alike_in_every_chunk(tmp_path):
    kept = {
        "id": pd.array([2**60 + 1, 2, None, 4], "Int64"),
        "at": pd.to_datetime(["2024-01-01 00:00", "2024-01-02 00:00", "2024-01-03 12:30", None]),
        "kind": pd.Categorical(["p", "p", None, "=q"]),
    }
    path = tmp_path / "t.parquet"
    table(4, a=["1,234", "2", "3", "1.5"], **kept).to_parquet(path, row_group_size=3)
    assert str(2**60 + 1) in printed(whole, path, [*kept])
    assert printed(chunked, path, 2, [*kept]) == printed(whole, path, [*kept])
    stream = io.BytesIO()
    write_chunks(chunked(path, 2, [*kept]), stream, ".parquet")
    assert pd.read_parquet(stream)["kind"].dropna().tolist() == ["p", "p", "=q"]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda f, path: f.to_csv(path, index=False)),
        (
            "t.parquet",
            lambda f, path: f.to_parquet(path, data_page_size=1 << 12, use_dictionary=False),
        ),
        ("t.jsonl", lambda f, path: f.to_json(path, orient="records", lines=True)),
    ],
)
def test_memory_does_not_grow_with_the_rows(name, write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 500)
    monkeypatch.setattr("automl.data.held_chunks.MAX_HELD_ROWS", 1000)
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000)
    monkeypatch.setattr(streams, "_ENCODING_BYTES", 1_000)

    def peak(rows):
        rng = np.random.default_rng(0)
        write(table(rows, note=[rng.bytes(200).hex() for _ in range(rows)]), tmp_path / name)
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        try:
            arrow = max(pa.total_allocated_bytes() for _ in predict_chunks(ECHO, tmp_path / name))
            return arrow - before + tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # imports
    assert peak(8_000) < 1.3 * peak(2_500)
