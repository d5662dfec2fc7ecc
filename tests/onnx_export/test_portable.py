"""Portable searches, and exports to ONNX from the command and from Python."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import automl
from automl import AutoMLError
from automl.cli.export import command

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("fits_in_this_process")

WORDS = [
    "quick",
    "slow",
    "kind",
    "rude",
    "clean",
    "dirty",
    "cheap",
    "dear",
    "late",
    "early",
    "warm",
    "cold",
    "good",
    "bad",
]


@pytest.fixture(scope="module")
def frame(customers):
    rng, frame = np.random.default_rng(0), customers()
    jobs = ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(70)]
    return frame.assign(
        job=rng.choice(jobs, len(frame)),
        note=[" ".join(rng.choice(WORDS, 9)) for _ in frame.index],
    )


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture(scope="module")
def search(uri):
    def run(frame, name, **options):
        defaults = {"families": "linear", "trials": 1, "outer_folds": 1, "tracking_uri": uri}
        return automl.search(frame, "y", name=name, **defaults | options)

    return run


@pytest.fixture(scope="module")
def portable(search, frame):
    families = "linear,lightgbm,extra_trees"
    return search(frame, "portable", families=families, trials=3, portable=True, cost="fn=4,fp=1")


def predict(file, frame):
    session, inputs = onnxruntime.InferenceSession(file), {}
    for part in session.get_inputs():
        cells = frame[part.name]
        is_text = part.type == "tensor(string)"
        inputs[part.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
    names = [part.name for part in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, inputs), strict=True)))


def assert_same(file, model, frame):
    pd.testing.assert_frame_equal(predict(file, frame), model.predict(frame), atol=1e-5)


def test_the_command_writes_a_file_that_predicts_as_the_model(portable, frame, uri, tmp_path):
    file = tmp_path / "model.onnx"
    done = CliRunner().invoke(command, ["portable", str(file), "--tracking-uri", uri])
    assert "It holds no training rows" in done.output
    assert list(tmp_path.iterdir()) == [file]
    rows = frame.copy()
    rows.loc[:20, "job"], rows.loc[10:30, "plan"], rows.loc[25:40, "plan"] = "new", None, "MAX"
    rows.loc[:5, "signal"] = [np.nan, np.inf, -np.inf, 1e300, -1e6, 0]
    model = automl.load("portable", uri)
    assert model.threshold != 0.5
    assert_same(file, model, rows)
    assert_same(file, model, rows.head(1))
    assert predict(file, rows.head(0)).shape == (0, 3)


def test_the_file_holds_no_level_of_one_row(portable, frame, uri, tmp_path):
    automl.export("portable", file := tmp_path / "model.onnx", tracking_uri=uri)
    content, counts = file.read_bytes(), frame["job"].value_counts()
    assert counts.min() == 1
    assert {job for job in counts.index if job.encode() in content} == {*counts[counts > 1].index}


def test_the_summary_names_the_columns_that_were_left_out(portable):
    assert portable.portable.columns_left_out == ["note"]
    assert "left out: 'note'" in portable.summary()


def test_families_that_hold_rows_sit_out_unless_they_are_named(planned, customers):
    plan, _ = planned(customers(), trials=1, portable=True, families=("all", "svm"))
    assert set(plan.portable.families_left_out) == {"knn", "nca", "gaussian_process"}
    assert {"svm", "catboost", "realmlp"} <= plan.families.keys()


def test_a_taken_file_stays_and_a_disagreement_leaves_none(portable, uri, tmp_path, monkeypatch):
    (taken := tmp_path / "taken.onnx").write_text("mine")
    with pytest.raises(AutoMLError, match="already exists"):
        automl.export("portable", taken, tracking_uri=uri)
    with pytest.raises(AutoMLError, match="Cannot export to"):
        automl.export("portable", taken / "inside.onnx", tracking_uri=uri)
    monkeypatch.setattr("automl.onnx_export.inputs.UNSEEN", 0.0)
    with pytest.raises(AutoMLError, match="other answers for"):
        automl.export("portable", tmp_path / "wrong.onnx", tracking_uri=uri)
    assert list(tmp_path.iterdir()) == [taken]
    assert taken.read_text() == "mine"


@pytest.mark.parametrize(
    ("dropped", "words"),
    [("job", "'note' holds free text"), ("note", "member linear reads the spelling .* 'job'")],
)
def test_an_export_names_the_column_that_prevents_it(search, frame, uri, tmp_path, dropped, words):
    search(frame, f"without_{dropped}", drop=dropped)
    with pytest.raises(AutoMLError, match=f"{words}.*portable=True"):
        automl.export(f"without_{dropped}", tmp_path / "model.onnx", tracking_uri=uri)


def test_training_rows_are_exported_only_when_asked(search, customers, uri, tmp_path):
    frame, file = customers("multiclass"), tmp_path / "model.onnx"
    search(frame, "rows", families="svm", cost=[[0, 1, 1], [9, 0, 9], [1, 1, 0]])
    with pytest.raises(AutoMLError, match="holds training rows"):
        automl.export("rows", file, tracking_uri=uri)
    assert_same(file, automl.export("rows", file, with_training_rows=True, tracking_uri=uri), frame)


@pytest.mark.filterwarnings("ignore:The estimate rests")
def test_an_estimator_is_exported_by_its_name(customers, uri, tmp_path):
    frame, file = customers(), tmp_path / "model.onnx"
    options = {"families": "linear", "trials": 1, "outer_folds": 1, "portable": True}
    estimator = automl.AutoMLClassifier(name="estimator", tracking_uri=uri, **options)
    estimator.fit(frame.drop(columns="y"), frame["y"] == "yes")
    automl.export("estimator", file, tracking_uri=uri)
    found = predict(file, frame)
    assert found["prediction"].tolist() == estimator.predict(frame.drop(columns="y")).tolist()
    assert found["prediction"].dtype == bool


@pytest.mark.parametrize(
    ("name", "words"), [("knn", "an earlier release saved it"), ("hierarchical", "to a folder")]
)
def test_an_earlier_model_and_a_clustering_are_refused(name, words, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "released/second_store.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "project")
    with pytest.raises(AutoMLError, match=words):
        automl.export(name, "model.onnx", with_training_rows=True)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda frame: frame, {"families": "linear,knn"}, "'knn' cannot be exported"),
        (lambda frame: frame, {"embeddings": "model"}, "not both"),
        (lambda frame: frame[["note", "y"]], {}, "Every column holds free text"),
        (lambda frame: frame.rename(columns={"noise": "prediction"}), {}, "another name"),
        (
            lambda frame: frame,
            {"families": [automl.make_family("mine", LogisticRegression(), {"C": [1.0]})]},
            "'mine' cannot be exported",
        ),
    ],
)
def test_a_search_that_cannot_be_portable_is_refused(search, frame, change, options, words):
    with pytest.raises(AutoMLError, match=words):
        search(change(frame), "refused", portable=True, **options)


def test_padded_levels_and_whole_numbers_are_read_as_the_model_reads_them(search, uri, tmp_path):
    shop, code = np.random.default_rng(0).integers(3, size=(2, 90))
    rows = pd.DataFrame({"shop": np.array(["A  ", " B b", "C"])[shop], "code": code * 1.0})
    model = search(
        rows.assign(y=shop + code / 3), "padded", categorical="code", portable=True
    ).model
    automl.export("padded", file := tmp_path / "padded.onnx", tracking_uri=uri)
    expected = model.predict(rows)["prediction"].tolist()
    for codes in (code, code * 1.0):
        found = predict(file, rows.assign(code=codes.astype(str)))
        assert found["prediction"].tolist() == pytest.approx(expected, abs=1e-4)
    blank = pd.DataFrame({"shop": [""], "code": [" "]})
    assert predict(file, blank).iloc[0, 0] == pytest.approx(
        model.predict(blank).iloc[0, 0], abs=1e-4
    )
