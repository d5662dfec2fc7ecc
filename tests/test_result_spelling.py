"""A result names keywords in Python, and options on the command line and in the store."""

import numpy as np
import pandas as pd
from click.testing import CliRunner
from mlflow import MlflowClient

import automl
from automl.cli.main import main


def test_a_result_is_worded_for_its_caller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=120)
    frame = pd.DataFrame({"x": rng.normal(y), "leak": np.where(y, "paid", "open"), "y": y})
    frame.to_csv("t.csv", index=False)
    quick = {"trials": 1, "families": "lda", "outer_folds": 2, "jobs": 1}

    leaky = automl.search("t.csv", "y", **quick)
    for view in (str(leaky), " ".join(leaky.warnings), leaky._repr_html_()):
        assert "drop=" in view and "--drop" not in view
    assert "--drop leak" in " ".join(leaky.to_dict()["warnings"])
    assert "automl predict t new.csv --output predictions.csv" in str(leaky)

    sound = automl.search("t.csv", "y", drop="leak", **quick)
    assert "which `drop` has now ruled out" in str(sound)
    stored = MlflowClient("sqlite:///" + str(tmp_path / "mlflow.db")).get_model_version("t", "2")
    assert "which --drop has now ruled out" in stored.tags["automl.gate.reason"]

    command = "search t.csv --target y --trials 1 --families lda --outer-folds 2 --jobs 1"
    printed = CliRunner().invoke(main, command.split()).stdout
    assert "--drop leak" in printed and "drop=" not in printed
