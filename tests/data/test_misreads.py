"""The same rows give the same answer however they were saved, or a message where they cannot."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl.data.table import ReadOptions, load_table
from automl.runtime.errors import AutoMLError
from automl.runtime.features import UNSEEN

NAN = np.nan
CODES = [7_300_000_000_000_000_001 + step for step in range(4)]


def read(table, cells):
    frame = pd.DataFrame({"x": pd.Series(cells), "other": 0})
    return table.schema.read(frame).values[:, :-1].squeeze()


def load_target(labels, name="y", metric_task=None, **options):
    frame = pd.DataFrame({"x": np.arange(len(labels)) % 5, name: labels})
    return load_table(frame, ReadOptions(target=name, **options), metric_task)


def with_frequencies(*counts):
    return np.repeat(np.arange(len(counts)), counts)


@pytest.mark.parametrize(
    ("counts", "task", "advice"),
    [
        ((2374, 470, 101, 20, 13, 5, 7, 8, 2), "regression", "task='classification'"),
        ((27, 54, 55, 36, 18, 7, 3), "regression", "task='classification'"),
        ((200, 20, 45, 50, 30, 12, 4), "regression", "task='classification'"),
        ((900, 90, 6), "regression", "task='classification'"),
        ((70, 20, 10), "multiclass", "task='regression'"),
        ((500, 20, 300, 10, 40), "multiclass", "task='regression'"),
        ((9, 5, 4, 6, 7, 3, 5, 4, 2, 2), "multiclass", "task='regression'"),
        ((20,) * 10, "multiclass", None),
    ],
)
def test_counts_are_quantities_and_codes_are_classes(counts, task, advice):
    table = load_target(with_frequencies(*counts))
    assert table.target.task.name == task
    doubts = [note for note in table.notes if "task=" in note]
    assert [advice in note for note in doubts] == ([True] if advice else [])


def test_a_name_or_a_metric_settles_the_task_and_the_option_wins():
    falling, stars = with_frequencies(200, 60, 20, 5), [1, 2, 3, 4, 5] * 4
    assert load_target(falling, "fault_class").target.task.name == "multiclass"
    assert load_target(falling, metric_task="classification").target.task.name == "multiclass"
    settled = load_target(stars, metric_task="regression")
    assert (settled.target.task.name, settled.notes) == ("regression", ())
    assert load_target(stars, "y", "regression", task="classification").target.classes


@pytest.mark.parametrize(
    "slip", ["NOT SPAM", "not  spam", "not_spam", "Not spam.", "not spam\u200b"]
)
def test_labels_that_differ_as_typing_does_are_merged(slip):
    table = load_target([slip, *["not spam"] * 12, *["spam"] * 8])
    assert table.target.classes == ("not spam", "spam")
    assert table.y[0] == 0
    assert "as 'not spam'" in table.notes[0]


def test_short_codes_and_declared_classes_keep_their_case():
    assert load_target(["AA", "Aa", "aa"] * 5).target.classes == ("AA", "Aa", "aa")
    assert len(load_target(["keep", "KEEP", "go"] * 5, categorical=("y",)).target.classes) == 3


def test_a_class_of_one_row_is_named():
    assert "'kepe'" in load_target(["kepe", *["keep", "churn"] * 10]).notes[0]


def test_claims_at_a_limit_are_real():
    table = load_target([100_000, 100_000, *np.geomspace(12, 3790, 38).round()])
    assert table.y.max() == 100_000


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "arff"])
def test_long_codes_stay_apart_as_features_targets_and_groups(suffix, tmp_path):
    frame, path = pd.DataFrame(dict.fromkeys("xyg", CODES * 5)), tmp_path / f"codes.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif suffix == "arff":
        header = "".join(f"@attribute {name} numeric\n" for name in frame)
        path.write_text(f"@relation t\n{header}@data\n{frame.to_csv(index=False, header=False)}")
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    table = load_table(path, ReadOptions(target="y", group="g"))
    assert table.target.task.labels(table.y).tolist() == CODES * 5
    assert table.features.values[:4, 0].tolist() == table.groups[:4].tolist() == [0, 1, 2, 3]


def test_long_codes_in_new_rows(load_column):
    table = load_column(CODES)
    assert_array_equal(read(table, [str(CODES[2]), CODES[1], CODES[3] + 1]), [2, 1, UNSEEN])
    for rounded in (float(CODES[0]), "7.3E+18"):
        with pytest.raises(AutoMLError, match="lost its last digits"):
            read(table, [rounded])


def test_long_codes_written_with_a_point_stay_apart(load_column):
    table = load_column([f"{code}.0" for code in CODES])
    assert_array_equal(read(table, [f"{CODES[2]}.0", CODES[1]]), [2, 1])


def test_timestamps_in_nanoseconds_stay_numbers(load_column):
    assert load_column([1_700_000_000 * 10**9, 1_700_086_400 * 10**9]).readings[0].role == "number"


PACIFIC = ["1970-01-01 12:00-08:00", "1970-01-02 20:00-08:00"]


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (PACIFIC, ["1970-01-01 12:00-08:00", "1970-01-01 12:00", "1970-01-01T20:00Z"]),
        (PACIFIC, ["1970-01-01 12:00-07:00", "1 Jan 1970 8:00 pm UTC"]),
        (pd.to_datetime(PACIFIC), pd.to_datetime(["1970-01-01 20:00Z"])),
        (pd.to_datetime(PACIFIC).tz_convert("Asia/Tokyo"), ["1970-01-01T03:00Z"]),
        (["1970-01-01 12:00Z", "1970-01-02 20:00Z"], ["1970-01-01 04:00-08:00"]),
        (["1970-01-01 12:00", "1970-01-02 20:00"], ["1970-01-01 12:00-08:00"]),
    ],
)
def test_noon_is_noon(trained, given, load_column):
    assert (read(load_column(trained), given) == 0.5).all()


@pytest.mark.parametrize("offsets", [("", ""), ("-08:00", "-07:00")])
def test_utc_is_refused_where_the_zone_of_training_is_unknown(offsets, load_column):
    table = load_column([f"2024-01-01 12:00{offsets[0]}", f"2024-07-01 12:00{offsets[1]}"])
    with pytest.raises(AutoMLError, match=r"Column 'x'.*is in UTC"):
        read(table, ["2024-02-06T20:00:00Z"])


def test_time_orders_by_the_instant(load_column):
    clocks_go_back = ["2024-11-03 01:30-07:00", "2024-11-03 01:10-08:00"]
    earlier, later = load_column(clocks_go_back, time="x").times[:2]
    assert (later - earlier) * 24 * 60 == pytest.approx(40)
    with pytest.raises(AutoMLError, match="'2024-11-03 01:20' has none"):
        load_column([*clocks_go_back, "2024-11-03 01:20"], time="x")


WAITS = [dt.timedelta(hours=61, minutes=30), dt.timedelta(hours=3, minutes=15), None]
WRITTEN_WAITS = [
    WAITS,
    ["61:30:00", "3:15:00", ""],
    ["2 days 13:30:00", "0 days 03:15:00", "NaT"],
    ["2 days, 13:30:00", dt.time(3, 15), None],
    ["P2DT13H30M0S", "PT3H15M", None],
    ["2d 13h 30m", "3 hours 15 minutes", "-"],
]


@pytest.mark.parametrize("trained", [*WRITTEN_WAITS, ["1:00:00", "2:30:00"]])
def test_a_duration_is_the_same_in_every_form(trained, load_column):
    table = load_column(trained)
    for given in WRITTEN_WAITS:
        assert_array_equal(read(table, given), [61.5, 3.25, NAN])
    assert_array_equal(read(table, ["-1 days +23:00:00", "-1:00:00"]), [-1, -1])


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm:ss"])
def test_durations_in_a_worksheet(number_format, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["x", "y"], *[[61.5 / 24, 0], [3.25 / 24, 1]] * 6]:
        workbook.active.append(row)
    for cell in workbook.active["A"]:
        cell.number_format = number_format
    workbook.save(tmp_path / "waits.xlsx")
    table = load_table(tmp_path / "waits.xlsx", ReadOptions(target="y"))
    assert_allclose(table.features.values[:2, 0], [61.5, 3.25])


def test_whole_days_as_pandas_writes_them_accept_any_duration(load_column):
    assert read(load_column(["5 days", "12 days"]), [dt.timedelta(hours=36)]) == 1.5


def test_ambiguous_durations(load_column):
    assert read(load_column(["45:00", "1:30:00", "31:00:00"]), ["30:00"]) == 0.5
    for cell, message in ((221_400, "known unit"), ("5:30", "hours or minutes")):
        with pytest.raises(AutoMLError, match=message):
            read(load_column(WAITS), [cell])


def test_durations_as_a_target_are_seconds():
    for form in (WAITS, WRITTEN_WAITS[1]):
        assert load_target(form * 8, task="regression").y[:2].tolist() == [221_400, 11_700]


TAGS = [["red", "big one"], ["old"], [], None]
VECTORS = [[1.5, -2.0], [0.25, 1e-7], None]


def forms_of(lists):
    """As Python holds lists, and as each of those is printed."""
    for kind in (list, tuple, np.array):
        held = [None if items is None else kind(items) for items in lists]
        yield held
        yield [None if items is None else str(items) for items in held]
    yield [json.dumps(items) for items in lists]
    yield [None if items is None else str(list(np.array(items))) for items in lists]
    yield pd.arrays.ArrowExtensionArray(pa.array(lists))


@pytest.mark.parametrize(
    ("lists", "names", "expected"),
    [
        (TAGS, ["x[big one]", "x[old]", "x[red]"], [[1, 0, 1], [0, 1, 0], [0, 0, 0], [NAN] * 3]),
        (VECTORS, ["x[0]", "x[1]"], [[1.5, -2], [0.25, 1e-7], [NAN, NAN]]),
    ],
)
def test_lists_are_the_same_in_every_form(lists, names, expected, load_column):
    for form in forms_of(lists):
        table = load_column([None if cell is pd.NA else cell for cell in form])
        assert list(table.schema.names[:-1]) == names
        assert_allclose(table.features.values[: len(lists), :-1], expected)
        assert_allclose(read(table, form), expected)


def test_tags_are_a_set(load_column):
    given = [["big one", "Red", "red", "new"], {"red", "big one"}, "{red,big one}"]
    assert read(load_column(TAGS), given).tolist() == [[1, 0, 1]] * 3


@pytest.mark.parametrize(
    ("trained", "cell", "message"),
    [
        (TAGS, "red", "not a list"),
        (VECTORS, [1, 2, 3], "not a list of 2 numbers"),
        (VECTORS, "[1. ... 2.]", "cut short"),
    ],
)
def test_a_cell_that_is_not_such_a_list_is_refused(trained, cell, message, load_column):
    with pytest.raises(AutoMLError, match=f"Column 'x'.*{message}"):
        read(load_column(trained), [cell])


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["[deleted]", "[removed]"], "category"),
        (["(1,200.5)", "(3.5)"], "number"),
        ([[1, 2, 3], [2]], "tags"),
        ([[1.5, 2.5], [2.5]], "dropped"),
    ],
)
def test_what_else_stands_in_brackets(cells, role, load_column):
    assert load_column(cells).readings[0].role == role


def test_a_warning_names_the_column_of_lists_that_can_be_dropped():
    frame = pd.DataFrame({"x": [["a"], ["b"]] * 30, "y": [0, 1] * 30})
    assert load_table(frame, ReadOptions(target="y")).warnings[0].endswith("pass drop=['x'].")


def test_a_vector_can_fill_a_shape():
    frame = pd.DataFrame({"pixels": np.arange(48).reshape(12, 4).tolist(), "y": [0, 1] * 6})
    table = load_table(frame, ReadOptions(target="y", shape="2x2"))
    assert table.features.values[1].tolist() == [4, 5, 6, 7]


WORDS = pa.array(["a", "b", None] * 8)
VIEWS = pa.array(WORDS.to_pylist(), pa.string_view())
DECIMAL = getattr(pa, "decimal32", pa.decimal128)(4, 1)
NEWER_TYPES = [
    (VIEWS, [0, 1, NAN]),
    (pa.array([b"a", b"b", None] * 8, pa.binary_view()), [0, 1, NAN]),
    (pa.array([1.5, 2.5, None] * 8).cast(pa.float16()), [1.5, 2.5, NAN]),
    (pa.array([Decimal("1.5"), Decimal("2.5"), None] * 8, DECIMAL), [1.5, 2.5, NAN]),
    (pa.array([[1.5], [2.5], None] * 8, pa.list_view(pa.float64())), [1.5, 2.5, NAN]),
    (pa.array([["a"], [], None] * 8, pa.large_list(pa.string_view())), [1, 0, NAN]),
    (pa.compute.run_end_encode(WORDS), [0, 1, NAN]),
    (pa.DictionaryArray.from_arrays(pa.array([0, 1, None] * 8), VIEWS[:2]), [0, 1, NAN]),
]


@pytest.mark.parametrize(("cells", "expected"), NEWER_TYPES)
def test_newer_arrow_types_in_a_frame(cells, expected):
    frame = pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(cells), "y": [0, 1] * 11 + [0, None]})
    table = load_table(frame, ReadOptions(target="y"))
    assert_array_equal(table.features.values[:3, 0], expected)
    assert_array_equal(table.schema.read(frame).values[:3, 0], expected)


@pytest.mark.skipif(pa.cpp_version_info.major < 21, reason="It cannot write such a file.")
def test_string_views_in_a_parquet_file(tmp_path):
    pq.write_table(pa.table({"x": VIEWS, "y": VIEWS}), tmp_path / "views.parquet")
    table = load_table(tmp_path / "views.parquet", ReadOptions(target="y"))
    assert table.features.values[:2, 0].tolist() == [0, 1]
