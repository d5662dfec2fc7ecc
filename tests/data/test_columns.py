"""How a column is read in training, and then at prediction."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl.data.table import ReadOptions, load_table
from automl.runtime.errors import AutoMLError
from automl.runtime.features import UNSEEN

NAN = np.nan


def read(table, cells):
    return table.schema.read(pd.DataFrame({"x": cells, "other": 0})).values[:, 0]


@pytest.mark.parametrize(
    ("cells", "role", "expected"),
    [
        (["1.5", "?", " ", "N/A", "NA", "inf", "#DIV/0!"], "number", [1.5, *[NAN] * 6]),
        ([1.5, np.inf, -np.inf], "number", [1.5, NAN, NAN]),
        (["1.234,5", "1.234", "7"], "number", [1234.5, 1234, 7]),
        (["1,234", "12,5"], "number", [1.234, 12.5]),
        (["1,234", "650"], "number", [1234, 650]),
        (["1.234", "2.345"], "number", [1.234, 2.345]),
        (["$1,200.50", "($3)", "\u22124", "5-"], "number", [1200.5, -3, -4, -5]),
        (["12%", "7.5 %"], "number", [12, 7.5]),
        (["18:30", "6:15 am"], "number", [18.5, 6.25]),
        (["Yes", "NO", "yes", "NA"], "boolean", [1, 0, 1, NAN]),
        ([True, False, None], "boolean", [1, 0, NAN]),
        (["007", "12", "7"], "category", [0, 1, 2]),
        (["NA", "US", "", "?"], "category", [0, 1, NAN, NAN]),
        (["AA", "Aa", "aa"], "category", [0, 1, 2]),
        (["e\u0301", "\u00e9 ", "a"], "category", [1, 1, 0]),
        (["1", "2", "3+"], "number", [1, 2, 3]),
        (["02/01/1970", "13/01/1970"], "date", [1, 12]),
        (["1970-01-02T06:00+06:00", "1970-01-02 12:00Z", "NA"], "date", [1.25, 1.5, NAN]),
    ],
)
def test_cells_keep_their_meaning(cells, role, expected, load_column):
    table = load_column(cells)
    assert table.readings[0].role == role
    assert_array_equal(table.features.values[: len(cells), 0], expected)
    assert_array_equal(table.schema.read(table.sample).values, table.features.values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "2,345"], "could mean 1234 or 1.234"),
        (["01/02/2024", "03/04/2024"], "month first"),
    ],
)
def test_ambiguous_columns_are_refused(cells, message, load_column):
    with pytest.raises(AutoMLError, match=f"Column 'x'.*{message}"):
        load_column(cells)


def test_a_slip_among_numbers_is_reported_without_its_value(load_column):
    table = load_column(["about 5", *map(str, range(10, 40))])
    assert_array_equal(table.features.values[:2, 0], [NAN, 10])
    assert "1 other value" in table.warnings[0]
    assert "about" not in table.warnings[0]


def test_declared_sentinels_are_missing_in_every_spelling(load_column):
    table = load_column(["-200", "-200,0", "1,5", "2,5"], missing=("-200",))
    assert_array_equal(table.features.values[:3, 0], [NAN, NAN, 1.5])
    assert_array_equal(read(table, [-200, 3]), [NAN, 3])


def test_roles():
    n = np.arange(30)
    frame = pd.DataFrame(
        {
            "PassengerId": n * 7,
            "token": [f"a{k}" for k in n],
            "same": 1,
            "empty": None,
            "review": [f"visit number {k} went well" for k in n],
            "zone": n % 3,
            "declared": pd.Categorical(n % 4),
            "age": n + 20,
            "junk": n % 5,
            ("any", 1): n % 2,
        }
    )
    before = frame.copy()
    options = ReadOptions(target=("any", 1), drop=("junk",), categorical=("zone",))
    table = load_table(frame, options)
    assert [reading.role for reading in table.readings] == [
        *("identifier", "identifier", "constant", "constant", "text"),
        *("category", "category", "number", "dropped", "target"),
    ]
    assert table.features.texts[int(table.features.values[4, 0])] == "visit number 4 went well"
    assert table.features.values.flags.c_contiguous
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (["007", "012"], [7, 12, 5], [0, 1, UNSEEN]),
        (["007", "012"], [7.0, NAN], [0, NAN]),
        (["007", "012"], ["7.0", "07"], [0, UNSEEN]),
        (["007", "7"], ["7", "007"], [1, 0]),
        (["red", "blue"], ["RED", "green", None], [1, UNSEEN, NAN]),
        (["red", "blue"], pd.Categorical(["red", None]), [1, NAN]),
        (["red", "blue"], [NAN, NAN], [NAN, NAN]),
        (["AA", "Aa"], ["Aa", "aa"], [1, UNSEEN]),
        (["NA", "US"], ["NA", None], [0, NAN]),
        (["NA", "Paved"], ["NA", None], [0, 0]),
        (["yes", "no"], [True, False], [1, 0]),
        (["yes", "no"], [1.0, NAN], [1, NAN]),
        ([1.5, 2], pd.array([3, None], "Int64"), [3, NAN]),
        ([1.5, 2], ["12,5", "1,234"], [12.5, 1.234]),
        ([1500, 2], ["1,234"], [1234]),
        (["1,5", "2"], ["1,234"], [1.234]),
        (["1,5", "2"], ["1.234", "2.5"], [1.234, 2.5]),
        (["13/01/1970", "14/01/1970"], ["02/01/1970", "1970-01-04"], [1, 3]),
        (["1970-01-01", "1970-01-02"], pd.to_datetime(["1970-01-02 06:00+06:00"]), [1.25]),
    ],
)
def test_prediction_reads_as_training_did(trained, given, expected, load_column):
    assert_array_equal(read(load_column(trained), given), expected)


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([1.5, 2], ["many"], "'many', which is not a plain number"),
        (["$1", "$2"], ["€3"], "not a plain number"),
        ([1.5, 2], ["1,234"], "could mean"),
        ([1.5, 2], ["1.234", "12,5"], "could mean"),
        (["007", "7"], [7], "'007' or '7'"),
        (["yes", "no"], ["maybe"], "neither yes nor no"),
        (["2024-01-01", "2024-01-02"], [45000], "not a date"),
        (["2024-01-01", "2024-01-02"], ["01/02/2024"], "month first"),
        (["13/01/2024", "14/01/2024"], ["01/02/2024", "01/13/2024"], "month first"),
    ],
)
def test_prediction_never_guesses(trained, given, message, load_column):
    with pytest.raises(AutoMLError, match=f"Column 'x'.*{message}"):
        read(load_column(trained), given)


def test_columns_are_found_in_any_order_and_case(clean):
    table = load_table(clean, ReadOptions(target="churn"))
    schema = pickle.loads(pickle.dumps(table.schema))
    given = clean.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert_array_equal(schema.read(given).values, table.features.values)
    assert schema.read(given[:0]).values.shape == (0, 5)
    with pytest.raises(AutoMLError, match="If 'visit' is 'visits', rename it"):
        schema.read(clean.rename(columns={"visits": "visit"}))


def test_the_target_never_stands_in_for_a_feature_of_like_name(clean):
    frame = clean.rename(columns={"visits": "Churn"})
    schema = load_table(frame, ReadOptions(target="churn")).schema
    with pytest.raises(AutoMLError, match="needs: 'Churn'"):
        schema.read(frame.drop(columns="Churn"))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_half_an_emoji_is_a_character_like_any_other(dtype):
    levels = pd.Index(["a\ud83d", "a\ud83e", "b"], dtype=object)
    x = pd.Series(levels.take([0, 1, 2] * 8), dtype=object)
    if dtype == "category":
        x = pd.Series(pd.Categorical.from_codes([0, 1, 2] * 8, levels))
    table = load_table(pd.DataFrame({"x": x, "y": x.index % 2}), ReadOptions(target="y"))
    assert read(table, x[:3]).tolist() == [0, 1, 2]


def test_half_an_emoji_in_a_name_is_refused(clean):
    names = pd.Index(["a\ud83d", *clean.columns[1:]], dtype=object)
    with pytest.raises(AutoMLError, match="not valid Unicode"):
        load_table(clean.set_axis(names, axis=1), ReadOptions(target="churn"))


@pytest.mark.parametrize("rows", ["new.csv", {"x": [1]}, np.ones((1, 2)), pd.Series({"x": 1})])
def test_prediction_asks_for_a_frame(rows, load_column):
    with pytest.raises(AutoMLError, match="Pass a pandas DataFrame"):
        load_column([1, 2, 3]).schema.read(rows)


@pytest.mark.parametrize("cells", [["no", "yes"], [False, True]])
def test_booleans_forced_to_be_categories_take_a_new_answer(cells, load_column):
    table = load_column(cells, categorical=("x",))
    assert read(table, [*cells, "maybe"]).tolist() == [0, 1, UNSEEN]
