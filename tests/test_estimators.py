import pickle
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import automl
from automl import AutoMLClassifier, AutoMLError, AutoMLRegressor
from automl.execution.fit_cache import InlineExecutor

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")  # as x0 is meant to

QUICK = {"trials": 1, "families": "linear", "outer_folds": 3, "n_jobs": 1}


@pytest.fixture
def in_process(monkeypatch):
    """The same fits without starting workers, which would take most of each test's time."""
    monkeypatch.setattr("automl.model_selection.intervals.RESAMPLED_CELLS", 1)  # the fewest draws
    monkeypatch.setattr(
        "automl.execution.workers.Workers",
        lambda work, _: nullcontext(InlineExecutor(work)),
    )


def numbers(rows=90):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    return X, X[:, 0] + 0.1 * X[:, 1]


def _out_of_reach(estimator):
    too_few_rows = (
        "check_classifiers_one_label_sample_weights",
        "check_fit2d_1feature",
        "check_regressors_no_decision_function",
    )
    return dict.fromkeys(too_few_rows, "A search needs more than ten rows.") | {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the folds."
    }


@parametrize_with_checks(
    [AutoMLClassifier(**QUICK), AutoMLRegressor(**QUICK)], expected_failed_checks=_out_of_reach
)
def test_scikit_learns_own_checks(estimator, check, in_process):
    check(estimator)


def test_a_fit_with_real_workers_leaves_no_files_and_pickles(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, new = customers(), customers(seed=1)
    model = AutoMLClassifier(**QUICK).fit(frame.drop(columns="y"), frame["y"])

    assert list(tmp_path.iterdir()) == []
    assert model.result_ is None
    assert model.feature_names_in_.tolist() == frame.columns[:-1].tolist()
    probabilities = pickle.loads(pickle.dumps(model)).predict_proba(new.drop(columns="y"))
    assert model.estimate_.low < roc_auc_score(new["y"], probabilities[:, 1]) < model.estimate_.high


def test_works_in_a_pipeline_under_cross_validation(in_process):
    X, y = numbers()
    for estimator, target in (AutoMLRegressor(**QUICK), y), (AutoMLClassifier(**QUICK), y > 0):
        pipeline = make_pipeline(StandardScaler(), clone(estimator))
        assert cross_val_score(pipeline, X, target, cv=2, error_score="raise").min() > 0.85


@pytest.mark.parametrize(
    "labels",
    [[999, -1, 0], ["NA", "", " a", "a"], ["yes", "Yes", "no"], [True, False], ["b", "a"]],
    ids=str,
)
def test_every_label_is_a_class_and_keeps_its_column(in_process, labels):
    X, signal = numbers()
    y = np.array(labels)[signal.argsort().argsort() * len(labels) // len(signal)]
    model = AutoMLClassifier(**QUICK).fit(X.tolist(), y.tolist())

    assert model.classes_.tolist() == sorted(labels)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == y).mean() > 0.85
    assert model.predict(X).dtype == y.dtype


def test_the_positive_class_is_the_second_even_if_it_is_the_commoner(in_process):
    X, signal = numbers()
    y = np.where(signal > -1, "b", "a")
    model = AutoMLClassifier(**QUICK, metric="f1").fit(X, y)
    assert model.classes_[model.model_.target.classes[1]] == "b"


def test_few_whole_numbers_and_far_ones_are_still_a_quantity(in_process):
    X, signal = numbers()
    y = np.digitize(signal, [0])
    assert len(np.unique(AutoMLRegressor(**QUICK).fit(X, y).predict(X))) > 2
    assert AutoMLRegressor(**QUICK).fit(X, np.where(signal > 1.5, 999, y)).predict(X).max() > 100


def test_columns_are_used_whatever_they_are_called(in_process):
    X, _ = numbers()
    frame = pd.DataFrame(X, columns=["y", "sample_weight", "groups"], index=np.arange(90)[::-1])
    frame["row_number"] = np.arange(90)
    y, ones = pd.Series(2.0 * np.arange(90), name="y"), np.ones(90)
    model = AutoMLRegressor(**QUICK).fit(frame, y, sample_weight=ones, groups=np.arange(90) // 2)
    assert r2_score(y, model.predict(frame)) > 0.95


def test_groups_keep_the_estimate_honest(in_process):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X = rng.normal(size=(30, 40))[groups] + 0.01 * rng.normal(size=(120, 40))
    y, model = rng.normal(size=30)[groups], AutoMLRegressor(**QUICK, metric="r2")
    assert model.fit(X, y).estimate_.value > 0.7
    assert model.fit(X, y, groups=[f"g{group}" for group in groups]).estimate_.value < 0.2


def test_weights_count_and_a_weightless_class_gets_no_probability(in_process):
    X, signal = numbers()
    y = np.digitize(signal, [-0.5, 0.5])
    model = AutoMLClassifier(**QUICK).fit(X, y, sample_weight=y != 1)
    probabilities = model.predict_proba(X)
    assert not probabilities[:, 1].any()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_columns_can_be_given_by_position(in_process):
    codes = np.arange(90) % 9
    X, y = np.column_stack([np.arange(90), codes]), (codes * 5 % 9).astype(float)
    assert AutoMLRegressor(**QUICK, categorical=[1], time=0).fit(X, y).score(X, y) > 0.9
    with pytest.raises(AutoMLError, match="none is at position 2"):
        AutoMLRegressor(**QUICK, categorical=2).fit(X, y)


def test_a_leak_is_warned_of_at_the_callers_line(in_process):
    X, y = numbers()
    with pytest.warns(UserWarning, match="'x3' alone gives the target.*X without 'x3'") as caught:
        AutoMLRegressor(**QUICK).fit(np.column_stack([X[::-1], y]), y)
    assert caught[0].filename == __file__


def test_a_failed_fit_does_not_leave_the_earlier_model(in_process):
    X, y = numbers()
    model = AutoMLRegressor(**QUICK).fit(X, y)
    with pytest.raises(AutoMLError):
        model.set_params(metric="roc_auc").fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_name_registers_a_model_of_the_original_labels(in_process, customers, tmp_path):
    frame, uri = customers("multiclass"), f"sqlite:///{tmp_path}/mlflow.db"
    X, y = frame.drop(columns="y"), frame["y"].replace("middle", "NA")
    model = AutoMLClassifier(**QUICK, name="tiers", tracking_uri=uri)
    with pytest.raises(AutoMLError, match="cannot keep the label 'low '"):
        model.fit(X, y.replace("low", "low "))

    assert model.fit(X, y).result_.version == 1
    registered = automl.load("tiers", uri).predict(X)
    assert registered["prediction"].tolist() == model.predict(X).tolist()
    unnamed = AutoMLClassifier(**QUICK).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), unnamed.predict_proba(X))


def test_the_manuals_examples_run(in_process, tmp_path, monkeypatch):
    manual = Path(__file__).parents[1].joinpath("docs", "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, flags=re.DOTALL):
        exec(example.replace("trials=5", "trials=2, outer_folds=1"), names)
    assert names["result"].beats_baseline
    assert names["model"].score(names["X"], names["y"]) > 0.9
