"""`model.members`, and the pickle of a loaded model."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import automl


@pytest.fixture(scope="module")
def loaded(searched):
    return automl.load(searched.name, searched.tracking_uri)


def test_the_members_are_those_that_the_search_reported(searched, loaded):
    reported = searched.result.winner.members
    for model in (loaded, searched.result.model):
        assert [(each.family, round(each.weight, 4), each.params) for each in model.members] == [
            (each.family, each.weight, each.params) for each in reported
        ]
    rows = searched.frame[5:8]
    for member in loaded.members:
        columns = member.transform(rows)
        assert columns.index.tolist() == [5, 6, 7]
        assert any("signal" in name for name in columns)


def test_a_coefficient_is_found_by_its_columns_name(finished, customers):
    [member] = finished(customers(), families=("linear",), trials=1, outer_folds=2).model.members
    slopes = pd.Series(member.estimator.coef_[0], member.feature_names)
    assert slopes.idxmax() == "signal"
    assert slopes["plan is max"] > slopes["plan is basic"]
    columns = member.transform(customers(seed=1))
    assert (columns["plan is max"] > 0).equals(customers(seed=1)["plan"] == "max")


@pytest.mark.parametrize(
    ("family", "method"),
    [("lightgbm", "predict"), ("xgboost", "inplace_predict"), ("catboost", "predict")],
)
def test_a_booster_gives_its_members_own_predictions(family, method, finished, customers):
    frame = customers(rows=100)
    model = finished(frame, families=(family,), trials=1, outer_folds=1, inner_folds=2).model
    member = model.members[0]
    assert type(member.estimator).__module__.startswith(family)
    columns = member.transform(frame).to_numpy(dtype=object if family == "catboost" else float)
    margins = getattr(member.estimator, method)(columns, **member.predict_params)
    expected = member.predict(model.schema.read(frame))[:, 1]
    np.testing.assert_allclose(expit(margins), expected, atol=1e-5)


def test_a_pickle_predicts_in_another_process_without_the_store(searched, loaded, tmp_path):
    model = loaded.with_threshold(0.9)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps((model, searched.frame)))
    code = (
        "import pickle; model, frame = pickle.load(open('model.pkl', 'rb'));"
        "model.predict(frame).to_pickle('answers.pkl'); print(model.uri)"
    )
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert shown == "models:/customers/1\n"
    answers = pd.read_pickle(tmp_path / "answers.pkl")
    pd.testing.assert_frame_equal(answers, loaded.predict(searched.frame, threshold=0.9))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["answers.pkl", "model.pkl"]


@pytest.mark.parametrize("family", ["lightgbm", "linear", "mars", "svm"])
def test_every_column_is_named_whatever_the_table_holds(family, finished, customers):
    frame = customers("regression", rows=80)
    frame["joined"] = pd.date_range("2024-01-01", periods=80, freq="3D")
    frame["review"] = [
        f"the {plan} plan was {row % 9} of ten to me" for row, plan in frame["plan"].items()
    ]
    frame["tags"] = [["a", "b"][: row % 3] for row in range(80)]
    [member] = finished(
        frame, families=(family,), trials=1, outer_folds=1, inner_folds=2
    ).model.members
    names = member.transform(frame).columns
    assert names.is_unique
    for column in ("signal", "plan", "joined", "review", "tags"):
        assert any(column in name for name in names)
