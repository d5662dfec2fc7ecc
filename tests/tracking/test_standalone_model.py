import subprocess
import sys

import pandas as pd

import automl

STRANGER = """
import sys
sys.modules["automl"] = sys.modules["optuna"] = None  # importing either now fails
import mlflow, pandas
name, rows, answers = sys.argv[1:]
model = mlflow.pyfunc.load_model(f"models:/{name}@champion")
model.predict(pandas.read_csv(rows)).to_pickle(answers)
"""


def test_a_searched_model_predicts_the_same_without_automl_or_optuna(searched, tmp_path):
    answers = tmp_path / "answers.pkl"
    command = [sys.executable, "-c", STRANGER, searched.name, searched.file, answers]
    subprocess.run(command, cwd=searched.folder, check=True)

    ours = automl.load(searched.name, searched.tracking_uri).predict(pd.read_csv(searched.file))
    pd.testing.assert_frame_equal(pd.read_pickle(answers), ours)
