"""A kind of problem that is added as docs/architecture.md says gets the whole life cycle."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

import automl

ROOT = Path(__file__).parents[1]
FILES = ("gaussian.yaml", "model.py", "fitting.py", "search.py", "command.py")

# It answers with one row for each column, whatever the number of rows.
TOTALS = """

from ..runtime.saved_model import SavedModel

@dataclass(frozen=True)
class Totals(SavedModel):
    schema: Schema

    kind, params = "outliers", {"factor": "double"}

    def predict(self, frame, factor=1.0):
        return pd.DataFrame({"total": factor * self.probe(self.schema.read(frame))[0]})

    def probe(self, features):
        return features.values.sum(axis=0, keepdims=True)
"""
SCRIPT = """
import shlex
import automl
from automl.cli.main import main
from automl.outliers import model, search
from automl.workflows.life_cycle import run_search

class Interrupting(automl.Progress):
    def trial_ended(self, objective, trial):
        if trial.number == 2:
            raise KeyboardInterrupt

def run(line):
    main(shlex.split(line), standalone_mode=False)

try:
    run_search(search.OutlierSearch, "rows.csv", trials=6, jobs=1, progress=Interrupting())
except KeyboardInterrupt:
    run("outliers rows.csv --trials 6 --jobs 1 --json")
run("predict rows new.csv --output scores.csv")
run("report rows --output report.html")
run("evaluate rows rows.csv")
run("leaderboard rows")
run("export rows exported")
search.OutlierModel = lambda schema, *_: model.Totals(schema)
run("outliers rows.csv --trials 1 --jobs 1 --name totals")
run("predict totals new.csv --output totals.csv")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    package = shutil.copytree(ROOT / "automl", folder / "code" / "automl")
    shutil.copytree(ROOT / "search_spaces", package / "search_spaces")
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## Adding a problem")[2].partition("\n## ")[0]
    *blocks, registration = re.findall(r"^```\w+\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)
    (package / "outliers").mkdir()
    for name, text in [("__init__.py", ""), *zip(FILES, blocks, strict=True)]:
        (package / "outliers" / name).write_text(text + TOTALS * (name == "model.py"))
    problems = package / "problems.py"
    problems.write_text(problems.read_text().replace("PROBLEMS = {", "PROBLEMS = {" + registration))

    rows = pd.DataFrame({"a": [n % 7 for n in range(90)], "b": [n % 11 / 2 for n in range(90)]})
    rows.to_csv(folder / "rows.csv", index=False)
    (folder / "new.csv").write_text("b,a\n2.5,3\n40,-9\n1,4\n")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return folder, done


def test_it_resumes_in_the_same_runs(project):
    folder, done = project
    result = json.loads(done.stdout.splitlines()[0])
    assert "Resuming" in done.stderr
    assert (result["version"], result["trials"]["complete"]) == (1, 6)
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    experiment = client.get_run(result["run_id"]).info.experiment_id
    runs = client.search_runs([experiment], "tags.`automl.role` != 'evaluation'")
    scores = [run.data.metrics["selection_log_likelihood"] for run in runs]
    assert len(scores) == 6 + 2  # the study and the search
    assert max(scores) == result["score"]


def test_its_model_predicts_where_its_package_is_unknown(project):
    folder, _ = project
    scores = pd.read_csv(folder / "scores.csv")["prediction"]
    assert scores.idxmax() == 1
    model = automl.load("rows", f"sqlite:///{folder}/mlflow.db")
    assert (model.kind, model.params, model.columns) == ("outliers", {}, ("a", "b"))
    again = model.predict(pd.read_csv(folder / "new.csv"))["prediction"]
    assert again.tolist() == pytest.approx(scores.tolist())


def test_its_model_carries_only_the_modules_that_it_needs(project):
    folder, _ = project
    [code] = (folder / "exported" / "code").iterdir()
    carried = {file.relative_to(code).as_posix() for file in code.rglob("*.py")}
    assert "outliers/model.py" in carried
    assert not carried & {"outliers/search.py", "supervised/model.py", "runtime/reason_columns.py"}


def test_its_report_names_the_winner_and_repeats_the_command(project):
    text = re.sub(r"<[^>]*>", "", (project[0] / "report.html").read_text(encoding="utf-8"))
    assert "shrinkage=" in text
    assert "automl outliers rows.csv --name rows --trials 6" in text


def test_a_model_may_answer_with_any_number_of_rows(project):
    folder, _ = project
    assert pd.read_csv(folder / "totals.csv")["total"].tolist() == [-2, 43.5]
    model = automl.load("totals", f"sqlite:///{folder}/mlflow.db")
    assert model.predict(pd.read_csv(folder / "new.csv"), factor=2)["total"].tolist() == [-4, 87]
    with pytest.raises(automl.AutoMLError, match="interval"):
        model.predict(pd.read_csv(folder / "new.csv"), interval=0.9)
