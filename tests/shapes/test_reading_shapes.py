import numpy as np
import pandas as pd
import pytest

from automl.data.shapes import parse_shape
from automl.data.table import ReadOptions, load_table
from automl.runtime.errors import AutoMLError


def pixels(columns=6, rows=40):
    values = np.random.default_rng(0).integers(0, 256, (rows, columns))
    return pd.DataFrame(values).add_prefix("p").assign(label=np.arange(rows) % 2)


def load(data, shape="2x3", **options):
    return load_table(data, ReadOptions(target="label", shape=shape, **options))


@pytest.mark.parametrize(
    "given", ["28x3", "28X3", "28\u00d73", "28,3", " 28 x 3 ", "28*3", "(28, 3)", (28, 3), [28, 3]]
)
def test_a_shape_is_read_however_it_is_typed(given):
    assert parse_shape(given) == (28, 3)


def test_one_number_is_a_sequence_of_one_feature():
    assert parse_shape("50") == parse_shape(50) == parse_shape((np.int64(50),)) == (50, 1)


@pytest.mark.parametrize("given", ["", "x", "28x", "0x4", "-2x3", "2.5x2", "1x2x3x4", "big", ()])
def test_what_is_no_shape_is_refused(given):
    with pytest.raises(AutoMLError, match="`shape` cannot be"):
        parse_shape(given)


def test_every_column_keeps_its_place_as_numbers(tmp_path):
    frame = pixels().rename(columns={"p3": "row_id"})
    frame = frame.assign(p0=0, p1=np.nan, row_id=np.arange(40))
    frame.assign(p2=frame.p2.map("{:03}".format)).to_csv(tmp_path / "a.csv", index=False)
    for source in (frame, tmp_path / "a.csv"):
        table = load(source)
        np.testing.assert_array_equal(table.features.values, frame.iloc[:, :6])
        assert table.features.shape == table.schema.read(frame).shape == (2, 3)


def test_columns_with_another_role_are_no_part_of_the_shape():
    frame = pixels().assign(id=range(40), day=pd.date_range("2020-01-01", periods=40), w=1)
    table = load(frame, drop=("id",), time="day", weight="w")
    assert table.schema.names == tuple(frame.columns[:6])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pixels().assign(id=range(40)), r"needs 6 feature columns.*has 7.*drop=\['id'\]\."),
        (pixels(18), "shape='2x3x3'"),
        (pixels(16), "shape='4x4'"),
        (pixels(5), "has 5. Correct the shape"),
        (pixels().assign(p4=["up", "down"] * 20), "'p4' holds 'up'"),
    ],
)
def test_columns_that_do_not_fill_the_shape_are_explained(frame, message):
    with pytest.raises(AutoMLError, match=message):
        load(frame)


def test_no_cell_of_a_shape_is_a_category():
    with pytest.raises(AutoMLError, match="'p1' cannot go to `categorical`"):
        load(pixels(), categorical=("p1",))
