"""What must hold for any cells at all."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal

from automl.data.sources import as_source
from automl.data.table import ReadOptions, load_table
from automl.runtime.cells import TEXT, tidy
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import NumberFormat, parse_number, read_plain

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

CELLS = st.one_of(
    st.text("0123456789.,-+e /:", max_size=8),
    st.text(max_size=5),
    st.sampled_from(["NA", "yes", "no", "007", "1,234", "1.234", "01/02/2024", "2024-01-31", "$5"]),
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.datetimes(),
)


def load(cells):
    x = pd.Series(cells * 12, dtype=object)
    frame = pd.DataFrame({"x": x, "other": x.index % 5, "y": x.index % 2})
    return frame, load_table(frame, ReadOptions(target="y"))


@quick
@given(st.lists(CELLS, min_size=1, max_size=4))
def test_a_training_row_reads_the_same_alone(cells):
    try:
        frame, table = load(cells)
    except AutoMLError:
        return
    assert_array_equal(table.schema.read(frame).values, table.features.values)
    for row in range(len(cells)):
        assert_array_equal(
            table.schema.read(frame[row : row + 1]).values, table.features.values[[row]]
        )


@quick
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=6, unique=True),
    st.sampled_from([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\xa0", ",")]),
)
def test_numbers_survive_any_spelling(cents, marks):
    spelling = str.maketrans(dict(zip(",.", marks, strict=True)))
    _, table = load([f"{cent / 100:,.2f}".translate(spelling) for cent in cents])
    assert_array_equal(table.features.values[: len(cents), 0], np.array(cents) / 100)


@quick
@given(st.text("0123456789.,-+eE ", min_size=1, max_size=7), st.sampled_from(".,"))
def test_the_fast_path_agrees_with_the_careful_one(text, decimal):
    fast = read_plain(pa.array([text], TEXT), {decimal: True}, frozenset())
    if fast is not None:
        assert_array_equal(
            fast, [parse_number(tidy(text), {decimal: True}, NumberFormat(), frozenset())]
        )


@quick
@given(
    st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y"]),
)
def test_dates_survive_any_spelling(dates, pattern):
    dates = [*dates, dt.date(2061, 1, 31)]
    _, table = load([date.strftime(pattern) for date in dates])
    expected = [(date - dt.date(1970, 1, 1)).days for date in dates]
    assert_array_equal(table.features.values[: len(dates), 0], expected)


@quick
@given(
    st.lists(st.text("ab,;\t\"'\né", min_size=1, max_size=6), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_file(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    frame = pd.DataFrame({"id": range(len(texts) * 5), "note": texts * 5, "city": "Köln"})
    frame.to_csv(path, sep=delimiter, index=False)
    assert as_source(path).read(["note"]).to_frame().note.tolist() == texts * 5
