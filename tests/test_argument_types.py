"""A wrong type for any argument gets an AutoMLError, before anything is written."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import automl
from automl import AutoMLError

# No argument takes any of these, whether or not it has been added since this test was written.
WRONG = [{"a": {"b": [object()]}}, [[{}]], object(), 2j, np.ones((2, 3, 1)), b"\xff"]
TAKE_ANY_VALUE = {"missing"}


def assert_refuses(call, names, **right):
    escaped = []
    for name in set(names) - TAKE_ANY_VALUE:
        for value in WRONG:
            try:
                call(**{**right, name: value})
                escaped.append((name, value, "accepted"))
            except AutoMLError:
                pass
            except Exception as error:
                escaped.append((name, value, error))
    assert not escaped, escaped


def arguments_of(function):
    return inspect.signature(function).parameters


@pytest.fixture(autouse=True)
def nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


def test_search_and_cluster(customers):
    frame = customers(rows=60)
    assert_refuses(automl.search, arguments_of(automl.search), data=frame, target="y", trials=1)
    assert_refuses(automl.cluster, arguments_of(automl.cluster), data=frame, trials=1)


def test_what_reads_a_store(searched):
    name, store = searched.name, {"tracking_uri": searched.tracking_uri}
    assert_refuses(automl.load, arguments_of(automl.load), name=name, **store)
    rows = {"data": searched.frame, **store}
    assert_refuses(automl.compare, arguments_of(automl.compare), first=name, second=name, **rows)
    assert_refuses(
        automl.evaluate, set(arguments_of(automl.evaluate)) - {"slices"}, model=name, **rows
    )
    for model in (automl.load(name, **store), searched.result.model):
        assert_refuses(model.predict, arguments_of(model.predict), frame=searched.frame)


def test_make_family():
    assert_refuses(
        automl.make_family, arguments_of(automl.make_family), name="r", estimator=Ridge()
    )


@pytest.mark.parametrize("estimator", [automl.AutoMLClassifier, automl.AutoMLRegressor])
def test_an_estimators_parameters(estimator, customers):
    X = customers(rows=60).drop(columns="y")

    def fit(**parameters):
        estimator(**parameters).fit(X, np.arange(60) % 2)

    assert_refuses(fit, arguments_of(estimator), trials=1)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"space": {"C": 1}}, "`space` cannot be a dict. Give text or a path."),
        ({"ensemble": "no"}, "`ensemble` cannot be a str. Give True or False."),
        ({"trials": True}, "`trials` cannot be a bool. Give a whole number."),
        ({"target": ["y"]}, "`target` cannot be a list of str. Give a column's name."),
        ({"missing": {"age": -999}}, "`missing` cannot be a dict. Give a value such as -999, or"),
        ({"missing": [[-999]]}, "`missing` cannot be a list of list. "),
        ({"families": 3}, "`families` takes names and families, not an int."),
        ({"data": pd.Series([1])}, "`data` cannot be a pandas Series. Give a pandas DataFrame, "),
        ({"data": pl.LazyFrame({"y": [1]})}, "`data` cannot be a polars LazyFrame. Give "),
    ],
)
def test_the_message_names_what_was_found_and_what_to_give(options, text):
    with pytest.raises(AutoMLError) as raised:
        automl.search(**{"data": "example:iris", **options})
    assert str(raised.value).startswith(text)


def test_the_kinds_of_frame_are_one_list(searched):
    model = automl.load(searched.name, searched.tracking_uri)
    with pytest.raises(AutoMLError, match="a pandas DataFrame, a polars DataFrame or an Arrow"):
        model.predict("rows.csv")


def test_numpy_scalars_and_any_iterable_pass(customers):
    options = {"trials": np.int64(1), "ensemble": np.False_, "drop": (name for name in ["nope"])}
    with pytest.raises(AutoMLError, match="There is no column 'nope'"):
        automl.search(customers(), "y", categorical=pd.Index(["plan"]), seed=None, **options)
