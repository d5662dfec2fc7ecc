"""Models that were saved before there was a capacity flag their top rows too."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import automl


@pytest.mark.parametrize(
    ("archive", "binary", "other"),
    [("store.tar.xz", "churn", "segments"), ("second_store.tar.xz", "linear", "kmeans")],
)
def test_a_released_model_flags_its_top_rows(archive, binary, other, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(archive)) as files:
        files.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "project")
    model, rows = automl.load(binary), pd.read_csv("new.csv")[:6]
    answers, positive = model.predict(rows, top=2, explain=True), model.target.classes[1]
    expected = answers[f"probability_{positive}"].rank(method="first", ascending=False) <= 2
    assert (answers["prediction"] == positive).tolist() == expected.tolist()
    assert (answers["explained"] == f"probability_{positive}").tolist() == expected.tolist()
    with pytest.raises(automl.AutoMLError, match="is for two classes"):
        automl.load(other).predict(rows, top=2)
