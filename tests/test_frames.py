"""Polars and Arrow tables go wherever a pandas frame does."""

import datetime as dt

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import automl
from automl.data.table import ReadOptions, load_table


def as_polars(frame):
    return pl.from_pandas(frame).with_columns(pl.col("plan").cast(pl.Categorical))


@pytest.fixture(params=[as_polars, pa.Table.from_pandas])
def convert(request):
    return request.param


def test_the_table_is_read_as_the_pandas_one_is(convert, customers):
    frame = customers().sample(frac=1, random_state=0)  # whose index Arrow keeps as a column
    frame["joined"] = [dt.date(2024, 1, 1 + row % 28) for row in range(len(frame))]
    frame["code"] = pd.Categorical([str(row % 7) for row in range(len(frame))])
    frame["tags"] = [["a", "b"][: row % 3] for row in range(len(frame))]
    expected, found = (
        load_table(data, ReadOptions(target="y")) for data in (frame, convert(frame))
    )
    assert found.readings == expected.readings
    assert found.digest == expected.digest


def test_whole_labels_beside_missing_ones_stay_exact():
    labels = [2**60 + 1, 2**60 + 2, None] * 20
    table = load_table(
        pl.DataFrame({"x": range(60), "z": [0.5, 1.5] * 30, "y": labels}), ReadOptions(target="y")
    )
    assert set(table.target.classes) == {2**60 + 1, 2**60 + 2}


def test_a_model_predicts_it(convert, searched):
    expected = searched.result.model.predict(searched.frame)
    for model in (searched.result.model, automl.load(searched.name, searched.tracking_uri)):
        pd.testing.assert_frame_equal(model.predict(convert(searched.frame)), expected)


def test_it_is_searched_tested_on_and_evaluated(customers, tmp_path):
    uri, new = f"sqlite:///{tmp_path}/mlflow.db", as_polars(customers(seed=1))
    options = {"trials": 1, "families": "linear", "outer_folds": 2, "jobs": 1, "tracking_uri": uri}
    result = automl.search(as_polars(customers()), "y", test=new.to_arrow(), **options)
    assert result.test.value > 0.9
    evaluation = automl.evaluate("y", new, tracking_uri=uri)
    assert evaluation.score.value == pytest.approx(result.test.value)


def test_an_estimator_keeps_its_columns_names_and_types(customers):
    table = as_polars(customers())
    X, y = table.drop("y"), table["y"]
    model = automl.AutoMLClassifier(trials=1, families="linear", outer_folds=2, n_jobs=1).fit(X, y)
    assert model.feature_names_in_.tolist() == X.columns
    assert "plan is max" in model.model_.members[0].feature_names
    assert model.predict(X.to_arrow()).tolist() == model.predict(X.to_pandas()).tolist()
