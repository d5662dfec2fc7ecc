"""Exports of what earlier releases stored."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow.models import Model

import automl
from automl.cli.main import main
from automl.serving.loading import load_saved


def export(*arguments):
    return CliRunner().invoke(main, ["export", *arguments], catch_exceptions=False)


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    def unpack(name):
        with tarfile.open(Path(__file__).with_name(name)) as archive:
            archive.extractall(tmp_path, filter="data")
        monkeypatch.chdir(tmp_path / "project")

    return unpack


@pytest.mark.parametrize(
    ("store", "names"),
    [("store.tar.xz", ["spend", "segments"]), ("second_store.tar.xz", ["knn", "hierarchical"])],
)
def test_their_rows_go_out_only_when_asked_for(store, names, unpack):
    unpack(store)
    for name in names:
        assert export(name, f"out/{name}").exit_code == 1
        assert not Path("out", name).exists()
        assert export(name, f"out/{name}", "--with-training-rows").exit_code == 0


def test_a_first_model_from_windows_is_exported_for_linux_with_what_reasons_need(unpack):
    unpack("store.tar.xz")
    for file in Path("mlruns").rglob("MLmodel"):
        file.write_text(file.read_text().replace("data: data/", "data: data\\"))
    assert export("churn", "gift").exit_code == 0

    assert Path("gift", Model.load("gift").flavors["python_function"]["data"]).is_file()
    exported = load_saved(Path("gift"), "gift")
    assert pd.DataFrame(exported.background).equals(pd.DataFrame(automl.load("churn").background))
