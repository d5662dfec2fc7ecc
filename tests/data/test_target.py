"""The target, and the columns that govern splits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl.data.table import ReadOptions, load_table
from automl.runtime.errors import AutoMLError


def load(labels, columns=None, **options):
    y = pd.Series(list(labels) * 12)
    frame = pd.DataFrame({"x": y.index % 5, "y": y})
    for name, cells in (columns or {}).items():
        frame[name] = list(cells) * (len(y) // len(cells))
    return load_table(frame, ReadOptions(target="y", **options))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1, 1, 0], (0, 1)),
        (["1", "1", "0"], ("0", "1")),
        ([1.0, 1.0, 0.0], (0.0, 1.0)),
        ([True, True, False], (False, True)),
        (["True", "True", "False"], ("False", "True")),
        (["yes", "yes", "YES", "no"], ("no", "yes")),
        (["bad", "good", "good"], ("good", "bad")),
        ([2, 1, 1], (1, 2)),
        (["b", "c", "a"], ("b", "c", "a")),
        (["007", "7", "012"], ("007", "7", "012")),
        (["US", "NA", "DE"], ("US", "NA", "DE")),
        (["cat", "cat", "dog", "NA", "", "?"], ("cat", "dog")),
        (range(10), tuple(range(10))),
        (range(3, 9), ()),
        ([0.5, 1.5, 2.5], ()),
    ],
)
def test_classes_come_back_in_their_own_type(labels, classes):
    found = load(labels).target.classes
    assert found == classes
    assert list(map(type, found)) == list(map(type, classes))


@pytest.mark.parametrize(
    "classes", [(0, 1), (0.0, 1.0), (False, True), ("-1", "+1"), ("no", "yes")]
)
def test_labels_in_a_text_file_get_the_type_that_prints_the_same(classes, load_text):
    rows = "".join(f"{n % 5},{classes[n % 3 > 0]}\n" for n in range(20))
    assert repr(load_text("x,churn\n" + rows).target.classes) == repr(classes)


def test_options_override_the_inference():
    assert load(range(3, 9), task="classification").target.classes == (3, 4, 5, 6, 7, 8)
    assert load([0, 1, 2], task="regression").target.task.name == "regression"
    assert load([0, 1], positive="0").target.classes == (1, 0)
    assert load(["a", "b", "NA"], missing=("none",)).target.classes == ("a", "b", "NA")


def test_renaming_labels_changes_no_code():
    assert_array_equal(load("bca").y, load("xzy").y)
    assert_array_equal(load("ab", positive="a").y, load("zy", positive="z").y)


def test_answers_use_the_threshold_and_sort_the_labels():
    target = load(["bad", "good", "good"]).target
    answers = pd.DataFrame(target.task.columns(np.array([[0.7, 0.3], [0.8, 0.2]]), threshold=0.3))
    assert answers.to_dict("list") == {
        "prediction": ["bad", "good"],
        "probability_bad": [0.3, 0.2],
        "probability_good": [0.7, 0.8],
    }
    assert pd.DataFrame(target.task.columns(np.empty((0, 2)), 0.5)).shape == (0, 3)


def test_rows_without_a_target_are_counted():
    table = load([1.5, None, 2.5, 4])
    assert table.notes == ("Set aside 12 rows with no target.",)
    assert table.source_rows[:4].tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("labels", [[-200, 1.5, 3, 8], [-200, 2, 700, 1400], [999, 18, 40, 90]])
def test_a_sentinel_stops_the_search_until_it_is_explained(labels):
    with pytest.raises(AutoMLError, match=f"pass missing='{labels[0]}'"):
        load(labels)
    assert len(load(labels, missing=(labels[0],)).y) == 36
    assert len(load(labels, missing=("none",)).y) == 48


@pytest.mark.parametrize(
    "labels", [[0, 0, 900, 910, 950], [100, 300, 480, 500, 500], [-1, 0, 4, 9]]
)
def test_caps_and_zeros_are_no_sentinels(labels):
    assert load(labels).target.task.name == "regression"


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("ab", {"positive": "c"}, "not a class"),
        ("abc", {"positive": "a"}, "needs two classes"),
        ("ab", {"task": "regression"}, "not a number"),
        ("ab", {"task": "ranking"}, "no task"),
        ("ab", {"drop": ("y",)}, "is the target"),
        ("ab", {"group": "xx"}, "no column 'xx' for `group`"),
        ([*range(20, 50), "lots"], {}, "'lots', which is not a number"),
        (range(1001), {"task": "classification"}, "too many for classes"),
        (["2024-01-01", "2024-02-01"], {}, "holds dates"),
    ],
)
def test_bad_targets_get_a_message(labels, options, message):
    with pytest.raises(AutoMLError, match=message):
        load(labels, **options)


def test_weights_groups_and_times_stay_with_their_rows():
    columns = {"w": [1, 0, 2, 3], "g": ["007", "x", "7", None], "t": [4, 3, None, 1]}
    table = load("aabb", columns, weight="w", group="g", time="t")
    assert table.schema.names == ("x", "t")
    assert table.source_rows[:3].tolist() == [0, 3, 4]
    assert table.weights[:3].tolist() == [1, 3, 1]
    assert table.groups[:3].tolist() == [0, 1, 0]
    assert table.times[:3].tolist() == [4, 1, 4]
    assert len(table.notes) == 3


def test_a_time_column_of_dates_is_also_a_feature():
    assert load("ab", {"t": ["2024-01-01", "2024-03-01"]}, time="t").schema.names == ("x", "t")


@pytest.mark.parametrize(
    ("option", "cells"),
    [("weight", [1, -1]), ("weight", [1, None]), ("weight", "ab"), ("time", "ab")],
)
def test_unusable_weights_and_times_are_refused(option, cells):
    with pytest.raises(AutoMLError, match=f"`{option}` needs"):
        load("ab", {"c": cells}, **{option: "c"})


@pytest.mark.parametrize("labels", [("yes", "no", "none"), ("y", "n", "NA"), ("a", "b", "null")])
def test_a_word_counted_as_missing_is_named_and_can_be_kept(labels):
    table = load([*labels, ""])
    assert len(table.y) == 24
    assert f"Counted {labels[2]!r} in the target as missing" in table.notes[0]
    assert load([*labels, "", "?"], missing=("none", "?")).target.classes == labels


def test_a_target_left_with_one_class_says_which_word_went():
    with pytest.raises(AutoMLError, match=r"Counted 'null'.*missing='none'"):
        load(["null", "alternative"])
