"""What the first release stored still opens whole. `make_store.py` made the archive."""

import io
import json
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import mlflow
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import automl
from automl.cli.main import main

MODELS = {
    "churn-1": "models:/churn/1",
    "churn-2": "models:/churn/2",
    "tier": "models:/tier/1",
    "spend": "models:/spend/1",
    "segments": "models:/segments/1",
}
QUICK = "--trials 2 --families linear --outer-folds 3 --jobs 1 --json"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("store.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "project"


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def run(command):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def table(text):
    return pd.read_csv(io.StringIO(text))


def assert_as_released(answers, name):
    expected = pd.read_csv(f"expected/{name}.csv")
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False, rtol=1e-6)


def test_its_versions_are_listed():
    lines = {" ".join(line.split()[:2]): line for line in run("models").splitlines()}
    assert "roc_auc 0.9164 (0.8540 to 0.9521)" in lines["churn 1"]
    assert "refused against 1: gain in roc_auc -0.01722" in lines["churn 2"]
    assert "log_loss 0.7323" in lines["tier 1"]
    assert "rmse 8.291" in lines["spend 1"]
    assert "kmeans" in lines["segments 1"]


@pytest.mark.parametrize(
    ("name", "family", "words"),
    [("churn", "linear", "0.9164"), ("spend", "mars", "8.291"), ("segments", "kmeans", "usage")],
)
def test_its_trials_and_reports_open(name, family, words):
    assert family in run(f"leaderboard {name} --version 1 --params")
    assert words in run(f"report {name} --version 1 --output -")


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same_values(name):
    interval = "--interval 0.9" if name == "spend" else ""
    assert_as_released(table(run(f"predict {MODELS[name]} new.csv {interval}")), name)


def test_it_pickles_takes_an_arrow_table_and_says_that_it_cannot_show_members():
    model = pickle.loads(pickle.dumps(automl.load(MODELS["tier"])))
    assert_as_released(model.predict(pa.Table.from_pandas(pd.read_csv("new.csv"))), "tier")
    with pytest.raises(automl.AutoMLError, match=r"saved by automl 0\.1"):
        _ = model.members


def test_it_predicts_a_frame_in_python():
    assert_as_released(automl.load(MODELS["tier"]).predict(pd.read_csv("new.csv")), "tier")


@pytest.mark.parametrize("name", ["churn-1", "tier", "spend"])
def test_it_explains(name):
    pd.read_csv("new.csv")[:12].to_csv("few.csv", index=False)
    reasons = table(run(f"predict {MODELS[name]} few.csv --explain"))["reason_1"]
    assert "usage" in set(reasons)
    assert set(reasons.mode()) <= {"usage", "note"}  # the two that the targets follow most


def test_it_gives_the_reasons_for_its_decision_alone():
    found = automl.load(MODELS["tier"]).predict(pd.read_csv("new.csv")[:3], explain_decision=True)
    assert found["reason_1"].notna().any()
    assert (found.filter(regex=r"reason_\d_effect") >= 0).all(axis=None)


def test_it_evaluates():
    then = json.loads(Path("expected/evaluation.json").read_text())
    now = json.loads(run("evaluate models:/churn/1 new.csv --json"))
    labels, answers = pd.read_csv("new.csv")["churned"], pd.read_csv("expected/churn-1.csv")
    score = roc_auc_score(labels, answers["probability_yes"])
    assert now["score"]["value"] == pytest.approx(score)
    assert now["promise"].items() >= then["promise"].items()
    shifts = [
        {drift["column"]: drift["shift"] for drift in found["columns"]} for found in (now, then)
    ]
    assert shifts[0] == pytest.approx(shifts[1])


@pytest.mark.parametrize("name", ["tier", "spend"])
def test_it_recognises_its_training_rows(name):
    assert automl.evaluate(MODELS[name], f"{name}.csv").trained_on == 200


def test_its_clustering_notices_drift():
    assert automl.load("segments").target.task == "clustering"
    assert automl.evaluate(MODELS["segments"], "new.csv").retrain


def test_it_exports(tmp_path):
    run(f"export models:/churn/2 {tmp_path}/gift")
    exported = mlflow.pyfunc.load_model(f"{tmp_path}/gift")
    assert_as_released(exported.predict(pd.read_csv("new.csv")), "churn-2")


def test_it_serves():
    command = [sys.executable, "-m", "automl", "serve", MODELS["churn-1"], "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            request = Request(address, Path("new.csv").read_bytes(), {"Content-Type": "text/csv"})
            with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
                served = pd.DataFrame(json.load(reply)["predictions"])
        finally:
            server.terminate()
    assert_as_released(served, "churn-1")


def test_it_is_the_gates_champion():
    grown = pd.concat([pd.read_csv("churn.csv"), pd.read_csv("new.csv")], join="inner")
    grown.to_csv("grown.csv", index=False)
    result = json.loads(run(f"search grown.csv --name churn --target churned {QUICK}"))
    gate = result["gate"]
    assert (result["version"], gate["rival"], gate["rows"]) == (3, 1, 260)
    assert abs(gate["difference"]) < 0.05
    assert result["promoted"] == (gate["difference"] >= 0)


def test_its_champions_keep_their_alias_when_the_meaning_changes():
    def face(name, frame, **options):
        quick = {"trials": 1, "families": "linear", "outer_folds": 3, "jobs": 1}
        return automl.search(frame, name, name=name, **quick, **options)

    tier = pd.read_csv("tier.csv")
    heavy = tier.assign(households=tier["households"] * (1 + 8 * (tier["tier"] == "gold")))
    reweighted = face("tier", heavy, weight="households")
    assert not reweighted.promoted
    assert "no record of its weights" in reweighted.gate.reason
    assert face("tier", tier, weight="households").gate.difference is not None

    median = face("spend", pd.read_csv("spend.csv"), metric="mae")
    assert not median.promoted
    assert "and the champion the mean" in str(median)


@pytest.mark.parametrize("name", ["spend", "segments"])
def test_it_notes_far_values_and_unknown_categories(name, tmp_path):
    rows = pd.read_csv("new.csv")
    rows.loc[0, ["usage", "plan"]] = [1e9, "gold"]
    rows.to_csv(tmp_path / "far.csv", index=False)
    notes = CliRunner().invoke(main, ["predict", name, str(tmp_path / "far.csv")]).stderr
    assert "1 row holds a value far outside the training range, in 'usage' (1)." in notes
    assert "1 row holds a category that training did not have, in 'plan' (1)." in notes


def test_its_export_does_not_claim_to_hold_no_rows(tmp_path):
    said = run(f"export models:/tier/1 {tmp_path / 'tier'}")
    assert "may give back the target of a row" in said
    assert "no training rows" not in said


def test_its_models_take_another_threshold():
    answers = table(run("predict models:/churn/1 new.csv --threshold 0"))
    assert answers["prediction"].unique().tolist() == [automl.load("churn").target.classes[1]]
    refused = CliRunner().invoke(main, ["predict", "tier", "new.csv", "--threshold", "0.2"])
    assert "A threshold is for two classes, and this model has 3" in refused.output
