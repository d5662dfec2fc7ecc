"""What the second release stored still opens whole. `make_second_store.py` made the archive.

Its models are pickles of scikit-learn 1.9 and XGBoost 3.2. CI also runs this file under
scikit-learn 1.8 and 1.10.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

import automl
from automl.serving.loading import load_saved

PREDICTORS = "extra_trees random_forest tree linear lda naive_bayes knn lightgbm catboost own"
CLUSTERINGS = "kmeans gaussian_mixture hierarchical"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("second_store.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "project"


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def assert_as_released(model, name):
    expected = pd.read_csv(f"expected/{name}.csv")
    answers = model.predict(pd.read_csv("new.csv"), interval=0.9 if "lower" in expected else None)
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize("name", [*PREDICTORS.split(), *CLUSTERINGS.split()])
def test_it_predicts_the_same_values(name):
    assert_as_released(automl.load(name), name)


def test_its_xgboost_predicts_the_same_values_or_is_refused():
    if xgboost.__version__.startswith(("2.", "3.0.")):
        with pytest.raises(automl.AutoMLError, match=r"xgboost 3\.2\.0"):
            automl.load("xgboost")
    else:
        assert_as_released(automl.load("xgboost"), "xgboost")


def test_its_forest_is_still_a_scikit_learn_estimator():
    model, rows = automl.load("extra_trees"), pd.read_csv("new.csv")
    [member] = model.members
    shares = member.estimator.predict_proba(member.transform(rows).to_numpy())
    np.testing.assert_allclose(shares, member.predict(model.read(rows)), atol=1e-6)


def test_it_evaluates_and_recognises_its_training_rows():
    labels, answers = pd.read_csv("new.csv")["churned"], pd.read_csv("expected/tree.csv")
    score = roc_auc_score(labels, answers["probability_yes"])
    assert automl.evaluate("tree", "new.csv").score.value == pytest.approx(score)
    assert automl.evaluate("random_forest", "spend.csv").trained_on == 400


def test_its_forest_is_the_gates_champion():
    quick = {"trials": 1, "families": "linear", "outer_folds": 3, "jobs": 1}
    gate = automl.search("tier.csv", "tier", name="extra_trees", **quick).gate
    assert (gate.rival, gate.rows) == (1, 400)
    assert gate.difference is not None


def test_a_model_that_it_saved_on_windows_loads(tmp_path):
    pins = Path("mlruns").rglob("requirements.txt")
    source = next(file.parent for file in pins if "lightgbm" in file.read_text())
    file = shutil.copytree(source, tmp_path / "model") / "MLmodel"
    text = file.read_text()
    assert "data/model" in text
    file.write_text(text.replace("data/model", "data\\model"))
    assert_as_released(load_saved(file.parent, "model"), "lightgbm")
