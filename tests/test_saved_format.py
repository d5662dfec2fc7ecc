"""A saved model holds no library's pickle, and is refused where it would give other answers."""

import ntpath
import shutil
from dataclasses import replace
from pathlib import Path

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.tree import DecisionTreeClassifier, export_text

import automl
from automl.clustering.methods import METHODS
from automl.data.table import ReadOptions, load_table
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.options import TRANSFORMERS, Encoding
from automl.runtime.encoding.transformer import Training
from automl.runtime.storage import trees
from automl.serving.loading import load_saved
from automl.serving.saving import save_checked
from automl.supervised.findings import SupervisedFindings

QUICK = {"trials": 1, "outer_folds": 2, "inner_folds": 2}


def save(search, folder):
    save_checked(SupervisedFindings(search).package(), folder, "run")
    return folder


def points(rows, seed, gaps=0.0):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 4)).astype(np.float32)
    y = np.digitize(matrix[:, 0] + matrix[:, 1] + rng.normal(size=rows), [-1, 1])
    return np.where(rng.random(matrix.shape) < gaps, np.nan, matrix), y


def test_every_transformer_is_saved_as_arrays(customers, saved_copy):
    rng, frame = np.random.default_rng(0), customers("regression")
    words = ["".join(rng.choice(list("abcde"), 4)) for _ in range(90)]
    frame = frame.assign(
        note=[" ".join(rng.choice(words, 9)) for _ in frame.index],
        job=rng.choice(words, len(frame)),
        joined=pd.date_range("2024-01-01", periods=len(frame), freq="3D"),
        price=rng.lognormal(size=len(frame)),
        area=rng.lognormal(size=len(frame)),
    )
    frame["y"] += 30 * np.log(frame["price"] / frame["area"])
    bands = np.cumsum(rng.normal(size=(len(frame), 50)), axis=1)
    frame = frame.join(pd.DataFrame(bands).add_prefix("nm"))
    table = load_table(frame, ReadOptions(target="y"))
    vectors = rng.normal(size=(len(table.features.texts) + 1, 3))
    place = table.schema.names.index("price"), table.schema.names.index("area")
    features = replace(table.features, vectors=vectors, coordinates=(place,))
    rows = np.arange(len(frame))
    targets = ((table.y - table.y.mean()) / table.y.std())[:, None]
    folds = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    training, unused = Training(features, targets, np.ones(len(rows)), folds), set(TRANSFORMERS)
    for options in (
        {"ratios": 2, "arithmetic": 2, "group_means": 2, "whiten": True, "categories": "native"},
        {"products": 2, "splines": 3, "powers": 2, "pca": 0.9, "lda_projection": True},
        {"scaling": "quantile", "categories": "target", "crosses": 2},
        {"plain": True},
        {"smoothing": 11, "random_effects": True, "coordinates": True},
    ):
        encoder = Encoder(Encoding(**options))
        encoder.fit_transform(training)
        matrix = saved_copy(encoder).transform(features)
        np.testing.assert_array_equal(matrix, encoder.transform(features))
        unused -= set(map(type, encoder.transformers_))
    assert not unused
    assert saved_copy(table.schema).names == table.schema.names


@pytest.mark.parametrize("method", METHODS)
def test_every_clustering_method_is_saved_as_arrays(method, saved_copy):
    matrix, y = points(120, seed=0)
    assigner = METHODS[method].fit(matrix + 6.0 * y[:, None], 0)
    new = 6 + 6 * points(200, seed=1)[0].astype(float)
    assert len(set(assigner.predict(new))) > 1
    np.testing.assert_array_equal(saved_copy(assigner).predict(new), assigner.predict(new))


def test_the_filling_of_gaps_and_a_quadratic_boundary_are_saved_as_arrays(saved_copy):
    new = points(50, seed=1, gaps=0.2)[0]
    fill = KNNImputer(keep_empty_features=True).fit(points(90, seed=0, gaps=0.2)[0]).transform
    np.testing.assert_array_equal(saved_copy(fill)(new), fill(new))
    predict = QuadraticDiscriminantAnalysis().fit(*points(90, seed=0)).predict_proba
    np.testing.assert_array_equal(saved_copy(predict)(fill(new)), predict(fill(new)))


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (DecisionTreeClassifier(class_weight="balanced"), "predict_proba"),
        (DecisionTreeClassifier(min_samples_split=10**6), "predict_proba"),
        (RandomForestClassifier(5, min_samples_leaf=3), "predict_proba"),
        (ExtraTreesRegressor(5), "predict"),
    ],
)
def test_trees_predict_exactly_as_they_did(estimator, method, saved_copy, monkeypatch):
    predict = getattr(estimator.set_params(random_state=0).fit(*points(400, 0, gaps=0.1)), method)
    first = getattr(estimator, "estimators_", [estimator])[0]
    at_splits = np.tile(first.tree_.threshold[:, None], 4).clip(-9, 9)
    new = np.vstack([points(300, seed=1, gaps=0.1)[0], at_splits])
    np.testing.assert_array_equal(saved_copy(predict)(new), predict(new))

    rebuilt = saved_copy(estimator).estimator
    assert (type(rebuilt), rebuilt.get_params()) == (type(estimator), estimator.get_params())
    np.testing.assert_array_equal(getattr(rebuilt, method)(new), predict(new))
    shown = getattr(rebuilt, "estimators_", [rebuilt])[0]
    assert (export_text(shown), shown.get_depth()) == (export_text(first), first.get_depth())

    monkeypatch.setattr(trees, "tree_like", lambda: "the class of some later scikit-learn")
    np.testing.assert_array_equal(saved_copy(predict)(new), predict(new))


def test_a_forest_with_interval_forests_needs_no_pickle(finished, customers, tmp_path):
    frame = customers("regression", rows=400)
    frame["y"] += np.random.default_rng(0).laplace(size=400) * 60 * frame["member"]
    search = finished(frame, families=("random_forest",), **QUICK)
    assert search.model.residuals.scale.forests
    folder = save(search, tmp_path / "model")
    assert [file.name for file in folder.rglob("*.pkl*")] == ["model.pkl.zst"]
    assert b"sklearn" not in pa.input_stream(folder / "data/model.pkl.zst", "zstd").read()

    loaded = load_saved(folder, "model")
    pd.testing.assert_frame_equal(loaded.predict(frame, 0.9), search.model.predict(frame, 0.9))
    columns = loaded.members[0].transform(frame).to_numpy()
    now, then = (model.members[0].estimator for model in (loaded, search.model))
    assert type(now) is type(then)
    np.testing.assert_array_equal(now.predict(columns), then.predict(columns))


@pytest.fixture(scope="module")
def boosted(finished, customers, tmp_path_factory):
    """Saved as on Windows, where MLflow joins the path of the data with a backslash."""
    search = finished(customers(), families=("lightgbm",), **QUICK)
    save_model = mlflow.models.Model.save

    def with_backslash(saved, path):
        flavor = saved.flavors["python_function"]
        if not Path(path).exists():
            flavor["data"] = ntpath.normpath(flavor["data"])
        save_model(saved, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mlflow.models.Model, "save", with_backslash)
        return save(search, tmp_path_factory.mktemp("boosted") / "model")


def test_a_booster_is_in_its_native_file_under_a_portable_path(boosted):
    [file] = boosted.glob("data/lightgbm-*.txt.zst")
    assert lightgbm.Booster(model_str=pa.input_stream(file, "zstd").read().decode()).num_trees()
    assert "data: data/model.pkl.zst" in (boosted / "MLmodel").read_text()


@pytest.mark.parametrize(
    "load", [mlflow.pyfunc.load_model, lambda folder: load_saved(folder, "model")]
)
def test_a_model_that_a_library_misreads_is_refused(load, boosted, tmp_path, monkeypatch):
    folder = shutil.copytree(boosted, tmp_path / "model")
    (folder / "requirements.txt").write_text("lightgbm==99.0")
    load(folder)
    predict = lightgbm.Booster.predict

    def shifted(*arguments, **options):
        return predict(*arguments, **options) + 0.01

    monkeypatch.setattr(lightgbm.Booster, "predict", shifted)
    with pytest.raises(ValueError, match=r"other answers.*lightgbm 99\.0"):
        load(folder)


def test_a_damaged_model_is_refused(boosted, tmp_path):
    folder = shutil.copytree(boosted, tmp_path / "model")
    next(folder.glob("data/lightgbm-*")).write_bytes(b"half a file")
    with pytest.raises(automl.AutoMLError, match="Cannot load model"):
        load_saved(folder, "model")


def test_copied_code_is_refused_by_another_python(finished, customers, tmp_path):
    class First(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return X[:, 0]

    family = automl.make_family("first", First())
    folder = save(finished(customers("regression"), families=(family,), **QUICK), tmp_path / "m")
    saved = mlflow.models.Model.load(folder)
    saved.flavors["python_function"]["python_version"] = "3.9.18"
    saved.save(str(folder / "MLmodel"))
    with pytest.raises(automl.AutoMLError, match=r"only on Python 3\.9"):
        load_saved(folder, "model")
