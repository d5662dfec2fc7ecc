"""The main job, from the outside: the command, the Python call, and what they leave in MLflow."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

import automl
from automl.cli.main import main

SMALL = ("--families", "linear,tree", "--trials", "2", "--outer-folds", "3", "--jobs", "1")


@pytest.fixture(scope="module")
def client(searched):
    return MlflowClient(searched.tracking_uri)


def runs_of(client, result, role):
    experiment = client.get_run(result.run_id).info.experiment_id
    return client.search_runs([experiment], f"tags.`automl.role` = '{role}'")


def artifact(client, run_id, name):
    return Path(client.download_artifacts(run_id, name))


def words_of(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


def test_every_trial_is_a_run_with_its_scores_and_both_plots(searched, client):
    trials = runs_of(client, searched.result, "trial")
    studies = {run.info.run_id for run in runs_of(client, searched.result, "study")}
    assert len(studies) == 4
    assert Counter(run.data.tags["automl.state"] for run in trials) == +Counter(
        searched.result.trials
    )
    for run in trials:
        assert run.data.tags["mlflow.parentRunId"] in studies
        assert run.data.params
        assert {"selection_roc_auc", "selection_f1", "training_roc_auc", "fit_seconds"} <= set(
            run.data.metrics
        )
        assert not any(key.startswith("outer_") for key in run.data.metrics)
        assert "False positive rate" in words_of(artifact(client, run.info.run_id, "roc.svg"))
        assert "age [years]" in words_of(artifact(client, run.info.run_id, "importance.svg"))


def test_the_estimate_can_be_recomputed_from_the_logged_predictions(searched, client):
    result = searched.result
    rows = pd.read_csv(artifact(client, result.run_id, "predictions.csv"))
    assert rows["row"].tolist() == list(range(240))
    assert rows["truth"].tolist() == searched.frame["y"].tolist()
    scores = [
        roc_auc_score(f["truth"] == "yes", f["probability_yes"]) for _, f in rows.groupby("fold")
    ]
    assert scores == pytest.approx(result.estimate.folds)
    assert client.get_run(result.run_id).data.metrics["outer_roc_auc"] == pytest.approx(
        np.mean(scores)
    )
    assert (
        result.baseline == 0.5 < result.estimate.low < result.estimate.value < result.estimate.high
    )


def test_the_search_run_holds_settings_hash_versions_and_importances(searched, client):
    run = client.get_run(searched.result.run_id)
    assert run.info.status == "FINISHED"
    assert {
        "positive": "yes",
        "trials": "7",
        "inner_folds": "2",
        "seed": "0",
    }.items() <= run.data.params.items()
    assert len(run.data.tags["automl.data_sha256"]) == 64
    versions = json.loads(artifact(client, run.info.run_id, "versions.json").read_text())
    assert versions["optuna"] == optuna.__version__
    assert pd.read_csv(artifact(client, run.info.run_id, "importance.csv"))["column"][0] == "signal"
    assert "yes" in words_of(artifact(client, run.info.run_id, "confusion.svg"))


def test_optuna_loads_each_studys_record(searched, client):
    for run in runs_of(client, searched.result, "study"):
        journal = optuna.storages.journal.JournalFileBackend(
            str(artifact(client, run.info.run_id, "optuna.log"))
        )
        study = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(journal))
        assert len(study.trials) == int(run.data.params["trials"])
        assert "family" in study.trials[0].params


def test_one_job_and_two_give_the_same_result(customers, tmp_path):
    frame, uri = customers("multiclass"), f"sqlite:///{tmp_path / 'mlflow.db'}"
    options = {
        "trials": 8,
        "outer_folds": 3,
        "families": "svm,lightgbm,xgboost",
        "tracking_uri": uri,
    }
    one, two = (automl.search(frame, "y", jobs=jobs, **options) for jobs in (1, 2))

    for field in ("estimate", "winner", "trials", "families"):
        assert getattr(one, field) == getattr(two, field)
    first, second = (automl.load(result.model_uri, uri).predict(frame) for result in (one, two))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert (one.promoted, two.promoted) == (True, True)
    assert two.gate.difference == 0


def test_a_timed_search_prints_one_json_object(automl_command, tmp_path):
    options = ("--budget", "20s", "--families", "linear,lightgbm", "--json")
    done = automl_command("search", "example:diabetes", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["model_uri"] == "models:/diabetes/1"
    assert (result["task"], result["metric"], result["rows"]) == ("regression", "rmse", 442)
    assert result["estimate"]["high"] < result["baseline"]
    assert sum(member["weight"] for member in result["winner"]["members"]) == pytest.approx(
        1, abs=1e-3
    )
    assert 0 < result["seconds"]["tracking"] < result["seconds"]["total"]
    assert "Plan   nested cross-validation" in done.stderr
    assert "\x1b" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import automl\nprint('once')\n"
        "print(automl.search('example:iris', trials=1, families='lda', outer_folds=3, jobs=2))\n"
    )
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.count("once") == 1
    assert "Registered version 1 of 'iris' as champion" in done.stdout
    assert "plain linear model" in done.stdout


def test_no_worker_outlives_a_killed_search(tmp_path):
    command = [sys.executable, "-m", "automl", "search", "example:iris", "--trials", "500"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as search:
        next(line for line in search.stderr if "Best selection score" in line)
        workers = [child for child in search.children() if "popen_loky" in str(child.cmdline())]
        search.kill()
        search.stderr.read()  # it ends when the last process that holds it does
    assert workers
    assert all(not each.is_running() or each.status() == "zombie" for each in workers)


@pytest.fixture
def search_here(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers().assign(flat=1).to_csv("table.csv", index=False)
    customers(rows=6).to_csv("tiny.csv", index=False)
    Path("svm.yaml").write_text("C: [")
    return lambda *arguments: CliRunner().invoke(main, ["search", *arguments])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv --target y", "absent.csv"),
        ("table.csv --target signl", "'signal'"),
        ("table.csv --target flat", "'flat'"),
        ("tiny.csv --target y", "6 usable rows"),
        ("table.csv --target y --families forest", "not a model family"),
        ("table.csv --target y --metric auc", "roc_auc"),
        ("table.csv --target y --space svm.yaml", "svm.yaml"),
        ("table.csv --target y --budget soon", "90s"),
        ("table.csv --target y --budget 1s", "Use --budget "),
        ("table.csv --target y --budget 1m --trials 3", "not both"),
        ("table.csv --target y --jobs 0", "--jobs is 0"),
        ("table.csv --target y --outer-folds 500", "at most 20"),
        ("table.csv --target y --name a/b", "--name"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(search_here, tmp_path, arguments, message):
    before = set(tmp_path.iterdir())
    done = search_here(*arguments.split())
    assert done.exit_code == 1
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr
    assert set(tmp_path.iterdir()) == before


def test_a_search_without_a_successful_trial_registers_nothing(search_here, tmp_path):
    Path("tree.yaml").write_text(f"max_depth: {10**20}")  # more than C can hold
    options = "--target y --families tree --space tree.yaml --trials 2 --outer-folds 3 --jobs 1"
    done = search_here("table.csv", *options.split())
    assert done.exit_code == 1
    assert "OverflowError" in done.stderr
    client = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    assert not client.search_registered_models()
    runs = client.search_runs([client.get_experiment_by_name("table").experiment_id])
    assert {run.info.status for run in runs} == {"FAILED"}


def test_noise_is_called_no_better_than_the_baseline_and_a_name_keeps_its_target(search_here):
    done = search_here("table.csv", "--target", "noise", *SMALL)
    assert "no better than this baseline" in done.stdout
    refused = search_here("table.csv", "--target", "y", *SMALL)
    assert refused.exit_code == 1
    assert "--name 'table-y'" in refused.stderr


def test_families_lists_each_family_and_where_the_spaces_are():
    lines = CliRunner().invoke(main, ["families"]).stdout.splitlines()
    folder = Path(lines[-2].partition(" in ")[2])
    assert {line.split()[0] for line in lines[1 : lines.index("")]} == {
        file.stem for file in folder.rglob("*.yaml")
    }
