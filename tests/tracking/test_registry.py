import shutil
import subprocess
import sys
from importlib import metadata
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import mlflow.pyfunc
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import automl
from automl import AutoMLError
from automl.arguments import check_arguments
from automl.promotion.registering import promote
from automl.promotion.version_tags import Gate, Registration
from automl.tracking import registry
from automl.tracking.registry import check_is_valid, check_name, usable_name

ROWS = pd.DataFrame({"x": [1, 2], "z": [30, 40], "note": pd.Categorical(["a", None])}, index=[7, 5])


def saved_folders(store):
    return [file.parent for file in store.file.parent.rglob("MLmodel")]


def test_the_first_version_is_champion_and_later_ones_challenge(store, register):
    assert register(store) == Registration("houses", 1, "models:/houses/1", True, 1)
    second = Registration("houses", 2, "models:/houses/2", False, 1, Gate(False, "No.", rival=1))
    assert register(store, column="z") == second

    def answers(model):
        return automl.load(model).predict(ROWS)["prediction"].tolist()

    assert answers("houses") == answers("models:/houses/1") == [1, 2]
    assert answers("models:/houses@challenger") == answers("models:/houses/latest") == [30, 40]
    experiment = store.client.get_experiment_by_name("houses")
    newest, _ = store.client.search_logged_models([experiment.experiment_id])
    assert answers(newest.model_uri) == [30, 40]
    assert promote(store, "houses", 2) == 1
    assert answers("houses") == [30, 40]
    assert [version.aliases for version in registry.list_versions(store)] == [(), ("champion",)]


def test_plain_mlflow_gives_the_same_answers(store, register, monkeypatch):
    register(store, "Zoë 房价 2.0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    ours = automl.load("Zoë 房价 2.0")
    theirs = mlflow.pyfunc.load_model("models:/Zoë 房价 2.0@champion")
    pd.testing.assert_frame_equal(theirs.predict(ROWS), ours.predict(ROWS))
    wide = theirs.predict(ROWS, params={"interval": 0.9})
    pd.testing.assert_frame_equal(wide, ours.predict(ROWS, interval=0.9))
    assert wide["upper"].to_dict() == {7: 3, 5: 4}


def test_the_copys_errors_are_ours(store, register):
    register(store)
    with pytest.raises(AutoMLError, match="lacks a column"):
        automl.load("houses").predict(ROWS.drop(columns="x"))


def test_the_folder_holds_its_requirements_and_nothing_stray(store, register):
    Path("uv.lock").touch()
    Path("pyproject.toml").touch()
    register(store, libraries=["xgboost", "lightgbm", "yaml"])
    (folder,) = saved_folders(store)
    pins = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    xgboost = metadata.packages_distributions()["xgboost"][0].replace("_", "-")
    base = {"mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy"}
    assert set(pins) == {*base, "lightgbm", "PyYAML", xgboost}
    assert all(metadata.version(name) == version for name, version in pins.items())
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if file.suffix in (".lock", ".toml", ".pyc")]
    assert not [file for file in files if b"31337" in file.read_bytes()]  # the sample's value


def test_models_with_different_runtimes_load_side_by_side(store, register, tmp_path, monkeypatch):
    register(store, "old")
    newer = shutil.copytree(Path(automl.__file__).parent, tmp_path / "newer")
    with (newer / "supervised" / "model.py").open("a") as source:
        source.write("Model.is_newer = True\n")
    monkeypatch.setattr("automl.serving.module_copies._ROOT", newer)
    register(store, "new", column="z")

    code = """
import sys
sys.modules["automl"] = sys.modules["optuna"] = None
import mlflow, pandas
for name in ("old", "new"):
    model = mlflow.pyfunc.load_model(f"models:/{name}@champion")
    answer = model.predict(pandas.DataFrame({"x": [1], "z": [2]}))
    print(hasattr(model.get_raw_model(), "is_newer"), answer["prediction"][0])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False 1.0\nTrue 2.0\n", done.stderr


class ChangesWhenSaved:
    def predict(self, features):
        return features.values + 1e-3

    def __reduce__(self):
        return SimpleNamespace, (), {"predict": attrgetter("values")}


@pytest.mark.parametrize(
    ("member", "error"),
    [
        (ChangesWhenSaved(), "other answers"),
        (SimpleNamespace(predict=attrgetter("values"), ours=check_arguments), "automl.arguments"),
    ],
)
def test_a_model_that_does_not_survive_saving_gets_no_version(store, register, member, error):
    with pytest.raises(ValueError, match=error):
        register(store, member=member)
    assert store.client.search_registered_models() == []
    assert saved_folders(store) == []


@pytest.mark.parametrize(
    ("replacement", "message"), [("automl_format: 99", "format 99"), ("other: 1", "not made by")]
)
def test_an_unknown_format_is_refused(store, register, replacement, message):
    register(store)
    file = saved_folders(store)[0] / "MLmodel"
    file.write_text(file.read_text().replace("automl_format: 3", replacement))
    with pytest.raises(AutoMLError, match=message):
        automl.load("houses")


def test_what_is_not_there_is_named(store, register):
    register(store)
    mistakes = {
        "house": "Did you mean 'houses'",
        "a/b.csv": "There is no model",
        "models:/houses/3": "no version 3.*Use one of: 1",
        "models:/houses@best": "alias 'best'",
        "models:/houses": "names no model",
    }
    for model, message in mistakes.items():
        with pytest.raises(AutoMLError, match=message):
            automl.load(model)
    shutil.rmtree("mlruns")
    with pytest.raises(AutoMLError, match="Cannot load models:/houses@champion"):
        automl.load("houses")


def test_a_name_keeps_its_target(store, register):
    register(store)
    store.client.create_registered_model("houses-rooms")
    check_name(store, "houses", "price")
    with pytest.raises(AutoMLError, match=r"predicts 'price', not 'rooms'.*'houses-rooms-2'"):
        check_name(store, "houses", "rooms")
    with pytest.raises(AutoMLError, match="did not make"):
        check_name(store, "houses-rooms", "rooms")
    with pytest.raises(AutoMLError, match="predicts 'price'"):
        register(store, target="rooms")


@pytest.mark.parametrize("name", ["a/b", "a:b", "why?", "a@b", "..", "", " a", "a\n", "x" * 61])
def test_an_invalid_name_is_refused(name):
    with pytest.raises(AutoMLError, match="Try name="):
        check_is_valid(name)


@pytest.mark.parametrize(
    ("stem", "name"),
    [("sales (2024) v1.2", "sales_2024_v1.2"), ("बिक्री", "बिक्री"), ("-a b", "a b"), ("?", "model")],
)
def test_usable_name(stem, name):
    assert usable_name(stem) == name


@given(st.text(max_size=80))
def test_any_stem_gives_a_valid_name(stem):
    check_is_valid(usable_name(stem))
