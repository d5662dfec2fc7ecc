"""A search's test rows: scored once, never learned from, and checked before any fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import automl
from automl.tracking.store import open_store

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
BRIEFLY = {"trials": 1, "families": "linear", "outer_folds": 2}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    uri = f"sqlite:///{tmp_path_factory.mktemp('held_out') / 'mlflow.db'}"
    return lambda data, **options: automl.search(data, "y", tracking_uri=uri, **BRIEFLY, **options)


def test_new_rows_are_scored_by_the_registered_model_and_change_nothing(
    search, customers, tmp_path
):
    train, new = (customers(seed=seed).assign(w=1 + np.arange(240) % 3) for seed in (0, 1))
    unlabelled = customers(seed=2)[:4].assign(y="unknown", w=1)
    file = tmp_path / "test.csv"
    mixed = pd.concat([train[:7], new, unlabelled]).replace({"yes": "YES"})
    mixed.iloc[:, ::-1].to_csv(file, sep=";", decimal=",", index=False)
    plain, result = (
        search(train, weight="w", missing="unknown", test=test) for test in (None, file)
    )

    assert (result.estimate, result.winner) == (plain.estimate, plain.winner)
    assert "test" not in plain.to_dict()
    test, predicted = result.to_dict()["test"], result.model.predict(new)
    assert (test["rows"], test["in_training"]) == (240, 7)
    weights = {"sample_weight": new["w"]}
    auc = metrics.roc_auc_score(new["y"], predicted["probability_yes"], **weights)
    assert test["low"] < test["value"] == pytest.approx(auc)
    accuracy = metrics.accuracy_score(new["y"], predicted["prediction"], **weights)
    assert test["scores"]["accuracy"] == pytest.approx(accuracy)
    assert "Left out 4 rows with no target." in repr(result)
    logged = open_store(result.tracking_uri, create=False).client.get_run(result.run_id).data
    assert logged.metrics["test_roc_auc"] == pytest.approx(auc)


def test_rows_of_a_training_group_are_left_out_and_a_shift_is_named(search, customers):
    train = customers("regression").assign(shop=np.arange(240) // 4)
    test = customers("regression", seed=1).assign(shop=[f"{n // 4 + 50:03}" for n in range(240)])
    result = search(train, name="shops", group="shop", test=test.assign(y=test["y"] + 30))
    assert (result.test.rows, result.test.in_training) == (200, 40)
    assert "The test score is worse than the estimate" in result.test.notes[-1]


def test_rows_that_are_equal_by_chance_are_kept(search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(3, size=400), "b": rng.integers(2, size=400)})
    frame["y"] = frame["a"] + rng.normal(size=400) > 1
    assert search(frame[:300], name="few_values", test=frame[300:]).test.rows == 100


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda rows, train: rows.drop(columns="y"), "no column 'y'"),
        (lambda rows, train: rows.drop(columns="signal"), "lacks a column .* 'signal'"),
        (lambda rows, train: rows.assign(signal="high"), "Column 'signal' holds 'high'"),
        (lambda rows, train: rows.replace({"no": "maybe"}), "'maybe' in row"),
        (lambda rows, train: rows.assign(y="no"), "same in every row"),
        (lambda rows, train: rows[:0], "no rows"),
        (lambda rows, train: train, "240 rows also found in training. No row is left"),
        (lambda rows, train: "absent.csv", "absent.csv"),
    ],
)
def test_bad_rows_are_refused_before_anything_is_written(customers, tmp_path, spoil, complaint):
    train, uri = customers(), f"sqlite:///{tmp_path / 'mlflow.db'}"
    with pytest.raises(automl.AutoMLError, match=f"Cannot use `test`.*{complaint}"):
        automl.search(train, "y", test=spoil(customers(seed=1), train), tracking_uri=uri)
    assert list(tmp_path.iterdir()) == []
