"""`automl export`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main

COLLEAGUE = """
import sys
sys.modules["automl"] = sys.modules["optuna"] = None  # importing either now fails
import mlflow, pandas
mlflow.pyfunc.load_model("gift").predict(pandas.read_csv(sys.argv[1])).to_pickle("answers.pkl")
"""


def run(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)


def test_a_colleague_gets_the_model_and_no_record_of_its_rows(searched, tmp_path):
    assert run(searched.name, "out/model", "--tracking-uri", searched.tracking_uri).exit_code == 0
    gift = (tmp_path / "out" / "model").rename(tmp_path / "gift")
    subprocess.run([sys.executable, "-B", "-c", COLLEAGUE, searched.file], check=True)

    ours = automl.load(searched.name, searched.tracking_uri).predict(pd.read_csv(searched.file))
    pd.testing.assert_frame_equal(pd.read_pickle("answers.pkl"), ours)
    assert list(searched.folder.rglob("ledger.npz")) != []
    assert list(gift.glob("*.npz")) == []
    for file in filter(lambda path: path.is_file(), gift.rglob("*")):
        assert str(searched.folder).encode() not in file.read_bytes()


def test_a_model_without_rows_goes_into_an_empty_folder(store, register, tmp_path):
    register(store)
    (tmp_path / "empty").mkdir()
    assert "holds no training rows" in run("houses", "empty").stdout
    assert (tmp_path / "empty" / "MLmodel").is_file()


def test_rows_go_out_only_when_asked_for(store, register, tmp_path):
    register(store, rows_kept_by=["knn"])
    refused = run("houses", "model")
    assert refused.exit_code == 1
    assert not (tmp_path / "model").exists()
    advised = refused.stderr.partition("--families ")[2].partition(".")[0].split(",")
    assert "linear" in advised
    assert not {"knn", "svm", "lda"} & set(advised)
    assert "kept by knn" in run("houses", "model", "--with-training-rows").stdout
    assert (tmp_path / "model" / "MLmodel").is_file()


@pytest.mark.parametrize("name", ["taken", "taken/notes.txt", "taken/notes.txt/below", "."])
def test_nothing_is_overwritten(name, store, register, tmp_path):
    register(store)
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").write_text("mine")
    before = set(tmp_path.rglob("*"))
    assert run("houses", name).exit_code == 1
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / "taken" / "notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_nothing(store, register, tmp_path, monkeypatch):
    def fill(source, target, *, usual=shutil.copyfile, **options):
        usual(source, target, **options)
        if tmp_path in Path(target).parents:
            raise OSError(28, "No space left on device")
        return target

    register(store)
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(shutil, "copyfile", fill)
    assert "Cannot export to model: No space left" in run("houses", "model").stderr
    assert set(tmp_path.rglob("*")) == before
